//! Arguments written as literals: Python's, and Gemma's, which differ only in their strings and bare keys.

use crate::format::cursor::{ReplyCursor, ScanResult, Stop, require};
use crate::json::{Node, lenient};

/// Gemma 4's and FunctionGemma's string delimiters. Nothing between a pair of them is escaped.
const VERBATIM_QUOTES: &[&str] = &["<|\"|>", "<escape>"];
const QUOTES: &[&str] = &["\"\"\"", "'''", "\"", "'"];
const MAX_DEPTH: usize = 64;

/// Reads `key SEPARATOR value, ...` and the bracket that closes them.
pub(in crate::format) fn members(cursor: &mut ReplyCursor<'_>, separator: &str, close: &str) -> ScanResult<Node> {
    members_at(cursor, separator, close, 0)
}

fn members_at(cursor: &mut ReplyCursor<'_>, separator: &str, close: &str, depth: usize) -> ScanResult<Node> {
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
    cursor: &mut ReplyCursor<'a>,
    close: &str,
    mut item: impl FnMut(&mut ReplyCursor<'a>) -> ScanResult<T>,
) -> ScanResult<Vec<T>> {
    let mut items = Vec::new();
    while !cursor.eat_spaced(close)? {
        cursor.space()?;
        items.push(item(cursor)?);
        cursor.space()?;
        require(cursor.eat(",")? || cursor.sees(close)?)?;
    }
    Ok(items)
}

fn value(cursor: &mut ReplyCursor<'_>, depth: usize) -> ScanResult<Node> {
    require(depth < MAX_DEPTH)?;
    if let Some(text) = string(cursor)? {
        return Ok(Node::String(text));
    }
    let item = |cursor: &mut ReplyCursor<'_>| value(cursor, depth + 1);
    match cursor.eat_any(&["{", "[", "("])? {
        Some("{") => members_at(cursor, ":", "}", depth),
        Some("[") => sequence(cursor, "]", item).map(Node::Array),
        Some(_) => sequence(cursor, ")", item).map(Node::Array),
        None => parse(cursor.take_while(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.'))?),
    }
}

fn string(cursor: &mut ReplyCursor<'_>) -> ScanResult<Option<String>> {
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

fn parse(text: &str) -> ScanResult<Node> {
    lenient::read(text).map_err(|_| Stop::Mismatch)
}
