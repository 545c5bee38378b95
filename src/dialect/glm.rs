//! GLM 4.5 and later: `<tool_call>f<arg_key>a</arg_key><arg_value>x</arg_value></tool_call>`.

use super::elements::{Arguments, Element};
use super::reader::{Read, Reader, require};
use super::run::Dialect;
use crate::chat::Call;

const KEY: &str = "<arg_key>";
const END: &str = "</tool_call>";
const VALUE: Element = Element { start: "<arg_value>", end: "</arg_value>", followers: &[KEY, END] };

pub(super) const DIALECT: Dialect = Dialect { openers: &[], closers: &["<|observation|>"], read };

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    require(reader.opener.is_some())?;
    let mut arguments = Arguments::new(reader.name()?, reader.tools);
    reader.space()?;
    require(reader.sees(KEY)? || reader.sees(END)?)?;
    let outcome = reader.attempt(|reader| {
        while reader.eat_spaced(KEY)? {
            let key = reader.until("</arg_key>")?.trim();
            require(reader.eat_spaced(VALUE.start)?)?;
            arguments.push(key, VALUE.content(reader)?);
        }
        Ok(())
    })?;
    arguments.into_calls(reader, outcome.is_some())
}
