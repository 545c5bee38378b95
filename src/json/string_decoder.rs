//! Decodes a JSON string while it is still arriving, so that its text can stream.

use std::mem::take;

use super::scanner::{leading_escape, string_end};

#[derive(Debug, Default)]
pub(crate) struct StringDecoder {
    /// An escape that is not complete yet: at most a surrogate pair.
    pending: String,
    /// What has come from the first unescaped quote on. A model may have forgotten to escape that quote.
    pub(crate) after: String,
    /// Whether `after` has outgrown its cap. It and all the rest then count as text, as written.
    has_overflowed: bool,
}

impl StringDecoder {
    /// The text that `piece` adds. The first piece starts after the opening quote.
    pub(crate) fn push(&mut self, piece: &str, max_held_bytes: usize) -> String {
        let mut text = String::new();
        if self.after.is_empty() && !self.has_overflowed {
            self.pending.push_str(piece);
            if let Ok(end) = string_end(self.pending.as_bytes(), "\"") {
                self.after = self.pending.split_off(end - 1);
            }
            text = self.decode();
        } else {
            self.after.push_str(piece);
        }
        self.has_overflowed |= self.after.len() > max_held_bytes;
        if self.has_overflowed {
            text.push_str(&take(&mut self.after));
        }
        text
    }

    /// Takes the text out of `pending`, up to an unfinished escape. A backslash that escapes nothing stays as written.
    fn decode(&mut self) -> String {
        let (mut text, mut rest) = (String::new(), self.pending.as_str());
        while let Some(at) = rest.find('\\') {
            text.push_str(&rest[..at]);
            let (character, length) = match leading_escape(&rest[at..]) {
                None if self.after.is_empty() && could_become_an_escape(&rest[at..]) => {
                    self.pending = rest[at..].to_owned();
                    return text;
                }
                escape => escape.unwrap_or(('\\', 1)),
            };
            text.push(character);
            rest = &rest[at + length..];
        }
        text.push_str(rest);
        self.pending.clear();
        text
    }
}

fn could_become_an_escape(start: &str) -> bool {
    const LONGEST: &str = r"\uXXXX\uXXXX";
    let fits = |(found, wanted): (char, char)| if wanted == 'X' { found.is_ascii_hexdigit() } else { found == wanted };
    start.len() < LONGEST.len() && start.chars().zip(LONGEST.chars()).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_split_gives_the_same_text() {
        let json = r#"é\n\ud83d\ude00 \d \\\" \ud83d\" \u12" }"#;
        for at in (0..json.len()).filter(|at| json.is_char_boundary(*at)) {
            let mut decoder = StringDecoder::default();
            let text = decoder.push(&json[..at], 99) + &decoder.push(&json[at..], 99);
            assert_eq!([text, decoder.after], ["é\n😀 \\d \\\" \\ud83d\" \\u12", "\" }"], "at {at}");
        }
    }
}
