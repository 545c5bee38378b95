//! Stands in for a server's call parser, on the routes where we have switched that off.
//!
//! It takes only well-formed calls in `<tool_call>` tags, as the server would. Anything else stays text, in which the
//! turn looks for broken and leaked calls.

use std::collections::BTreeMap;

use super::{Failure, Output, Part, Reader};
use crate::chat::{Call, Limit};
use crate::dialect::{CLOSE_TAG, OPEN_TAG};
use crate::json::Fields;

pub(super) struct Tagged<R> {
    reader: R,
    held: BTreeMap<usize, Held>,
    limit: Limit,
}

impl<R: Reader> Tagged<R> {
    pub(super) fn new(reader: R, limit: Limit) -> Self {
        Self { reader, held: BTreeMap::new(), limit }
    }

    fn sort(&mut self, outputs: Vec<Output>, out: &mut Vec<Output>) -> Result<(), Failure> {
        for output in outputs {
            match output {
                Output::Choice(index, Part::Text(text)) => {
                    let held = self.held.entry(index).or_default();
                    out.extend(words(&held.push(&text)).map(|part| Output::Choice(index, part)));
                    self.limit.check(held.text.len(), "the text of the model's calls").map_err(Failure::Other)?;
                }
                Output::Choice(index, finish @ Part::Finish(_)) => {
                    let held = self.held.remove(&index).unwrap_or_default();
                    out.extend(split(&held.text).into_iter().chain([finish]).map(|part| Output::Choice(index, part)));
                }
                other => out.push(other),
            }
        }
        Ok(())
    }
}

impl<R: Reader> Reader for Tagged<R> {
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), Failure> {
        let mut outputs = Vec::new();
        let read = self.reader.push(bytes, &mut outputs);
        self.sort(outputs, out).and(read)
    }

    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), Failure> {
        let mut outputs = Vec::new();
        let read = self.reader.end(&mut outputs);
        self.sort(outputs, out).and(read)
    }
}

/// The text of one choice from its first call on, or from what may become one.
#[derive(Default)]
struct Held {
    text: String,
    has_call: bool,
}

impl Held {
    /// More whitespace than this after the tag is no call that a template taught.
    const MAX_GAP: usize = 16;

    /// Returns the words that can go out.
    fn push(&mut self, piece: &str) -> String {
        self.text.push_str(piece);
        if self.has_call {
            return String::new();
        }
        let mut end = self.text.len();
        for (at, _) in self.text.match_indices('<') {
            let rest = &self.text[at..];
            let after_tag = rest.strip_prefix(OPEN_TAG);
            let next = after_tag.and_then(|after| after.chars().take(Self::MAX_GAP).find(|c| !c.is_whitespace()));
            self.has_call = next == Some('{');
            let is_undecided = next.is_none() && after_tag.is_some_and(|after| after.len() < Self::MAX_GAP);
            if self.has_call || is_undecided || OPEN_TAG.starts_with(rest) {
                end = at;
                break;
            }
        }
        self.text.drain(..end).collect()
    }
}

fn words(text: &str) -> Option<Part> {
    (!text.is_empty()).then(|| Part::Text(text.to_owned()))
}

/// The calls in `text` and the words between them. From a call that is broken, the rest is text.
fn split(mut text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some((before, after)) = text.split_once(OPEN_TAG)
        && let Some((call, rest)) = read_call(after)
    {
        parts.extend(words(before).into_iter().chain([Part::Call(call.into())]));
        text = rest.trim_start();
    }
    parts.extend(words(text));
    parts
}

/// The call that follows an opening tag, and the text after its closing tag.
fn read_call(text: &str) -> Option<(Call, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Fields>();
    let mut fields = values.next()?.ok()?;
    let rest = text.get(values.byte_offset()..)?.trim_start();
    let rest = rest.strip_prefix(CLOSE_TAG).or(rest.is_empty().then_some(rest))?;
    let call = Call::new(fields.require::<String>("name").ok()?, fields.remove("arguments")?.get());
    // An argument that slipped out of `arguments` must not be lost.
    fields.is_empty().then_some((call, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words that went out live, and the parts at the end.
    fn read(text: &str, piece_chars: usize) -> (String, Vec<String>) {
        let (mut held, characters) = (Held::default(), text.chars().collect::<Vec<_>>());
        let live = characters.chunks(piece_chars).map(|piece| held.push(&String::from_iter(piece))).collect();
        let show = |part| match part {
            Part::Call(draft) => format!("{}({})", draft.call.name, draft.call.arguments),
            Part::Text(text) => text,
            other => panic!("{other:?}"),
        };
        (live, split(&held.text).into_iter().map(show).collect())
    }

    #[test]
    fn words_go_out_live_and_calls_keep_their_bytes_however_the_text_is_split() {
        let call =
            "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\":  1.10, \"b\": \"</tool_call>\"}}\n</tool_call>";
        let text = format!("1 < 2, é, and <tool_call> is a tag.\n{call}\n{call}\nDone.");
        let shown = r#"f({"a":  1.10, "b": "</tool_call>"})"#;
        for piece_chars in [1, 2, 5, 1000] {
            let (live, parts) = read(&text, piece_chars);
            assert_eq!(live, "1 < 2, é, and <tool_call> is a tag.\n");
            assert_eq!(parts, [shown, shown, "Done."]);
        }
    }

    #[test]
    fn what_is_no_whole_call_stays_text() {
        for text in [
            "<tool_ca",
            "<tool_call>\n",
            "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": ",
            "<tool_call>{'name': 'f', 'arguments': {}}</tool_call>",
            "<tool_call>{\"name\": \"f\", \"arguments\": {}, \"dry_run\": true}</tool_call>",
            "<tool_call>{\"name\": \"f\", \"arguments\": {}}, \"dry_run\": true}</tool_call>",
        ] {
            assert_eq!(read(text, 3), (String::new(), vec![text.to_owned()]));
        }
    }
}
