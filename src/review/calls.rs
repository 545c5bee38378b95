//! The calls of one choice, in their order: those that are valid, and those that must be written again.

mod faulty;
mod pairing;

use std::collections::HashSet;

pub(super) use faulty::FaultyCall;

use super::retry::{KeptArguments, RetryReason};
use super::safeguards::Safeguards;
use super::{Change, Decision, Question, ReviewPass, Setup, markup, revision, text_instead_of_call};
use crate::chat::{Call, Finish};
use crate::generation::UncheckedCall;
use crate::json::{Fields, Node, Pointer};
use crate::repair::{self, CallVerdict, Fault};
use crate::schema::Violation;

/// A call that fits its tool, with its arguments parsed.
#[derive(Clone, Debug)]
pub(super) struct ValidCall {
    pub(super) call: Call,
    pub(super) arguments: Node,
    /// The values that a retry has kept or the model has confirmed, and that need no further evidence.
    pub(super) confirmed: Vec<Pointer>,
    id: Option<String>,
    extra: Fields,
}

impl ValidCall {
    fn new(UncheckedCall { call, id, extra }: UncheckedCall, arguments: Node) -> Self {
        Self { call, arguments, confirmed: Vec::new(), id, extra }
    }

    /// The call keeps its bytes unless `arguments` are other than its own.
    pub(super) fn set_arguments(&mut self, arguments: Node) {
        if arguments != self.arguments {
            (self.call.arguments, self.arguments) = (arguments.to_string(), arguments);
        }
    }

    fn into_unchecked(self) -> UncheckedCall {
        UncheckedCall { call: self.call, id: self.id, extra: self.extra }
    }

    /// The call as a faulty one. `tool` is `None` if it must go to another tool.
    fn refused(self, tool: Option<String>, violation: Violation) -> CheckedCall {
        let (arguments, written) = (Some(self.arguments.clone()), self.call.clone());
        CheckedCall::Faulty(FaultyCall::new(
            self.into_unchecked(),
            Fault { tool, arguments, violations: vec![violation], written },
        ))
    }
}

#[derive(Clone, Debug)]
pub(super) enum CheckedCall {
    Valid(ValidCall),
    Faulty(Box<FaultyCall>),
}

impl CheckedCall {
    pub(super) fn into_valid(self) -> Option<ValidCall> {
        if let Self::Valid(valid) = self { Some(valid) } else { None }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct CallList {
    entries: Vec<CheckedCall>,
    pub(super) safeguards: Safeguards,
    /// Whether the one entry is structured output, as a call to a tool with an empty name.
    pub(super) is_output: bool,
}

impl CallList {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn valid(&self) -> impl Iterator<Item = &ValidCall> {
        self.entries.iter().filter_map(|entry| if let CheckedCall::Valid(valid) = entry { Some(valid) } else { None })
    }

    pub(super) fn faulty(&self) -> impl Iterator<Item = &FaultyCall> {
        self.entries
            .iter()
            .filter_map(|entry| if let CheckedCall::Faulty(faulty) = entry { Some(&**faulty) } else { None })
    }

    pub(super) fn faulty_at(&self, positions: &[usize]) -> impl Iterator<Item = &FaultyCall> {
        let entries = positions.iter().filter_map(|position| self.entries.get(*position));
        entries.filter_map(|entry| if let CheckedCall::Faulty(faulty) = entry { Some(&**faulty) } else { None })
    }

    /// How many of the faulty calls at `positions` repeat an earlier one. Their retry may repeat itself as often.
    pub(super) fn repeats_at(&self, positions: &[usize]) -> usize {
        positions.len() - self.faulty_at(positions).map(|it| it.written.call.canonical()).collect::<HashSet<_>>().len()
    }

    pub(super) fn take_valid(&mut self) -> Vec<ValidCall> {
        self.entries.drain(..).filter_map(CheckedCall::into_valid).collect()
    }

    pub(super) fn set_valid(&mut self, calls: Vec<ValidCall>) {
        self.entries = calls.into_iter().map(CheckedCall::Valid).collect();
    }

    /// Takes every call but the first `count`, the faulty ones as they were written.
    pub(super) fn take_after(&mut self, count: usize) -> impl Iterator<Item = UncheckedCall> {
        self.entries.drain(count.min(self.entries.len())..).map(|entry| match entry {
            CheckedCall::Valid(valid) => valid.into_unchecked(),
            CheckedCall::Faulty(faulty) => faulty.written,
        })
    }

    /// Ends the choice with every call, and with the `text` that has not been sent.
    pub(super) fn deliver(&mut self, text: String, finish: Finish) -> Decision {
        let mut calls: Vec<_> = self.take_after(0).collect();
        match calls.pop_if(|_| self.is_output) {
            Some(output) => Decision::Words(output.call.arguments, finish),
            None if calls.is_empty() => Decision::Words(text, finish),
            None => Decision::Calls(text, calls),
        }
    }

    /// Checks each call against its schema and `tool_choice`, and repairs what has one reading.
    pub(super) fn check(&self, calls: Vec<UncheckedCall>, pass: &mut ReviewPass) -> Vec<CheckedCall> {
        let (Setup { offer, policy, .. }, mut entries) = (pass.setup, Vec::new());
        for written in calls {
            let verdict = match offer.output.as_ref().filter(|_| self.is_output) {
                Some(output) => repair::review_value(&written.call.arguments, &output.schema, policy.repair),
                None => repair::review(&written.call, &offer.toolset, policy.repair),
            };
            match verdict {
                CallVerdict::Valid(arguments) => entries.push(CheckedCall::Valid(ValidCall::new(written, arguments))),
                CallVerdict::Faulty(fault) => entries.push(CheckedCall::Faulty(FaultyCall::new(written, fault))),
                CallVerdict::Repaired { calls, edits } => {
                    if let Some(Call { name, arguments }) = calls.first() {
                        pass.changes.extend(Change::edits(edits, Some(name), &written.call.arguments, arguments));
                    }
                    entries.extend(calls.into_iter().filter_map(|call| {
                        let arguments = Node::parse(&call.arguments).ok()?;
                        Some(CheckedCall::Valid(ValidCall::new(UncheckedCall { call, ..written.clone() }, arguments)))
                    }));
                }
            }
        }
        let to_named_tool = |entry| match (entry, offer.forced_tool()) {
            (CheckedCall::Valid(valid), Some(named)) if valid.call.name != named => valid.refused(
                None,
                Violation::new(Pointer::root(), Violation::NAME, format!("the tool to call is `{named}`")),
            ),
            (entry, _) => entry,
        };
        entries.into_iter().map(to_named_tool).collect()
    }

    /// Checks the calls of a reply that replaces none. `retries` is how often that reply was asked for.
    pub(super) fn fill(&mut self, calls: Vec<UncheckedCall>, retries: u32, pass: &mut ReviewPass) {
        let setup = pass.setup;
        // Markup that the model writes again when it is asked is taken to be meant.
        let markup = |valid: &ValidCall| markup::violation(valid, setup).filter(|_| retries == 0);
        let checked = self.check(calls, pass).into_iter();
        self.entries = checked
            .map(|entry| {
                refuse_if(entry, |valid| markup(valid).or_else(|| self.safeguards.violation(valid, &[], setup)))
            })
            .collect();
        for entry in &mut self.entries {
            if let CheckedCall::Faulty(faulty) = entry {
                faulty.retries = retries;
                self.safeguards.note(faulty.fault());
            }
        }
    }

    /// The next faulty calls to ask for: one with arguments to keep, or else all those that have none.
    pub(super) fn next_retry(&self, setup: &Setup) -> Option<RetryReason> {
        let mut positions = Vec::new();
        for (position, entry) in self.entries.iter().enumerate() {
            let CheckedCall::Faulty(faulty) = entry else { continue };
            if let kept @ Some(_) = KeptArguments::of(faulty, setup) {
                return Some(RetryReason::Faults { positions: vec![position], kept });
            }
            positions.push(position);
        }
        (!positions.is_empty()).then_some(RetryReason::Faults { positions, kept: None })
    }

    /// The model has answered retry number `retries` with `words`. Returns whether they withdraw the faulty calls.
    pub(super) fn withdraw(
        &mut self,
        positions: &[usize],
        words: &str,
        retries: u32,
        pass: &mut ReviewPass,
    ) -> Result<bool, Question> {
        let faulty: Vec<FaultyCall> =
            self.faulty_at(positions).map(|it| FaultyCall { retries, ..it.clone() }).collect();
        let violations = faulty.iter().flat_map(|it| &it.fault().violations);
        let missing: Vec<&Pointer> =
            violations.filter(|it| it.keyword == Violation::MISSING_KEY).map(|it| &it.pointer).collect();
        let is_withdrawn = !faulty.iter().any(|it| it.has_given_value(pass.setup))
            && text_instead_of_call::may_replace_call(
                words,
                faulty.first().map_or("", FaultyCall::tool_name),
                &missing,
                pass,
            )?;
        let mut placed = Vec::new();
        for faulty in faulty {
            let may_be_dropped = is_withdrawn || faulty.has_given_value(pass.setup);
            placed.push(if may_be_dropped {
                faulty.give_up("the model answered in words", pass)
            } else {
                vec![CheckedCall::Faulty(faulty.into())]
            });
        }
        self.splice(positions, placed);
        Ok(is_withdrawn)
    }

    /// Puts the `calls` of retry number `retries` in the places of the faulty ones. A faulty call that none replaces is
    /// asked for again, and is dropped after the last retry.
    pub(super) fn replace(
        &mut self,
        positions: &[usize],
        calls: Vec<UncheckedCall>,
        retries: u32,
        pass: &mut ReviewPass,
    ) -> Result<(), Question> {
        let is_last_chance = !calls.is_empty() && retries >= pass.setup.policy.max_retries;
        let mut new = self.check(calls, pass);
        // Told which calls were good, a model may still write them again.
        let good: HashSet<Call> = self.valid().map(|valid| valid.call.canonical()).collect();
        new.retain(
            |entry| !matches!(entry, CheckedCall::Valid(valid) if !good.is_empty() && good.contains(&valid.call.canonical())),
        );

        let faulty: Vec<FaultyCall> =
            self.faulty_at(positions).map(|it| FaultyCall { retries, ..it.clone() }).collect();
        let mut placed = Vec::new();
        for (replacements, faulty) in pairing::pair_up(&faulty, new, pass).into_iter().zip(faulty) {
            placed.push(match replacements.is_empty() {
                true if is_last_chance => faulty.give_up("the model did not write it again", pass),
                true => vec![CheckedCall::Faulty(faulty.into())],
                false => self.accept_replacements(faulty, replacements, pass)?,
            });
        }
        self.splice(positions, placed);
        Ok(())
    }

    /// The entries that take the place of `faulty`, given the calls that were written for it.
    fn accept_replacements(
        &mut self,
        mut faulty: FaultyCall,
        mut replacements: Vec<CheckedCall>,
        pass: &mut ReviewPass,
    ) -> Result<Vec<CheckedCall>, Question> {
        let setup = pass.setup;
        if !setup.offer.parallel {
            // Only the first call can be delivered, so it must say the values by itself.
            replacements.truncate(1);
        }
        if let Some(mut valid) = replacements.iter().cloned().map(CheckedCall::into_valid).collect::<Option<Vec<_>>>() {
            let reported = pass.changes.len();
            faulty.conflicts = revision::revise(&faulty.versions, &mut valid, pass)?;
            let weakened = |valid: &ValidCall| self.safeguards.violation(valid, &faulty.versions, setup);
            replacements = valid.into_iter().map(|valid| refuse_if(CheckedCall::Valid(valid), weakened)).collect();
            if faulty.conflicts.is_empty() && replacements.iter().all(|entry| matches!(entry, CheckedCall::Valid(_))) {
                return Ok(replacements);
            }
            pass.changes.truncate(reported);
        }
        // The valid ones may hold only a part of what the user asked for, so all are asked for again.
        let still_faulty = replacements
            .into_iter()
            .find_map(|entry| if let CheckedCall::Faulty(next) = entry { Some(next) } else { None });
        if let Some(next) = still_faulty.filter(|_| faulty.conflicts.is_empty()) {
            self.safeguards.note(next.fault());
            faulty.follow_with(*next, setup);
        }
        Ok(vec![CheckedCall::Faulty(faulty.into())])
    }

    /// Each of `positions` gives way to its own list of entries.
    fn splice(&mut self, positions: &[usize], new: Vec<Vec<CheckedCall>>) {
        let mut new = new.into_iter();
        for (position, entry) in std::mem::take(&mut self.entries).into_iter().enumerate() {
            match positions.binary_search(&position) {
                Ok(_) => self.entries.extend(new.next().into_iter().flatten()),
                Err(_) => self.entries.push(entry),
            }
        }
    }
}

fn refuse_if(entry: CheckedCall, violation: impl FnOnce(&ValidCall) -> Option<Violation>) -> CheckedCall {
    let CheckedCall::Valid(valid) = entry else { return entry };
    match violation(&valid) {
        Some(violation) => {
            let tool = valid.call.name.clone();
            valid.refused(Some(tool), violation)
        }
        None => CheckedCall::Valid(valid),
    }
}
