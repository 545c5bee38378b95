//! Equal calls in one reply. An action that was asked for once must not run several times.

use std::collections::{HashMap, HashSet};

use super::explanation::MAX_QUOTED_CHARS;
use super::{Change, Question, ReviewPass, Setup, ValidCall};
use crate::chat::{Call, ToolKind};
use crate::generation::UncheckedCall;
use crate::policy::CheckName;
use crate::text::excerpt;

/// A model that writes one call so often is stuck, unless the user named a number as large.
const RUNAWAY: u32 = 8;
const REPEATS: &str = "it repeats an earlier call";

/// Counts a generation's calls while they are written.
#[derive(Debug, Default)]
pub(crate) struct RepeatCounter {
    /// Each call once, in the order in which they came, with how often it has come.
    counts: indexmap::IndexMap<Call, u32>,
}

impl RepeatCounter {
    /// Takes in a whole call. Returns whether the generation should be closed.
    pub(crate) fn has_run_away(&mut self, call: Call, setup: &Setup) -> bool {
        let is_checked = setup.policy.runs_check(CheckName::Repeat, Some(&call.name));
        let count = self.counts.entry(call).or_default();
        *count += 1;
        let allows = |said: f64| f64::from(*count) <= said && said <= f64::from(RUNAWAY * RUNAWAY);
        *count >= RUNAWAY && is_checked && !setup.conversation().latest.quantities().iter().any(|it| allows(it.value))
    }

    pub(crate) fn into_calls(self) -> impl Iterator<Item = Call> {
        self.counts.into_keys()
    }
}

/// Keeps one of several equal calls that change things, unless the user named their number or the model confirms it.
pub(super) fn settle(calls: &mut Vec<ValidCall>, pass: &mut ReviewPass) -> Result<(), Question> {
    if calls.len() < 2 {
        return Ok(());
    }
    let (setup, mut counts) = (pass.setup, HashMap::<&Call, u32>::new());
    let canonical: Vec<Call> = calls.iter().map(|valid| valid.call.canonical()).collect();
    for call in &canonical {
        *counts.entry(call).or_default() += 1;
    }
    let mut seen = HashSet::new();
    for (valid, canonical) in std::mem::take(calls).into_iter().zip(&canonical) {
        let (Call { name, arguments }, count) = (&valid.call, counts[canonical]);
        let question =
            || format!("Did I ask you to call `{name}` {count} times with {}?", excerpt(arguments, MAX_QUOTED_CHARS));
        let is_wanted = seen.insert(canonical)
            || setup.offer.toolset.kind_of(name) == ToolKind::Reads
            || !setup.policy.runs_check(CheckName::Repeat, Some(name))
            || setup.conversation().latest.quantities().iter().any(|said| said.is(count.into()))
            || pass.confirms(name, question())?;
        if is_wanted {
            calls.push(valid);
        } else {
            pass.changes.push(Change::dropped(&valid.call, REPEATS).by(CheckName::Repeat));
        }
    }
    Ok(())
}

/// Drops each call that repeats an earlier one, but for `allowed` of them.
pub(super) fn drop_repeats(calls: &mut Vec<UncheckedCall>, mut allowed: usize, changes: &mut Vec<Change>) {
    let mut seen = HashSet::new();
    calls.retain(|UncheckedCall { call, .. }| {
        let is_repeat = !seen.insert(call.canonical());
        let is_dropped = is_repeat && allowed == 0;
        allowed = allowed.saturating_sub(is_repeat.into());
        changes.extend(is_dropped.then(|| Change::dropped(call, REPEATS)));
        !is_dropped
    });
}

/// Drops each call that has the id, the name and the arguments of an earlier one. Some servers stream a call twice.
pub(super) fn drop_resent(calls: &mut Vec<UncheckedCall>, changes: &mut Vec<Change>) {
    let (mut seen, is_alone) = (HashSet::new(), calls.len() < 2);
    calls.retain(|UncheckedCall { call, id, .. }| {
        let is_new = is_alone || id.as_ref().is_none_or(|id| seen.insert((id.clone(), call.canonical())));
        changes.extend((!is_new).then(|| Change::dropped(call, "the server sent it twice, under one id")));
        is_new
    });
}
