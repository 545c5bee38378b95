//! A path with placeholders, filled so that each value stays in its segment.

use percent_encoding::utf8_percent_encode;

use super::document::OperationError;
use super::urls::ILLEGAL;

#[derive(Debug)]
enum Piece {
    Literal(String),
    Placeholder(String),
}

#[derive(Debug)]
pub(super) struct Template {
    segments: Vec<Vec<Piece>>,
    /// Some documents tell operations apart by a fixed query.
    pub(super) query: String,
}

impl Template {
    pub(super) fn parse(text: &str) -> Result<Self, OperationError> {
        let text = text.trim().split('#').next().unwrap_or_default();
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        if query.contains('{') {
            return Err(OperationError::Malformed("its path has a placeholder in the query"));
        }
        let segments = path.strip_prefix('/').unwrap_or(path).split('/').map(pieces).collect::<Option<_>>();
        let segments = segments.ok_or(OperationError::Malformed("its path has a `{` that is not closed"))?;
        Ok(Self { segments, query: utf8_percent_encode(query, ILLEGAL).to_string() })
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().flatten().filter_map(placeholder)
    }

    /// `value` gives a placeholder's encoded text. The error is a placeholder whose segment would lead elsewhere.
    pub(super) fn fill<'v>(&self, value: impl Fn(&str) -> &'v str) -> Result<String, &str> {
        let mut path = String::new();
        for pieces in &self.segments {
            let mut segment = String::new();
            for piece in pieces {
                segment.push_str(match piece {
                    Piece::Literal(text) => text,
                    Piece::Placeholder(name) => value(name),
                });
            }
            // Encoding the dots would not help: servers decode them first. Some also drop matrix parameters first.
            let leads_elsewhere = segment.is_empty() || matches!(segment.split(';').next(), Some("." | ".."));
            if let Some(name) = pieces.iter().find_map(placeholder).filter(|_| leads_elsewhere) {
                return Err(name);
            }
            path.extend(["/", &segment]);
        }
        Ok(path)
    }
}

fn placeholder(piece: &Piece) -> Option<&str> {
    if let Piece::Placeholder(name) = piece { Some(name) } else { None }
}

fn pieces(mut segment: &str) -> Option<Vec<Piece>> {
    let literal = |text| Piece::Literal(utf8_percent_encode(text, ILLEGAL).to_string());
    let mut pieces = Vec::new();
    while let Some((before, after)) = segment.split_once('{') {
        let (name, after) = after.split_once('}')?;
        pieces.extend([literal(before), Piece::Placeholder(name.to_owned())]);
        segment = after;
    }
    pieces.push(literal(segment));
    Some(pieces)
}
