//! `<invoke name="f"><parameter name="a">x</parameter></invoke>`: MiniMax M2, and models that learnt it from Claude.
//!
//! DeepSeek V3.2 and V4 write the same with `｜DSML｜` in each tag, and say of each value whether it is a string.

use super::Family;
use crate::chat::Call;
use crate::format::arguments::elements::{Arguments, Element};
use crate::format::cursor::{CallStyle, ReplyCursor, ScanResult, Stop, require};

pub(super) const FAMILY: Family = Family {
    openers: &["<minimax:tool_call>", "<function_calls>", "<｜DSML｜function_calls>", "<｜DSML｜tool_calls>"],
    closers: &[
        "</invoke>",
        "</｜DSML｜invoke>",
        "</minimax:tool_call>",
        "</function_calls>",
        "</｜DSML｜function_calls>",
        "</｜DSML｜tool_calls>",
    ],
    read,
};

/// MiniCPM 5 wraps a value of this element in CDATA if it has markup or a line break.
const CDATA_PARAMETER: &str = "<param ";

/// Each spelling's start tag for a call, and its element for an argument.
const SPELLINGS: &[(&str, Element)] = &[
    ("<invoke ", Element { start: "<parameter ", end: "</parameter>", followers: &["<parameter ", "</invoke>"] }),
    (
        "<｜DSML｜invoke ",
        Element {
            start: "<｜DSML｜parameter ",
            end: "</｜DSML｜parameter>",
            followers: &["<｜DSML｜parameter ", "</｜DSML｜invoke>"],
        },
    ),
    // MiniCPM 5
    ("<function ", Element { start: CDATA_PARAMETER, end: "</param>", followers: &[CDATA_PARAMETER, "</function>"] }),
];

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    for (start, parameter) in SPELLINGS {
        if cursor.eat(start)? {
            return call(cursor, parameter);
        }
    }
    Err(Stop::Mismatch)
}

fn call(cursor: &mut ReplyCursor<'_>, parameter: &Element) -> ScanResult<Vec<Call>> {
    let name = attribute(cursor, "name=")?;
    // Ordinary XML has such elements too.
    require(cursor.opener.is_some() || cursor.tools.get(name).is_some())?;
    cursor.commit(CallStyle::Marked);
    let mut arguments = Arguments::new(name, cursor.tools);
    require(cursor.eat_spaced(">")? && cursor.is_followed_by(parameter.followers)?)?;
    let outcome = cursor.attempt(|cursor| {
        cursor.space()?;
        require(!cursor.at_end()?)?;
        while cursor.eat_spaced(parameter.start)? {
            let key = attribute(cursor, "name=")?;
            let is_string = cursor.attempt(|cursor| attribute(cursor, "string="))?.map(|flag| flag == "true");
            require(cursor.eat_spaced(">")?)?;
            let content = parameter.content(cursor)?;
            let content = if parameter.start == CDATA_PARAMETER { without_cdata(content) } else { content };
            match is_string {
                Some(is_string) => arguments.push_declared(key, content, is_string),
                None => arguments.push(key, content),
            }
        }
        Ok(())
    })?;
    arguments.into_calls(cursor, outcome.is_some())
}

fn without_cdata(content: &str) -> &str {
    content.strip_prefix("<![CDATA[").and_then(|inner| inner.strip_suffix("]]>")).unwrap_or(content)
}

fn attribute<'a>(cursor: &mut ReplyCursor<'a>, name: &str) -> ScanResult<&'a str> {
    require(cursor.eat_spaced(name)?)?;
    let quote = cursor.eat_any(&["\"", "'"])?.unwrap_or_default();
    let value = cursor.word()?;
    cursor.expect(quote).map(|()| value)
}
