//! The one retry that a doubted reply gets, and whether its answer takes that reply's place.

use super::{Check, Doubt, Review, check};
use crate::chat::{Call, Finish, ToolKind};
use crate::compile::Prepared;
use crate::format::{after_empty_thought, after_thought};
use crate::generation::WordsAllowed;
use crate::policy::CheckName;
use crate::repair::Fault;
use crate::review::calls::{CallList, CheckedCall};
use crate::review::revision::{DOUBTED, revise};
use crate::review::{
    Action, Candidate, Change, Decision, Question, ReviewPass, Setup, ValidCall, repeats, text_instead_of_call,
};
use crate::schema::Violation;

/// The doubts about a valid reply, whose calls stay in the [`CallList`].
pub(in crate::review) struct DoubtedReply {
    pub(super) doubts: Vec<Doubt>,
    pub(super) unsent_text: String,
    pub(super) finish: Finish,
}

impl DoubtedReply {
    /// Delivers the reply as it is, and reports the doubts.
    pub(in crate::review) fn flag(&self, calls: &mut CallList, changes: &mut Vec<Change>) -> Decision {
        changes.extend(self.changes(Action::Flagged, calls));
        calls.deliver(self.unsent_text.clone(), self.finish.clone())
    }

    pub(in crate::review) fn changes(&self, action: Action, calls: &CallList) -> Vec<Change> {
        self.doubts
            .iter()
            .map(|doubt| doubt.change(action, doubt.position.and_then(|it| calls.valid().nth(it))))
            .collect()
    }

    pub(in crate::review) fn notes(&self) -> impl Iterator<Item = &str> {
        self.doubts.iter().map(|doubt| doubt.note.as_str())
    }

    pub(in crate::review) fn retry_schema(&self) -> Option<(&str, &Prepared)> {
        self.doubts
            .iter()
            .find_map(|doubt| doubt.retry_schema.as_ref())
            .map(|(tool, schema)| (tool.as_str(), &**schema))
    }

    /// Told that it may answer in words, a small model apologises for a call that it meant.
    pub(in crate::review) fn words_allowed(&self, calls: &CallList, setup: &Setup) -> WordsAllowed {
        if self.doubts.iter().all(|doubt| doubt.check == CheckName::Evidence) {
            WordsAllowed::Invited
        } else if self.is_accepted(calls, &[], setup) {
            WordsAllowed::AsLastResort
        } else {
            WordsAllowed::Untold
        }
    }

    fn is_doubted(&self, position: usize) -> bool {
        self.doubts.iter().any(|doubt| doubt.position == Some(position))
    }

    /// The calls that are in doubt, or else those that are not.
    pub(in crate::review) fn calls<'a>(&self, calls: &'a CallList, in_doubt: bool) -> Vec<&'a Call> {
        let calls = calls.valid().enumerate().filter(|(position, _)| self.is_doubted(*position) == in_doubt);
        calls.map(|(_, valid)| &valid.call).collect()
    }

    /// Ends the choice with the retry's answer, or else with the reply that was doubted.
    pub(in crate::review) fn conclude(
        &self,
        mut answer: Candidate,
        calls: &mut CallList,
        pass: &mut ReviewPass,
    ) -> Result<Decision, Question> {
        if calls.is_output {
            answer.calls = vec![Call::new("", after_empty_thought(&answer.unsent_text).unwrap_or_default()).into()];
        }
        let decision = if answer.finish.is_cut_off() || answer.lost.is_some() {
            None
        } else if answer.calls.is_empty() {
            self.answer_in_words(answer, calls, pass)?
        } else {
            self.answer_in_calls(answer, calls, pass)?
        };
        Ok(decision.unwrap_or_else(|| {
            // Nothing about an answer is reported unless it is delivered.
            pass.changes.clear();
            self.flag(calls, &mut pass.changes)
        }))
    }

    fn is_accepted(&self, calls: &CallList, answer: &[&Call], setup: &Setup) -> bool {
        let doubted = self.calls(calls, true);
        self.checks().all(|check| check.accepts(&doubted, answer, setup))
    }

    /// The checks that have doubts, each once.
    fn checks(&self) -> impl Iterator<Item = &'static dyn Check> {
        self.doubts.chunk_by(|one, next| one.check == next.check).filter_map(|doubts| check(doubts[0].check))
    }

    fn answer_in_words(
        &self,
        answer: Candidate,
        calls: &mut CallList,
        pass: &mut ReviewPass,
    ) -> Result<Option<Decision>, Question> {
        let Setup { offer, .. } = pass.setup;
        if offer.is_forced() || offer.output.is_some() || !answer.has_text || !self.is_accepted(calls, &[], pass.setup)
        {
            return Ok(None);
        }
        // The other checks doubt a call that has been made before, so its result may well be known.
        let values: Vec<_> =
            self.doubts.iter().filter(|doubt| doubt.value.is_some()).map(|doubt| &doubt.pointer).collect();
        let tool = self.calls(calls, true).first().map_or("", |call| &call.name);
        if !values.is_empty() && !text_instead_of_call::may_replace_call(&answer.unsent_text, tool, &values, pass)? {
            return Ok(None);
        }
        pass.changes
            .extend(self.calls(calls, true).into_iter().map(|it| Change::dropped(it, "the model answered in words")));
        let kept = calls.take_valid().into_iter().enumerate().filter(|(position, _)| !self.is_doubted(*position));
        calls.set_valid(kept.map(|(_, valid)| valid).collect());
        Ok(Some(calls.deliver(answer.unsent_text, answer.finish)))
    }

    fn answer_in_calls(
        &self,
        mut answer: Candidate,
        calls: &mut CallList,
        pass: &mut ReviewPass,
    ) -> Result<Option<Decision>, Question> {
        let (setup, kept) = (pass.setup, self.calls(calls, false));
        repeats::drop_repeats(&mut answer.calls, 0, &mut pass.changes);
        let is_safe = |valid: &ValidCall| calls.safeguards.violation(valid, &[], setup).is_none();
        let checked = calls.check(answer.calls, pass).into_iter().map(CheckedCall::into_valid);
        let Some(mut answer) = checked.map(|valid| valid.filter(is_safe)).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        answer.retain(|new| !kept.iter().any(|kept| kept.is_same(&new.call)));
        if !setup.offer.parallel {
            let further = answer.drain(answer.len().min(1)..);
            pass.changes.extend(further.map(|it| Change::dropped(&it.call, "`parallel_tool_calls` is false")));
        }
        if !self.keeps_values(calls, &mut answer, pass)? {
            return Ok(None);
        }

        let mut review = Review::new("", self.with_answer(calls, answer), setup);
        review.examine();
        let answer: Vec<&ValidCall> = review.calls.iter().filter(|it| !kept.contains(&&it.call)).collect();
        let answered: Vec<&Call> = answer.iter().map(|valid| &valid.call).collect();
        if answer.is_empty() || !review.doubts.is_empty() || !self.is_accepted(calls, &answered, setup) {
            return Ok(None);
        }
        let text = after_thought(if pass.shown_text.trim().is_empty() { &self.unsent_text } else { pass.shown_text });
        for (check, call) in self.checks().flat_map(|check| answered.iter().map(move |call| (check, call))) {
            if !check.is_wanted(text.trim(), call, pass)? {
                return Ok(None);
            }
        }
        let drafts = calls.valid().enumerate().filter(|(position, _)| self.is_doubted(*position));
        for (index, (_, old)) in drafts.enumerate() {
            match answer.get(index).filter(|new| new.call.name == old.call.name) {
                Some(_) if self.is_about_values() => {}
                Some(new) => pass.changes.extend(Change::differences(&old.call.name, &old.arguments, &new.arguments)),
                None => pass.changes.push(Change::dropped(&old.call, "the model made another call in its place")),
            }
        }
        pass.changes.append(&mut review.repairs);
        calls.set_valid(review.calls);
        Ok(Some(calls.deliver(self.unsent_text.clone(), self.finish.clone())))
    }

    fn is_about_values(&self) -> bool {
        self.doubts.iter().all(|doubt| doubt.value.is_some())
    }

    /// Applies the rules for any retry to the `answer` to doubts about values. It has one call for each that was
    /// doubted, to the same tool, or else only lookups.
    fn keeps_values(
        &self,
        calls: &CallList,
        answer: &mut [ValidCall],
        pass: &mut ReviewPass,
    ) -> Result<bool, Question> {
        let drafts: Vec<_> = calls.valid().enumerate().filter(|(position, _)| self.is_doubted(*position)).collect();
        let is_lookup = |new: &ValidCall| {
            pass.setup.offer.toolset.kind_of(&new.call.name) == ToolKind::Reads
                && drafts.iter().all(|(_, old)| old.call.name != new.call.name)
        };
        if !self.is_about_values() || answer.iter().all(is_lookup) {
            return Ok(true);
        }
        if !drafts.iter().map(|(_, old)| &old.call.name).eq(answer.iter().map(|new| &new.call.name)) {
            return Ok(false);
        }
        for ((position, old), new) in drafts.into_iter().zip(answer) {
            let own = self.doubts.iter().filter(|doubt| doubt.position == Some(position));
            let violations = own.map(|doubt| Violation::new(doubt.pointer.clone(), DOUBTED, &doubt.rule)).collect();
            let (tool, arguments) = (Some(old.call.name.clone()), Some(old.arguments.clone()));
            let version = Fault { tool, arguments, violations, written: old.call.clone() };
            new.confirmed.clone_from(&old.confirmed);
            if !revise(&[version], std::slice::from_mut(new), pass)?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The reply's calls, with those of `answer` in the places of the doubted ones. The last place takes all the rest.
    fn with_answer(&self, calls: &CallList, answer: Vec<ValidCall>) -> Vec<ValidCall> {
        let last = self.doubts.iter().filter_map(|doubt| doubt.position).max();
        let (mut answer, mut merged) = (answer.into_iter(), Vec::new());
        for (position, own) in calls.valid().enumerate() {
            if self.is_doubted(position) {
                merged.extend(answer.by_ref().take(if last == Some(position) { usize::MAX } else { 1 }));
            } else {
                merged.push(own.clone());
            }
        }
        merged.extend(answer);
        merged
    }
}
