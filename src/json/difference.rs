//! The values in which two JSON documents differ.

use super::{Node, Pointer};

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
                    Self { pointer: self.pointer.with_trailing_token(key), old, new }.split_into(found);
                }
            }
            (Some(Node::Array(old)), Some(Node::Array(new))) if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    Self { pointer: self.pointer.with_trailing_token(index), old: Some(old), new: Some(new) }
                        .split_into(found);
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
