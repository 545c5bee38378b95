//! Plain rules and definitions for the registry's tests.

use std::time::Duration;

use serde_json::Value;

use super::tool::ToolDeclaration;
use super::{AttachRules, Globs, Grants, ResultCap, Runner};
use crate::json::to_raw;
use crate::repair;
use crate::schema::UnknownKeys;

impl AttachRules {
    pub(super) fn plain() -> Self {
        Self {
            grants: Grants::default(),
            model_grants: Vec::new(),
            always: Globs::default(),
            timeout: Duration::from_mins(1),
            timeout_argument: None,
            max_result: ResultCap::LIFTED,
            tool_results: Vec::new(),
            max_rounds: 8,
            runner: Runner::Proxy,
            unknown_keys: UnknownKeys::Reject,
            tool_unknown_keys: Vec::new(),
            repair: repair::Mode::Repair,
        }
    }
}

impl ToolDeclaration {
    pub(super) fn named(name: &str, input_schema: &Value) -> Self {
        Self { name: name.to_owned(), input_schema: to_raw(input_schema), ..Self::default() }
    }
}
