//! Stands in for a server's call parser, on the routes where we have switched that off.
//!
//! It takes only well-formed calls in `<tool_call>` tags that follow plain words. Anything else stays text, in which
//! the turn looks for broken and leaked calls, and knows which are only quoted.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Failure, Output, Part, Reader};
use crate::chat::{Call, Limit};
use crate::format::{CLOSE_TAG, OPEN_TAG};
use crate::json::Raw;

/// After one of these, a tag may be quoted, or be inside a call in another dialect.
const MARKUP: [char; 5] = ['<', '`', '~', '{', '['];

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
    /// Whether other markup came first, so that all the rest is text.
    is_passing: bool,
}

impl Held {
    /// More whitespace than this after the tag is no call that a template taught.
    const MAX_GAP: usize = 16;

    /// Returns the words that can go out.
    fn push(&mut self, piece: &str) -> String {
        self.text.push_str(piece);
        let start = self.text.find(MARKUP).unwrap_or(self.text.len());
        let rest = &self.text[start..];
        let may_be_call = rest.strip_prefix(OPEN_TAG).map_or(OPEN_TAG.starts_with(rest), |after| {
            let next = after.chars().take(Self::MAX_GAP).find(|c| !c.is_whitespace());
            next.map_or(after.len() < Self::MAX_GAP, |next| next == '{')
        });
        self.is_passing |= !may_be_call;
        if self.is_passing { std::mem::take(&mut self.text) } else { self.text.drain(..start).collect() }
    }
}

fn words(text: &str) -> Option<Part> {
    (!text.is_empty()).then(|| Part::Text(text.to_owned()))
}

/// The calls in `text` and the words between them. From a call that is broken, the rest is text.
fn split(mut text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some((before, after)) = text.split_once(OPEN_TAG)
        && !before.contains(MARKUP)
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
    /// An argument that slipped out of `arguments` must not be lost, and no key may come twice.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        name: String,
        arguments: Raw,
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let Written { name, arguments } = values.next()?.ok()?;
    let rest = text.get(values.byte_offset()..)?.trim_start();
    let rest = rest.strip_prefix(CLOSE_TAG).or(rest.is_empty().then_some(rest))?;
    text.trim_start().starts_with('{').then(|| (Call::new(name, arguments.get()), rest))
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
        let text = format!("Déjà vu.\n{call}\n{call}\nDone.");
        let shown = r#"f({"a":  1.10, "b": "</tool_call>"})"#;
        for piece_chars in [1, 2, 5, 1000] {
            let (live, parts) = read(&text, piece_chars);
            assert_eq!(live, "Déjà vu.\n");
            assert_eq!(parts, [shown, shown, "Done."]);
        }
    }

    #[test]
    fn a_call_that_may_be_quoted_is_left_in_the_text() {
        let call = "<tool_call>{\"name\": \"f\", \"arguments\": {}}</tool_call>";
        for before in ["Like so:\n```\n", "<function=write><parameter=text>", "<tool_call> is a tag: "] {
            let text = format!("{before}{call}");
            assert_eq!(read(&text, 3), (text.clone(), vec![]));
        }
        assert_eq!(read(&format!("{call}\n```\n{call}"), 3).1, ["f({})".to_owned(), format!("```\n{call}")]);
    }

    #[test]
    fn what_is_no_whole_call_stays_text() {
        for text in [
            "<tool_ca",
            "<tool_call>\n",
            "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": ",
            "<tool_call>{\"name\": \"f\", \"arguments\": {}, \"name\": \"g\"}</tool_call>",
            "<tool_call>{'name': 'f', 'arguments': {}}</tool_call>",
            "<tool_call>{\"name\": \"f\", \"arguments\": {}, \"dry_run\": true}</tool_call>",
            "<tool_call>{\"name\": \"f\", \"arguments\": {}}, \"dry_run\": true}</tool_call>",
        ] {
            assert_eq!(read(text, 3), (String::new(), vec![text.to_owned()]));
        }
    }
}
