//! Finds where a JSON value ends without judging it, so that `repair` gets the bytes as the model wrote them.

use super::reader::{Read, Reader, require};

/// The text of the value that comes next. One that is never closed ends at markup, or with the reply.
pub(super) fn value<'a>(reader: &mut Reader<'a>) -> Read<&'a str> {
    let start = reader.position();
    match reader.peek()? {
        Some('{' | '[') => brackets(reader)?,
        Some(quote @ ('"' | '\'')) => string(reader, quote)?,
        _ => require(!reader.take_while(|c| c.is_alphanumeric() || matches!(c, '-' | '+' | '.' | '_'))?.is_empty())?,
    }
    Ok(reader.since(start))
}

/// The text of the object that comes after any whitespace.
pub(super) fn object<'a>(reader: &mut Reader<'a>) -> Read<&'a str> {
    reader.space()?;
    require(reader.sees("{")?)?;
    value(reader)
}

/// The text of arguments that markup has announced, whatever they are. Empty if a tag comes first.
pub(super) fn arguments<'a>(reader: &mut Reader<'a>) -> Read<&'a str> {
    reader.space()?;
    if reader.at_end()? {
        return Ok(UNFINISHED);
    }
    Ok(reader.attempt(value)?.unwrap_or_default())
}

/// Stands for arguments that stop before they are whole. Nothing can read it as complete.
pub(super) const UNFINISHED: &str = "{\"";

fn brackets(reader: &mut Reader<'_>) -> Read<()> {
    let mut depth = 0_usize;
    let mut previous = ' ';
    while let Some(c) = reader.peek()? {
        match c {
            '<' | '`' => break,
            // An apostrophe anywhere else is in text that lost its quotes.
            '"' | '\'' if c == '"' || matches!(previous, '{' | '[' | ',' | ':') => string(reader, c)?,
            _ => {
                reader.advance()?;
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

fn string(reader: &mut Reader<'_>, quote: char) -> Read<()> {
    reader.advance()?;
    loop {
        reader.take_while(|c| c != quote && c != '\\')?;
        if reader.advance()? != Some('\\') {
            return Ok(());
        }
        reader.advance()?;
    }
}
