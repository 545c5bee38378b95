//! Gemma 4: `<|tool_call>call:f{a:<|"|>x<|"|>,n:1}<tool_call|>`. FunctionGemma has other tokens for the same.

use super::reader::{Form, Read, Reader, require};
use super::run::{self, Dialect};
use super::{extent, literal, pythonic};
use crate::chat::Call;

pub(super) const DIALECT: Dialect = Dialect {
    openers: &["<|tool_call>", "<start_function_call>"],
    closers: &[
        "<tool_call|>",
        "<end_function_call>",
        "<|tool_response>",
        "<start_function_response>",
        "<turn|>",
        "<end_of_turn>",
    ],
    read,
};

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    reader.expect("call:")?;
    let name = reader.name()?;
    reader.commit(Form::Bare);
    if let Some(arguments) = reader.attempt(arguments)? {
        return Ok(vec![Call::new(name, arguments)]);
    }
    require(reader.opener.is_some())?;
    run::skip_broken(reader)?;
    Ok(vec![Call::new(name, extent::UNFINISHED)])
}

fn arguments(reader: &mut Reader<'_>) -> Read<String> {
    // Quantised models drift into Python's syntax, or into JSON.
    if reader.eat_spaced("(")? {
        return pythonic::arguments(reader);
    }
    reader.space()?;
    if reader.sees("{\"")? {
        return extent::object(reader).map(str::to_owned);
    }
    reader.expect("{")?;
    literal::members(reader, ":", "}").map(|members| members.to_string())
}
