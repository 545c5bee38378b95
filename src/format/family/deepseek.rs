//! DeepSeek V3.1: `<｜tool▁call▁begin｜>f<｜tool▁sep｜>{...}<｜tool▁call▁end｜>`.
//!
//! V3 and R1 write `function` before the separator, the name after it, and the arguments in a code fence. V3.2 and V4
//! write DSML, which `invoke` reads.

use super::Family;
use crate::chat::Call;
use crate::format::arguments::extent;
use crate::format::cursor::{ReplyCursor, ScanResult, require};

pub(super) const FAMILY: Family = Family {
    openers: &["<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>"],
    closers: &["<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>", "<｜end▁of▁sentence｜>"],
    read,
};

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    require(cursor.opener.is_some())?;
    let mut name = cursor.name()?;
    require(cursor.eat_spaced("<｜tool▁sep｜>")?)?;
    cursor.space()?;
    if name == "function" {
        name = cursor.attempt(ReplyCursor::name)?.unwrap_or(name);
    }
    let fenced = cursor.eat_spaced("```")?;
    if fenced {
        cursor.eat("json")?;
    }
    let arguments = extent::arguments(cursor)?;
    if fenced {
        cursor.eat_spaced("```")?;
    }
    Ok(vec![Call::new(name, arguments)])
}
