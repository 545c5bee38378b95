//! What a retry owes to the call or the answer that it replaces: the user's values, and the arguments that were valid.

use super::report::{Action, Change};
use super::{Context, OnConflict};
use crate::compile::Strictness;
use crate::intent::{Drift, Signature, UserValue};
use crate::json::Node;
use crate::repair::Fault;
use crate::schema::Violation;

/// A version of the call or the answer. `tool` is empty for an answer.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub(super) tool: &'a str,
    pub(super) arguments: &'a Node,
}

/// Carried from each faulty attempt to the next.
#[derive(Clone, Debug)]
pub(super) struct Obligations {
    /// The first attempt that could be read.
    origin: Option<Fault>,
    user_values: Vec<UserValue>,
    /// What the next attempt may be held to.
    pub(super) strictness: Strictness,
    /// Whether the model has had its chance to say the user's values in a valid way, and has not done so.
    pub(super) is_conflict: bool,
}

impl Default for Obligations {
    fn default() -> Self {
        Self { origin: None, user_values: Vec::new(), strictness: Strictness::Keys, is_conflict: false }
    }
}

impl Obligations {
    /// Takes in one more faulty attempt. `tool` is `None` if it names no tool on offer.
    pub(super) fn after(mut self, tool: Option<&str>, fault: &Fault, context: &Context) -> Self {
        let attempt = tool.and_then(|tool| context.offer.signature(tool)).zip(fault.arguments.as_ref());
        let found = attempt.map_or_else(Vec::new, |(signature, arguments)| {
            UserValue::find(signature, arguments, &fault.violations, context.sources())
        });
        let is_binding = |value: &UserValue| context.policy.on_conflict_of(&value.tool) == OnConflict::Stop;
        let latest = Vec::from_iter(attempt.map(|(signature, arguments)| Attempt { tool: signature.name, arguments }));
        // A value that the model has not yet written in its place may be the user's, and the full grammar would bend it.
        let is_unseen =
            |it: &Violation| matches!(it.keyword, Violation::MISSING_KEY | Violation::NAME | Violation::SYNTAX);
        let is_open = found.iter().any(is_binding)
            || fault.violations.iter().any(is_unseen)
            || self.unsaid(&latest, context).iter().any(is_binding);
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
    pub(super) fn conflicts(&self, context: &Context) -> Vec<UserValue> {
        let is_binding = |value: &&UserValue| context.policy.on_conflict_of(&value.tool) == OnConflict::Stop;
        let is_disallowed = self.user_values.iter().any(|value| !value.is_only_misplaced());
        let values = self.user_values.iter().filter(is_binding);
        values
            .filter(move |value| if is_disallowed { !value.is_only_misplaced() } else { self.is_conflict })
            .cloned()
            .collect()
    }

    pub(super) fn may_conflict(&self, context: &Context) -> bool {
        !self.conflicts(context).is_empty()
    }

    /// Puts the origin's valid arguments back into the first of `retries`, which are valid and all go to `tool`.
    /// Returns whether it has changed. It is invalid afterwards only if the tool cannot take a value of the user's.
    pub(super) fn restore(&self, tool: &str, retries: &mut [Node], context: &mut Context) -> bool {
        let origin = self.origin.as_ref().filter(|origin| origin.tool.as_ref().is_none_or(|meant| meant == tool));
        let Some((Fault { arguments: Some(draft), violations, .. }, signature)) =
            origin.zip(context.offer.signature(tool))
        else {
            return false;
        };
        let mut each = retries.iter().map(|retry| Drift::find(signature, draft, violations, retry, context.sources()));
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
        context.report.add(changes);
        has_changed
    }

    /// Whether these valid `retries` may be delivered. If so, what they changed is reported. If not, this is a conflict.
    pub(super) fn discharge(&mut self, retries: &[Attempt], context: &mut Context) -> bool {
        let (forced, stopped): (Vec<_>, Vec<_>) = (self.unsaid(retries, context).into_iter())
            .partition(|value| context.policy.on_conflict_of(&value.tool) == OnConflict::Force);
        if !stopped.is_empty() {
            (self.user_values, self.is_conflict) = (stopped, true);
            return false;
        }
        let in_its_place = |value: &UserValue| retries.first()?.arguments.at(&value.pointer);
        context
            .report
            .add(forced.iter().map(|value| Change::of_user_value(Action::ValueForced, value, in_its_place(value))));
        if let Some(draft) = self.origin.as_ref().and_then(|origin| origin.arguments.as_ref()) {
            retries.iter().for_each(|retry| context.report.add_differences(retry.tool, draft, retry.arguments));
        }
        self.is_conflict = false;
        true
    }

    /// The call or the answer as the model first wrote it, which has the user's values.
    pub(super) fn origin(&self) -> Option<&Fault> {
        self.origin.as_ref()
    }

    fn unsaid(&self, attempts: &[Attempt], context: &Context) -> Vec<UserValue> {
        let by_tool: Vec<(Signature, Vec<Node>)> = (attempts.chunk_by(|one, next| one.tool == next.tool))
            .filter_map(|calls| {
                Some((
                    context.offer.signature(calls.first()?.tool)?,
                    calls.iter().map(|it| it.arguments.clone()).collect(),
                ))
            })
            .collect();
        let is_said = |value: &UserValue| {
            context.offer.signature(&value.tool).is_some_and(|drafted| {
                by_tool.iter().any(|(retried, calls)| value.is_said_by(calls, drafted, *retried, context.sources()))
            })
        };
        self.user_values.iter().filter(|value| !is_said(value)).cloned().collect()
    }
}
