//! The decisions of the tool loop: what each turn is offered, which calls are ours, and what the client sees.

use std::collections::{HashSet, VecDeque};
use std::ops::ControlFlow;

use http::StatusCode;
use indexmap::IndexSet;
use serde::de::IgnoredAny;

use super::ChoiceEvents;
use crate::attach::{Catalog, CatalogEntry, Outcome, Refusal, Runner};
use crate::chat::{
    ApiError, Call, CallPart, Delivery, Event, Finish, Input, Message, PastCall, Request, Role, Summary, ToolChoice,
    ToolSpec, Usage, short_call_id,
};
use crate::json::to_raw;
use crate::prompt::cut_to_tokens;
use crate::record::{AttachedCall, CallOutcome, Record};
use crate::repair::Edit;
use crate::review::explanation;
use crate::schema::listing;

/// What the rounds may add to the history. Past it no further call is run.
const MAX_ADDED_BYTES: usize = 64 << 20;
/// Of a call's arguments, and of its result, in the text that hands them to the client.
const MAX_TOLD_BYTES: usize = 4 << 10;
/// Of the context that is left, so much stays free for the reply, or else half.
const TOKENS_FOR_REPLY: u64 = 1024;
const CUT_NOTE: &str = "[cut: the rest does not fit in the context]";
const LAST_ROUND_NOTE: &str = "[That was the last call that can be made for this request. Go on with what you have.]";

/// One turn, and the results of its attached calls.
#[derive(Default)]
struct LoopRound {
    attached: HashSet<String>,
    reasoning: String,
    text: String,
    finish: Finish,
    for_client: Vec<Delivery>,
    /// Whether the client has already had a call of its own, in parts.
    has_streamed_call: bool,
    due: VecDeque<PastCall>,
    /// The tool whose call has begun, and has no answer yet.
    running: Option<String>,
    answered: Vec<(PastCall, String)>,
}

impl LoopRound {
    fn calls_client(&self) -> bool {
        self.has_streamed_call || !self.for_client.is_empty()
    }
}

pub(super) struct LoopState {
    /// The client's request, with the rounds so far added to its history.
    request: Request,
    runner: Runner,
    rounds_left: u32,
    added_bytes: usize,
    /// The tokens that this round's results may still take. `None` if the size of the context is unknown.
    room: Option<u64>,
    round: LoopRound,
    /// Each attached call so far with its result, in words.
    told_calls: Vec<String>,
    call_ids: HashSet<String>,
    /// Whether the client has had any text.
    has_spoken: bool,
    events: ChoiceEvents,
    /// The sum of the rounds so far.
    record: Record,
    usage: Usage,
}

impl LoopState {
    pub(super) fn new(request: Request, runner: Runner, max_rounds: u32) -> Self {
        Self {
            request,
            runner,
            rounds_left: max_rounds,
            added_bytes: 0,
            room: None,
            round: LoopRound::default(),
            told_calls: Vec::new(),
            call_ids: HashSet::new(),
            has_spoken: false,
            events: Vec::new(),
            record: Record::default(),
            usage: Usage::default(),
        }
    }

    pub(super) fn next_request(&mut self, catalog: &Catalog) -> Request {
        let mut request = self.request.clone();
        warn_of_unavailable(&mut request, &catalog.unavailable);
        let warnings = catalog.unavailable.iter().map(|server| format!("the tool server `{server}` is not running"));
        self.record.warnings.extend(warnings);

        let flat_name = |tool: &ToolSpec| ToolSpec::flat_name(tool.namespace.as_deref(), &tool.name);
        let own: HashSet<String> = request.tools.iter().map(flat_name).collect();
        let (runs_in_proxy, is_closed) = (self.runner == Runner::Proxy, self.rounds_left == 0);
        let spec = |entry: &CatalogEntry| ToolSpec { runs_in_proxy, is_closed, ..entry.spec() };
        let attached: Vec<ToolSpec> = catalog.entries().filter(|it| !own.contains(&it.name)).map(spec).collect();
        self.round.attached = attached.iter().filter(|_| !is_closed).map(|tool| tool.name.clone()).collect();
        request.tools.extend(attached);
        if request.tools.iter().all(|tool| tool.is_closed) && !self.told_calls.is_empty() {
            // The history shows the model how to call, and such a call must not get through unchecked.
            request.tool_choice = ToolChoice::None;
        }
        request
    }

    pub(super) fn push(&mut self, events: ChoiceEvents) {
        if self.runner == Runner::Client {
            return self.events.extend(events);
        }
        for (choice, event) in events {
            match event {
                Event::Text(text) => {
                    let what_ran = explanation::is_copied(&text).then(|| self.what_ran()).flatten();
                    let text = what_ran.and_then(|ran| explanation::after_calls(&text, &ran)).unwrap_or(text);
                    if !self.holds_text() {
                        self.say(&text, self.round.text.is_empty());
                    }
                    self.round.text.push_str(&text);
                }
                Event::Reasoning(text) => {
                    self.round.reasoning.push_str(&text);
                    self.events.push((choice, Event::Reasoning(text)));
                }
                Event::Call(call) if self.is_ours(&call) => self.take_call(call),
                Event::Call(call) => self.round.for_client.push(call),
                Event::CallPart(part) => {
                    self.round.has_streamed_call |= matches!(part, CallPart::End { .. });
                    self.events.push((choice, Event::CallPart(part)));
                }
                Event::Finish(finish) => self.round.finish = finish,
                Event::Extra(..) => self.events.push((choice, event)),
            }
        }
    }

    /// Whether text waits for the last turn, since structured output is that turn's text alone.
    fn holds_text(&self) -> bool {
        self.request.output.is_some()
    }

    fn say(&mut self, text: &str, starts_paragraph: bool) {
        let gap = if starts_paragraph && self.has_spoken { "\n\n" } else { "" };
        self.has_spoken |= !text.trim().is_empty();
        self.events.push((0, Event::Text(format!("{gap}{text}"))));
    }

    /// Whether the loop answers `call`. That includes a call to an unknown tool, which `--on-failure pass` lets
    /// through, if the client has no tools and so could not answer it.
    fn is_ours(&self, call: &Delivery) -> bool {
        let is_stray = self.request.tools.is_empty() && !self.round.attached.is_empty();
        is_stray || (call.namespace.is_none() && self.round.attached.contains(&call.name))
    }

    fn take_call(&mut self, Delivery { id, name, input, .. }: Delivery) {
        // Each turn counts its ids from the start.
        let id = if self.call_ids.contains(&id) { short_call_id("r", self.call_ids.len()) } else { id };
        self.call_ids.insert(id.clone());
        let (Input::Json(arguments) | Input::Text(arguments)) = input;
        self.round.due.push_back(PastCall { id: Some(id), call: Call::new(name, arguments) });
    }

    pub(super) fn end_turn(&mut self, usage: Usage, record: &Record, context_left: Option<u64>) {
        self.usage.add(usage);
        self.record.add_turn(record);
        self.room = context_left.map(|tokens| tokens - TOKENS_FOR_REPLY.min(tokens / 2));
    }

    /// Cuts a result to its share of the room. Returns whether it has lost anything.
    fn fit(&mut self, result: &mut String) -> bool {
        let Some(room) = &mut self.room else { return false };
        let (kept, tokens) = cut_to_tokens(result, *room / (self.round.due.len() as u64 + 1));
        *room -= tokens;
        let is_cut = kept.len() + CUT_NOTE.len() < result.len();
        if is_cut {
            *result = format!("{kept}\n{CUT_NOTE}");
        }
        is_cut
    }

    pub(super) fn has_due_calls(&self) -> bool {
        !self.round.due.is_empty()
    }

    /// The call to run now. It must be [answered](Self::answer).
    pub(super) fn next_call(&mut self) -> Option<PastCall> {
        while self.added_bytes > MAX_ADDED_BYTES
            && let Some(due) = self.round.due.pop_front()
        {
            let call = AttachedCall::new(&due.call.name, CallOutcome::Refused, None);
            self.add_result(due, call, &Outcome::error("nothing was done: the results so far are too long"));
        }
        self.round.due.pop_front().inspect(|due| self.round.running = Some(due.call.name.clone()))
    }

    pub(super) fn answer(&mut self, due: PastCall, answer: Result<(Outcome, Vec<Edit>), Refusal>) -> AttachedCall {
        let (ending, error, outcome, edits) = match answer {
            Ok((outcome, edits)) if outcome.is_error => (CallOutcome::Error, Some(outcome.to_text()), outcome, edits),
            Ok((outcome, edits)) if outcome.is_cut => (CallOutcome::Cut, None, outcome, edits),
            Ok((outcome, edits)) => (CallOutcome::Ok, None, outcome, edits),
            Err(refusal) => (CallOutcome::Refused, Some(refusal.to_string()), Outcome::error(refusal), Vec::new()),
        };
        let call = AttachedCall { edits, ..AttachedCall::new(&due.call.name, ending, error.as_deref()) };
        self.round.running = None;
        self.add_result(due, call.clone(), &outcome);
        call
    }

    fn add_result(&mut self, mut past: PastCall, mut call: AttachedCall, outcome: &Outcome) {
        let (Call { name, arguments }, mut result) = (&mut past.call, outcome.to_text());
        if self.fit(&mut result) && call.outcome == CallOutcome::Ok {
            call.outcome = CallOutcome::Cut;
        }
        self.added_bytes += arguments.len() + result.len();
        self.told_calls.push(format!("[{name} has run with {} and gave: {}]", brief(arguments), brief(&result)));
        self.record.attached_calls.push(call);
        // Some servers take only JSON as the arguments of a past call.
        if serde_json::from_str::<IgnoredAny>(arguments).is_err() {
            *arguments = to_raw(arguments).to_string();
        }
        self.round.answered.push((past, result));
    }

    /// `Continue` means that another turn is due.
    pub(super) fn end_round(&mut self) -> Result<ControlFlow<()>, ApiError> {
        let round = std::mem::take(&mut self.round);
        if self.runner == Runner::Client {
            return Ok(ControlFlow::Break(()));
        }
        if round.answered.is_empty() || round.calls_client() {
            self.finish(round);
            return Ok(ControlFlow::Break(()));
        }

        self.rounds_left = if self.added_bytes > MAX_ADDED_BYTES { 0 } else { self.rounds_left.saturating_sub(1) };
        if self.rounds_left == 0 {
            self.record.warnings.insert("the model reached the limit on calls to attached tools".to_owned());
        }
        self.request.history = self.request.history.followed_by(&messages(round, self.rounds_left == 0))?.into();
        if self.request.tool_choice == ToolChoice::Required && !self.request.tools.is_empty() {
            // The client counts on getting a call, and the model must not be driven to one more of ours.
            self.rounds_left = 0;
        } else {
            self.request.tool_choice = ToolChoice::Auto;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn finish(&mut self, round: LoopRound) {
        let goes_on = round.calls_client();
        let LoopRound { text, finish, for_client, .. } = round;
        if self.holds_text() && !text.is_empty() {
            self.say(&text, true);
        }
        // The client gets the attached calls as text, or the model would not see them next time, and would repeat them.
        let is_silent = !self.has_spoken && !self.holds_text();
        if !self.told_calls.is_empty() && (goes_on || is_silent) {
            self.say(&self.told_calls.join("\n"), true);
        }
        self.events.extend(for_client.into_iter().map(Event::Call).chain([Event::Finish(finish)]).map(|it| (0, it)));
    }

    pub(super) fn take_events(&mut self) -> ChoiceEvents {
        std::mem::take(&mut self.events)
    }

    pub(super) fn summary(&self) -> Summary {
        Summary { usage: self.usage.clone(), report: self.record.field() }
    }

    /// Which tools have run or may have, in words. `None` if none has.
    fn what_ran(&self) -> Option<String> {
        let ran = self.record.attached_calls.iter().filter(|call| call.outcome != CallOutcome::Refused);
        let ran: IndexSet<&str> = ran.map(|call| call.tool.as_str()).chain(self.round.running.as_deref()).collect();
        (!ran.is_empty()).then(|| format!("these attached tools have already run: {}", listing(ran)))
    }

    /// Adds to `error` which tools have run. It also loses a status on which clients would send the request again.
    pub(super) fn explain(&self, mut error: ApiError) -> ApiError {
        if let Some(ran) = self.what_ran() {
            let message = explanation::after_calls(&error.message, &ran);
            error.message = message.unwrap_or_else(|| format!("{} ({ran})", error.message));
            if matches!(error.status.as_u16(), 408 | 409 | 429 | 500..) {
                error.status = StatusCode::FAILED_DEPENDENCY;
            }
        }
        error
    }
}

/// Tells the model which tool servers are down.
fn warn_of_unavailable(request: &mut Request, servers: &[String]) {
    if !servers.is_empty() {
        let servers = servers.join(", ");
        let note = format!(
            "These tool servers are not running, so their tools are missing: {servers}. Say so if you need one."
        );
        request.history = request.history.with_system_note(&note).into();
    }
}

/// The model's turn, and a message for each result.
fn messages(LoopRound { reasoning, text, answered, .. }: LoopRound, is_last: bool) -> Vec<Message> {
    let calls = answered.iter().map(|(call, _)| call.clone()).collect();
    let reasoning = Some(reasoning).filter(|reasoning| !reasoning.is_empty());
    let mut messages = vec![Message { reasoning, calls, ..Message::new(Role::Assistant, text) }];
    for (PastCall { id, call }, result) in answered {
        messages.push(Message { call_id: id, tool_name: Some(call.name), ..Message::new(Role::Tool, result) });
    }
    if let Some(last) = messages.last_mut().filter(|_| is_last) {
        last.text.push_str(&format!("\n\n{LAST_ROUND_NOTE}"));
    }
    messages
}

fn brief(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TOLD_BYTES)];
    if kept.len() < text.len() { format!("{kept} (cut)") } else { kept.to_owned() }
}
