//! Gemma 4: `<|tool_call>call:f{a:<|"|>x<|"|>,n:1}<tool_call|>`. FunctionGemma has other tokens for the same.

use super::Family;
use crate::chat::Call;
use crate::compile::{Syntax, Values};
use crate::format::arguments::extent;
use crate::format::arguments::literal;
use crate::format::call_syntax::CallSyntax;
use crate::format::cursor::{CallStyle, ReplyCursor, ScanResult, require};
use crate::format::family::pythonic;
use crate::format::sequence;

pub(super) const FAMILY: Family = Family {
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

pub(super) const SYNTAX: CallSyntax = CallSyntax {
    detect: |template| template.contains("<|tool_call>call:"),
    before_name: "<|tool_call>call:",
    arguments: &Syntax {
        before_key: "",
        after_key: ":",
        between: ",",
        values: Values::QuotedBy("<|\"|>"),
        ..Syntax::JSON
    },
    after_arguments: "<tool_call|>",
    ..CallSyntax::PLAIN
};

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    cursor.expect("call:")?;
    let name = cursor.name()?;
    cursor.commit(CallStyle::Bare);
    if let Some(arguments) = cursor.attempt(arguments)? {
        return Ok(vec![Call::new(name, arguments)]);
    }
    require(cursor.opener.is_some())?;
    sequence::skip_broken(cursor)?;
    Ok(vec![Call::new(name, extent::UNFINISHED)])
}

fn arguments(cursor: &mut ReplyCursor<'_>) -> ScanResult<String> {
    // Quantised models lapse into Python's syntax, or into JSON.
    if cursor.eat_spaced("(")? {
        return pythonic::arguments(cursor);
    }
    cursor.space()?;
    if cursor.sees("{\"")? {
        return extent::object(cursor).map(str::to_owned);
    }
    cursor.expect("{")?;
    literal::members(cursor, ":", "}").map(|members| members.to_string())
}
