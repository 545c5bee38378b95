//! Puts back the valid arguments that a retry changed or left out with no reason to.

use super::{MAX_VALUES, Revision};
use crate::json::{Difference, Node, Pointer};
use crate::review::argument::CallValue;
use crate::review::evidence::{Dimension, Evidence, Unit};
use crate::review::{Action, Change};
use crate::text::lexicon::keys;

impl Revision<'_, '_> {
    /// Edits `retry`, which goes to the draft's own tool. Returns the places where it differs from the draft for a
    /// reason.
    pub(super) fn restore(&mut self, retry: &mut Node) -> Vec<Pointer> {
        let (written, mut settled) = (retry.clone(), Vec::new());
        let differences = Difference::between(self.draft, &written);
        for Difference { pointer, old, .. } in differences.iter().take(MAX_VALUES) {
            if self.is_remeasured(pointer, &differences, &written) {
                settled.push(pointer.clone());
                continue;
            }
            let Some(old) = old.filter(|_| !self.is_blamed(pointer)) else { continue };
            let [before, after] = [self.draft, &written].map(|call| CallValue::at(self.drafted, call, pointer));
            match before.zip(after).map(|(before, after)| self.has_grounds(&before, &after)) {
                Some(Some(true)) => settled.push(pointer.clone()),
                Some(None) => {}
                Some(Some(false)) | None => {
                    let mut restored = retry.clone();
                    restored.set(pointer, old.clone());
                    if self.is_valid(&restored) {
                        *retry = restored;
                        self.changes
                            .push(Change::new(Action::ArgumentKept, Some(self.drafted.name)).at(pointer.clone()));
                    }
                }
            }
        }
        settled
    }

    /// Whether a valid value had a reason to change. `None` where only the model can tell.
    fn has_grounds(&self, old: &CallValue, new: &CallValue) -> Option<bool> {
        let conversation = self.pass.setup.conversation();
        let blamed = || self.violations.iter().filter_map(|it| CallValue::at(self.drafted, self.draft, &it.pointer));
        // A number that changed with its unit would measure something else, were it put back alone.
        let is_unit = |it: &CallValue| {
            keys::UNITS.ends(&it.key) || it.value.as_str().is_some_and(|name| Unit::named(name).next().is_some())
        };
        let is_measure = old.number().is_some() || is_unit(old);
        let is_its_other_half =
            |it: CallValue| it.parent == old.parent && if is_unit(old) { it.number().is_some() } else { is_unit(&it) };
        if blamed().any(|misplaced| misplaced.value == new.value) || (is_measure && blamed().any(is_its_other_half)) {
            return None;
        }
        // The new text of an edit goes with its old text.
        let follows_its_pair = old.is_authored() && blamed().any(|it| it.is_authored() && it.parent == old.parent);
        let has_better_evidence =
            conversation.evidence(old) == Evidence::None && conversation.evidence(new) >= Evidence::Stated;
        Some(follows_its_pair || has_better_evidence)
    }

    /// Whether the numbers and units that changed beside `pointer` still measure the same: 90 minutes as 1 hour and 30,
    /// or 500 mW as 0.5 W.
    fn is_remeasured(&self, pointer: &Pointer, differences: &[Difference], retry: &Node) -> bool {
        let is_unit = |it: &Difference| it.pointer.last().is_some_and(|key| keys::UNITS.ends(&key.decoded()));
        let is_number = |it: &Difference| it.old.iter().chain(&it.new).all(|it| matches!(it, Node::Number(_)));
        let beside = differences.iter().take(MAX_VALUES).filter(|it| it.pointer.parent() == pointer.parent());
        let changed: Vec<&Pointer> = beside.filter(|it| is_unit(it) || is_number(it)).map(|it| &it.pointer).collect();
        let measures = |call: &Node| -> Vec<(f64, &'static Unit)> {
            let numbers = changed.iter().filter_map(|pointer| CallValue::at(self.drafted, call, pointer));
            numbers.filter_map(|it| Some((it.number()?, *it.units().first()?))).collect()
        };
        if changed.len() < 2 || !changed.contains(&pointer) {
            return false;
        }
        let (before, after) = (measures(self.draft), measures(retry));
        let Some((_, base)) = before.first().filter(|(_, unit)| unit.dimension != Dimension::Money) else {
            return false;
        };
        // Two numbers of one unit are two things, such as a width and a height.
        let total = |parts: &[(f64, &Unit)]| -> Option<f64> {
            let is_once = |unit: &Unit| parts.iter().filter(|(_, other)| *other == unit).count() == 1;
            parts.iter().map(|(value, unit)| unit.convert(*value, base).filter(|_| is_once(unit))).sum()
        };
        let has_unit = |call| {
            CallValue::at(self.drafted, call, pointer).is_none_or(|it| it.number().is_none() || !it.units().is_empty())
        };
        has_unit(self.draft)
            && has_unit(retry)
            && total(&before).zip(total(&after)).is_some_and(|(old, new)| base.equals(old, base, new))
    }
}
