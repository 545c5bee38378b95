//! The checks of a reply that is valid, and still may not be what the user meant.
//!
//! A check repairs what has one reading. Otherwise it doubts the reply, and the model is asked once more. A doubt never
//! fails a turn, and a check never fires on what the conversation cannot show: a false alarm costs more than a miss.

mod retry;

use std::cell::OnceCell;
use std::sync::Arc;

pub(super) use retry::DoubtedReply;
use strum::VariantArray;

use super::argument::{CallValue, is_authored};
use super::calls::CallList;
use super::retry::{Retry, RetryReason};
use super::{
    Action, Change, Question, ReviewPass, ReviewStep, Setup, ValidCall, custom_tool, files, invented_value, near_copy,
    repeats,
};
use crate::chat::{Call, Finish};
use crate::compile::Prepared;
use crate::format::after_thought;
use crate::json::{Node, Pointer};
use crate::policy::CheckName;
use crate::repair::Mode;
use crate::workspace::{self, FileCall};

/// Each call may take a pass over the conversation, so those after so many are left alone.
pub(super) const MAX_CALLS: usize = 32;
/// The same goes for the values of a reply.
const MAX_VALUES: usize = 64;

pub(super) trait Check {
    fn examine(&self, review: &mut Review);

    /// Whether `answer`, in which no check finds anything, may take the place of the calls that this check `doubted`.
    /// An empty answer is one in words.
    fn accepts(&self, _doubted: &[&Call], _answer: &[&Call], _: &Setup) -> bool {
        true
    }

    /// Whether a call of an accepted answer is wanted, where that may take a question. `text` is the doubted reply's.
    fn is_wanted(&self, _text: &str, _: &Call, _: &mut ReviewPass) -> Result<bool, Question> {
        Ok(true)
    }
}

/// `None` for the check of repeated calls, which asks a question and needs no retry.
fn check(name: CheckName) -> Option<&'static dyn Check> {
    Some(match name {
        CheckName::Repeat => return None,
        CheckName::Copy => &near_copy::CopiesAreExact,
        CheckName::Evidence => &invented_value::ValuesHaveEvidence,
        CheckName::Grammar => &custom_tool::TextFitsGrammar,
        CheckName::Edit => &files::edits_and_writes::KeepsFiles(CheckName::Edit),
        CheckName::Write => &files::edits_and_writes::KeepsFiles(CheckName::Write),
        CheckName::Loop => &files::loops::NoLoop,
        CheckName::Stall => &files::stall::NoStall,
        CheckName::Claim => &files::claimed_action::ClaimIsTrue,
    })
}

/// What a check has found and cannot repair.
pub(super) struct Doubt {
    pub(super) check: CheckName,
    /// The place of the doubted call in the reply. `None` for a reply with no call.
    pub(super) position: Option<usize>,
    pub(super) pointer: Pointer,
    /// The value there, if the doubt is about where it came from.
    pub(super) value: Option<Node>,
    /// For the report. It quotes nothing of the conversation.
    pub(super) rule: String,
    /// For the model.
    pub(super) note: String,
    /// A stricter schema for one tool, which constrains the retry.
    pub(super) retry_schema: Option<(String, Arc<Prepared>)>,
    /// A Yes to this ends the doubt, with no retry.
    pub(super) question: Option<String>,
}

impl Doubt {
    pub(super) fn new(check: CheckName, position: Option<usize>, rule: impl Into<String>, note: String) -> Self {
        Self {
            check,
            position,
            pointer: Pointer::root(),
            value: None,
            rule: rule.into(),
            note,
            retry_schema: None,
            question: None,
        }
    }

    pub(super) fn at(self, pointer: Pointer) -> Self {
        Self { pointer, ..self }
    }

    /// Makes this a doubt about where one value came from. The answer may then change only that value.
    pub(super) fn about(self, argument: &CallValue) -> Self {
        Self { pointer: argument.pointer.clone(), value: Some(argument.value.clone()), ..self }
    }

    /// `doubted` is the call at its position.
    fn change(&self, action: Action, doubted: Option<&ValidCall>) -> Change {
        let change = match doubted {
            Some(ValidCall { call, .. }) => Change::new(action, Some(&call.name)).of_call(&call.arguments),
            None => Change::new(action, None),
        };
        let value = self.value.as_ref().filter(|_| action == Action::Flagged);
        change.by(self.check).at(self.pointer.clone()).because(&self.rule).with_values(value, None)
    }
}

/// A value that does not stand in the conversation as it is written.
pub(super) struct UnseenValue<'a> {
    pub(super) position: usize,
    pub(super) argument: CallValue<'a>,
    /// Whether a retry wrote it in place of a value that has evidence.
    pub(super) is_revised: bool,
}

/// Where an [`UnseenValue`] is. Two checks ask for those, and share one search.
struct UnseenPlace {
    position: usize,
    pointer: Pointer,
    /// Whether the value is a text of the model's own writing, which counts only since it may hold a damaged copy.
    is_authored: bool,
}

/// One valid reply on its way through the checks.
pub(super) struct Review<'a> {
    pub(super) setup: &'a Setup,
    /// All of its text, sent or not.
    pub(super) text: &'a str,
    pub(super) calls: Vec<ValidCall>,
    /// What each of the first calls does to files.
    pub(super) file_calls: Vec<FileCall>,
    pub(super) doubts: Vec<Doubt>,
    /// Doubts about a streamed call, which nothing may replace.
    pub(super) late_doubts: Vec<Doubt>,
    /// For the report: what was repaired, or could not be checked.
    pub(super) repairs: Vec<Change>,
    unseen: OnceCell<Vec<UnseenPlace>>,
}

impl<'a> Review<'a> {
    pub(super) fn new(text: &'a str, calls: Vec<ValidCall>, setup: &'a Setup) -> Self {
        let file_calls = match &calls[..] {
            // Whether a call only reads matters to the calls after it.
            [ValidCall { call, arguments, .. }] => {
                vec![FileCall::of_change(&call.name, arguments, setup.policy.file_tool(&call.name))]
            }
            calls => calls.iter().take(MAX_CALLS).map(|valid| setup.file_call(&valid.call)).collect(),
        };
        let (doubts, late_doubts, repairs, unseen) = Default::default();
        Self { setup, text: after_thought(text).trim(), calls, file_calls, doubts, late_doubts, repairs, unseen }
    }

    fn examine(&mut self) {
        let setup = self.setup;
        let is_output = matches!(&self.calls[..], [only] if only.call.name.is_empty());
        if (is_output || !setup.offer.tools.is_empty()) && !setup.request.history.ends_in_prefill() {
            let names = if is_output { &[CheckName::Copy] } else { CheckName::VARIANTS };
            names.iter().copied().filter_map(check).for_each(|check| check.examine(self));
        }
        self.late_doubts =
            self.doubts.extract_if(.., |doubt| setup.has_streamed_call && doubt.position == Some(0)).collect();
    }

    pub(super) fn tool(&self, position: usize) -> &str {
        &self.calls[position].call.name
    }

    pub(super) fn runs(&self, check: CheckName, position: Option<usize>) -> bool {
        self.setup.policy.runs_check(check, position.map(|position| self.tool(position)))
    }

    /// The values that a search of the unparsed conversation does not find. Most calls have none, and cost no more than
    /// that search. A text of the model's own writing is left out, unless the check looks for `damaged` copies and it
    /// may hold one.
    pub(super) fn unseen_values(&self, check: CheckName, damaged: bool) -> Vec<UnseenValue<'_>> {
        let places = self.unseen.get_or_init(|| self.find_unseen()).iter().filter(|place| {
            let is_there = |doubt: &Doubt| doubt.position == Some(place.position) && doubt.pointer == place.pointer;
            self.runs(check, Some(place.position))
                && (damaged || !place.is_authored)
                && !self.doubts.iter().any(is_there)
        });
        let values = places.filter_map(|UnseenPlace { position, pointer, .. }| {
            let valid = &self.calls[*position];
            let argument = CallValue::at(self.setup.signature(&valid.call.name)?, &valid.arguments, pointer)?;
            Some(UnseenValue { position: *position, argument, is_revised: valid.confirmed.contains(pointer) })
        });
        values.collect()
    }

    fn find_unseen(&self) -> Vec<UnseenPlace> {
        let is_checked =
            |position| [CheckName::Copy, CheckName::Evidence].iter().any(|it| self.runs(*it, Some(position)));
        let calls = self.calls.iter().enumerate().take(MAX_CALLS).filter(|(position, _)| is_checked(*position));
        let leaves = calls.flat_map(|(position, valid)| {
            valid.arguments.leaves(&Pointer::root()).into_iter().map(move |leaf| (position, leaf))
        });
        let places = leaves.take(MAX_VALUES).filter_map(|(position, (pointer, value))| {
            let key = pointer.tokens().filter(|key| key.encoded().parse::<usize>().is_err()).last();
            let key = key.as_ref().map(jsonptr::Token::decoded).unwrap_or_default();
            let authored = value.as_str().filter(|text| is_authored(&key, text));
            let text = value.text().filter(|_| authored.is_none_or(near_copy::may_hold_damage))?;
            let is_unseen = text.is_empty() || !self.setup.request.history.has_verbatim(text);
            is_unseen.then_some(UnseenPlace { position, pointer, is_authored: authored.is_some() })
        });
        places.collect()
    }

    /// [`replace`](Self::replace) for the texts of a file's edit.
    pub(super) fn repair(
        &mut self,
        check: CheckName,
        position: usize,
        rule: &str,
        texts: Vec<workspace::CallText>,
    ) -> bool {
        self.replace(check, position, rule, texts.into_iter().map(|it| (it.pointer, Node::String(it.text))).collect())
    }

    /// Puts `values` into a call. Returns false, and changes nothing, if repair is off, the call was streamed,
    /// or it would be invalid.
    pub(super) fn replace(
        &mut self,
        check: CheckName,
        position: usize,
        rule: &str,
        values: Vec<(Pointer, Node)>,
    ) -> bool {
        if (self.setup.has_streamed_call && position == 0) || self.setup.policy.repair != Mode::Repair {
            return false;
        }
        let valid = &mut self.calls[position];
        let (mut arguments, mut changes) = (valid.arguments.clone(), Vec::new());
        let repair = Change::new(Action::TextRepaired, Some(&valid.call.name))
            .by(check)
            .because(rule)
            .of_call(&valid.call.arguments);
        for (pointer, new) in values {
            let old = arguments.at(&pointer);
            if old != Some(&new) {
                changes.push(repair.clone().with_values(old, Some(&new)).at(pointer.clone()));
                arguments.set(&pointer, new);
            }
        }
        let tool = self.setup.signature(&valid.call.name);
        let is_valid = tool.is_some_and(|tool| tool.schema.check(&arguments.to_value()).is_empty());
        if is_valid {
            valid.set_arguments(arguments);
            self.repairs.extend(changes);
            self.unseen.take();
            if let Some(file_call) = self.file_calls.get_mut(position) {
                *file_call = self.setup.file_call(&valid.call);
            }
        }
        is_valid
    }
}

/// The step after a valid reply, of which `unsent_text` and `calls` have not reached the client.
pub(super) fn examine(
    calls: &mut CallList,
    unsent_text: String,
    finish: Finish,
    pass: &mut ReviewPass,
) -> Result<ReviewStep, Question> {
    let mut valid = calls.take_valid();
    repeats::settle(&mut valid, pass)?;
    let text = if pass.shown_text.trim().is_empty() { &unsent_text } else { pass.shown_text };
    let mut review = Review::new(text, valid, pass.setup);
    review.examine();
    let Review { calls: valid, doubts: raised, late_doubts, repairs, .. } = review;
    let mut doubts = Vec::new();
    for doubt in raised {
        match doubt.question.as_ref().zip(doubt.position) {
            Some((question, position)) if pass.confirms(&valid[position].call.name, question.clone())? => {}
            _ => doubts.push(doubt),
        }
    }
    pass.changes.extend(repairs);
    pass.changes.extend(late_doubts.iter().map(|doubt| doubt.change(Action::Flagged, valid.first())));
    calls.set_valid(valid);
    let doubted = DoubtedReply { doubts, unsent_text, finish };
    Ok(if doubted.doubts.is_empty() || pass.setup.policy.max_retries == 0 {
        ReviewStep::End(doubted.flag(calls, &mut pass.changes))
    } else {
        ReviewStep::Retry(Retry { reason: RetryReason::Doubts(doubted), number: 1 })
    })
}
