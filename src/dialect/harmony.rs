//! Harmony (gpt-oss): `<|channel|>commentary to=functions.f <|constrain|>json<|message|>{...}<|call|>`.
//!
//! The recipient may also come before the channel. Messages that lead up to the call are the model's analysis, and go
//! with the markup. A `final` message is an answer, so all of it stays text.

use super::extent;
use super::reader::{Form, Read, Reader, require};
use super::run::Dialect;
use crate::chat::Call;

const END: &str = "<|end|>";

pub(super) const DIALECT: Dialect = Dialect { openers: &[], closers: &["<|call|>", END, "<|return|>"], read };

/// The words of a header that say nothing about the call.
const FILLERS: &[&str] =
    &["<|start|>", "assistant", "<|channel|>", "analysis", "commentary", "<|constrain|>", "json", "code"];

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    // The end of a message whose start the server took for reasoning.
    if reader.eat(END)? {
        reader.space()?;
    }
    require(reader.sees("<|start|>")? || reader.sees("<|channel|>")? || reader.sees("to=functions.")?)?;
    loop {
        if let Some(name) = header(reader)? {
            return Ok(vec![Call::new(name, extent::arguments(reader)?)]);
        }
        reader.until(END)?;
    }
}

/// Reads up to a message's content, and gives its recipient.
fn header<'a>(reader: &mut Reader<'a>) -> Read<Option<&'a str>> {
    let mut recipient = None;
    loop {
        reader.space()?;
        if reader.eat("to=")? {
            recipient = Some(reader.any_name()?);
            reader.commit(Form::Marked);
        } else if reader.eat_any(FILLERS)?.is_none() {
            // A server that strips control tokens leaves the arguments right after the header.
            require(reader.eat("<|message|>")? || (recipient.is_some() && reader.sees("{")?))?;
            return Ok(recipient);
        }
    }
}
