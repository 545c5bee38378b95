//! Kimi K2: `<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{...}<|tool_call_end|>`.

use super::extent;
use super::reader::{Read, Reader, require};
use super::run::Dialect;
use crate::chat::Call;

const BEGIN: &str = "<|tool_call_begin|>";

pub(super) const DIALECT: Dialect = Dialect {
    openers: &["<|tool_calls_section_begin|>", BEGIN],
    closers: &["<|tool_call_end|>", "<|tool_calls_section_end|>"],
    read,
};

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    require(reader.opener == Some(BEGIN))?;
    let name = reader.name()?;
    if reader.eat(":")? {
        reader.word()?;
    }
    require(reader.eat_spaced("<|tool_call_argument_begin|>")?)?;
    Ok(vec![Call::new(name, extent::arguments(reader)?)])
}
