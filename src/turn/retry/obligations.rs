//! What a retry owes to the call or the answer that it replaces: the user's values, and the arguments that were valid.

use crate::chat::Call;
use crate::compile::Strictness;
use crate::intent::{Drift, UserValue};
use crate::json::Node;
use crate::repair::Fault;
use crate::schema::Violation;
use crate::turn::check::{Check, Finding, UserValues};
use crate::turn::report::{Action, Change};
use crate::turn::{OnConflict, Report, Setup};

/// Carried from each faulty attempt to the next.
#[derive(Clone, Debug)]
pub(in crate::turn) struct Obligations {
    /// The first attempt that could be read.
    origin: Option<Fault>,
    user_values: Vec<UserValue>,
    /// What the next attempt may be held to.
    pub(in crate::turn) strictness: Strictness,
    /// Whether the model has had its chance to say the user's values in a valid way, and has not done so.
    pub(in crate::turn) is_conflict: bool,
}

impl Default for Obligations {
    fn default() -> Self {
        Self { origin: None, user_values: Vec::new(), strictness: Strictness::Keys, is_conflict: false }
    }
}

impl Obligations {
    /// Takes in one more faulty attempt. `tool` is `None` if it names no tool on offer.
    pub(in crate::turn) fn after(mut self, tool: Option<&str>, fault: &Fault, setup: &Setup) -> Self {
        let attempt = tool.and_then(|tool| setup.signature(tool)).zip(fault.arguments.as_ref());
        let found = attempt.map_or_else(Vec::new, |(signature, arguments)| {
            UserValue::find(signature, arguments, &fault.violations, setup.sources())
        });
        let is_binding = |value: &UserValue| setup.policy.on_conflict_of(&value.tool) == OnConflict::Stop;
        let latest =
            Vec::from_iter(attempt.map(|(signature, arguments)| Call::new(signature.name, arguments.to_string())));
        // A value that the model has not yet written in its place may be the user's, and the full grammar would bend it.
        let is_unseen =
            |it: &Violation| matches!(it.keyword, Violation::MISSING_KEY | Violation::NAME | Violation::SYNTAX);
        let is_open = found.iter().any(is_binding)
            || fault.violations.iter().any(is_unseen)
            || self.unsaid(&latest, setup).iter().any(is_binding);
        self.strictness = if is_open { Strictness::Keys } else { Strictness::Full };

        for value in found {
            match self
                .user_values
                .iter_mut()
                .find(|known| known.value() == value.value() && known.pointer == value.pointer)
            {
                Some(known) => self.is_conflict |= is_binding(known) && !known.is_only_misplaced(),
                None => self.user_values.push(value),
            }
        }
        if self.origin.is_none() && fault.arguments.is_some() {
            self.origin = Some(fault.clone());
        }
        self
    }

    /// The user's values that stand in the way if no attempt succeeds.
    pub(in crate::turn) fn conflicts(&self, setup: &Setup) -> Vec<UserValue> {
        let is_binding = |value: &&UserValue| setup.policy.on_conflict_of(&value.tool) == OnConflict::Stop;
        let is_disallowed = self.user_values.iter().any(|value| !value.is_only_misplaced());
        let values = self.user_values.iter().filter(is_binding);
        values
            .filter(move |value| if is_disallowed { !value.is_only_misplaced() } else { self.is_conflict })
            .cloned()
            .collect()
    }

    pub(in crate::turn) fn may_conflict(&self, setup: &Setup) -> bool {
        !self.conflicts(setup).is_empty()
    }

    /// Puts the origin's valid arguments back into the first of `retries`, which are valid and all go to `tool`.
    /// Returns whether that retry has changed. It is then invalid only if the tool cannot take a value of the user's.
    pub(in crate::turn) fn restore(
        &self,
        tool: &str,
        retries: &mut [Node],
        setup: &Setup,
        report: &mut Report,
    ) -> bool {
        let origin = self.origin.as_ref().filter(|origin| origin.tool.as_ref().is_none_or(|meant| meant == tool));
        let Some((Fault { arguments: Some(draft), violations, .. }, signature)) = origin.zip(setup.signature(tool))
        else {
            return false;
        };
        let mut each = retries.iter().map(|retry| Drift::find(signature, draft, violations, retry, setup.sources()));
        let mut drifts = each.next().unwrap_or_default();
        // One call that became several is expected to differ in each, as long as one has the user's value.
        for others in each {
            drifts.retain(|drift| drift.replaces_users && others.iter().any(|other| other.pointer == drift.pointer));
        }
        let Some(retry) = retries.first_mut() else { return false };
        let mut changes = Vec::new();
        drifts.sort_by_key(|drift| drift.replaces_users);
        for Drift { pointer, drafted, replaces_users } in drifts {
            let mut restored = retry.clone();
            restored.set(&pointer, drafted);
            if replaces_users || signature.schema.check(&restored.to_value()).is_empty() {
                *retry = restored;
                changes.push(Change::new(Action::ArgumentKept, Some(tool)).at(pointer));
            }
        }
        let has_changed = !changes.is_empty();
        report.add(changes);
        has_changed
    }

    /// Whether these valid `retries` may be delivered, in which case their changes are reported. Otherwise they conflict.
    pub(in crate::turn) fn discharge(&mut self, retries: &[Call], setup: &Setup, report: &mut Report) -> bool {
        let (forced, stopped): (Vec<_>, Vec<_>) = (self.unsaid(retries, setup).into_iter())
            .partition(|value| setup.policy.on_conflict_of(&value.tool) == OnConflict::Force);
        if !stopped.is_empty() {
            (self.user_values, self.is_conflict) = (stopped, true);
            return false;
        }
        let arguments = |call: &Call| Node::parse(&call.arguments).unwrap_or(Node::Null);
        let first = retries.first().map_or(Node::Null, arguments);
        report.add(
            forced.iter().map(|value| Change::of_user_value(Action::ValueForced, value, first.at(&value.pointer))),
        );
        if let Some(draft) = self.origin.as_ref().and_then(|origin| origin.arguments.as_ref()) {
            for retry in retries {
                report.add_differences(&retry.name, draft, &arguments(retry));
            }
        }
        self.is_conflict = false;
        true
    }

    /// The call or the answer as the model first wrote it, which has the user's values.
    pub(in crate::turn) fn origin(&self) -> Option<&Fault> {
        self.origin.as_ref()
    }

    /// Whether a faulty attempt has given the tool a value of the user's that it refused, be that a conflict or not.
    pub(in crate::turn) fn has_refused_user_value(&self) -> bool {
        self.user_values.iter().any(|value| !value.is_misnamed())
    }

    pub(super) fn has_any_user_value(&self) -> bool {
        !self.user_values.is_empty()
    }

    fn unsaid(&self, calls: &[Call], setup: &Setup) -> Vec<UserValue> {
        let Some((first, further_calls)) = calls.split_first() else { return self.user_values.clone() };
        match (UserValues { values: &self.user_values, further_calls }).check(first, setup) {
            Some(Finding::Conflict(unsaid)) => unsaid,
            _ => Vec::new(),
        }
    }
}
