//! JSON text that is still being written, and the ways to go on from the middle of one of its strings.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt::Write;

use super::Node;
use super::scanner::{BracketScanner, leading_escape};

/// Follows only quotes and brackets, so the text may turn out to be no JSON at all.
#[derive(Debug, Default)]
pub(crate) struct Partial {
    text: String,
    /// For each bracket that is open, the one that closes it. The innermost is last.
    closers: String,
    scanner: BracketScanner,
}

impl Partial {
    pub(crate) fn push(&mut self, more: &str) {
        self.text.push_str(more);
        while let Some(bracket) = self.scanner.next_in(self.text.as_bytes()) {
            match bracket {
                b'{' => self.closers.push('}'),
                b'[' => self.closers.push(']'),
                _ => _ = self.closers.pop(),
            }
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// If the text ends inside a string, where that string's content starts.
    pub(crate) fn open_string(&self) -> Option<usize> {
        self.scanner.open_string
    }

    /// Where the characters that follow `from` in the open string end, but no later than `limit`. It stops before an
    /// escape that is not whole, and before anything that strict JSON forbids.
    pub(crate) fn characters_end(&self, from: usize, limit: usize) -> usize {
        let mut end = from;
        while let Some(next) = self.text.get(end..).and_then(character_len).filter(|length| end + length <= limit) {
            end += next;
        }
        end
    }

    /// The text as if everything that is open had been closed at `end`, a place in the open string.
    pub(crate) fn closed_at(&self, end: usize) -> String {
        self.text[..end].chars().chain(['"']).chain(self.closers.chars().rev()).collect()
    }

    /// What must follow this text for it to mean the same as `whole`. `None` if it says something that `whole` does not.
    pub(crate) fn rest_of(&self, whole: &str) -> Option<String> {
        if let Some(rest) = whole.strip_prefix(&self.text) {
            return Some(rest.to_owned());
        }
        let mut rest = String::new();
        write_rest(&self.value()?, &Node::parse(whole).ok()?, &mut rest).map(|()| rest)
    }

    /// What follows this text so that no reader gets its values. The object stays open, which a strict reader refuses.
    /// A reader that closes it finds each key once more, with a value of another type.
    pub(crate) fn cancellation(&self) -> String {
        let mut text = String::from('"');
        text.extend(self.closers.get(1..).unwrap_or_default().chars().rev());
        for (key, value) in self.value().iter().flat_map(Node::members) {
            let void = if matches!(value, Node::Object(_)) { r#"[["withdrawn"]]"# } else { r#"{"withdrawn":true}"# };
            let _ = write!(text, ",{}:{void}", Node::String(key.clone()));
        }
        text
    }

    fn value(&self) -> Option<Node> {
        Node::parse(&self.closed_at(self.text.len())).ok()
    }
}

/// The bytes that spell the first character of a string's content.
fn character_len(text: &str) -> Option<usize> {
    match text.chars().next()? {
        '"' | '\0'..' ' => None,
        '\\' => leading_escape(text).map(|(_, length)| length),
        plain => Some(plain.len_utf8()),
    }
}

/// `begun` is open along its last members and items, down to a string.
fn write_rest(begun: &Node, whole: &Node, out: &mut String) -> Option<()> {
    match (begun, whole) {
        (Node::String(begun), Node::String(whole)) => {
            let quoted = Node::String(whole.strip_prefix(begun)?.to_owned()).to_string();
            out.push_str(&quoted[1..]);
        }
        (Node::Array(begun), Node::Array(items)) => {
            let (open, closed) = begun.split_last()?;
            let (next, later) = items.strip_prefix(closed)?.split_first()?;
            write_rest(open, next, out)?;
            later.iter().try_for_each(|item| write!(out, ",{item}")).ok()?;
            out.push(']');
        }
        (Node::Object(begun), Node::Object(members)) => {
            let ((open_key, open), closed) = begun.split_last()?;
            write_rest(open, whole.get(open_key)?, out)?;
            let mut unmatched: HashSet<_> = closed.iter().collect();
            for (key, value) in members.iter().filter(|member| !unmatched.remove(member) && member.0 != *open_key) {
                write!(out, ",{}:{value}", Node::String(key.clone())).ok()?;
            }
            unmatched.is_empty().then(|| out.push('}'))?;
        }
        _ => return None,
    }
    Some(())
}
