//! The decisions of the tool loop: what each turn is offered, which calls are ours, and what the client sees.

use std::collections::{HashSet, VecDeque};

use serde::de::IgnoredAny;

use super::report::{AttachedCall, CallOutcome, LoopReport};
use super::{Events, attach};
use crate::attach::{Catalog, Entry, Outcome, Refusal, Runner};
use crate::chat::{
    ApiError, Call, CallPart, Delivery, Event, Finish, Input, Message, PastCall, Request, Role, ToolChoice, ToolSpec,
};
use crate::json::to_raw;
use crate::prompt::cut_to_tokens;
use crate::repair::Edit;
use crate::review::explanation;

/// What the rounds may add to the history. Past it no further call is run.
const MAX_ADDED_BYTES: usize = 64 << 20;
/// Of a call's arguments, and of its result, in the text that hands them to the client.
const MAX_RECORDED_BYTES: usize = 4 << 10;
/// Of the context that is left, so much stays free for the reply, or else half.
const TOKENS_FOR_REPLY: u64 = 1024;
const CUT_NOTE: &str = "[cut: the rest does not fit in the context]";
const LAST_ROUND_NOTE: &str = "[That was the last call that can be made for this request. Go on with what you have.]";

pub(super) enum Next {
    Generate,
    Finish,
}

/// One turn, and the results of its attached calls.
#[derive(Default)]
struct Round {
    attached: HashSet<String>,
    reasoning: String,
    text: String,
    finish: Finish,
    for_client: Vec<Delivery>,
    /// Whether the client has already had a call of its own, in parts.
    has_streamed_call: bool,
    due: VecDeque<PastCall>,
    answered: Vec<(PastCall, String)>,
}

impl Round {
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
    round: Round,
    /// Each attached call so far with its result, in words.
    records: Vec<String>,
    call_ids: HashSet<String>,
    /// Whether the client has had any text.
    has_spoken: bool,
    events: Events,
    pub(super) report: LoopReport,
}

impl LoopState {
    pub(super) fn new(request: Request, runner: Runner, max_rounds: u32) -> Self {
        Self {
            request,
            runner,
            rounds_left: max_rounds,
            added_bytes: 0,
            room: None,
            round: Round::default(),
            records: Vec::new(),
            call_ids: HashSet::new(),
            has_spoken: false,
            events: Vec::new(),
            report: LoopReport::default(),
        }
    }

    pub(super) fn next_request(&mut self, catalog: &Catalog) -> Request {
        let mut request = self.request.clone();
        attach::warn_of_unavailable(&mut request, &catalog.unavailable);
        let warnings = catalog.unavailable.iter().map(|server| format!("the tool server `{server}` is not running"));
        self.report.warnings.extend(warnings);

        let flat_name = |tool: &ToolSpec| ToolSpec::flat_name(tool.namespace.as_deref(), &tool.name);
        let own: HashSet<String> = request.tools.iter().map(flat_name).collect();
        let (runs_in_proxy, is_closed) = (self.runner == Runner::Proxy, self.rounds_left == 0);
        let spec = |entry: &Entry| ToolSpec { runs_in_proxy, is_closed, ..entry.spec() };
        let attached: Vec<ToolSpec> = catalog.entries().filter(|it| !own.contains(&it.name)).map(spec).collect();
        self.round.attached = attached.iter().filter(|_| !is_closed).map(|tool| tool.name.clone()).collect();
        request.tools.extend(attached);
        if request.tools.iter().all(|tool| tool.is_closed) && !self.records.is_empty() {
            // The history shows the model how to call, and such a call must not get through unchecked.
            request.tool_choice = ToolChoice::None;
        }
        request
    }

    pub(super) fn push(&mut self, events: Events) {
        if self.runner == Runner::Client {
            return self.events.extend(events);
        }
        for (choice, event) in events {
            match event {
                Event::Text(text) => {
                    let what_ran = explanation::is_copied(&text).then(|| self.report.what_ran()).flatten();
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

    /// Structured output is the last turn's text alone.
    fn holds_text(&self) -> bool {
        self.request.output.is_some()
    }

    fn say(&mut self, text: &str, starts_paragraph: bool) {
        let gap = if starts_paragraph && self.has_spoken { "\n\n" } else { "" };
        self.has_spoken |= !text.trim().is_empty();
        self.events.push((0, Event::Text(format!("{gap}{text}"))));
    }

    /// `--on-failure pass` lets a call to no tool through. A client with no tools cannot answer that, and we can.
    fn is_ours(&self, call: &Delivery) -> bool {
        let is_stray = self.request.tools.is_empty() && !self.round.attached.is_empty();
        is_stray || (call.namespace.is_none() && self.round.attached.contains(&call.name))
    }

    fn take_call(&mut self, Delivery { id, name, input, .. }: Delivery) {
        // Each turn counts its ids from the start. Nine letters and digits suit every template.
        let id = if self.call_ids.contains(&id) { format!("r{:08}", self.call_ids.len()) } else { id };
        self.call_ids.insert(id.clone());
        let (Input::Json(arguments) | Input::Text(arguments)) = input;
        self.round.due.push_back(PastCall { id: Some(id), call: Call::new(name, arguments) });
    }

    pub(super) fn set_context_left(&mut self, tokens: Option<u64>) {
        self.room = tokens.map(|tokens| tokens - TOKENS_FOR_REPLY.min(tokens / 2));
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

    /// The call to run now. It must be [answered](Self::answer).
    pub(super) fn next_call(&mut self) -> Option<Call> {
        while self.added_bytes > MAX_ADDED_BYTES && !self.round.due.is_empty() {
            self.record(
                &Outcome::error("nothing was done: the results so far are too long"),
                CallOutcome::Refused,
                Vec::new(),
            );
        }
        self.round.due.front().map(|due| due.call.clone())
    }

    pub(super) fn answer(&mut self, answer: Result<(Outcome, Vec<Edit>), Refusal>) {
        match answer {
            Ok((outcome, edits)) if outcome.is_error => self.record(&outcome, CallOutcome::Error, edits),
            Ok((outcome, edits)) if outcome.is_cut => self.record(&outcome, CallOutcome::Cut, edits),
            Ok((outcome, edits)) => self.record(&outcome, CallOutcome::Ok, edits),
            Err(refusal) => self.record(&Outcome::error(refusal), CallOutcome::Refused, Vec::new()),
        }
    }

    fn record(&mut self, outcome: &Outcome, ending: CallOutcome, edits: Vec<Edit>) {
        let Some(mut past) = self.round.due.pop_front() else { return };
        let (Call { name, arguments }, mut result) = (&mut past.call, outcome.to_text());
        let ending = if self.fit(&mut result) && ending == CallOutcome::Ok { CallOutcome::Cut } else { ending };
        self.added_bytes += arguments.len() + result.len();
        self.records.push(format!("[{name} has run with {} and gave: {}]", brief(arguments), brief(&result)));
        self.report.attached_calls.push(AttachedCall { tool: name.clone(), outcome: ending, edits });
        // Ollama's history holds only JSON.
        if serde_json::from_str::<IgnoredAny>(arguments).is_err() {
            *arguments = to_raw(arguments).to_string();
        }
        self.round.answered.push((past, result));
    }

    pub(super) fn end_round(&mut self) -> Result<Next, ApiError> {
        let round = std::mem::take(&mut self.round);
        if self.runner == Runner::Client {
            return Ok(Next::Finish);
        }
        if round.answered.is_empty() || round.calls_client() {
            self.finish(round);
            return Ok(Next::Finish);
        }

        self.rounds_left = if self.added_bytes > MAX_ADDED_BYTES { 0 } else { self.rounds_left.saturating_sub(1) };
        if self.rounds_left == 0 {
            self.report.warnings.insert("the model reached the limit on calls to attached tools".to_owned());
        }
        self.request.history = self.request.history.followed_by(&messages(round, self.rounds_left == 0))?.into();
        if self.request.tool_choice == ToolChoice::Required && !self.request.tools.is_empty() {
            // The client counts on getting a call, and the model must not be driven to one more of ours.
            self.rounds_left = 0;
        } else {
            self.request.tool_choice = ToolChoice::Auto;
        }
        Ok(Next::Generate)
    }

    fn finish(&mut self, round: Round) {
        let goes_on = round.calls_client();
        let Round { text, finish, for_client, .. } = round;
        if self.holds_text() && !text.is_empty() {
            self.say(&text, true);
        }
        // We store nothing. Only what the client gets can reach the model's next turn and keep it from calling again.
        let is_silent = !self.has_spoken && !self.holds_text();
        if !self.records.is_empty() && (goes_on || is_silent) {
            self.say(&self.records.join("\n"), true);
        }
        self.events.extend(for_client.into_iter().map(Event::Call).chain([Event::Finish(finish)]).map(|it| (0, it)));
    }

    pub(super) fn take_events(&mut self) -> Events {
        std::mem::take(&mut self.events)
    }
}

/// The model's turn, and a message for each result.
fn messages(Round { reasoning, text, answered, .. }: Round, is_last: bool) -> Vec<Message> {
    let calls = answered.iter().map(|(call, _)| call.clone()).collect();
    let reasoning = Some(reasoning).filter(|reasoning| !reasoning.is_empty());
    let mut messages = vec![Message { reasoning, calls, ..Message::new(Role::Assistant, text) }];
    for (PastCall { id, call }, result) in answered {
        messages.push(Message { call_id: id, tool_name: Some(call.name), ..Message::new(Role::Tool, result) });
    }
    if let Some(last) = messages.last_mut().filter(|_| is_last) {
        last.text = format!("{}\n\n{LAST_ROUND_NOTE}", last.text);
    }
    messages
}

fn brief(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_RECORDED_BYTES)];
    if kept.len() < text.len() { format!("{kept} (cut)") } else { kept.to_owned() }
}
