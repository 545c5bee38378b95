//! One choice of a reply, from its draft to its end. This is where it is decided what to ask the model next.

use http::StatusCode;

use super::listener::{Heard, Listener, Manner, Reading, Transcript, Words};
use super::poll::{Poll, Verdict};
use super::report::{Action, Change};
use super::slots::{Redo, Slots, same_call};
use super::{Context, OnFailure, delivery, note};
use crate::backend::{DraftCall, Job, Sampling};
use crate::chat::{ApiError, Call, ErrorKind, Event, Finish, ToolChoice};
use crate::dialect::after_empty_thought;
use crate::repair;
use crate::schema::Violation;

/// How much freer sampling gets with each retry after the first. At temperature 0 a model repeats its mistake.
const TEMPERATURE_STEP: f64 = 0.3;
/// One bad call may become several. With room for many, a small model repeats itself until the token limit.
const SPARE_CALLS: usize = 4;

/// How a server failed to hand over what the model wrote. It may have been a call, or words.
#[derive(Debug)]
pub(super) enum Loss {
    Discarded,
    /// With the message of the server's call parser.
    Unparsed(String),
}

/// Why the model is asked again.
#[derive(Debug)]
pub(super) enum Need {
    /// Some of its calls are faulty.
    Calls(Redo),
    /// `tool_choice` wants a call, and there is none.
    AnyCall,
    Resend(Loss),
    /// Its answer does not fit the output schema.
    Output {
        answer: String,
        violations: Vec<Violation>,
    },
}

struct Ask {
    need: Need,
    /// Which retry this is. 0 follows a draft that ran free only so that the model could think.
    retry: u32,
}

pub(super) struct Choice {
    pub(super) transcript: Transcript,
    slots: Slots,
    /// `None` during the draft, and once the choice is finished.
    ask: Option<Ask>,
    /// Holds the valid calls while other samples are heard.
    poll: Option<Poll>,
}

impl Choice {
    pub(super) fn new(index: usize, context: &Context) -> Self {
        Self {
            transcript: Transcript::new(index, context.policy.limits),
            slots: Slots::default(),
            ask: None,
            poll: None,
        }
    }

    pub(super) fn listener(&self, manner: Manner, context: &Context) -> Listener {
        Listener::new(manner, &self.transcript, context.offer.toolset.clone())
    }

    /// The generation that this choice waits for, if any.
    pub(super) fn next_job(&self, context: &mut Context) -> Option<(Job, Manner)> {
        if let Some(poll) = &self.poll {
            return Some(poll.next_job(context));
        }
        let &Ask { ref need, retry } = self.ask.as_ref()?;
        if retry > 0 {
            context.report.add(note::changes(need, Action::Regenerated));
        }
        let offer = &context.offer;
        let mut envelope = context.envelope().or_words(!offer.is_forced());
        let mut tools = offer.callable();
        if let Need::Calls(redo) = need {
            envelope = envelope.at_most(redo.faulty.len() + SPARE_CALLS);
        }
        if let Need::Calls(Redo { kept: Some(kept), .. }) = need {
            envelope = envelope.at_most(1);
            for (_, arguments) in tools.iter_mut().filter(|(name, _)| *name == kept.tool) {
                *arguments = &kept.rest.constraint;
            }
        }
        let (constraint, reading) = match (need, &offer.output) {
            (Need::Output { .. }, Some(output)) => (envelope.bare(&output.constraint), Reading::Plain),
            _ => (envelope.around(&tools), Reading::Envelope),
        };

        let note = note::write(need, &self.slots, offer, envelope, retry);
        let job = Job {
            appended: note::messages(context, &self.transcript, &note),
            constraint: Some(constraint),
            single_choice: true,
            sampling: match retry {
                0 | 1 => Sampling::Given,
                _ => Sampling::Freer((TEMPERATURE_STEP * f64::from(retry - 1)).min(1.0)),
            },
            ..context.draft()
        };
        let may_stream = self.transcript.text.trim().is_empty() && !offer.is_forced() && offer.output.is_none();
        Some((job, Manner { reading, words: if may_stream { Words::Live } else { Words::Held } }))
    }

    /// Takes in a finished generation, and either ends the choice or notes what it needs next.
    pub(super) fn settle(
        &mut self,
        mut heard: Heard,
        loss: Option<Loss>,
        manner: Manner,
        context: &mut Context,
    ) -> Result<(), ApiError> {
        if let Some(poll) = &mut self.poll {
            poll.count(heard, loss.is_some(), context);
            return if poll.is_over() { self.close_poll(context) } else { Ok(()) };
        }
        let asked = self.ask.take();
        let mut calls = std::mem::take(&mut heard.calls);
        if asked.is_none() {
            for draft in &calls {
                context.report.drafted.add(&draft.call);
            }
        }
        // A thought that used up the token limit is still followed by the reply that it was for.
        let only_thought = manner.words == Words::Unwanted && !heard.arrived;
        if heard.finish.is_cut_off() && !only_thought {
            // Even a call that looks whole may be one of several, or may have been closed by the server.
            report_dropped(self.slots.take_all().chain(calls), "the reply was cut off", context);
            return self.finish(&heard.held_words, heard.finish, context);
        }
        if let Some(Loss::Unparsed(message)) = &loss {
            // The message quotes what the parser choked on.
            self.slots.suspect(Call::new("", message));
            calls.drain(..).for_each(|draft| self.slots.suspect(draft.call));
        } else if context.offer.choice == ToolChoice::None {
            report_dropped(calls.drain(..), "`tool_choice` is \"none\"", context);
        } else if heard.recovered {
            context.report.add([Change::new(Action::CallRecovered, None)]);
        }
        if !calls.is_empty() && context.offer.is_empty() {
            return self.deliver(&heard.held_words, calls, context);
        }
        if !context.offer.has_schemas() {
            report_dropped(calls.drain(..), "no tool is on offer", context);
        }
        if manner.reading == Reading::Envelope {
            drop_repeats(&mut calls, context);
        }
        if asked.is_some() && !calls.is_empty() {
            // The words around a regenerated call only say again what the client has seen.
            heard.held_words.clear();
        }

        let retries = asked.as_ref().map_or(0, |ask| ask.retry);
        let chose_words = calls.is_empty() && heard.spoke && loss.is_none() && !context.offer.is_forced();
        match asked.map(|ask| ask.need) {
            Some(Need::Calls(redo)) if chose_words => self.slots.withdraw(&redo),
            Some(Need::Calls(redo)) => self.slots.replace(redo, calls, context),
            _ => self.slots.fill(calls, retries, context),
        }
        if !context.offer.parallel {
            report_dropped(self.slots.take_after(1), "`parallel_tool_calls` is false", context);
        }

        let Some(need) = self.end_or_need(heard, loss, context)? else { return Ok(()) };
        let retry = match &need {
            Need::Calls(redo) => redo.retries() + 1,
            _ if manner.words == Words::Unwanted => 0,
            _ => retries + 1,
        };
        if retry > context.policy.max_retries {
            return self.fail(need, retry - 1, context);
        }
        self.ask = Some(Ask { need, retry });
        Ok(())
    }

    /// Ends the choice if it has all that it needs.
    fn end_or_need(
        &mut self,
        heard: Heard,
        loss: Option<Loss>,
        context: &mut Context,
    ) -> Result<Option<Need>, ApiError> {
        if let Some(redo) = self.slots.next_redo(context) {
            return Ok(Some(Need::Calls(redo)));
        }
        if !self.slots.is_empty() {
            let calls = self.slots.take_all().collect();
            let has_spoken = !self.transcript.text.trim().is_empty();
            match Poll::open(calls, &heard.held_words, has_spoken, context) {
                Ok(poll) => (self.poll, context.report.polled) = (Some(poll), true),
                Err(calls) => self.deliver(&heard.held_words, calls, context)?,
            }
        } else if context.offer.is_forced() {
            return Ok(Some(Need::AnyCall));
        } else if let Some(loss) = loss {
            return Ok(Some(Need::Resend(loss)));
        } else if let Some(output) = &context.offer.output {
            let answer = after_empty_thought(&heard.held_words).unwrap_or_default();
            match repair::review_value(answer, &output.schema, context.policy.repair) {
                Ok((repaired, edits)) => {
                    context.report.add(edits.into_iter().map(|edit| Change::edit(edit, None)));
                    self.finish(repaired.as_deref().unwrap_or(answer), heard.finish, context)?;
                }
                Err(violations) => return Ok(Some(Need::Output { answer: answer.to_owned(), violations })),
            }
        } else {
            self.finish(&heard.held_words, heard.finish, context)?;
        }
        Ok(None)
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.ask.is_some() || self.is_polling()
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

    fn fail(&mut self, need: Need, retries: u32, context: &mut Context) -> Result<(), ApiError> {
        context.report.add(note::changes(&need, Action::Failed));
        let explanation = note::explain(&need, retries, context.policy.repair);
        let is_output = matches!(need, Need::Output { .. });
        let on_failure = match need {
            Need::Calls(_) => context.policy.on_failure_of(self.slots.faulty_tools()),
            _ => context.policy.on_failure_of(std::iter::once(context.offer.forced_tool())),
        };
        match (on_failure, need) {
            (OnFailure::Pass, Need::Output { answer, .. }) => self.finish(&answer, Finish::Stop, context),
            (OnFailure::Pass, _) if self.slots.is_empty() => self.finish("", Finish::Stop, context),
            (OnFailure::Pass, _) => {
                let calls = self.slots.take_all().collect();
                self.deliver("", calls, context)
            }
            (OnFailure::Text, _) => self.finish(&explanation, Finish::Stop, context),
            // A client that parses the text as JSON is better served by an error.
            (OnFailure::Auto, _) if context.request.stream && !is_output => {
                self.finish(&explanation, Finish::Stop, context)
            }
            (OnFailure::Auto | OnFailure::Error, _) => {
                let kind = if is_output { ErrorKind::OutputInvalid } else { ErrorKind::ToolCallInvalid };
                Err(ApiError::new(StatusCode::BAD_REQUEST, kind, explanation))
            }
        }
    }

    fn deliver(&mut self, words: &str, calls: Vec<DraftCall>, context: &mut Context) -> Result<(), ApiError> {
        self.transcript.send_rest(words, &mut context.events)?;
        for call in calls {
            let call = delivery::deliver(call, context);
            self.transcript.send(Event::Call(call), &mut context.events)?;
        }
        self.transcript.send(Event::Finish(Finish::ToolCalls), &mut context.events)
    }

    /// Ends the choice with no call.
    fn finish(&mut self, words: &str, finish: Finish, context: &mut Context) -> Result<(), ApiError> {
        self.transcript.send_rest(words, &mut context.events)?;
        let finish = if finish == Finish::ToolCalls { Finish::Stop } else { finish };
        self.transcript.send(Event::Finish(finish), &mut context.events)
    }
}

fn report_dropped(calls: impl Iterator<Item = DraftCall>, reason: &str, context: &mut Context) {
    context.report.add(calls.map(|draft| Change::dropped(&draft.call, reason)));
}

/// A model that a constraint lets go on often writes its call again.
fn drop_repeats(calls: &mut Vec<DraftCall>, context: &mut Context) {
    for draft in std::mem::take(calls) {
        if calls.iter().any(|earlier| same_call(&earlier.call, &draft.call)) {
            context.report.add([Change::dropped(&draft.call, "it repeats an earlier call")]);
        } else {
            calls.push(draft);
        }
    }
}
