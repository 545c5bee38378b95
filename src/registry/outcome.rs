//! What a tool gave back, and the cap on it.

use std::fmt::Display;

use serde::Serialize;
use serde_json::{Value, json};

use super::ResultCap;

/// It serialises as MCP's `CallToolResult`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outcome {
    /// MCP's content blocks.
    pub(super) content: Vec<Value>,
    #[serde(rename = "structuredContent", skip_serializing_if = "Option::is_none")]
    pub(super) structured: Option<Value>,
    pub(crate) is_error: bool,
    #[serde(skip)]
    pub(crate) is_cut: bool,
}

pub(super) fn text_block(text: impl Display) -> Value {
    json!({"type": "text", "text": text.to_string()})
}

impl Outcome {
    pub(crate) fn error(message: impl Display) -> Self {
        Self { content: vec![text_block(message)], is_error: true, ..Self::default() }
    }

    /// Text is cut at a character boundary. Anything else is of no use in part, so it stays or goes whole.
    pub(super) fn cut_to(mut self, cap: ResultCap) -> Self {
        if self.content.is_empty() {
            self.content.extend(self.structured.as_ref().map(text_block));
        }
        let mut room = cap.bytes();
        for block in std::mem::take(&mut self.content) {
            let text = block["text"].as_str().or(block["resource"]["text"].as_str());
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
        self.structured.take_if(|structured| self.is_cut || structured.to_string().len() > cap.bytes());
        if self.is_cut {
            self.content.push(text_block(format_args!("[cut: the result is longer than {} bytes]", cap.bytes())));
        }
        self
    }

    /// For a model, which gets results as text.
    pub(crate) fn to_text(&self) -> String {
        let describe = |block: &Value| match (block["text"].as_str().or(block["resource"]["text"].as_str()), block) {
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

    fn cut(content: Vec<Value>, bytes: usize) -> Outcome {
        Outcome { content, structured: Some(json!(1)), ..Outcome::default() }.cut_to(ResultCap::new(bytes))
    }

    #[test]
    fn text_is_cut_between_characters_and_marked() {
        let blocks = || vec![text_block("ab"), text_block("é€z")];
        assert_eq!(cut(blocks(), 6).to_text(), "ab\né\n[cut: the result is longer than 6 bytes]");
        assert_eq!(cut(blocks(), 6).structured, None);
        assert_eq!((cut(blocks(), 8).to_text().as_str(), cut(blocks(), 8).structured), ("ab\né€z", Some(json!(1))));
    }

    #[test]
    fn an_image_stays_or_goes_whole_and_spares_the_text_after_it() {
        let blocks = || vec![json!({"type": "image", "data": "A".repeat(100)}), text_block("A cat.")];
        assert_eq!(cut(blocks(), 200).to_text(), "[image content, which cannot be shown]\nA cat.");
        assert_eq!(cut(blocks(), 50).to_text(), "A cat.\n[cut: the result is longer than 50 bytes]");
    }

    #[test]
    fn a_structured_result_alone_is_shown_as_text() {
        assert_eq!(cut(Vec::new(), 50).to_text(), "1");
    }
}
