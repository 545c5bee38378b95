//! Mistral: `[TOOL_CALLS]f[ARGS]{...}`, with `[CALL_ID]id` between the two on Small 3.2.
//!
//! Older models put a JSON list after the opener, which `hermes` reads. A server that strips the control tokens
//! leaves `f{...}`.

use super::Family;
use crate::chat::Call;
use crate::format::arguments::extent;
use crate::format::cursor::{Cursor, Form, Read};

pub(super) const FAMILY: Family = Family { openers: &["[TOOL_CALLS]"], closers: &["</s>"], read };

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
