//! Calls as they are kept for showing. In a long call each value is shortened by itself, so that none hides another.

use std::hash::BuildHasher;
use std::sync::Arc;

use super::MAX_NAME_CHARS;
use crate::chat::Call;
use crate::json::{Node, Pointer, lenient};
use crate::text::excerpt;

const MAX_CALLS: usize = 16;
/// Room for a file of some 700 lines.
const MAX_ARGUMENT_BYTES: usize = 32 << 10;
/// What the strings of a longer call have among them. The rest is for keys and escapes.
const MAX_STRING_BYTES: usize = MAX_ARGUMENT_BYTES / 2;

/// How many calls there were, and the first few.
#[derive(Debug, Default)]
pub(crate) struct CallExcerpts {
    pub(crate) count: usize,
    pub(super) first: Vec<Arc<CallExcerpt>>,
}

impl CallExcerpts {
    /// If `known` has an excerpt of the same call, that one is shared.
    pub(crate) fn add(&mut self, Call { name, arguments }: &Call, known: &[Arc<CallExcerpt>]) {
        self.count += 1;
        if self.first.len() < MAX_CALLS {
            let same = known.iter().find(|it| it.name == *name && it.fingerprint == fingerprint(arguments));
            self.first.push(same.cloned().unwrap_or_else(|| CallExcerpt::new(name, arguments).into()));
        }
    }

    /// How many calls have no excerpt, if any.
    pub(super) fn unshown(&self) -> Option<usize> {
        Some(self.count - self.first.len()).filter(|count| *count > 0)
    }
}

#[derive(Debug)]
pub(crate) struct CallExcerpt {
    pub(super) name: String,
    pub(super) arguments: String,
    pub(super) cuts: Vec<Cut>,
    /// The [`fingerprint`] of the whole arguments.
    pub(super) fingerprint: u64,
}

/// What a string has lost. At the root, that is the text as a whole.
#[derive(Debug, Default, Eq, PartialEq)]
pub(super) struct Cut {
    pub(super) pointer: Pointer,
    pub(super) lines_before: usize,
    pub(super) bytes_before: usize,
    pub(super) bytes_after: usize,
}

impl CallExcerpt {
    pub(crate) fn new(name: &str, written: &str) -> Self {
        let whole = || (written.len() <= MAX_ARGUMENT_BYTES).then(|| (written.to_owned(), Vec::new()));
        let (arguments, cuts) = whole().or_else(|| with_short_strings(written)).unwrap_or_else(|| {
            let start = &written[..written.floor_char_boundary(MAX_ARGUMENT_BYTES)];
            (start.to_owned(), vec![Cut { bytes_after: written.len() - start.len(), ..Cut::default() }])
        });
        Self { name: excerpt(name, MAX_NAME_CHARS), arguments, cuts, fingerprint: fingerprint(written) }
    }

    pub(super) fn cut_at(&self, pointer: &Pointer) -> Option<&Cut> {
        self.cuts.iter().find(|cut| cut.pointer == *pointer)
    }

    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.name.len() + self.arguments.len()
    }
}

/// Tells several calls to one tool apart, by their arguments.
pub(super) fn fingerprint(arguments: &str) -> u64 {
    foldhash::fast::FixedState::default().hash_one(arguments)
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
        let call = CallExcerpt::new("write", &json!({"content": content, "path": "a.txt"}).to_string());
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap();
        assert_eq!(arguments, json!({"content": content[..MAX_STRING_BYTES], "path": "a.txt"}));
        let (pointer, bytes_after) = (Pointer::from_tokens(["content"]), content.len() - MAX_STRING_BYTES);
        assert_eq!(call.cuts, [Cut { pointer, bytes_after, ..Cut::default() }]);
    }

    #[test]
    fn long_text_that_is_no_json_keeps_its_start() {
        let call = CallExcerpt::new("write", &format!("{{\"a\": \"{}", "x".repeat(40_000)));
        assert_eq!(
            (call.arguments.len(), call.cuts),
            (MAX_ARGUMENT_BYTES, vec![Cut { bytes_after: 7239, ..Cut::default() }])
        );
    }
}
