//! The one way to ask the model again: why, with which feedback, and under which constraint.

mod feedback;
mod kept_arguments;

pub(super) use kept_arguments::KeptArguments;
use kept_arguments::PrefilledArguments;

use super::calls::{CallList, FaultyCall};
use super::doubt::DoubtedReply;
use super::stop::Conflict;
use super::{Action, Change, LostReply, Setup, explanation};
use crate::compile::{Prepared, Strictness};
use crate::format::Callable;
use crate::generation::{FollowUp, Plan, Planner, TextPolicy, WantedReply, WordsAllowed};
use crate::json::Pointer;

/// One bad call may become several. With room for many, a small model repeats itself until the token limit.
const SPARE_CALLS: usize = 4;

pub(super) struct Retry {
    pub(super) reason: RetryReason,
    /// Which retry this is. Number 0 follows a draft that ran free only so that the model could think.
    pub(super) number: u32,
}

pub(super) enum RetryReason {
    /// The calls at these places of the [`CallList`] are faulty. Arguments are kept only for a single call, since
    /// the model could not tell us which of several an argument belongs to.
    Faults {
        positions: Vec<usize>,
        kept: Option<KeptArguments>,
    },
    /// The reply is valid, and stands if the retry gives nothing better.
    Doubts(DoubtedReply),
    /// `tool_choice` wants a call, and there is none.
    NoCall,
    Lost(LostReply),
}

/// What a retry may write.
struct RetryTerms<'a> {
    strictness: Strictness,
    /// A schema that takes the place of one tool's own.
    schema: Option<(&'a str, &'a Prepared)>,
    at_most: usize,
    /// `None` where the reply must be a call.
    words: Option<WordsAllowed>,
}

impl Retry {
    /// `reply` is the model's reasoning and text so far.
    pub(super) fn plan(&self, calls: &CallList, reply: &str, planner: &Planner, setup: &Setup) -> Plan {
        let RetryTerms { strictness, schema, at_most, words } = self.terms(calls, planner, setup);
        let mut tools = setup.offer.callable(strictness);
        if let RetryReason::Doubts(_) = &self.reason {
            tools.tools.retain(|(name, _)| schema.is_none_or(|(only, _)| only == *name));
        }
        let follow_up = |kept| FollowUp {
            reply: reply.to_owned(),
            feedback: feedback::write(self, calls, kept, setup),
            words: words.unwrap_or(WordsAllowed::Untold),
            number: self.number,
        };
        let mut carried = None;
        if let RetryReason::Faults { positions, kept } = &self.reason {
            carried = kept.as_ref();
            if let Some(only) = crate::repair::only(calls.faulty_at(positions))
                && let Some(PrefilledArguments { tool, kept, rest }) = PrefilledArguments::of(only, setup)
                && let Some(plan) =
                    planner.continuation(&kept, &Callable::only(tool, &rest, strictness), &follow_up(None))
            {
                return plan;
            }
        }
        for (name, own) in &mut tools.tools {
            *own = schema.filter(|(tool, _)| tool == name).map_or(own, |(_, schema)| schema);
        }
        let wanted = match setup.offer.output.as_ref().filter(|_| calls.is_output) {
            Some(output) => WantedReply::Value(Callable::only("", output, strictness)),
            None => WantedReply::Calls { tools, at_most, or_text: words.is_some() && !setup.offer.is_forced() },
        };
        // Words in place of a call must be checked, and text that the client has seen must not come twice.
        let is_first_text =
            matches!(self.reason, RetryReason::Lost(_)) && reply.trim().is_empty() && setup.offer.output.is_none();
        planner.retry(&wanted, &follow_up(carried), if is_first_text { TextPolicy::Stream } else { TextPolicy::Buffer })
    }

    fn terms<'a>(&'a self, calls: &CallList, planner: &Planner, setup: &Setup) -> RetryTerms<'a> {
        match &self.reason {
            // There is no faulty call to go by, so any value may be the user's.
            RetryReason::NoCall | RetryReason::Lost(_) => RetryTerms {
                strictness: Strictness::Shape,
                schema: None,
                at_most: usize::MAX,
                words: Some(WordsAllowed::AsLastResort),
            },
            RetryReason::Doubts(doubted) => RetryTerms {
                // Any value may be the user's, so only a check's own schema constrains values.
                strictness: if doubted.retry_schema().is_some() { Strictness::Full } else { Strictness::Keys },
                schema: doubted.retry_schema(),
                at_most: doubted.calls(calls, true).len() + SPARE_CALLS,
                words: Some(doubted.words_allowed(calls, setup)),
            },
            RetryReason::Faults { positions, kept } => {
                let faulty: Vec<&FaultyCall> = calls.faulty_at(positions).collect();
                let words = if faulty.iter().any(|it| feedback::lacks_a_value(it, setup)) {
                    Some(WordsAllowed::Invited)
                } else if faulty.iter().any(|it| it.tool().is_none()) || self.number > 1 {
                    Some(WordsAllowed::AsLastResort)
                } else {
                    // Told at once that it may answer in words, a small model apologises for a call that it meant. One
                    // that was not trained for tools does so even untold: SmolLM2 answers the feedback with "I will."
                    let must_call = planner.prompts_for_tools() && !faulty.iter().any(|it| it.has_given_value(setup));
                    (!must_call).then_some(WordsAllowed::Untold)
                };
                RetryTerms {
                    // The calls share one constraint, which must force a change on none of them.
                    strictness: faulty.iter().map(|it| it.strictness(setup)).min().unwrap_or(Strictness::Keys),
                    schema: kept.as_ref().map(|it| (it.tool.as_str(), &*it.rest)),
                    at_most: if kept.is_some() { 1 } else { faulty.len() + SPARE_CALLS },
                    words,
                }
            }
        }
    }

    /// The reason as entries of the report.
    pub(super) fn changes(&self, action: Action, calls: &CallList, setup: &Setup) -> Vec<Change> {
        let (positions, kept) = match &self.reason {
            RetryReason::Faults { positions, kept } => (positions, kept),
            RetryReason::Doubts(doubted) => return doubted.changes(action, calls),
            reason => return vec![Change::new(action, None).because(explanation::cause(reason, calls))],
        };
        let mut changes = Vec::new();
        for faulty in calls.faulty_at(positions) {
            let (tool, fault) = (faulty.tool_name(), faulty.fault());
            changes.extend(fault.violations.iter().map(|violation| {
                let change = if action == Action::Failed {
                    let value = fault
                        .arguments
                        .as_ref()
                        .filter(|_| !violation.pointer.is_root())
                        .and_then(|it| it.at(&violation.pointer));
                    Conflict::new(tool, violation.clone(), value).change(action, setup)
                } else {
                    Change::new(action, Some(tool)).at(violation.pointer.clone()).because(&violation.rule)
                };
                change.of_call(&fault.written.arguments)
            }));
        }
        if let Some(KeptArguments { tool, arguments, .. }) = kept.as_ref().filter(|_| action == Action::Retried) {
            changes.extend(
                arguments
                    .iter()
                    .map(|(key, _)| Change::new(Action::ArgumentKept, Some(tool)).at(Pointer::from_tokens([key]))),
            );
        }
        changes
    }
}
