//! Kimi K2: `<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{...}<|tool_call_end|>`.

use super::Family;
use crate::chat::Call;
use crate::format::arguments::extent;
use crate::format::cursor::{ReplyCursor, ScanResult, require};

const BEGIN: &str = "<|tool_call_begin|>";

pub(super) const FAMILY: Family = Family {
    openers: &["<|tool_calls_section_begin|>", BEGIN],
    closers: &["<|tool_call_end|>", "<|tool_calls_section_end|>"],
    read,
};

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    require(cursor.opener == Some(BEGIN))?;
    let name = cursor.name()?;
    if cursor.eat(":")? {
        cursor.word()?;
    }
    require(cursor.eat_spaced("<|tool_call_argument_begin|>")?)?;
    Ok(vec![Call::new(name, extent::arguments(cursor)?)])
}
