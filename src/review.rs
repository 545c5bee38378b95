//! The one pipeline that a reply passes before its client gets it.
//!
//! Each check accepts a call, edits it, has the model asked again, or stops the turn. A *fault* must be put right by a
//! retry. A *doubt* gets one retry, and the reply stands if that gives nothing better. What a retry has changed is
//! judged by [`revision`], which may put a [`Question`] to the model.

mod argument;
mod calls;
mod custom_tool;
mod doubt;
mod evidence;
pub(crate) mod explanation;
mod files;
mod invented_value;
mod markup;
mod near_copy;
mod question;
mod repeats;
mod retry;
mod revision;
mod safeguards;
mod setup;
mod steps;
mod stop;
mod text_instead_of_call;

use std::collections::HashMap;

use calls::{CallList, ValidCall};
use question::Question;
pub(crate) use question::YesNoOdds;
pub(crate) use repeats::RepeatCounter;
use retry::{Retry, RetryReason};
#[cfg(any(test, fuzzing))]
pub(crate) use safeguards::weakened;
pub(crate) use setup::Setup;

use crate::chat::{ApiError, Finish};
use crate::generation::{Plan, Planner, UncheckedCall};
use crate::record::{Action, Change};

/// Each question is a generation, so a reply with more to ask about is taken for a No.
const MAX_QUESTIONS: usize = 8;

/// What one generation gave for one choice.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct Candidate {
    pub(crate) calls: Vec<UncheckedCall>,
    /// The text that has not gone to the client.
    pub(crate) unsent_text: String,
    pub(crate) finish: Finish,
    pub(crate) lost: Option<LostReply>,
    /// Whether there was any text, sent or not.
    pub(crate) has_text: bool,
    /// Whether the model got past its reasoning. An envelope with an empty answer counts.
    pub(crate) has_reply: bool,
    /// Whether any of the calls leaked into the text or the reasoning of a free draft.
    pub(crate) has_leak: bool,
    /// Whether the token limit cut a call off in the text.
    pub(crate) has_cut_call: bool,
    /// Whether it was closed because it wrote one call again and again.
    pub(crate) has_run_away: bool,
    /// Whether it ran only so that the model could think.
    pub(crate) was_for_thought: bool,
    /// Whether it was constrained from its first token.
    pub(crate) was_constrained: bool,
}

/// How a server failed to hand over what the model wrote, which may have been a call or text.
#[derive(Clone, Debug)]
pub(crate) enum LostReply {
    Discarded,
    /// With the message of the server's call parser.
    Unparsed(String),
}

/// How a choice ends.
pub(crate) enum Decision {
    /// The text that has not been sent, and the calls.
    Calls(String, Vec<UncheckedCall>),
    /// The text that has not been sent, with no call.
    Words(String, Finish),
    /// The client gets the error, or its message as the reply's text.
    Stop { error: ApiError, is_text: bool },
}

enum ReviewStep {
    Retry(Retry),
    End(Decision),
}

/// The review of one choice, from its draft to its end.
#[derive(Default)]
pub(crate) struct Pipeline {
    calls: CallList,
    /// The retry that the latest generation is for, or that is due. `None` for the draft.
    retry: Option<Retry>,
    /// The question that is due, and the candidate whose review waits for its answer.
    open: Option<(Question, Candidate)>,
    answers: HashMap<Question, bool>,
}

/// One pass over a candidate. It ends at a question that has no answer yet, and starts anew once there is one.
struct ReviewPass<'a> {
    setup: &'a Setup,
    /// The text of this choice that has gone out, or is about to.
    shown_text: &'a str,
    answers: &'a HashMap<Question, bool>,
    changes: Vec<Change>,
}

impl ReviewPass<'_> {
    /// Whether the model says Yes to a question about a call to `tool`.
    fn confirms(&mut self, tool: &str, question: String) -> Result<bool, Question> {
        let question = Question(question);
        match self.answers.get(&question) {
            Some(true) => self.changes.push(Change::new(Action::Confirmed, Some(tool))),
            None if self.answers.len() < MAX_QUESTIONS && self.setup.policy.max_retries > 0 => return Err(question),
            Some(false) | None => return Ok(false),
        }
        Ok(true)
    }
}

impl Pipeline {
    /// Takes in a draft or a retry. `None` means that [`plan`](Self::plan) has another generation.
    pub(crate) fn review(
        &mut self,
        candidate: Candidate,
        shown_text: &str,
        setup: &Setup,
        changes: &mut Vec<Change>,
    ) -> Option<Decision> {
        let mut pass = ReviewPass { setup, shown_text, answers: &self.answers, changes: Vec::new() };
        let mut calls = self.calls.clone();
        let next = match calls.take_in(candidate.clone(), self.retry.as_ref(), &mut pass) {
            Ok(next) => next,
            Err(question) => {
                self.open = Some((question, candidate));
                return None;
            }
        };
        self.calls = calls;
        changes.append(&mut pass.changes);
        match next {
            ReviewStep::End(decision) => Some(decision),
            ReviewStep::Retry(retry) => {
                changes.extend(
                    retry.changes(Action::Retried, &self.calls, setup).into_iter().filter(|_| retry.number > 0),
                );
                self.retry = Some(retry);
                None
            }
        }
    }

    /// Takes in the answer to the question that was due, and goes on with the review that waited for it.
    pub(crate) fn answer(
        &mut self,
        is_yes: bool,
        shown_text: &str,
        setup: &Setup,
        changes: &mut Vec<Change>,
    ) -> Option<Decision> {
        let (question, candidate) = self.open.take()?;
        self.answers.insert(question, is_yes);
        self.review(candidate, shown_text, setup, changes)
    }

    /// The retry or the question that is due. `reasoning` and `text` are those of the choice so far.
    pub(crate) fn plan(&self, reasoning: &str, text: &str, planner: &Planner, setup: &Setup) -> Option<Plan> {
        match &self.open {
            Some((question, _)) => question.plan(!reasoning.is_empty(), planner, setup),
            None => Some(self.retry.as_ref()?.plan(
                &self.calls,
                &format!("{}\n\n{}", reasoning.trim(), text.trim()),
                planner,
                setup,
            )),
        }
    }

    /// Whether the reply is valid and only doubted, so that it can be delivered should its retry fail.
    pub(crate) fn has_fallback(&self) -> bool {
        matches!(self.retry, Some(Retry { reason: RetryReason::Doubts(_), .. }))
    }

    /// Ends with the reply that was doubted, if there is one.
    pub(crate) fn fall_back(&mut self, changes: &mut Vec<Change>) -> Option<Decision> {
        let RetryReason::Doubts(doubted) = self.retry.take()?.reason else { return None };
        Some(doubted.flag(&mut self.calls, changes))
    }

    /// Whether a call is still in question. Text that came after it may claim that it has been made.
    pub(crate) fn has_open_call(&self) -> bool {
        self.open.is_some() || !self.calls.is_empty()
    }
}
