//! The one parser behind strict and lenient JSON. It takes linear time, and its depth is capped.

mod string;
#[cfg(test)]
mod tests;

use super::Node;

/// Caps nesting, which also bounds the stack of every later pass over the tree.
const MAX_DEPTH: usize = 64;
/// Caps the total length of the keys above a container, since later passes copy them into each value's pointer.
const MAX_PATH_BYTES: usize = 4096;

/// Why text is not JSON. Offsets count bytes, and no message quotes the text.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub(crate) enum SyntaxError {
    /// More text could still make it a value.
    #[error("the text ends before the value does")]
    Truncated,
    #[error("expected {wanted} at byte {at}")]
    Unexpected { wanted: &'static str, at: usize },
    #[error("the backslashes in the string at byte {at} can be read in two ways; write each literal one as \\\\")]
    AmbiguousEscape { at: usize },
    #[error("the escape at byte {at} is half of a surrogate pair")]
    LoneSurrogate { at: usize },
    #[error("values are nested more than {MAX_DEPTH} deep, or under very long keys")]
    TooDeep,
}

impl SyntaxError {
    /// The same error, in a text that has `offset` more bytes before it.
    #[must_use]
    pub(crate) fn shifted(mut self, offset: usize) -> Self {
        if let Self::Unexpected { at, .. } | Self::AmbiguousEscape { at } | Self::LoneSurrogate { at } = &mut self {
            *at += offset;
        }
        self
    }
}

pub(super) struct JsonParser<'a> {
    text: &'a str,
    /// Always at a character boundary.
    at: usize,
    lenient: bool,
    path_bytes: usize,
}

impl<'a> JsonParser<'a> {
    pub(super) fn strict(text: &'a str) -> Self {
        Self { text, at: 0, lenient: false, path_bytes: 0 }
    }

    pub(super) fn lenient(text: &'a str) -> Self {
        Self { lenient: true, ..Self::strict(text) }
    }

    pub(super) fn prefix(mut self) -> Result<(Node, usize), SyntaxError> {
        Ok((self.value(0)?, self.at))
    }

    pub(super) fn whole(mut self) -> Result<Node, SyntaxError> {
        let node = self.value(0)?;
        self.skip_space()?;
        if self.rest().is_empty() { Ok(node) } else { Err(self.expected("the end of the text")) }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.at += token.len();
        }
        found
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !keep(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn expected(&self, wanted: &'static str) -> SyntaxError {
        if self.rest().is_empty() { SyntaxError::Truncated } else { SyntaxError::Unexpected { wanted, at: self.at } }
    }

    fn skip_space(&mut self) -> Result<(), SyntaxError> {
        loop {
            self.take_while(|c| matches!(c, ' ' | '\t' | '\n' | '\r'));
            if !self.lenient {
                return Ok(());
            } else if self.eat("//") || self.eat("# ") {
                self.take_while(|c| c != '\n');
            } else if self.eat("/*") {
                self.at += self.rest().find("*/").ok_or(SyntaxError::Truncated)? + "*/".len();
            } else if matches!(self.rest(), "/" | "#") {
                return Err(SyntaxError::Truncated);
            } else {
                return Ok(());
            }
        }
    }

    fn value(&mut self, depth: usize) -> Result<Node, SyntaxError> {
        self.skip_space()?;
        if depth > MAX_DEPTH || (self.path_bytes > MAX_PATH_BYTES && self.rest().starts_with(['{', '[', '('])) {
            Err(SyntaxError::TooDeep)
        } else if self.eat("{") {
            self.object(depth)
        } else if self.eat("[") {
            self.sequence("]", depth)
        } else if self.lenient && self.eat("(") {
            self.sequence(")", depth)
        } else if let Some(text) = self.string()? {
            Ok(Node::String(text))
        } else if self.rest().starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            self.number()
        } else {
            self.literal()
        }
    }

    fn object(&mut self, depth: usize) -> Result<Node, SyntaxError> {
        let mut members = Vec::new();
        loop {
            self.skip_space()?;
            if (self.lenient || members.is_empty()) && self.eat("}") {
                return Ok(Node::Object(members));
            }
            let key = self.key()?;
            self.path_bytes += key.len();
            let value = self.value(depth + 1)?;
            self.path_bytes -= key.len();
            let end = self.at;
            self.skip_space()?;
            // A missing comma is forgiven before a quote. After a string it takes a line break too, since the quote may
            // be one that the model forgot to escape.
            let parted = self.lenient
                && self.rest().starts_with(['"', '\''])
                && (!matches!(value, Node::String(_)) || self.text[end..self.at].contains('\n'));
            members.push((key, value));
            if self.eat("}") {
                return Ok(Node::Object(members));
            }
            if !self.eat(",") && !parted {
                return Err(self.expected("`,` or `}`"));
            }
        }
    }

    /// A key and its colon.
    fn key(&mut self) -> Result<String, SyntaxError> {
        let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
        let key = match self.string()? {
            Some(key) => key,
            None if self.lenient && self.rest().starts_with(is_word) => {
                self.take_while(|c| is_word(c) || matches!(c, '-' | '.')).to_owned()
            }
            None => return Err(self.expected("a key in double quotes")),
        };
        self.skip_space()?;
        if self.eat(":") { Ok(key) } else { Err(self.expected("`:`")) }
    }

    fn sequence(&mut self, close: &str, depth: usize) -> Result<Node, SyntaxError> {
        let mut items = Vec::new();
        loop {
            self.skip_space()?;
            if (self.lenient || items.is_empty()) && self.eat(close) {
                return Ok(Node::Array(items));
            }
            items.push(self.value(depth + 1)?);
            self.skip_space()?;
            if self.eat(close) {
                // As in Python, `(x)` is `x`, and only `(x,)` is a tuple.
                return Ok(if close == ")" && items.len() == 1 { items.remove(0) } else { Node::Array(items) });
            }
            if !self.eat(",") {
                return Err(self.expected("`,` or the end of the list"));
            }
        }
    }

    fn number(&mut self) -> Result<Node, SyntaxError> {
        let start = self.at;
        self.eat("-");
        if !self.eat("0") {
            self.digits()?;
        }
        if self.eat(".") {
            self.digits()?;
        }
        if self.eat("e") || self.eat("E") {
            let _signed = self.eat("+") || self.eat("-");
            self.digits()?;
        }
        Ok(Node::Number(self.text[start..self.at].to_owned()))
    }

    fn digits(&mut self) -> Result<(), SyntaxError> {
        if self.take_while(|c| c.is_ascii_digit()).is_empty() { Err(self.expected("a digit")) } else { Ok(()) }
    }

    fn literal(&mut self) -> Result<Node, SyntaxError> {
        let json = [("true", Node::Bool(true)), ("false", Node::Bool(false)), ("null", Node::Null)];
        let python = [("True", Node::Bool(true)), ("False", Node::Bool(false)), ("None", Node::Null)];
        let at = self.at;
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        let mut may_grow = self.lenient && word == "r";
        for (spelling, node) in json.into_iter().chain(python.into_iter().filter(|_| self.lenient)) {
            if spelling == word {
                return Ok(node);
            }
            may_grow |= spelling.starts_with(word);
        }
        if may_grow && self.rest().is_empty() {
            Err(SyntaxError::Truncated)
        } else {
            Err(SyntaxError::Unexpected { wanted: "a value", at })
        }
    }
}
