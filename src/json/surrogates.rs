//! JavaScript cuts a string in the middle of an emoji, and then writes the half as an escape that is no character.

use std::borrow::Cow;

use memchr::memmem;
use serde_json::value::RawValue;

use super::Fields;

const ESCAPE_BYTES: usize = 6;

/// `json` with U+FFFD in the place of each such half, as Go and browsers read it.
pub(crate) fn repair_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let unit = |at| unit_at(json, at);
    let (mut repaired, mut pair_end) = (Cow::Borrowed(json), 0);
    for at in memmem::find_iter(json, br"\u") {
        match unit(at) {
            Some(0xD800..=0xDFFF) if at < pair_end || ends_in_escape(&json[..at]) => {}
            Some(0xD800..=0xDBFF) if matches!(unit(at + ESCAPE_BYTES), Some(0xDC00..=0xDFFF)) => {
                pair_end = at + 2 * ESCAPE_BYTES;
            }
            Some(0xD800..=0xDFFF) => repaired.to_mut()[at..at + ESCAPE_BYTES].copy_from_slice(br"\ufffd"),
            _ => {}
        }
    }
    repaired
}

/// The first half of a pair, while the next piece of a streamed string is awaited.
#[derive(Default)]
pub(crate) struct SplitPair(String);

impl SplitPair {
    /// Puts the waiting half before the string at `key`, and takes off a first half with which that ends.
    pub(crate) fn rejoin(&mut self, fields: &mut Fields, key: &str) {
        let piece = fields.raw(key).and_then(|raw| raw.get().strip_prefix('"')?.strip_suffix('"'));
        let Some(piece) = piece.filter(|piece| !piece.is_empty()) else { return };
        let split = piece.len().checked_sub(ESCAPE_BYTES).and_then(|at| piece.split_at_checked(at));
        let split = split.filter(|(before, last)| {
            matches!(unit_at(last.as_bytes(), 0), Some(0xD800..=0xDBFF)) && !ends_in_escape(before.as_bytes())
        });
        if split.is_some() || !self.0.is_empty() {
            let (piece, half) = split.unwrap_or((piece, ""));
            let joined = format!("\"{}{piece}\"", std::mem::replace(&mut self.0, half.to_owned()));
            fields.set_raw(key, RawValue::from_string(joined).unwrap_or_default());
        }
    }

    /// What a half that still waits at the end of the string reads as.
    pub(crate) fn rest(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| char::REPLACEMENT_CHARACTER.to_string())
    }
}

/// The UTF-16 unit of the escape that starts at `at`.
fn unit_at(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

fn ends_in_escape(json: &[u8]) -> bool {
    json.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_is_joined_across_pieces() {
        let mut pair = SplitPair::default();
        let pieces = [r"a\ud83d", "", r"\ude00\uD83D", r"\uDE00 \\ud83d", r"\ud83d", "b", r"\ud83d"].map(|piece| {
            let mut fields = Fields::parse(format!(r#"{{"text": "{piece}"}}"#).as_bytes()).unwrap();
            pair.rejoin(&mut fields, "text");
            fields.prose("text").unwrap()
        });
        assert_eq!(pieces.concat() + &pair.rest().unwrap(), "a😀😀 \\ud83d�b�");
    }

    #[test]
    fn only_a_lone_half_is_replaced() {
        let repaired = repair_surrogates(br#""\ud83d\ude00 \uD83D \ude00 \\ud83d \\\ud83d\ud83d\ude00 \u00e9""#);
        assert_eq!(serde_json::from_slice::<String>(&repaired).unwrap(), "😀 � � \\ud83d \\�😀 é");
    }
}
