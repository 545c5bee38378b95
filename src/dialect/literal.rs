//! Arguments written as literals: Python's, and Gemma's, which differ only in their strings and bare keys.

use super::reader::{Read, Reader, Stop, require};
use crate::json::{Node, lenient};

/// Gemma 4's and FunctionGemma's string delimiters. Nothing between a pair of them is escaped.
const VERBATIM_QUOTES: &[&str] = &["<|\"|>", "<escape>"];
const QUOTES: &[&str] = &["\"\"\"", "'''", "\"", "'"];
const MAX_DEPTH: usize = 64;

/// Reads `key SEPARATOR value, ...` and the bracket that closes them.
pub(super) fn members(reader: &mut Reader<'_>, separator: &str, close: &str) -> Read<Node> {
    members_at(reader, separator, close, 0)
}

fn members_at(reader: &mut Reader<'_>, separator: &str, close: &str, depth: usize) -> Read<Node> {
    let members = sequence(reader, close, |reader| {
        let key = match string(reader)? {
            Some(key) => key,
            None => reader.word()?.to_owned(),
        };
        require(reader.eat_spaced(separator)?)?;
        reader.space()?;
        Ok((key, value(reader, depth + 1)?))
    });
    members.map(Node::Object)
}

/// Reads items with commas between them, and the bracket that closes them.
pub(super) fn sequence<'a, T>(
    reader: &mut Reader<'a>,
    close: &str,
    mut item: impl FnMut(&mut Reader<'a>) -> Read<T>,
) -> Read<Vec<T>> {
    let mut items = Vec::new();
    while !reader.eat_spaced(close)? {
        reader.space()?;
        items.push(item(reader)?);
        reader.space()?;
        require(reader.eat(",")? || reader.sees(close)?)?;
    }
    Ok(items)
}

fn value(reader: &mut Reader<'_>, depth: usize) -> Read<Node> {
    require(depth < MAX_DEPTH)?;
    if let Some(text) = string(reader)? {
        return Ok(Node::String(text));
    }
    let item = |reader: &mut Reader<'_>| value(reader, depth + 1);
    match reader.eat_any(&["{", "[", "("])? {
        Some("{") => members_at(reader, ":", "}", depth),
        Some("[") => sequence(reader, "]", item).map(Node::Array),
        Some(_) => sequence(reader, ")", item).map(Node::Array),
        None => parse(reader.take_while(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.'))?),
    }
}

fn string(reader: &mut Reader<'_>) -> Read<Option<String>> {
    if let Some(quote) = reader.eat_any(VERBATIM_QUOTES)? {
        return reader.until(quote).map(|text| Some(text.to_owned()));
    }
    let start = reader.position();
    if reader.sees("r\"")? || reader.sees("r'")? {
        reader.advance()?;
    }
    let Some(quote) = reader.eat_any(QUOTES)? else { return Ok(None) };
    while !reader.eat(quote)? {
        reader.eat("\\")?;
        require(reader.advance()?.is_some())?;
    }
    match parse(reader.since(start))? {
        Node::String(text) => Ok(Some(text)),
        _ => Err(Stop::Mismatch),
    }
}

fn parse(text: &str) -> Read<Node> {
    lenient::read(text).map_err(|_| Stop::Mismatch)
}
