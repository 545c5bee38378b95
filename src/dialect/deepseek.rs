//! DeepSeek V3.1: `<｜tool▁call▁begin｜>f<｜tool▁sep｜>{...}<｜tool▁call▁end｜>`.
//!
//! V3 and R1 write `function` before the separator, the name after it, and the arguments in a code fence. V3.2 and V4
//! write DSML, which `invoke` reads.

use super::extent;
use super::reader::{Read, Reader, require};
use super::run::Dialect;
use crate::chat::Call;

pub(super) const DIALECT: Dialect = Dialect {
    openers: &["<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>"],
    closers: &["<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>", "<｜end▁of▁sentence｜>"],
    read,
};

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    require(reader.opener.is_some())?;
    let mut name = reader.name()?;
    require(reader.eat_spaced("<｜tool▁sep｜>")?)?;
    reader.space()?;
    if name == "function" {
        name = reader.attempt(Reader::name)?.unwrap_or(name);
    }
    let fenced = reader.eat_spaced("```")?;
    if fenced {
        reader.eat("json")?;
    }
    let arguments = extent::arguments(reader)?;
    if fenced {
        reader.eat_spaced("```")?;
    }
    Ok(vec![Call::new(name, arguments)])
}
