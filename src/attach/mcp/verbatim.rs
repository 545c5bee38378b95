//! The SDK holds JSON as a `Value`, which rounds a number to 64 bits. So a call's arguments and its structured result
//! cross the SDK as text under [`KEY`], and each transport swaps that text and the JSON on the wire.

use std::borrow::Cow;

use memchr::memmem;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::json::{Fields, Node, Raw, repair_surrogates, to_raw};

const KEY: &str = "tooljig/verbatim";
const STRUCTURED: &str = "structuredContent";

/// The arguments for the SDK, which copies some of them into headers.
pub(super) fn arguments(text: &str) -> Result<Map<String, Value>, String> {
    let mut arguments: Map<String, Value> = serde_json::from_str(text).map_err(|error| error.to_string())?;
    // On one line, as stdio needs it.
    arguments.insert(KEY.to_owned(), Node::parse(text).map_err(|error| error.to_string())?.to_string().into());
    Ok(arguments)
}

/// A structured result from the SDK.
pub(super) fn structured(value: &Value) -> Raw {
    value[KEY].as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| to_raw(value))
}

/// A message of the SDK's, for the server.
pub(super) fn outgoing(message: &[u8]) -> Cow<'_, [u8]> {
    let own_text = |arguments: &RawValue| serde_json::from_str(&Fields::of(arguments)?.peek::<String>(KEY)?).ok();
    replace(message, ["params", "arguments"], own_text).map_or(message.into(), Cow::Owned)
}

/// A message of the server's, for the SDK. That would also skip one with half a surrogate pair in it.
pub(super) fn incoming(message: &[u8]) -> Cow<'_, [u8]> {
    let message = repair_surrogates(message);
    let as_text = |structured: &RawValue| Some(to_raw(&Fields::default().with(KEY, structured.get())));
    replace(&message, ["result", STRUCTURED], as_text).map_or(message, Cow::Owned)
}

/// `message` with another value at `outer.inner`, as one line. `None` if it has nothing there.
fn replace(message: &[u8], [outer, inner]: [&str; 2], new: impl Fn(&RawValue) -> Option<Raw>) -> Option<Vec<u8>> {
    memmem::find(message, inner.as_bytes())?;
    let message = Fields::parse(message).ok()?;
    let mut holder: Fields = message.peek(outer)?;
    holder.set_raw(inner, new(holder.raw(inner)?)?);
    let mut line = message.with(outer, &holder).to_bytes();
    line.push(b'\n');
    Some(line)
}
