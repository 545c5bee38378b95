//! GLM 4.5 and later: `<tool_call>f<arg_key>a</arg_key><arg_value>x</arg_value></tool_call>`.

use super::Family;
use crate::chat::Call;
use crate::compile::{Syntax, Values};
use crate::format::arguments::elements::{Arguments, Element};
use crate::format::call_syntax::CallSyntax;
use crate::format::cursor::{ReplyCursor, ScanResult, require};

const KEY: &str = "<arg_key>";
const END: &str = "</tool_call>";
const VALUE: Element = Element { start: "<arg_value>", end: "</arg_value>", followers: &[KEY, END] };

pub(super) const FAMILY: Family = Family { openers: &[], closers: &["<|observation|>"], read };

const ARGUMENTS: Syntax = Syntax {
    open: "",
    before_key: KEY,
    after_key: "</arg_key><arg_value>",
    after_value: VALUE.end,
    between: "",
    close: "",
    values: Values::RawUntil(VALUE.end),
};

pub(super) const SYNTAX: CallSyntax = CallSyntax {
    detect: |template| template.contains("<tool_call>") && template.contains(ARGUMENTS.after_key),
    before_name: "<tool_call>",
    arguments: &ARGUMENTS,
    after_arguments: END,
    ..CallSyntax::PLAIN
};

/// GLM 4.5 and 4.6 put each element on a line of its own.
pub(super) const SYNTAX_4_5: CallSyntax = CallSyntax {
    detect: |template| template.contains("<tool_call>") && template.contains("</arg_key>\n<arg_value>"),
    after_name: "\n",
    arguments: &Syntax { after_key: "</arg_key>\n<arg_value>", after_value: "</arg_value>\n", ..ARGUMENTS },
    between: Some("\n"),
    ..SYNTAX
};

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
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
