//! Calls as they are kept for showing. In a long call each value is shortened by itself, so that none hides another.

use serde::Serialize;

use crate::chat::Call;
use crate::json::{Node, Pointer, lenient};
use crate::review::fingerprint;
use crate::text::excerpt;

const MAX_CALLS: usize = 16;
const MAX_NAME_CHARS: usize = 128;
/// Room for a file of some 700 lines.
const MAX_ARGUMENT_BYTES: usize = 32 << 10;
/// What the strings of a longer call have among them. The rest is for keys and escapes.
const MAX_STRING_BYTES: usize = MAX_ARGUMENT_BYTES / 2;

/// How many calls there were, and the first few.
#[derive(Clone, Debug, Default)]
pub(crate) struct Calls {
    pub(crate) count: usize,
    pub(crate) first: Vec<Excerpt>,
}

impl Calls {
    pub(crate) fn add(&mut self, call: &Call) {
        self.count += 1;
        if self.first.len() < MAX_CALLS {
            self.first.push(Excerpt::new(&call.name, &call.arguments));
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Excerpt {
    pub(crate) name: String,
    pub(crate) arguments: String,
    #[serde(skip)]
    pub(crate) cuts: Vec<Cut>,
    /// The [`fingerprint`] of the whole arguments.
    #[serde(skip)]
    pub(crate) fingerprint: u64,
}

/// What a string has lost. At the root, that is the text as a whole.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) struct Cut {
    pub(crate) pointer: Pointer,
    pub(crate) lines_before: usize,
    pub(crate) bytes_before: usize,
    pub(crate) bytes_after: usize,
}

impl Excerpt {
    pub(in crate::turn) fn new(name: &str, written: &str) -> Self {
        let whole = || (written.len() <= MAX_ARGUMENT_BYTES).then(|| (written.to_owned(), Vec::new()));
        let (arguments, cuts) = whole().or_else(|| with_short_strings(written)).unwrap_or_else(|| {
            let start = &written[..written.floor_char_boundary(MAX_ARGUMENT_BYTES)];
            (start.to_owned(), vec![Cut { bytes_after: written.len() - start.len(), ..Cut::default() }])
        });
        Self { name: excerpt(name, MAX_NAME_CHARS), arguments, cuts, fingerprint: fingerprint(written) }
    }

    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.name.len() + self.arguments.len()
    }
}

/// `None` for text that is no JSON, or whose length does not lie in a few strings.
fn with_short_strings(written: &str) -> Option<(String, Vec<Cut>)> {
    /// A string of this length is never shortened.
    const SHORT: usize = 256;
    // Reading a call this large would hold the turn up.
    const MAX_READ_BYTES: usize = 1 << 20;
    let mut arguments = (written.len() <= MAX_READ_BYTES).then(|| lenient::read(written).ok())??;
    let leaves = arguments.leaves(&Pointer::root()).into_iter();
    let (long, texts): (Vec<Pointer>, Vec<&str>) =
        leaves.filter_map(|(at, leaf)| Some((at, leaf.as_str().filter(|text| text.len() > SHORT)?))).unzip();
    let share = MAX_STRING_BYTES.checked_div(long.len()).filter(|share| *share >= SHORT)?;
    // An edit's old and new text come in a row, and what matters in them is where they differ.
    let start_of = |pair: &[&str]| if let [old, new] = pair { shared_start(old, new) } else { 0 };
    let starts: Vec<usize> = texts.chunks(2).flat_map(|pair| [start_of(pair); 2]).collect();
    let mut cuts = Vec::new();
    for (pointer, start) in long.into_iter().zip(starts) {
        if let Some(Node::String(text)) = arguments.at_mut(&pointer).filter(|_| !pointer.is_root()) {
            let end = text.floor_char_boundary(start + share);
            let (lines_before, bytes_after) = (text[..start].matches('\n').count(), text.len() - end);
            cuts.extend((start + bytes_after > 0).then_some(Cut {
                pointer,
                lines_before,
                bytes_before: start,
                bytes_after,
            }));
            *text = text[start..end].to_owned();
        }
    }
    Some((arguments.to_string(), cuts)).filter(|(text, _)| text.len() <= 2 * MAX_ARGUMENT_BYTES)
}

/// The bytes of the whole lines with which both texts start, but for the last few.
fn shared_start(one: &str, other: &str) -> usize {
    const CONTEXT_LINES: usize = 2;
    let shared = one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
    memchr::memrchr_iter(b'\n', &one.as_bytes()[..shared]).nth(CONTEXT_LINES).map_or(0, |at| at + 1)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_long_value_does_not_hide_the_keys_after_it() {
        let content = "é".repeat(50_000);
        let call = Excerpt::new("write", &json!({"content": content, "path": "a.txt"}).to_string());
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap();
        assert_eq!(arguments, json!({"content": content[..MAX_STRING_BYTES], "path": "a.txt"}));
        let (pointer, bytes_after) = (Pointer::from_tokens(["content"]), content.len() - MAX_STRING_BYTES);
        assert_eq!(call.cuts, [Cut { pointer, bytes_after, ..Cut::default() }]);
    }

    #[test]
    fn long_text_that_is_no_json_keeps_its_start() {
        let call = Excerpt::new("write", &format!("{{\"a\": \"{}", "x".repeat(40_000)));
        assert_eq!(
            (call.arguments.len(), call.cuts),
            (MAX_ARGUMENT_BYTES, vec![Cut { bytes_after: 7239, ..Cut::default() }])
        );
    }
}
