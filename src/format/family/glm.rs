//! GLM 4.5 and later: `<tool_call>f<arg_key>a</arg_key><arg_value>x</arg_value></tool_call>`.

use super::Family;
use crate::chat::Call;
use crate::format::arguments::elements::{Arguments, Element};
use crate::format::cursor::{Cursor, Read, require};

const KEY: &str = "<arg_key>";
const END: &str = "</tool_call>";
const VALUE: Element = Element { start: "<arg_value>", end: "</arg_value>", followers: &[KEY, END] };

pub(super) const FAMILY: Family = Family { openers: &[], closers: &["<|observation|>"], read };

fn read(cursor: &mut Cursor<'_>) -> Read<Vec<Call>> {
    require(cursor.opener.is_some())?;
    let mut arguments = Arguments::new(cursor.name()?, cursor.tools);
    cursor.space()?;
    require(cursor.sees(KEY)? || cursor.sees(END)?)?;
    let outcome = cursor.attempt(|cursor| {
        while cursor.eat_spaced(KEY)? {
            let key = cursor.until("</arg_key>")?.trim();
            require(cursor.eat_spaced(VALUE.start)?)?;
            arguments.push(key, VALUE.content(cursor)?);
        }
        Ok(())
    })?;
    arguments.into_calls(cursor, outcome.is_some())
}
