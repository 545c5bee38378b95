//! Mistral: `[TOOL_CALLS]f[ARGS]{...}`, with `[CALL_ID]id` between the two on Small 3.2.
//!
//! Older models put a JSON list after the opener, which `hermes` reads. A server that strips the control tokens
//! leaves `f{...}`.

use super::Family;
use crate::chat::Call;

use crate::format::arguments::extent;
use crate::format::cursor::{Cursor, Form, Read};
use crate::format::native::Native;

pub(super) const FAMILY: Family = Family { openers: &["[TOOL_CALLS]"], closers: &["</s>"], read };

/// Small 3.2 also writes an id for each call, and so is left to the envelope.
pub(super) const NATIVE: Native = Native {
    detect: |template| {
        template.contains("[TOOL_CALLS]") && template.contains("[ARGS]") && !template.contains("[CALL_ID]")
    },
    before_name: "[TOOL_CALLS]",
    after_name: "[ARGS]",
    ..Native::PLAIN
};

/// Mistral's templates refuse a call id that is not nine letters and digits, and say so in their error.
pub(in crate::format) fn wants_short_ids(template: &str) -> bool {
    template.contains("length 9")
}

fn read(cursor: &mut Cursor<'_>) -> Read<Vec<Call>> {
    let name = cursor.name()?;
    if cursor.eat("[CALL_ID]")? {
        cursor.word()?;
    }
    let arguments = if cursor.eat_spaced("[ARGS]")? {
        cursor.commit(Form::Marked);
        extent::arguments(cursor)?
    } else {
        if cursor.is_followed_by(&["{"])? {
            cursor.commit(Form::Code);
        }
        extent::object(cursor)?
    };
    Ok(vec![Call::new(name, arguments)])
}
