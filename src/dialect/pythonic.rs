//! Calls as Python: `[f(a="x"), g()]` from Llama 3.2 and 4 and LFM2, and `print(f(a="x"))` in Gemma 3's `tool_code`.

use super::reader::{Form, Read, Reader, require};
use super::run::{self, Dialect};
use super::{extent, literal};
use crate::chat::Call;

pub(super) const DIALECT: Dialect =
    Dialect { openers: &["<|tool_call_start|>", "<tool_code>"], closers: &["<|tool_call_end|>", "</tool_code>"], read };

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    let mut first_name = None;
    if let Some(calls) = reader.attempt(|reader| calls(reader, &mut first_name))? {
        return Ok(calls);
    }
    // Positional arguments or an expression. In markup it is a call all the same, which the model must write again.
    require(reader.opener.is_some() && first_name.is_some())?;
    run::skip_broken(reader)?;
    Ok(vec![Call::new(first_name.unwrap_or_default(), extent::UNFINISHED)])
}

fn calls<'a>(reader: &mut Reader<'a>, first_name: &mut Option<&'a str>) -> Read<Vec<Call>> {
    if reader.eat("[")? {
        let calls = literal::sequence(reader, "]", |reader| call(reader, Form::Bare, first_name))?;
        return require(!calls.is_empty()).map(|()| calls);
    }
    let printed = reader.opener.is_some() && reader.tools.get("print").is_none() && reader.eat("print(")?;
    let call = call(reader, Form::Code, first_name)?;
    require(!printed || reader.eat_spaced(")")?)?;
    Ok(vec![call])
}

fn call<'a>(reader: &mut Reader<'a>, form: Form, first_name: &mut Option<&'a str>) -> Read<Call> {
    let name = reader.name()?;
    reader.expect("(")?;
    reader.commit(form);
    first_name.get_or_insert(name);
    Ok(Call::new(name, arguments(reader)?))
}

/// Reads from after the opening parenthesis: keyword arguments, or one JSON object.
pub(super) fn arguments(reader: &mut Reader<'_>) -> Read<String> {
    match reader.attempt(extent::object)? {
        Some(object) => require(reader.eat_spaced(")")?).map(|()| object.to_owned()),
        None => literal::members(reader, "=", ")").map(|members| members.to_string()),
    }
}
