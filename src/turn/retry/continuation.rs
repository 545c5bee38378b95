//! A retry that keeps a call's valid arguments as a prefill, so that the model writes only the others.

use std::sync::Arc;

use super::carry_over::remove_property;
use crate::compile::{Prepared, Role, Strictness};
use crate::json::{Node, Pointer};
use crate::schema::Violation;
use crate::turn::Setup;
use crate::turn::call_list::Faulty;

pub(super) struct Continuation<'a> {
    pub(super) tool: &'a str,
    pub(super) kept: Vec<(String, Node)>,
    /// The tool's schema without the kept arguments.
    pub(super) rest: Arc<Prepared>,
}

impl<'a> Continuation<'a> {
    /// Only for values of the model's own, and for missing ones. A prefill leaves the model no way to answer with text
    /// or to split its call, so it would bend a value of the user's.
    pub(super) fn of(Faulty { fault, obligations, .. }: &'a Faulty, setup: &Setup) -> Option<Self> {
        let (Some(tool), Some(Node::Object(members))) = (&fault.tool, &fault.arguments) else { return None };
        let blames_values = fault
            .violations
            .iter()
            .all(|it| !it.pointer.is_root() && !matches!(it.keyword, "type" | Violation::SYNTAX));
        let is_callable = setup.offer.forced_tool().is_none_or(|forced| forced == tool);
        let is_own = obligations.strictness == Strictness::Full || !obligations.has_any_user_value();
        if !is_own || !blames_values || !is_callable {
            return None;
        }
        let original = &setup.offer.tools.get(tool)?.prepared.schema;
        let mut schema = original.document().clone();
        let is_valid = |key: &str| !fault.violations.iter().any(|it| it.pointer.starts_with(&Pointer::root().key(key)));
        let kept: Vec<_> = members.iter().filter(|(key, _)| is_valid(key)).cloned().collect();
        if !kept.iter().all(|(key, _)| remove_property(&mut schema, key)) {
            return None;
        }
        let rest = (setup.prepare)(&schema.to_string(), Role::Arguments, original.unknown_keys()).ok()?;
        Some(Self { tool, kept, rest })
    }
}
