//! Decodes a JSON string while it is still arriving, so that an answer in words can stream.

#[derive(Debug, Default)]
pub(super) struct AnswerDecoder {
    /// An escape that is not complete yet: at most a surrogate pair.
    escape: String,
    /// What has come from the first bare quote on. That is the end of the string only if the envelope ends there.
    pub(super) after: String,
    /// Whether `after` has outgrown its cap. It and all the rest are then words, as written.
    has_overflowed: bool,
}

impl AnswerDecoder {
    /// The text that `piece` adds. The first piece starts after the opening quote.
    pub(super) fn push(&mut self, piece: &str, max_held_bytes: usize) -> String {
        let mut text = String::new();
        for character in piece.chars() {
            self.step(character, &mut text);
            if self.after.len() > max_held_bytes {
                text.push_str(&std::mem::take(&mut self.after));
                self.has_overflowed = true;
            }
        }
        text
    }

    fn step(&mut self, character: char, text: &mut String) {
        match character {
            _ if self.has_overflowed => text.push(character),
            _ if !self.after.is_empty() => self.after.push(character),
            '"' if self.escape.is_empty() => self.after.push(character),
            _ if self.escape.is_empty() && character != '\\' => text.push(character),
            _ => {
                self.escape.push(character);
                if let Ok(decoded) = serde_json::from_str::<String>(&format!("\"{}\"", self.escape)) {
                    text.push_str(&decoded);
                    self.escape.clear();
                } else if !could_become_an_escape(&self.escape) {
                    // It is no escape, so it stays as written. Its last character may mean something of its own.
                    self.escape.pop();
                    text.push_str(&std::mem::take(&mut self.escape));
                    self.step(character, text);
                }
            }
        }
    }
}

fn could_become_an_escape(start: &str) -> bool {
    const LONGEST: &str = r"\uXXXX\uXXXX";
    let fits = |(found, wanted): (char, char)| if wanted == 'X' { found.is_ascii_hexdigit() } else { found == wanted };
    start.len() < LONGEST.len() && start.chars().zip(LONGEST.chars()).all(fits)
}
