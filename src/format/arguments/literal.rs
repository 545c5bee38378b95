//! Arguments written as literals: Python's, and Gemma's, which differ only in their strings and bare keys.

use crate::format::cursor::{Cursor, Read, Stop, require};
use crate::json::{Node, lenient};

/// Gemma 4's and FunctionGemma's string delimiters. Nothing between a pair of them is escaped.
const VERBATIM_QUOTES: &[&str] = &["<|\"|>", "<escape>"];
const QUOTES: &[&str] = &["\"\"\"", "'''", "\"", "'"];
const MAX_DEPTH: usize = 64;

/// Reads `key SEPARATOR value, ...` and the bracket that closes them.
pub(in crate::format) fn members(cursor: &mut Cursor<'_>, separator: &str, close: &str) -> Read<Node> {
    members_at(cursor, separator, close, 0)
}

fn members_at(cursor: &mut Cursor<'_>, separator: &str, close: &str, depth: usize) -> Read<Node> {
    let members = sequence(cursor, close, |cursor| {
        let key = match string(cursor)? {
            Some(key) => key,
            None => cursor.word()?.to_owned(),
        };
        require(cursor.eat_spaced(separator)?)?;
        cursor.space()?;
        Ok((key, value(cursor, depth + 1)?))
    });
    members.map(Node::Object)
}

/// Reads items with commas between them, and the bracket that closes them.
pub(in crate::format) fn sequence<'a, T>(
    cursor: &mut Cursor<'a>,
    close: &str,
    mut item: impl FnMut(&mut Cursor<'a>) -> Read<T>,
) -> Read<Vec<T>> {
    let mut items = Vec::new();
    while !cursor.eat_spaced(close)? {
        cursor.space()?;
        items.push(item(cursor)?);
        cursor.space()?;
        require(cursor.eat(",")? || cursor.sees(close)?)?;
    }
    Ok(items)
}

fn value(cursor: &mut Cursor<'_>, depth: usize) -> Read<Node> {
    require(depth < MAX_DEPTH)?;
    if let Some(text) = string(cursor)? {
        return Ok(Node::String(text));
    }
    let item = |cursor: &mut Cursor<'_>| value(cursor, depth + 1);
    match cursor.eat_any(&["{", "[", "("])? {
        Some("{") => members_at(cursor, ":", "}", depth),
        Some("[") => sequence(cursor, "]", item).map(Node::Array),
        Some(_) => sequence(cursor, ")", item).map(Node::Array),
        None => parse(cursor.take_while(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.'))?),
    }
}

fn string(cursor: &mut Cursor<'_>) -> Read<Option<String>> {
    if let Some(quote) = cursor.eat_any(VERBATIM_QUOTES)? {
        return cursor.until(quote).map(|text| Some(text.to_owned()));
    }
    let start = cursor.position();
    if cursor.sees("r\"")? || cursor.sees("r'")? {
        cursor.advance()?;
    }
    let Some(quote) = cursor.eat_any(QUOTES)? else { return Ok(None) };
    require(cursor.close_string(quote)?)?;
    match parse(cursor.since(start))? {
        Node::String(text) => Ok(Some(text)),
        _ => Err(Stop::Mismatch),
    }
}

fn parse(text: &str) -> Read<Node> {
    lenient::read(text).map_err(|_| Stop::Mismatch)
}
