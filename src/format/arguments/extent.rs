//! Finds where a JSON value ends without judging it, so that `repair` gets the bytes as the model wrote them.

use crate::format::cursor::{ReplyCursor, ScanResult, require};

/// The text of the value that comes next. One that is never closed ends at markup, or with the reply.
pub(in crate::format) fn value<'a>(cursor: &mut ReplyCursor<'a>) -> ScanResult<&'a str> {
    let start = cursor.position();
    match cursor.peek()? {
        Some('{' | '[') => brackets(cursor)?,
        Some(quote @ ('"' | '\'')) => string(cursor, quote)?,
        _ => require(!cursor.take_while(|c| c.is_alphanumeric() || matches!(c, '-' | '+' | '.' | '_'))?.is_empty())?,
    }
    Ok(cursor.since(start))
}

/// The text of the object that comes after any whitespace.
pub(in crate::format) fn object<'a>(cursor: &mut ReplyCursor<'a>) -> ScanResult<&'a str> {
    cursor.space()?;
    require(cursor.sees("{")?)?;
    value(cursor)
}

/// The text of arguments that markup has announced, whatever they are. Empty if a tag comes first.
pub(in crate::format) fn arguments<'a>(cursor: &mut ReplyCursor<'a>) -> ScanResult<&'a str> {
    cursor.space()?;
    if cursor.at_end()? {
        return Ok(UNFINISHED);
    }
    Ok(cursor.attempt(value)?.unwrap_or_default())
}

/// Stands for arguments that stop before they are whole. Nothing can read it as complete.
pub(crate) const UNFINISHED: &str = "{\"";

fn brackets(cursor: &mut ReplyCursor<'_>) -> ScanResult<()> {
    let mut depth = 0_usize;
    let mut previous = ' ';
    while let Some(c) = cursor.peek()? {
        match c {
            '<' | '`' => break,
            // An apostrophe anywhere else is in text that lost its quotes.
            '"' | '\'' if c == '"' || matches!(previous, '{' | '[' | ',' | ':') => string(cursor, c)?,
            _ => {
                cursor.advance()?;
                depth += usize::from(matches!(c, '{' | '['));
                depth -= usize::from(matches!(c, '}' | ']'));
            }
        }
        if depth == 0 {
            break;
        }
        if !c.is_whitespace() {
            previous = c;
        }
    }
    Ok(())
}

fn string(cursor: &mut ReplyCursor<'_>, quote: char) -> ScanResult<()> {
    cursor.advance()?;
    cursor.close_string(quote.encode_utf8(&mut [0; 4])).map(drop)
}
