//! One choice of a reply, from its draft to its end. This is where it is decided what to ask the model next.

use http::StatusCode;

use super::call_list::{CallList, RetryCalls, same_call};
use super::collector::{Collector, Generated, Manner, Outbox, Reading, TextPolicy};
use super::obligations::{Attempt, Obligations};
use super::report::{Action, Change};
use super::vote::{Verdict, Vote};
use super::{Context, OnFailure, call_ids, explanation, feedback};
use crate::backend::{Job, Sampling, UncheckedCall};
use crate::chat::{ApiError, Call, ErrorKind, Event, Finish, ToolChoice};
use crate::compile::Strictness;
use crate::format::after_empty_thought;
use crate::intent::UserValue;
use crate::json::Node;
use crate::repair::{self, Fault};

/// How much freer sampling gets with each retry after the first. At temperature 0 a model repeats its mistake.
const TEMPERATURE_STEP: f64 = 0.3;
/// One bad call may become several. With room for many, a small model repeats itself until the token limit.
const SPARE_CALLS: usize = 4;

/// How a server failed to hand over what the model wrote. It may have been a call, or words.
#[derive(Debug)]
pub(super) enum LostReply {
    Discarded,
    /// With the message of the server's call parser.
    Unparsed(String),
}

/// Why the model is asked again.
#[derive(Debug)]
pub(super) enum RetryReason {
    /// Some of its calls are faulty.
    Calls(RetryCalls),
    /// `tool_choice` wants a call, and there is none.
    AnyCall,
    Resend(LostReply),
    /// Its answer does not fit the output schema.
    Output(Box<(Fault, Obligations)>),
}

impl RetryReason {
    fn strictness(&self) -> Strictness {
        match self {
            // The calls share one constraint, which must bend none of them.
            Self::Calls(redo) => {
                redo.faulty.iter().map(|it| it.obligations.strictness).min().unwrap_or(Strictness::Keys)
            }
            Self::Output(output) => output.1.strictness,
            // With no attempt to go by, this is a first generation all over again.
            Self::AnyCall | Self::Resend(_) => Strictness::Shape,
        }
    }
}

struct Ask {
    need: RetryReason,
    /// Which retry this is. 0 follows a draft that ran free only so that the model could think.
    retry: u32,
}

pub(super) struct Choice {
    pub(super) outbox: Outbox,
    slots: CallList,
    /// `None` during the draft, and once the choice is finished.
    ask: Option<Ask>,
    /// Holds the valid calls while other samples are generated.
    poll: Option<Vote>,
}

impl Choice {
    pub(super) fn new(index: usize, context: &Context) -> Self {
        Self { outbox: Outbox::new(index, context.policy.limits), slots: CallList::default(), ask: None, poll: None }
    }

    pub(super) fn collector(&self, manner: Manner, context: &Context) -> Collector {
        Collector::new(manner, &self.outbox, context.offer.toolset.clone())
    }

    /// The generation that this choice waits for, if any.
    pub(super) fn next_job(&self, context: &mut Context) -> Option<(Job, Manner)> {
        if let Some(poll) = &self.poll {
            return Some(poll.next_job(context));
        }
        let &Ask { ref need, retry } = self.ask.as_ref()?;
        if retry > 0 {
            context.report.add(feedback::changes(need, Action::Regenerated));
        }
        let offer = &context.offer;
        let mut envelope = context.envelope().or_words(!offer.is_forced());
        let strictness = need.strictness();
        let mut tools = offer.callable(strictness);
        if let RetryReason::Calls(redo) = need {
            envelope = envelope.at_most(redo.faulty.len() + SPARE_CALLS);
        }
        if let RetryReason::Calls(RetryCalls { kept: Some(kept), .. }) = need {
            envelope = envelope.at_most(1);
            for (_, arguments) in tools.iter_mut().filter(|(name, _)| *name == kept.tool) {
                *arguments = kept.rest.constraint(strictness);
            }
        }
        let (constraint, reading) = match (need, &offer.output) {
            (RetryReason::Output(_), Some(output)) => (envelope.bare(output.constraint(strictness)), Reading::Plain),
            _ => (envelope.around(&tools), Reading::Envelope),
        };

        let note = feedback::write(need, &self.slots, context, envelope, retry);
        let job = Job {
            appended: feedback::messages(context, &self.outbox, &note),
            constraint: Some(constraint),
            single_choice: true,
            sampling: match retry {
                0 | 1 => Sampling::Given,
                _ => Sampling::MinTemperature((TEMPERATURE_STEP * f64::from(retry - 1)).min(1.0)),
            },
            ..context.draft()
        };
        let may_stream = self.outbox.text.trim().is_empty()
            && !offer.is_forced()
            && offer.output.is_none()
            && !self.may_conflict(context);
        Some((job, Manner { reading, words: if may_stream { TextPolicy::Stream } else { TextPolicy::Buffer } }))
    }

    /// Takes in a finished generation, and either ends the choice or notes what it needs next.
    pub(super) fn settle(
        &mut self,
        mut generated: Generated,
        loss: Option<LostReply>,
        manner: Manner,
        context: &mut Context,
    ) -> Result<(), ApiError> {
        if let Some(poll) = &mut self.poll {
            poll.count(generated, loss.is_some(), context);
            return if poll.is_over() { self.close_poll(context) } else { Ok(()) };
        }
        let asked = self.ask.take();
        let mut calls = std::mem::take(&mut generated.calls);
        if asked.is_none() {
            for draft in &calls {
                context.report.drafted.add(&draft.call);
            }
        }
        // A thought that used up the token limit is still followed by the reply that it was for.
        let only_thought = manner.words == TextPolicy::StopAtFirst && !generated.arrived;
        if generated.finish.is_cut_off() && !only_thought {
            // Even a call that looks whole may be one of several, or may have been closed by the server.
            report_dropped(self.slots.take_all().chain(calls), "the reply was cut off", context);
            return self.finish(&generated.held_text, generated.finish, context);
        }
        if let Some(LostReply::Unparsed(message)) = &loss {
            // The message quotes what the parser choked on.
            self.slots.suspect(Call::new("", message));
            calls.drain(..).for_each(|draft| self.slots.suspect(draft.call));
        } else if context.offer.choice == ToolChoice::None {
            report_dropped(calls.drain(..), "`tool_choice` is \"none\"", context);
        } else if generated.recovered {
            context.report.add([Change::new(Action::CallRecovered, None)]);
        }
        if !calls.is_empty() && context.offer.is_empty() {
            return self.deliver(&generated.held_text, calls, context);
        }
        if !context.offer.has_schemas() {
            report_dropped(calls.drain(..), "no tool is on offer", context);
        }
        if manner.reading == Reading::Envelope {
            drop_repeats(&mut calls, context);
        }
        if asked.is_some() && !calls.is_empty() {
            // The words around a regenerated call only say again what the client has seen.
            generated.held_text.clear();
        }

        let retries = asked.as_ref().map_or(0, |ask| ask.retry);
        let chose_words = calls.is_empty() && generated.spoke && loss.is_none() && !context.offer.is_forced();
        let mut obligations = Obligations::default();
        match asked.map(|ask| ask.need) {
            Some(RetryReason::Calls(redo)) if chose_words => self.slots.withdraw(redo, context),
            Some(RetryReason::Output(output)) if calls.is_empty() => obligations = output.1,
            Some(RetryReason::Calls(redo)) => self.slots.replace(redo, calls, context),
            _ => self.slots.fill(calls, retries, context),
        }
        if !context.offer.parallel {
            report_dropped(self.slots.take_after(1), "`parallel_tool_calls` is false", context);
        }

        let Some(need) = self.end_or_need(generated, loss, obligations, context)? else { return Ok(()) };
        let retry = match &need {
            RetryReason::Calls(redo) => redo.retries() + 1,
            _ if manner.words == TextPolicy::StopAtFirst => 0,
            _ => retries + 1,
        };
        if retry > context.policy.max_retries || self.obligations(&need).iter().any(|it| it.is_conflict) {
            return self.fail(need, retry - 1, context);
        }
        self.ask = Some(Ask { need, retry });
        Ok(())
    }

    /// Ends the choice if it has all that it needs. `obligations` are those of a structured answer.
    fn end_or_need(
        &mut self,
        generated: Generated,
        loss: Option<LostReply>,
        obligations: Obligations,
        context: &mut Context,
    ) -> Result<Option<RetryReason>, ApiError> {
        if let Some(redo) = self.slots.next_redo(context) {
            return Ok(Some(RetryReason::Calls(redo)));
        }
        if !self.slots.is_empty() {
            let calls = self.slots.take_all().collect();
            let has_spoken = !self.outbox.text.trim().is_empty();
            match Vote::open(calls, &generated.held_text, has_spoken, context) {
                Ok(poll) => (self.poll, context.report.sampled) = (Some(poll), true),
                Err(calls) => self.deliver(&generated.held_text, calls, context)?,
            }
        } else if context.offer.is_forced() {
            return Ok(Some(RetryReason::AnyCall));
        } else if let Some(loss) = loss {
            return Ok(Some(RetryReason::Resend(loss)));
        } else if context.offer.output.is_some() {
            match check_answer(after_empty_thought(&generated.held_text).unwrap_or_default(), obligations, context) {
                Ok(answer) => self.finish(&answer, generated.finish, context)?,
                Err(faulty) => return Ok(Some(RetryReason::Output(faulty))),
            }
        } else {
            self.finish(&generated.held_text, generated.finish, context)?;
        }
        Ok(None)
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.ask.is_some() || self.is_polling()
    }

    /// Whether it waits for a retry that will end in a conflict unless it says the user's values.
    pub(super) fn may_conflict(&self, context: &Context) -> bool {
        self.slots.faulty().any(|faulty| faulty.obligations.may_conflict(context))
    }

    pub(super) fn is_polling(&self) -> bool {
        self.poll.is_some()
    }

    /// Ends the choice by the samples so far.
    pub(super) fn close_poll(&mut self, context: &mut Context) -> Result<(), ApiError> {
        match self.poll.take().map(|poll| poll.close(context)) {
            Some(Verdict::Call(words, calls)) => self.deliver(&words, calls, context),
            Some(Verdict::Answer(words, finish)) => self.finish(&words, finish, context),
            None => Ok(()),
        }
    }

    /// Those of all the faulty calls, whether or not `need` asks for them yet.
    fn obligations<'a>(&'a self, need: &'a RetryReason) -> Vec<&'a Obligations> {
        match need {
            RetryReason::Output(output) => vec![&output.1],
            _ => self.slots.faulty().map(|faulty| &faulty.obligations).collect(),
        }
    }

    fn fail(&mut self, need: RetryReason, retries: u32, context: &mut Context) -> Result<(), ApiError> {
        let is_output = matches!(need, RetryReason::Output(_));
        let conflicts: Vec<UserValue> = self.obligations(&need).iter().flat_map(|it| it.conflicts(context)).collect();
        let explanation = if conflicts.is_empty() {
            context.report.add(feedback::changes(&need, Action::Failed));
            let repair =
                matches!(need, RetryReason::Calls(_) | RetryReason::Output(_)).then_some(context.policy.repair);
            explanation::explain(&feedback::cause(&need), retries, repair)
        } else {
            context.report.add(conflicts.iter().map(|value| Change::of_user_value(Action::Conflict, value, None)));
            explanation::explain_conflict(&conflicts)
        };
        let on_failure = match need {
            RetryReason::Calls(_) => {
                context.policy.on_failure_of(self.slots.faulty().map(|it| it.fault.tool.as_deref()))
            }
            _ => context.policy.on_failure_of(std::iter::once(context.offer.forced_tool())),
        };
        // A client that parses the text as JSON is better served by an error.
        let is_text = match on_failure {
            OnFailure::Pass => return self.pass(need, !conflicts.is_empty(), context),
            OnFailure::Text => !is_output || conflicts.is_empty(),
            OnFailure::Auto => !is_output && context.request.stream,
            OnFailure::Error => false,
        };
        context.report.add(self.slots.good().map(|call| Change::dropped(call, "another call of the reply failed")));
        if !conflicts.is_empty() {
            self.outbox.take_back(&mut context.events);
        }
        if is_text && !context.failures.is_at_limit() {
            return self.finish(&explanation, Finish::Stop, context);
        }
        // What has been held so far would begin the reply, and cost the error its status.
        context.events.clear();
        let kind = if is_output { ErrorKind::OutputInvalid } else { ErrorKind::ToolCallInvalid };
        Err(ApiError::new(StatusCode::BAD_REQUEST, kind, explanation))
    }

    /// Delivers what the model wrote, faults and all.
    fn pass(&mut self, need: RetryReason, is_conflict: bool, context: &mut Context) -> Result<(), ApiError> {
        if let RetryReason::Output(output) = need {
            let (latest, obligations) = *output;
            let answer = obligations.origin().filter(|_| is_conflict).unwrap_or(&latest);
            return self.finish(&answer.written.arguments, Finish::Stop, context);
        }
        let calls: Vec<UncheckedCall> = self.slots.take_all().collect();
        if calls.is_empty() { self.finish("", Finish::Stop, context) } else { self.deliver("", calls, context) }
    }

    fn deliver(&mut self, words: &str, calls: Vec<UncheckedCall>, context: &mut Context) -> Result<(), ApiError> {
        self.outbox.send_rest(words, &mut context.events)?;
        for call in calls {
            let call = call_ids::deliver(call, context);
            self.outbox.send(Event::Call(call), &mut context.events)?;
        }
        self.outbox.send(Event::Finish(Finish::ToolCalls), &mut context.events)
    }

    /// Ends the choice with no call.
    fn finish(&mut self, words: &str, finish: Finish, context: &mut Context) -> Result<(), ApiError> {
        self.outbox.send_rest(words, &mut context.events)?;
        let finish = if finish == Finish::ToolCalls { Finish::Stop } else { finish };
        self.outbox.send(Event::Finish(finish), &mut context.events)
    }
}

/// The structured answer to deliver, or its fault and what the next attempt owes to it.
fn check_answer(
    answer: &str,
    mut obligations: Obligations,
    context: &mut Context,
) -> Result<String, Box<(Fault, Obligations)>> {
    let Some(schema) = context.offer.output.as_ref().map(|output| output.schema.clone()) else {
        return Ok(answer.to_owned());
    };
    let review = |answer: &str, context: &mut Context| {
        let (repaired, edits) = repair::review_value(answer, &schema, context.policy.repair)?;
        let repaired = repaired.unwrap_or_else(|| answer.to_owned());
        if !edits.is_empty() {
            context.report.add(Change::edits(edits, None, answer, &repaired));
        }
        Ok(repaired)
    };
    let mut checked: Result<String, Fault> = review(answer, context);
    if let (Some(origin), Ok(Ok(value))) = (obligations.origin().cloned(), checked.as_deref().map(Node::parse)) {
        let mut values = [value];
        if obligations.restore("", &mut values, context) {
            checked = review(&values[0].to_string(), context);
        }
        if checked.is_ok() && !obligations.discharge(&[Attempt { tool: "", arguments: &values[0] }], context) {
            return Err(Box::new((origin, obligations)));
        }
    }
    checked.map_err(|fault| {
        let obligations = obligations.after(Some(""), &fault, context);
        Box::new((fault, obligations))
    })
}

fn report_dropped(calls: impl Iterator<Item = UncheckedCall>, reason: &str, context: &mut Context) {
    context.report.add(calls.map(|draft| Change::dropped(&draft.call, reason)));
}

/// A model that a constraint lets go on often writes its call again.
fn drop_repeats(calls: &mut Vec<UncheckedCall>, context: &mut Context) {
    for draft in std::mem::take(calls) {
        if calls.iter().any(|earlier| same_call(&earlier.call, &draft.call)) {
            context.report.add([Change::dropped(&draft.call, "it repeats an earlier call")]);
        } else {
            calls.push(draft);
        }
    }
}
