//! Collects one generation's output for one choice: text and reasoning go out as they come, and calls are held.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::event_queue::{self, EventQueue};
use super::streamed_call::FirstCall;
use super::thought::ThinkingBudget;
use crate::chat::{ApiError, Call, Event, Finish, ToolKind};
use crate::format::{CallDelta, ReplyFormat, ReplyReader, ReplySegment, UNFINISHED, calls_ending_reasoning};
use crate::generation::{GeneratedReply, Offered, OutputPart, Plan, TextPolicy, UncheckedCall};
use crate::json::Node;
use crate::record::{LeakBuffer, LeakedText, StepKind, TurnStep};
use crate::repair;
use crate::review::{Candidate, LostReply, RepeatCounter, Setup, YesNoOdds};

/// Calls are compared with each other, so they must be few.
const MAX_CALLS: usize = 1024;
const CALLS: &str = "the text of the model's calls";

/// All that one generation gave for one choice, but for what was streamed.
pub(super) struct CollectedReply {
    pub(super) candidate: Candidate,
    /// The text of a call that leaked or was cut off.
    leak: Option<LeakedText>,
    /// For the answer to a question.
    pub(super) odds: YesNoOdds,
}

impl CollectedReply {
    /// The generation as a step of the turn's record.
    pub(super) fn step(&mut self, plan: &Plan, choice: usize) -> TurnStep {
        let Candidate { calls, unsent_text, lost, has_text, finish, .. } = &self.candidate;
        let error = lost.as_ref().map(|lost| match lost {
            LostReply::Discarded => "it discarded the model's reply",
            LostReply::Unparsed(message) => message,
        });
        let mut step = TurnStep::new(plan, choice, error);
        for written in calls {
            step.calls.add(&written.call, &[]);
        }
        if (plan.offer.output.is_some() || plan.is_question) && calls.is_empty() && !unsent_text.trim().is_empty() {
            step.calls.add(&Call::new("", unsent_text), &[]);
        }
        if plan.text == TextPolicy::StopAtFirst && step.calls.count == 0 {
            step.kind = StepKind::Thought;
        }
        (step.leak, step.has_text, step.is_cut_off) = (self.leak.take(), *has_text, finish.is_cut_off());
        step
    }

    /// `None` for a reply that was cut off, which asking again would not help.
    pub(super) fn said<'a>(&'a self, queue: &'a EventQueue) -> Option<GeneratedReply<'a>> {
        let Candidate { calls, has_text, lost, finish, .. } = &self.candidate;
        (!finish.is_cut_off()).then(|| GeneratedReply {
            calls: calls.iter().map(|written| &written.call).collect(),
            has_text: *has_text,
            is_lost: lost.is_some(),
            reasoning: &queue.reasoning,
            text: &queue.text,
        })
    }

    /// Whether a call or a structured answer was lost, or could not be made out.
    pub(super) fn is_unreadable(&self, format: ReplyFormat) -> bool {
        let Candidate { calls, unsent_text, lost, has_reply, .. } = &self.candidate;
        let is_garbled =
            |UncheckedCall { call, .. }: &UncheckedCall| call.name.is_empty() || Node::parse(&call.arguments).is_err();
        let is_no_value = matches!(format, ReplyFormat::Value(..)) && Node::parse(unsent_text).is_err();
        lost.is_some() || !has_reply || is_no_value || calls.iter().any(is_garbled)
    }
}

#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(super) struct Collector {
    reader: Box<dyn ReplyReader>,
    plan: Arc<Plan>,
    text_policy: TextPolicy,
    is_free: bool,
    /// Whether a call to a tool that does not exist ends the generation at its name, and whether one has.
    stops_at_unknown_tool: bool,
    has_stopped: bool,
    /// A model that is asked again may think again, and the client has seen its first reasoning.
    shows_reasoning: bool,
    pub(super) thought: Option<ThinkingBudget>,
    generated: Candidate,
    /// `Some` for a question.
    odds: Option<YesNoOdds>,
    runaway: RepeatCounter,
    /// The call that is being written, as far as its deltas have come.
    written: Option<Call>,
    /// The calls that our reader found, each with whether it leaked. The server's are in `generated`.
    found: Vec<(Call, bool)>,
    leak: LeakBuffer,
    /// The name of the call that began last.
    pub(super) open_call: Option<String>,
    text_bytes: usize,
    /// The size of the calls that have ended, and of the arguments that have come since.
    call_bytes: usize,
    open_bytes: usize,
    /// Followed only where it may be streamed.
    pub(super) first_call: Option<FirstCall>,
}

impl Collector {
    pub(super) fn new(plan: &Arc<Plan>, queue: &EventQueue, setup: &Setup) -> Self {
        let may_retry = setup.policy.max_retries > 0 && !plan.offer.tools.is_empty();
        Self {
            reader: plan.reader(queue.limits.calls.bytes),
            plan: plan.clone(),
            text_policy: plan.text,
            is_free: plan.format.leaves_text_free(),
            stops_at_unknown_tool: plan.is_draft && plan.stream && may_retry && !plan.request.wants_several_choices(),
            has_stopped: false,
            shows_reasoning: queue.reasoning.is_empty() && !plan.is_question,
            thought: ThinkingBudget::new(plan),
            generated: Candidate {
                was_for_thought: plan.text == TextPolicy::StopAtFirst,
                was_constrained: !plan.format.leaves_text_free() || plan.strict_tools.is_some(),
                ..Candidate::default()
            },
            odds: plan.is_question.then(YesNoOdds::default),
            runaway: RepeatCounter::default(),
            written: None,
            found: Vec::new(),
            leak: LeakBuffer::default(),
            open_call: None,
            text_bytes: 0,
            call_bytes: 0,
            open_bytes: 0,
            first_call: None,
        }
    }

    pub(super) fn following_first_call(mut self) -> Self {
        self.reader.read_often();
        Self { first_call: Some(FirstCall::default()), ..self }
    }

    pub(super) fn push(
        &mut self,
        part: OutputPart,
        queue: &mut EventQueue,
        setup: &Setup,
    ) -> Result<ControlFlow<()>, ApiError> {
        if self.thought.as_mut().is_some_and(|thought| thought.ends_before(&part)) {
            return Ok(ControlFlow::Break(()));
        }
        match part {
            OutputPart::Reasoning(text) => {
                self.text_bytes += text.len();
                if self.shows_reasoning {
                    queue.send(Event::Reasoning(text))?;
                }
            }
            OutputPart::Text(text) => {
                self.text_bytes += text.len();
                self.generated.has_reply |= !text.trim().is_empty();
                let pieces = self.reader.push(&text);
                self.leak.push(&text, &pieces);
                pieces.into_iter().try_for_each(|piece| self.take(piece, queue, setup))?;
            }
            OutputPart::Call(delta) => {
                let ended = self.follow(delta, |unchecked| &unchecked.call, queue, setup)?;
                self.generated.calls.extend(ended);
            }
            OutputPart::Finish(finish) => self.generated.finish = finish,
            OutputPart::Extra(wire, extra) => match &mut self.odds {
                Some(odds) => odds.see(&extra),
                None => queue.send(Event::Extra(wire, extra))?,
            },
        }
        let is_over = self.has_stopped || (self.text_policy == TextPolicy::StopAtFirst && self.generated.has_text);
        Ok(if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Notes that the token limit ended the generation, where the server sends no finish reason for that.
    pub(super) fn cut_off(&mut self) {
        self.generated.finish = Finish::Length;
    }

    /// Whether all that has come so far is sure to be checked in a short time.
    pub(super) fn is_quick(&self) -> bool {
        const SHORT: usize = 4 << 10;
        let tools = &self.plan.offer.tools;
        let names_quick_tool = |it: &UncheckedCall| tools.get(&it.call.name).is_some_and(Offered::is_quick);
        let parsed_bytes: usize = self.generated.calls.iter().map(|it| it.call.arguments.len()).sum();
        // Text may hold a call to any tool.
        self.text_bytes + parsed_bytes <= SHORT
            && self.generated.calls.iter().all(names_quick_tool)
            && (self.text_bytes == 0 || tools.values().all(Offered::is_quick))
    }

    /// `parser_error` is the complaint with which the server's call parser ended the generation, if it did.
    pub(super) fn finish(
        mut self,
        parser_error: Option<String>,
        queue: &mut EventQueue,
        setup: &Setup,
    ) -> Result<CollectedReply, ApiError> {
        let (cut_off, has_tools) = (self.generated.finish.is_cut_off(), !self.plan.offer.tools.is_empty());
        if !self.has_stopped {
            self.reader.finish(cut_off).into_iter().try_for_each(|piece| self.take(piece, queue, setup))?;
        }
        queue.release();

        let Self { mut generated, mut found, .. } = self;
        if generated.has_run_away {
            (generated.calls, generated.finish) = (self.runaway.into_calls().map(Into::into).collect(), Finish::Stop);
            found.clear();
        }
        if has_tools && !generated.has_reply && generated.calls.is_empty() && self.shows_reasoning && !cut_off {
            found.extend(
                calls_ending_reasoning(&queue.reasoning, &self.plan.shown.toolset).into_iter().map(|call| (call, true)),
            );
        }
        // Some servers parse a call and leave it in the text as well.
        found.retain(|(call, _)| !generated.calls.iter().any(|parsed| parsed.call.is_same(call)));
        generated.has_leak = self.is_free && found.iter().any(|(_, is_leak)| *is_leak);
        let leak = if generated.has_leak && !generated.has_reply {
            Some(LeakedText::in_reasoning(&queue.reasoning))
        } else {
            (generated.has_leak || generated.has_cut_call).then(|| self.leak.finish())
        };
        generated.calls.extend(found.into_iter().map(|(call, _)| call.into()));
        generated.has_reply |= !generated.calls.is_empty();
        let is_discarded = has_tools && generated.finish == Finish::ToolCalls && generated.calls.is_empty();
        generated.lost = parser_error.map(LostReply::Unparsed).or(is_discarded.then_some(LostReply::Discarded));
        if self.text_policy == TextPolicy::StopAtFirst {
            generated.unsent_text.clear();
        }
        Ok(CollectedReply { candidate: generated, leak, odds: self.odds.unwrap_or_default() })
    }

    fn take(&mut self, piece: ReplySegment, queue: &mut EventQueue, setup: &Setup) -> Result<(), ApiError> {
        let (delta, is_leak) = match piece {
            ReplySegment::Call(delta) => (delta, false),
            ReplySegment::Leak(call) => (CallDelta::End(call), true),
            ReplySegment::Text(text) => {
                self.generated.has_text |= !text.trim().is_empty();
                return match self.text_policy {
                    TextPolicy::Stream => queue.send(Event::Text(text)),
                    _ => event_queue::append(&mut self.generated.unsent_text, &text, queue.limits),
                };
            }
            ReplySegment::Cut => {
                self.generated.has_cut_call = true;
                return Ok(());
            }
            ReplySegment::Overflow => return Err(ApiError::bad_gateway(queue.limits.calls.refusal(CALLS))),
        };
        let ended = self.follow(delta, |call| call, queue, setup)?;
        self.found.extend(ended.map(|call| (call, is_leak)));
        Ok(())
    }

    /// Whether the generation ends at a call to this tool, before its arguments.
    fn stops_at(&self, name: &str) -> bool {
        let restarts = self.plan.restarts_at(name) && !self.plan.request.wants_several_choices();
        restarts || (self.stops_at_unknown_tool && self.open_bytes == 0 && is_hopeless(name, &self.plan))
    }

    /// Checks a call against the limits while it is written, and returns it once it has ended.
    fn follow<C>(
        &mut self,
        delta: CallDelta<C>,
        call: fn(&C) -> &Call,
        queue: &mut EventQueue,
        setup: &Setup,
    ) -> Result<Option<C>, ApiError> {
        if self.generated.calls.len() + self.found.len() >= MAX_CALLS {
            return Err(ApiError::bad_gateway(format!("the model's reply has more than {MAX_CALLS} calls")));
        }
        // Text after a call may claim that the call has been made.
        queue.hold();
        if let Some(first_call) = &mut self.first_call {
            first_call.push(&delta);
        }
        self.watch_for_runaway(&delta, call, setup);
        let ended = match delta {
            _ if self.has_stopped => None,
            // A call that the server parses ends only with the reply, and stopping would lose any that is still open.
            CallDelta::Start(name) if self.stops_at(&name) => {
                self.found.push((Call::new(name, UNFINISHED), false));
                self.has_stopped = true;
                None
            }
            CallDelta::Start(name) => {
                self.open_bytes += name.len();
                self.open_call = Some(name);
                None
            }
            CallDelta::Arguments(text) => {
                self.open_bytes += text.len();
                None
            }
            CallDelta::End(ended) => {
                let Call { name, arguments } = call(&ended);
                (self.call_bytes, self.open_bytes) = (self.call_bytes + name.len() + arguments.len(), 0);
                Some(ended)
            }
        };
        queue.limits.calls.check(self.call_bytes + self.open_bytes, CALLS).map(|()| ended)
    }

    /// A call that the server parses ends only with the reply, so a call counts once the next one starts.
    fn watch_for_runaway<C>(&mut self, delta: &CallDelta<C>, call: fn(&C) -> &Call, setup: &Setup) {
        let whole = match (delta, &mut self.written) {
            _ if self.has_stopped || !self.plan.offer.has_schemas() => None,
            (CallDelta::Start(name), written) => written.replace(Call::new(name, "")),
            (CallDelta::Arguments(text), Some(written)) => {
                written.arguments.push_str(text);
                None
            }
            // Ollama and leaked calls have no deltas before their end.
            (CallDelta::End(ended), None) => Some(call(ended).clone()),
            (CallDelta::Arguments(_), None) | (CallDelta::End(_), Some(_)) => None,
        };
        if whole.is_some_and(|whole| self.runaway.has_run_away(whole, setup)) {
            (self.generated.has_run_away, self.has_stopped) = (true, true);
        }
    }
}

/// Whether a call can be stopped at its unknown name. One that changes things is read on, since it may have a
/// safeguard.
fn is_hopeless(name: &str, plan: &Plan) -> bool {
    let (offer, toolset) = (&plan.offer, &plan.shown.toolset);
    let only_reads = |tool: &str| toolset.kind_of(tool) == ToolKind::Reads;
    !repair::may_name_a_tool(name, toolset) && (only_reads(name) || offer.tools.keys().all(|it| only_reads(it)))
}
