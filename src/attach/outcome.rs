//! What a tool gave back, and the cap on it.

use std::collections::HashSet;
use std::fmt::Display;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::ResultCap;
use crate::json::{Node, Raw};

/// It serialises as MCP's `CallToolResult`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outcome {
    /// MCP's content blocks.
    pub(super) content: Vec<Value>,
    #[serde(rename = "structuredContent", skip_serializing_if = "Option::is_none")]
    pub(super) structured: Option<Raw>,
    pub(crate) is_error: bool,
    #[serde(skip)]
    pub(crate) is_cut: bool,
}

pub(super) fn text_block(text: impl Display) -> Value {
    json!({"type": "text", "text": text.to_string()})
}

fn text_of(block: &Value) -> Option<&str> {
    block["text"].as_str().or(block["resource"]["text"].as_str())
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// `json` with letters in the place of their escapes, which small models cannot read, and copy. Its layout stays.
fn with_letters(json: &str) -> String {
    /// An escape, and a surrogate pair of them.
    const LENGTHS: [usize; 2] = [6, 12];
    let (mut plain, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        let read =
            |length| Some((serde_json::from_str::<char>(&format!("\"{}\"", rest.get(at..at + length)?)).ok()?, length));
        let letter = rest[at..].starts_with(r"\u").then(|| LENGTHS.into_iter().find_map(read)).flatten();
        let end = if let Some((letter, length)) = letter.filter(|(it, _)| !it.is_ascii() && !it.is_control()) {
            plain.push_str(&rest[..at]);
            plain.push(letter);
            at + length
        } else {
            let end = rest.ceil_char_boundary(at + 2);
            plain.push_str(&rest[..end]);
            end
        };
        rest = &rest[end..];
    }
    plain + rest
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// The words of all the values in `node`.
fn add_words(node: &Node, found: &mut HashSet<String>) {
    match node {
        Node::Null => {}
        Node::Bool(value) => _ = found.insert(value.to_string()),
        Node::Number(text) | Node::String(text) => found.extend(words(text)),
        Node::Array(items) => items.iter().for_each(|item| add_words(item, found)),
        Node::Object(members) => members.iter().for_each(|(_, member)| add_words(member, found)),
    }
}

impl Outcome {
    /// A model gets only the content, and MCP lets that be a mere summary of the structured result.
    fn lacks_structured_values(&self) -> bool {
        let Some(structured) = &self.structured else { return false };
        let (mut shown, mut wanted) = (HashSet::new(), HashSet::new());
        for text in self.content.iter().filter_map(text_of) {
            match Node::parse(text) {
                Ok(json) => add_words(&json, &mut shown),
                Err(_) => shown.extend(words(text)),
            }
        }
        let is_read = Node::parse(structured.get()).map(|json| add_words(&json, &mut wanted)).is_ok();
        self.content.is_empty() || !is_read || !wanted.is_subset(&shown)
    }

    pub(crate) fn error(message: impl Display) -> Self {
        Self { content: vec![text_block(message)], is_error: true, ..Self::default() }
    }

    /// Text is cut at a character boundary. Anything else is of no use in part, so it stays or goes whole.
    pub(super) fn cut_to(mut self, cap: ResultCap) -> Self {
        if self.lacks_structured_values() {
            self.content.extend(self.structured.as_ref().map(text_block));
        }
        let mut room = cap.bytes();
        for block in std::mem::take(&mut self.content) {
            let text = text_of(&block);
            // An empty block counts as one byte, for the line break that joins it to the next.
            let size = text.map_or_else(|| block.to_string().len(), str::len).max(1);
            if size <= room {
                room -= size;
                self.content.push(block);
                continue;
            }
            self.is_cut = true;
            if let Some(text) = text {
                self.content.push(text_block(&text[..text.floor_char_boundary(room)]));
                break;
            }
        }
        self.structured.take_if(|structured| self.is_cut || structured.get().len() > cap.bytes());
        if self.is_cut {
            self.content.push(text_block(format_args!("[cut: the result is longer than {} bytes]", cap.bytes())));
        }
        self
    }

    /// For a model, which gets results as text.
    pub(crate) fn to_text(&self) -> String {
        let describe = |block: &Value| match (text_of(block), block) {
            (Some(text), _) if text.trim_start().starts_with(['{', '[', '"']) && (self.is_cut || is_json(text)) => {
                with_letters(text)
            }
            (Some(text), _) => text.to_owned(),
            (None, link) if link["type"] == "resource_link" => format!("[a link to {}]", link["uri"]),
            (None, other) => format!("[{} content, which cannot be shown]", other["type"].as_str().unwrap_or("other")),
        };
        let text = self.content.iter().map(describe).collect::<Vec<_>>().join("\n");
        match (self.is_error, text.is_empty()) {
            (true, _) if !text.starts_with("Error") => format!("Error: {text}"),
            // An empty result gets a placeholder: some templates drop an empty message, and the model then calls again.
            (false, true) => "The tool ran, and gave no output.".to_owned(),
            _ => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::to_raw;

    fn cut(content: Vec<Value>, bytes: usize) -> Outcome {
        Outcome { content, structured: Some(to_raw(&json!({}))), ..Outcome::default() }.cut_to(ResultCap::new(bytes))
    }

    #[test]
    fn text_is_cut_between_characters_and_marked() {
        let blocks = || vec![text_block("ab"), text_block("é€z")];
        assert_eq!(cut(blocks(), 6).to_text(), "ab\né\n[cut: the result is longer than 6 bytes]");
        assert!(cut(blocks(), 6).structured.is_none());
        assert_eq!((cut(blocks(), 8).to_text().as_str(), cut(blocks(), 8).structured.is_some()), ("ab\né€z", true));
    }

    #[test]
    fn an_image_stays_or_goes_whole_and_spares_the_text_after_it() {
        let blocks = || vec![json!({"type": "image", "data": "A".repeat(100)}), text_block("A cat.")];
        assert_eq!(cut(blocks(), 200).to_text(), "[image content, which cannot be shown]\nA cat.");
        assert_eq!(cut(blocks(), 50).to_text(), "A cat.\n[cut: the result is longer than 50 bytes]");
    }

    #[test]
    fn a_structured_result_is_shown_unless_the_text_holds_its_values() {
        const ROWS: &str = r#"{"rows":[7331,"café"]}"#;
        let shown = |texts: &[&str]| {
            let (content, structured) = (texts.iter().map(text_block).collect(), serde_json::from_str(ROWS).ok());
            Outcome { content, structured, ..Outcome::default() }.cut_to(ResultCap::LIFTED).to_text()
        };
        assert_eq!(shown(&[]), ROWS);
        assert_eq!(shown(&["Found 2 rows."]), format!("Found 2 rows.\n{ROWS}"));
        assert_eq!(shown(&["7331", "Café"]), "7331\nCafé");
        assert_eq!(shown(&[r#"[7331, "caf\u00e9"]"#]), r#"[7331, "café"]"#);
    }

    #[test]
    fn a_model_reads_the_letters_of_a_json_result() {
        let shown = |text: &str| cut(vec![text_block(text)], 100).to_text();
        assert_eq!(shown(r#"{"a":  "\u044f\ud83d\ude00 \\u044f \u0022\n"}"#), r#"{"a":  "я😀 \\u044f \u0022\n"}"#);
        assert_eq!(shown(r#"[x] print("\u044f")"#), r#"[x] print("\u044f")"#);
    }
}
