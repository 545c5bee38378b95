//! Calls as Python: `[f(a="x"), g()]` from Llama 3.2 and 4 and LFM2, and `print(f(a="x"))` in Gemma 3's `tool_code`.

use super::Family;
use crate::chat::Call;
use crate::compile::{Syntax, Values};
use crate::format::arguments::extent;
use crate::format::arguments::literal;
use crate::format::cursor::{Cursor, Form, Read, require};
use crate::format::native::Native;
use crate::format::run;

pub(super) const FAMILY: Family =
    Family { openers: &["<|tool_call_start|>", "<tool_code>"], closers: &["<|tool_call_end|>", "</tool_code>"], read };

/// LFM2 and LFM2.5. Some of their templates only list the tools, and never print a call.
pub(super) const NATIVE: Native = Native {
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
    ..Native::PLAIN
};

fn read(cursor: &mut Cursor<'_>) -> Read<Vec<Call>> {
    let mut first_name = None;
    if let Some(calls) = cursor.attempt(|cursor| calls(cursor, &mut first_name))? {
        return Ok(calls);
    }
    // Positional arguments or an expression. In markup it is a call all the same, which the model must write again.
    require(cursor.opener.is_some() && first_name.is_some())?;
    run::skip_broken(cursor)?;
    Ok(vec![Call::new(first_name.unwrap_or_default(), extent::UNFINISHED)])
}

fn calls<'a>(cursor: &mut Cursor<'a>, first_name: &mut Option<&'a str>) -> Read<Vec<Call>> {
    if cursor.eat("[")? {
        let calls = literal::sequence(cursor, "]", |cursor| call(cursor, Form::Bare, first_name))?;
        return require(!calls.is_empty()).map(|()| calls);
    }
    let printed = cursor.opener.is_some() && cursor.tools.get("print").is_none() && cursor.eat("print(")?;
    let call = call(cursor, Form::Code, first_name)?;
    require(!printed || cursor.eat_spaced(")")?)?;
    Ok(vec![call])
}

fn call<'a>(cursor: &mut Cursor<'a>, form: Form, first_name: &mut Option<&'a str>) -> Read<Call> {
    let name = cursor.name()?;
    cursor.expect("(")?;
    cursor.commit(form);
    first_name.get_or_insert(name);
    Ok(Call::new(name, arguments(cursor)?))
}

/// Reads from after the opening parenthesis: keyword arguments, or one JSON object.
pub(in crate::format) fn arguments(cursor: &mut Cursor<'_>) -> Read<String> {
    match cursor.attempt(extent::object)? {
        Some(object) => require(cursor.eat_spaced(")")?).map(|()| object.to_owned()),
        None => literal::members(cursor, "=", ")").map(|members| members.to_string()),
    }
}
