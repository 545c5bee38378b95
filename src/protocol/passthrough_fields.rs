//! A server's own fields, on their way to a client of the same wire.

use indexmap::IndexMap;
use serde_json::Value;

use crate::json::{Fields, Raw, to_raw};

/// Outside the message, these are the fields that a stream sends in pieces. The others it only repeats or updates.
const SENT_IN_PIECES: [&str; 2] = ["logprobs", "token_ids"];

/// The server's extra fields, held until the next chunk or the whole reply is written.
#[derive(Debug, Default)]
pub(super) struct Extras(IndexMap<String, Vec<Raw>>);

impl Extras {
    /// Adds fields that stood outside the message.
    pub(super) fn update(&mut self, fields: Fields) {
        self.add(fields, |key| SENT_IN_PIECES.contains(&key));
    }

    /// Adds fields of a message, which are all deltas.
    pub(super) fn append(&mut self, fields: Fields) {
        self.add(fields, |_| true);
    }

    fn add(&mut self, fields: Fields, is_piece: impl Fn(&str) -> bool) {
        for (key, value) in fields {
            let replaces = !is_piece(&key);
            let pieces = self.0.entry(key.into_string()).or_default();
            if value.get() == "null" && !pieces.is_empty() {
                continue;
            }
            if replaces {
                pieces.clear();
            }
            pieces.push(value);
        }
    }

    /// Moves what has gathered into `object`, whose own fields win a clash.
    pub(super) fn move_into(&mut self, mut object: Fields) -> Fields {
        for (key, pieces) in self.0.drain(..) {
            if !object.has(&key) {
                object.set_raw(&key, join(pieces));
            }
        }
        object
    }
}

fn join(pieces: Vec<Raw>) -> Raw {
    match <[Raw; 1]>::try_from(pieces) {
        Ok([only]) => only,
        Err(pieces) => {
            let mut whole = Value::Null;
            for piece in pieces.iter().filter_map(|piece| serde_json::from_str(piece.get()).ok()) {
                accumulate(&mut whole, piece);
            }
            to_raw(&whole)
        }
    }
}

/// The parser's depth limit bounds the recursion.
fn accumulate(whole: &mut Value, piece: Value) {
    match (whole, piece) {
        (_, Value::Null) => {}
        (Value::String(whole), Value::String(piece)) => whole.push_str(&piece),
        (Value::Array(whole), Value::Array(piece)) => whole.extend(piece),
        (Value::Object(whole), Value::Object(piece)) => {
            for (key, value) in piece {
                accumulate(whole.entry(key).or_insert(Value::Null), value);
            }
        }
        (whole, piece) => *whole = piece,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(json: &str) -> Fields {
        Fields::parse(json.as_bytes()).unwrap()
    }

    #[test]
    fn pieces_are_joined_and_other_fields_keep_their_last_value() {
        let mut extras = Extras::default();
        extras.update(fields(r#"{"logprobs": {"content": [1]}, "tier": "a", "index": 7}"#));
        extras.update(fields(r#"{"logprobs": {"content": [2]}, "tier": "b", "speed": 1.50}"#));
        extras.update(fields(r#"{"logprobs": null, "tier": null}"#));
        let object = extras.move_into(fields(r#"{"index": 0}"#));
        assert_eq!(object.to_bytes(), br#"{"index":0,"logprobs":{"content":[1,2]},"tier":"b","speed":1.50}"#);
        assert!(extras.move_into(Fields::default()).is_empty());
    }

    #[test]
    fn a_message_field_is_a_delta() {
        let mut extras = Extras::default();
        extras.append(fields(r#"{"refusal": "I can"}"#));
        extras.append(fields(r#"{"refusal": "not"}"#));
        assert_eq!(extras.move_into(Fields::default()).to_bytes(), br#"{"refusal":"I cannot"}"#);
    }
}
