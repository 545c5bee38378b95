//! A retry that keeps a call's valid arguments as a prefill, so that the model writes only the others.

use std::sync::Arc;

use super::valid_arguments::ValidArguments;
use crate::compile::Prepared;
use crate::json::Node;
use crate::review::Setup;
use crate::review::argument::is_authored;
use crate::review::calls::Faulty;
use crate::schema::Violation;

pub(super) struct Continuation<'a> {
    pub(super) tool: &'a str,
    pub(super) kept: Vec<(String, Node)>,
    /// The tool's schema without the kept arguments.
    pub(super) rest: Arc<Prepared>,
}

impl<'a> Continuation<'a> {
    /// Only for values that are the model's own to write. A prefill leaves the model no way to ask the user or to split its
    /// call, so it would bend any other value, or invent it.
    pub(super) fn of(faulty: &'a Faulty, setup: &Setup) -> Option<Self> {
        let fault = faulty.fault();
        let is_own = |it: &Violation| match it.keyword {
            "type" | Violation::SYNTAX | Violation::GUARD => false,
            Violation::MISSING_KEY => it.pointer.last().is_some_and(|key| is_authored(&key.decoded(), "")),
            _ => !it.pointer.is_root(),
        };
        if !fault.violations.iter().all(is_own) || faulty.holds_a_value(setup) {
            return None;
        }
        let ValidArguments { tool, members, mut rest } = ValidArguments::of(fault, setup)?;
        if !members.iter().all(|(key, _)| rest.remove(key)) {
            return None;
        }
        Some(Self { tool, kept: members.into_iter().cloned().collect(), rest: rest.compile(setup)? })
    }
}
