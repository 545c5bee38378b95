//! Mistral: `[TOOL_CALLS]f[ARGS]{...}`, with `[CALL_ID]id` between the two on Small 3.2.
//!
//! Older models put a JSON list after the opener, which `hermes` reads. A server that strips the control tokens
//! leaves `f{...}`.

use super::extent;
use super::reader::{Form, Read, Reader};
use super::run::Dialect;
use crate::chat::Call;

pub(super) const DIALECT: Dialect = Dialect { openers: &["[TOOL_CALLS]"], closers: &["</s>"], read };

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    let name = reader.name()?;
    if reader.eat("[CALL_ID]")? {
        reader.word()?;
    }
    let arguments = if reader.eat_spaced("[ARGS]")? {
        reader.commit(Form::Marked);
        extent::arguments(reader)?
    } else {
        if reader.is_followed_by(&["{"])? {
            reader.commit(Form::Code);
        }
        extent::object(reader)?
    };
    Ok(vec![Call::new(name, arguments)])
}
