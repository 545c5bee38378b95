//! JSON that parses, but that a client may read otherwise than our validator did.

use std::collections::HashSet;

use crate::json::{Node, Pointer};
use crate::schema::Violation;

/// The first repeated key, or number beyond the range of a float.
pub(super) fn violation(node: &Node) -> Option<Violation> {
    let within = |parent: Pointer, found: Violation| Violation { pointer: parent.concat(&found.pointer), ..found };
    match node {
        Node::Number(text) if !text.parse().is_ok_and(f64::is_finite) => {
            Some(Violation::new(Pointer::root(), Violation::SYNTAX, "the number is too large to be read"))
        }
        Node::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| violation(item).map(|it| within(Pointer::from(index), it))),
        Node::Object(members) => {
            let mut seen = HashSet::new();
            members.iter().find_map(|(key, value)| {
                if seen.insert(key) {
                    violation(value).map(|found| within(Pointer::from_tokens([key]), found))
                } else {
                    Some(Violation::new(
                        Pointer::from_tokens([key]),
                        Violation::SYNTAX,
                        "this key must appear only once",
                    ))
                }
            })
        }
        _ => None,
    }
}
