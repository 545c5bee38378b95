//! What a retry changed, and putting back the valid arguments that it had no reason to change.

use super::argument::{Argument, Signature};
use super::sources::Sources;
use super::{MAX_VALUES, owner};
use crate::json::{Node, Pointer};
use crate::schema::Violation;

/// One value that two calls do not share. `None` is a key that the call lacks.
#[derive(Clone, Debug)]
pub(crate) struct Difference<'a> {
    pub(crate) pointer: Pointer,
    pub(crate) old: Option<&'a Node>,
    pub(crate) new: Option<&'a Node>,
}

impl<'a> Difference<'a> {
    /// Two lists of unequal length differ as a whole.
    pub(crate) fn between(old: &'a Node, new: &'a Node) -> Vec<Self> {
        let mut found = Vec::new();
        Self { pointer: Pointer::root(), old: Some(old), new: Some(new) }.split_into(&mut found);
        found
    }

    fn split_into(self, found: &mut Vec<Self>) {
        match (self.old, self.new) {
            (Some(Node::Object(old)), Some(Node::Object(new))) => {
                let mut pairs: indexmap::IndexMap<&str, [Option<&Node>; 2]> = indexmap::IndexMap::new();
                for (side, (key, value)) in old.iter().map(|it| (0, it)).chain(new.iter().map(|it| (1, it))) {
                    pairs.entry(key).or_default()[side] = Some(value);
                }
                for (key, [old, new]) in pairs {
                    Self { pointer: self.pointer.key(key), old, new }.split_into(found);
                }
            }
            (Some(Node::Array(old)), Some(Node::Array(new))) if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    Self { pointer: self.pointer.index(index), old: Some(old), new: Some(new) }.split_into(found);
                }
            }
            (Some(Node::Number(old)), Some(Node::Number(new))) if without_zeros(old) == without_zeros(new) => {}
            (old, new) if old == new => {}
            _ => found.push(self),
        }
    }
}

/// `5.0` as `5`. Digits are compared, since two long numbers can be the same float.
fn without_zeros(number: &str) -> &str {
    let is_decimal = number.contains('.') && !number.contains(['e', 'E']);
    if is_decimal { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

/// A valid argument of a draft that a retry changed without grounds.
pub(crate) struct Drift {
    pub(crate) pointer: Pointer,
    pub(crate) drafted: Node,
    /// Whether the draft had it from the user, and the retry has something else in its place.
    pub(crate) replaces_users: bool,
}

impl Drift {
    /// `violations` are those of `draft`.
    pub(crate) fn find(
        signature: Signature,
        draft: &Node,
        violations: &[Violation],
        retry: &Node,
        sources: &Sources,
    ) -> Vec<Self> {
        let was_faulty = |pointer: &Pointer| {
            violations.iter().any(|violation| {
                // A rule on a whole object, such as a union's, blames none of its members.
                let blames_members = violation.keyword == Violation::UNKNOWN_KEY
                    || !matches!(draft.at(&violation.pointer), Some(Node::Object(_)));
                violation.pointer.starts_with(pointer) || (blames_members && pointer.starts_with(&violation.pointer))
            })
        };
        let judge = |Difference { pointer, old, .. }: Difference| {
            let drafted = old?.clone();
            let old = Argument::at(signature, draft, &pointer)?;
            let new = Argument::at(signature, retry, &pointer);
            let is_users = owner::is_users(&old, sources);
            let has_grounds = new.as_ref().is_some_and(|new| {
                // One value of the user's gives way to another only if the draft had the two mixed up.
                let is_swap = || draft.leaves(&Pointer::root()).iter().any(|(_, value)| *value == new.value);
                let is_grounded = owner::is_users(new, sources);
                changes_with_its_pair(&old, new, is_users)
                    || if is_users { is_grounded && is_swap() } else { is_grounded || new.is_in(&sources.everything) }
            });
            (!has_grounds).then_some(Self { replaces_users: is_users && new.is_some(), pointer, drafted })
        };
        let changed =
            Difference::between(draft, retry).into_iter().filter(|it| it.old.is_some() && !was_faulty(&it.pointer));
        changed.take(MAX_VALUES).filter_map(judge).collect()
    }
}

/// Whether the value changed together with its partner, as a number does with its unit.
/// Putting back only one of the two would make a call that the model never wrote.
fn changes_with_its_pair(old: &Argument, new: &Argument, is_users: bool) -> bool {
    let has_changed = |key: &str, value: &Node| old.siblings().all(|(other, before)| other != key || before != value);
    let is_measure = old.number().is_some();
    old.measures_the_same_as(new)
        || (!(is_users && is_measure)
            && new.siblings().any(|(key, value)| new.is_paired_with(key) && has_changed(key, value)))
}
