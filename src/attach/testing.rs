//! Plain rules and definitions for the registry's tests.

use serde_json::Value;

use super::tool::ToolDeclaration;
use super::{AttachRules, ResultCap};
use crate::json::to_raw;

impl AttachRules {
    pub(super) fn plain() -> Self {
        Self { max_result: ResultCap::LIFTED, ..crate::config::tests::of_flags(&[]).unwrap().tool_rules }
    }
}

impl ToolDeclaration {
    pub(super) fn named(name: &str, input_schema: &Value) -> Self {
        Self { name: name.to_owned(), input_schema: to_raw(input_schema), ..Self::default() }
    }
}
