//! Calls as Python: `[f(a="x"), g()]` from Llama 3.2 and 4 and LFM2, and `print(f(a="x"))` in Gemma 3's `tool_code`.

use super::Family;
use crate::chat::Call;
use crate::compile::{Syntax, Values};
use crate::format::arguments::extent;
use crate::format::arguments::literal;
use crate::format::call_syntax::CallSyntax;
use crate::format::cursor::{CallStyle, ReplyCursor, ScanResult, require};
use crate::format::sequence;

pub(super) const FAMILY: Family =
    Family { openers: &["<|tool_call_start|>", "<tool_code>"], closers: &["<|tool_call_end|>", "</tool_code>"], read };

/// LFM2 and LFM2.5. Some of their templates only list the tools, and never print a call.
pub(super) const SYNTAX: CallSyntax = CallSyntax {
    detect: |template| template.contains("List of tools: [") || template.contains("List of tools: <|tool_list_start|>"),
    open: "<|tool_call_start|>[",
    arguments: &Syntax {
        open: "(",
        before_key: "",
        after_key: "=",
        close: ")",
        values: Values::Python,
        ..Syntax::JSON
    },
    between: Some(", "),
    close: "]<|tool_call_end|>",
    ..CallSyntax::PLAIN
};

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    let mut first_name = None;
    if let Some(calls) = cursor.attempt(|cursor| calls(cursor, &mut first_name))? {
        return Ok(calls);
    }
    // Positional arguments or an expression. In markup it is a call all the same, which the model must write again.
    require(cursor.opener.is_some() && first_name.is_some())?;
    sequence::skip_broken(cursor)?;
    Ok(vec![Call::new(first_name.unwrap_or_default(), extent::UNFINISHED)])
}

fn calls<'a>(cursor: &mut ReplyCursor<'a>, first_name: &mut Option<&'a str>) -> ScanResult<Vec<Call>> {
    if cursor.eat("[")? {
        let calls = literal::sequence(cursor, "]", |cursor| call(cursor, CallStyle::Bare, first_name))?;
        return require(!calls.is_empty()).map(|()| calls);
    }
    let printed = cursor.opener.is_some() && cursor.tools.get("print").is_none() && cursor.eat("print(")?;
    let call = call(cursor, CallStyle::Code, first_name)?;
    require(!printed || cursor.eat_spaced(")")?)?;
    Ok(vec![call])
}

fn call<'a>(cursor: &mut ReplyCursor<'a>, style: CallStyle, first_name: &mut Option<&'a str>) -> ScanResult<Call> {
    let name = cursor.name()?;
    cursor.expect("(")?;
    cursor.commit(style);
    first_name.get_or_insert(name);
    Ok(Call::new(name, arguments(cursor)?))
}

/// Reads from after the opening parenthesis: keyword arguments, or one JSON object.
pub(in crate::format) fn arguments(cursor: &mut ReplyCursor<'_>) -> ScanResult<String> {
    match cursor.attempt(extent::object)? {
        Some(object) => require(cursor.eat_spaced(")")?).map(|()| object.to_owned()),
        None => literal::members(cursor, "=", ")").map(|members| members.to_string()),
    }
}
