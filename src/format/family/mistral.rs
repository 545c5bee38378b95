//! Mistral: `[TOOL_CALLS]f[ARGS]{...}`, with `[CALL_ID]id` between the two on Small 3.2.
//!
//! Older models put a JSON list after the opener, which `hermes` reads. A server that strips the control tokens
//! leaves `f{...}`.

use super::Family;
use crate::chat::Call;

use crate::format::arguments::extent;
use crate::format::call_syntax::CallSyntax;
use crate::format::cursor::{CallStyle, ReplyCursor, ScanResult};

pub(super) const FAMILY: Family = Family { openers: &["[TOOL_CALLS]"], closers: &["</s>"], read };

/// Small 3.2 also writes an id for each call, and so is left to the envelope.
pub(super) const SYNTAX: CallSyntax = CallSyntax {
    detect: |template| {
        template.contains("[TOOL_CALLS]") && template.contains("[ARGS]") && !template.contains("[CALL_ID]")
    },
    before_name: "[TOOL_CALLS]",
    after_name: "[ARGS]",
    ..CallSyntax::PLAIN
};

/// Mistral's templates refuse a call id that is not nine letters and digits, and say so in their error.
pub(in crate::format) fn wants_short_ids(template: &str) -> bool {
    template.contains("length 9")
}

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    let name = cursor.name()?;
    if cursor.eat("[CALL_ID]")? {
        cursor.word()?;
    }
    let arguments = if cursor.eat_spaced("[ARGS]")? {
        cursor.commit(CallStyle::Marked);
        extent::arguments(cursor)?
    } else {
        if cursor.is_followed_by(&["{"])? {
            cursor.commit(CallStyle::Code);
        }
        extent::object(cursor)?
    };
    Ok(vec![Call::new(name, arguments)])
}
