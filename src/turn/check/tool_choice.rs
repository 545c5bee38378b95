//! Where `tool_choice` names a tool, a call must go to that tool.

use super::{Check, Finding, Setup};
use crate::chat::Call;
use crate::json::Pointer;
use crate::schema::Violation;

pub(super) struct NamedTool;

impl Check for NamedTool {
    fn check(&self, call: &Call, setup: &Setup) -> Option<Finding> {
        let named = setup.offer.forced_tool().filter(|named| *named != call.name)?;
        let violation = Violation::new(Pointer::root(), Violation::NAME, format!("the tool to call is `{named}`"));
        Some(Finding::against(call, None, violation))
    }
}
