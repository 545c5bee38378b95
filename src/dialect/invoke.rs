//! `<invoke name="f"><parameter name="a">x</parameter></invoke>`: MiniMax M2, and models that learnt it from Claude.
//!
//! DeepSeek V3.2 and V4 write the same with `｜DSML｜` in each tag, and say of each value whether it is a string.

use super::elements::{Arguments, Element};
use super::reader::{Form, Read, Reader, Stop, require};
use super::run::Dialect;
use crate::chat::Call;

pub(super) const DIALECT: Dialect = Dialect {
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
    ("<function ", Element { start: "<param ", end: "</param>", followers: &["<param ", "</function>"] }),
];

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    for (start, parameter) in SPELLINGS {
        if reader.eat(start)? {
            return call(reader, parameter);
        }
    }
    Err(Stop::Mismatch)
}

fn call(reader: &mut Reader<'_>, parameter: &Element) -> Read<Vec<Call>> {
    let name = attribute(reader, "name=")?;
    // Ordinary XML has such elements too.
    require(reader.opener.is_some() || reader.tools.get(name).is_some())?;
    reader.commit(Form::Marked);
    let mut arguments = Arguments::new(name, reader.tools);
    require(reader.eat_spaced(">")? && reader.is_followed_by(parameter.followers)?)?;
    let outcome = reader.attempt(|reader| {
        reader.space()?;
        require(!reader.at_end()?)?;
        while reader.eat_spaced(parameter.start)? {
            let key = attribute(reader, "name=")?;
            let is_string = reader.attempt(|reader| attribute(reader, "string="))?.map(|flag| flag == "true");
            require(reader.eat_spaced(">")?)?;
            let content = parameter.content(reader)?;
            match is_string {
                Some(is_string) => arguments.push_declared(key, content, is_string),
                None => arguments.push(key, content),
            }
        }
        Ok(())
    })?;
    arguments.into_calls(reader, outcome.is_some())
}

fn attribute<'a>(reader: &mut Reader<'a>, name: &str) -> Read<&'a str> {
    require(reader.eat_spaced(name)?)?;
    let quote = reader.eat_any(&["\"", "'"])?.unwrap_or_default();
    let value = reader.word()?;
    reader.expect(quote).map(|()| value)
}
