//! A call that must be written again, and the values in it that a retry must keep.

use super::CheckedCall;
use crate::compile::Strictness;
use crate::format::UNFINISHED;
use crate::generation::UncheckedCall;
use crate::json::Node;
use crate::policy::OnConflict;
use crate::repair::Fault;
use crate::review::argument::CallValue;
use crate::review::evidence::Evidence;
use crate::review::revision::Protection;
use crate::review::stop::Conflict;
use crate::review::{Change, ReviewPass, Setup};
use crate::schema::Violation;

#[derive(Clone, Debug)]
pub(in crate::review) struct FaultyCall {
    /// What `--on-failure pass` delivers: the latest version, unless that may have changed a value to fit.
    pub(in crate::review) written: UncheckedCall,
    /// The draft, and each retry that was faulty too. Never empty.
    pub(super) versions: Vec<Fault>,
    /// How often it has been asked for again.
    pub(in crate::review) retries: u32,
    /// Set once no further retry can help.
    pub(super) conflicts: Vec<Conflict>,
}

impl FaultyCall {
    pub(super) fn new(written: UncheckedCall, fault: Fault) -> Box<Self> {
        Box::new(Self { written, versions: vec![fault], retries: 0, conflicts: Vec::new() })
    }

    /// That of the latest version.
    pub(in crate::review) fn fault(&self) -> &Fault {
        &self.versions[self.versions.len() - 1]
    }

    /// The tool on offer that it is meant for, if that is known.
    pub(in crate::review) fn tool(&self) -> Option<&str> {
        self.fault().tool.as_deref()
    }

    pub(in crate::review) fn tool_name(&self) -> &str {
        self.tool().unwrap_or(&self.fault().written.name)
    }

    pub(in crate::review) fn is_conflict(&self) -> bool {
        !self.conflicts.is_empty()
    }

    /// Takes in one more faulty version. A quantity that is refused twice has no other form.
    pub(super) fn follow_with(&mut self, next: Self, setup: &Setup) {
        let known = self.refused(setup);
        let is_quantity =
            |it: &Conflict| it.violation.keyword != "type" && it.value.as_ref().and_then(Node::as_str).is_none();
        let is_repeated =
            |new: &Conflict| known.iter().any(|old| (&old.violation, &old.value) == (&new.violation, &new.value));
        self.conflicts = next.refused(setup).into_iter().filter(|it| is_quantity(it) && is_repeated(it)).collect();
        if known.is_empty() {
            self.written = next.written;
        }
        self.versions.extend(next.versions);
    }

    /// The values that broke a rule, and that a retry is bound to keep. Each comes with its evidence.
    fn protected_values(&self, setup: &Setup) -> Vec<(Conflict, Evidence)> {
        let blamed = self.versions.iter().flat_map(|version| version.violations.iter().map(move |it| (version, it)));
        let held = blamed
            .filter(|(_, it)| !matches!(it.keyword, Violation::SYNTAX | Violation::NAME | Violation::SAFEGUARD))
            .filter_map(|(version, violation)| {
                let signature = setup.signature(version.tool.as_deref()?)?;
                let argument = CallValue::at(signature, version.arguments.as_ref()?, &violation.pointer)?;
                let conversation = setup.conversation();
                let protection = if matches!(argument.value, Node::Object(_)) {
                    Protection::None
                } else {
                    Protection::of(&argument, conversation)
                };
                let conflict = Conflict::new(signature.name, violation.clone(), Some(argument.value));
                (protection == Protection::Strict).then(|| (conflict, conversation.evidence(&argument)))
            });
        held.collect()
    }

    pub(in crate::review) fn has_protected_value(&self, setup: &Setup) -> bool {
        self.protected_values(setup).iter().any(|(it, _)| setup.policy.on_conflict_of(&it.tool) == OnConflict::Stop)
    }

    /// The values that the tool does not allow, and that stand in the way if no retry keeps them.
    pub(in crate::review) fn refused(&self, setup: &Setup) -> Vec<Conflict> {
        let mut refused: Vec<Conflict> = Vec::new();
        for (conflict, _) in self.protected_values(setup) {
            let is_binding = setup.policy.on_conflict_of(&conflict.tool) == OnConflict::Stop;
            let is_new = refused.iter().all(|known| known.violation.pointer != conflict.violation.pointer);
            refused.extend(
                (is_binding && is_new && conflict.violation.keyword != Violation::UNKNOWN_KEY).then_some(conflict),
            );
        }
        refused
    }

    /// What the user is told of if the turn stops now. A wrong type, or a string from nowhere, is only the model's
    /// fault.
    pub(in crate::review) fn conflicts(&self, setup: &Setup) -> Vec<Conflict> {
        if self.is_conflict() {
            return self.conflicts.clone();
        }
        let (mut refused, held) = (self.refused(setup), self.protected_values(setup));
        refused.retain(|Conflict { violation, value, .. }| {
            let has_evidence = held.iter().any(|(it, evidence)| it.value == *value && *evidence > Evidence::None);
            matches!(value, Some(Node::Number(_))) || (violation.keyword != "type" && has_evidence)
        });
        refused
    }

    /// Whether the tool refused a value that somebody gave. Such a call is never dropped in silence.
    pub(in crate::review) fn has_given_value(&self, setup: &Setup) -> bool {
        let lacks_key =
            self.versions.iter().flat_map(|it| &it.violations).any(|it| it.keyword == Violation::MISSING_KEY);
        self.protected_values(setup).iter().any(|(conflict, evidence)| {
            *evidence >= Evidence::Stated && !(lacks_key && conflict.violation.keyword == Violation::UNKNOWN_KEY)
        })
    }

    /// How much of the schema constrains the next retry. A grammar changes a value until it fits, so it constrains
    /// values only where they are the model's own, or where the model has failed to find the form of a word by itself.
    pub(in crate::review) fn strictness(&self, setup: &Setup) -> Strictness {
        let fault = self.fault();
        let is_unseen =
            |it: &Violation| matches!(it.keyword, Violation::MISSING_KEY | Violation::NAME | Violation::SYNTAX);
        let is_word = |it: &Conflict| self.versions.len() > 1 && it.value.as_ref().and_then(Node::as_str).is_some();
        let is_misnamed =
            self.protected_values(setup).iter().any(|(it, _)| it.violation.keyword == Violation::UNKNOWN_KEY);
        if fault.written.arguments == UNFINISHED {
            // Arguments that we never saw may hold any value, or a safeguard.
            Strictness::Shape
        } else if fault.violations.iter().any(is_unseen) || is_misnamed || !self.refused(setup).iter().all(is_word) {
            Strictness::Keys
        } else {
            Strictness::Full
        }
    }

    /// Drops a call that the model did not write again, unless it holds a value that somebody gave.
    pub(super) fn give_up(mut self, reason: &str, pass: &mut ReviewPass) -> Vec<CheckedCall> {
        if self.has_given_value(pass.setup) {
            self.conflicts = self.conflicts(pass.setup);
            return vec![CheckedCall::Faulty(self.into())];
        }
        pass.changes.push(Change::dropped(&self.written.call, reason));
        Vec::new()
    }
}
