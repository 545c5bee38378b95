//! A retry that keeps a call's valid arguments as a prefill, so that the model writes only the others.

use std::sync::Arc;

use super::valid_arguments::ValidArguments;
use crate::compile::{Prepared, Strictness};
use crate::json::Node;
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
        let blames_values = fault
            .violations
            .iter()
            .all(|it| !it.pointer.is_root() && !matches!(it.keyword, "type" | Violation::SYNTAX));
        let is_own = obligations.strictness == Strictness::Full || !obligations.has_any_user_value();
        if !is_own || !blames_values {
            return None;
        }
        let ValidArguments { tool, members, mut rest } = ValidArguments::of(fault, setup)?;
        if !members.iter().all(|(key, _)| rest.remove(key)) {
            return None;
        }
        Some(Self { tool, kept: members.into_iter().cloned().collect(), rest: rest.compile(setup)? })
    }
}
