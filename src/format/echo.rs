//! Keeps back a reply that only repeats an example in its prompt.

use super::{Piece, ReplyReader};

pub(crate) struct WithoutEcho {
    reader: Box<dyn ReplyReader>,
    examples: &'static [&'static str],
    /// The text so far, while that is a start of an example.
    held: Option<String>,
}

impl WithoutEcho {
    pub(crate) fn new(reader: Box<dyn ReplyReader>, examples: &'static [&'static str]) -> Self {
        Self { reader, examples, held: Some(String::new()) }
    }

    fn pass(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        let pass = |piece| match (piece, &mut self.held) {
            (Piece::Text(text), Some(held)) => {
                held.push_str(&text);
                self.held.take_if(|held| !self.examples.iter().any(|it| it.starts_with(held.trim()))).map(Piece::Text)
            }
            (piece, _) => Some(piece),
        };
        pieces.into_iter().filter_map(pass).collect()
    }
}

impl ReplyReader for WithoutEcho {
    fn push(&mut self, text: &str) -> Vec<Piece> {
        let pieces = self.reader.push(text);
        self.pass(pieces)
    }

    fn read_often(&mut self) {
        self.reader.read_often();
    }

    fn finish(&mut self, cut_off: bool) -> Vec<Piece> {
        let pieces = self.reader.finish(cut_off);
        let mut pieces = self.pass(pieces);
        let is_own = |held: &String| {
            self.examples.iter().all(|it| held.trim().trim_end_matches('.') != it.trim_end_matches('.'))
        };
        pieces.extend(self.held.take().filter(|held| !held.is_empty() && is_own(held)).map(Piece::Text));
        pieces
    }
}
