//! A cursor over text that may not be whole yet.
//!
//! A method whose result depends on text still to come gives [`Stop::Pending`], and readers pass that up with `?`.
//! So whatever they decide on a prefix holds for every continuation, and no split of the stream changes a result.

use crate::chat::Toolset;
use crate::json::string_end;

const MAX_NAME_BYTES: usize = 256;
/// Namespaces that belong to a call syntax, not to the tool's name.
const NAMESPACES: &[&str] = &["functions.", "default_api."];

/// Why reading stopped short of a result.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Stop {
    /// More text is needed.
    Pending,
    /// The text is something else.
    Mismatch,
}

pub(super) type ScanResult<T> = Result<T, Stop>;

/// What lies beyond the text.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum TextEnd {
    /// More text may come.
    Open,
    /// Nothing: the model ended its turn.
    Stopped,
    /// Text that the token limit kept from us. It reads as `Open`, and `Pending` then means "cut short".
    CutOff,
}

/// How plainly the text says that it is a call.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum CallStyle {
    /// In a model family's own markup.
    Marked,
    /// A JSON object or a list, naming an offered tool.
    Bare,
    /// In a code fence, or written like a line of a program: the way that examples are shown.
    Code,
}

/// Where the arguments of a call to `name` stand in the text.
pub(super) struct Span {
    pub(super) name: String,
    pub(super) start: usize,
    /// `None` while they run to the end of the text.
    pub(super) end: Option<usize>,
}

pub(super) struct ReplyCursor<'a> {
    pub(super) text: &'a str,
    at: usize,
    furthest: usize,
    pub(super) ending: TextEnd,
    pub(super) tools: &'a Toolset,
    /// The tag that announced a call and is not closed yet. Inside one, any name is a tool's name.
    pub(super) opener: Option<&'static str>,
    /// Set by the first sign of a call.
    pub(super) style: Option<CallStyle>,
    pub(super) in_fence: bool,
    /// The arguments that have been reached so far.
    pub(super) spans: Vec<Span>,
}

impl<'a> ReplyCursor<'a> {
    pub(super) fn new(text: &'a str, ending: TextEnd, tools: &'a Toolset) -> Self {
        Self { text, at: 0, furthest: 0, ending, tools, opener: None, style: None, in_fence: false, spans: Vec::new() }
    }

    pub(super) fn position(&self) -> usize {
        self.at
    }

    /// How far any reading got, failed ones included.
    pub(super) fn furthest(&self) -> usize {
        self.furthest.max(self.at)
    }

    pub(super) fn rewind(&mut self, position: usize) {
        self.furthest = self.furthest();
        self.at = position;
    }

    pub(super) fn since(&self, position: usize) -> &'a str {
        &self.text[position..self.at]
    }

    /// Records the first sign of a call.
    pub(super) fn commit(&mut self, style: CallStyle) {
        self.style.get_or_insert(if self.in_fence { CallStyle::Code } else { style });
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn out_of_text(&self) -> ScanResult<()> {
        if self.ending == TextEnd::Stopped { Ok(()) } else { Err(Stop::Pending) }
    }

    pub(super) fn peek(&self) -> ScanResult<Option<char>> {
        match self.rest().chars().next() {
            None => self.out_of_text().map(|()| None),
            next => Ok(next),
        }
    }

    pub(super) fn advance(&mut self) -> ScanResult<Option<char>> {
        let next = self.peek()?;
        self.at += next.map_or(0, char::len_utf8);
        Ok(next)
    }

    pub(super) fn at_end(&self) -> ScanResult<bool> {
        Ok(self.peek()?.is_none())
    }

    pub(super) fn sees(&self, literal: &str) -> ScanResult<bool> {
        let found = self.rest().starts_with(literal);
        if !found && literal.starts_with(self.rest()) {
            self.out_of_text()?;
        }
        Ok(found)
    }

    pub(super) fn eat(&mut self, literal: &str) -> ScanResult<bool> {
        let found = self.sees(literal)?;
        if found {
            self.at += literal.len();
        }
        Ok(found)
    }

    /// Takes the first of `literals` that comes next.
    pub(super) fn eat_any(&mut self, literals: &[&'static str]) -> ScanResult<Option<&'static str>> {
        for literal in literals {
            if self.eat(literal)? {
                return Ok(Some(literal));
            }
        }
        Ok(None)
    }

    pub(super) fn expect(&mut self, literal: &str) -> ScanResult<()> {
        require(self.eat(literal)?)
    }

    /// Takes `literal` if it comes after any whitespace, and otherwise nothing.
    pub(super) fn eat_spaced(&mut self, literal: &str) -> ScanResult<bool> {
        let found = self.attempt(|cursor| {
            cursor.space()?;
            cursor.expect(literal)
        })?;
        Ok(found.is_some())
    }

    pub(super) fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> ScanResult<&'a str> {
        let rest = self.rest();
        let length = match rest.find(|c| !wanted(c)) {
            Some(length) => length,
            None => self.out_of_text().map(|()| rest.len())?,
        };
        self.at += length;
        Ok(&rest[..length])
    }

    pub(super) fn space(&mut self) -> ScanResult<&'a str> {
        self.take_while(char::is_whitespace)
    }

    /// The text before `literal`, which is taken too. A mismatch if the text ends first.
    pub(super) fn until(&mut self, literal: &str) -> ScanResult<&'a str> {
        let rest = self.rest();
        let Some(length) = rest.find(literal) else {
            self.out_of_text()?;
            self.at = self.text.len();
            return Err(Stop::Mismatch);
        };
        self.at += length + literal.len();
        Ok(&rest[..length])
    }

    /// Takes the rest of a string, with its closing `quote`. False if the text ends first.
    pub(super) fn close_string(&mut self, quote: &str) -> ScanResult<bool> {
        let end = string_end(self.rest().as_bytes(), quote);
        self.at += end.unwrap_or(self.rest().len());
        if end.is_ok() { Ok(true) } else { self.out_of_text().map(|()| false) }
    }

    /// Reads the arguments of a call to `name`, and notes their [`Span`] even if they are not whole yet.
    pub(super) fn arguments_of(
        &mut self,
        name: &str,
        read: fn(&mut Self) -> ScanResult<&'a str>,
    ) -> ScanResult<&'a str> {
        let start = self.at;
        let arguments = read(self);
        let end = (arguments != Err(Stop::Pending)).then_some(self.at);
        self.spans.push(Span { name: name.to_owned(), start, end });
        arguments
    }

    /// Tries one reading, and goes back if the text is something else.
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> ScanResult<T>) -> ScanResult<Option<T>> {
        let (at, opener, style, in_fence) = (self.at, self.opener, self.style, self.in_fence);
        match read(self) {
            Err(Stop::Mismatch) => {
                self.rewind(at);
                (self.opener, self.style, self.in_fence) = (opener, style, in_fence);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Whether one of `literals`, or the end of the reply, comes after any whitespace. Takes nothing.
    pub(super) fn is_followed_by(&mut self, literals: &[&'static str]) -> ScanResult<bool> {
        let start = self.at;
        self.space()?;
        let found = self.at_end()? || self.eat_any(literals)?.is_some();
        self.rewind(start);
        Ok(found)
    }

    /// A name or a key, whether or not a tool has it.
    pub(super) fn word(&mut self) -> ScanResult<&'a str> {
        let start = self.at;
        while self.at - start < MAX_NAME_BYTES && self.peek()?.is_some_and(is_name_char) {
            self.advance()?;
        }
        let word = self.since(start);
        require(word.contains(char::is_alphanumeric)).map(|()| word)
    }

    /// A name without the namespace that a call syntax puts before it.
    pub(super) fn any_name(&mut self) -> ScanResult<&'a str> {
        let word = self.word()?;
        Ok(if self.tools.get(word).is_some() { word } else { without_namespace(word) })
    }

    /// Any name inside an opener. Elsewhere only an offered tool's, so the first word of a line is rarely held.
    pub(super) fn name(&mut self) -> ScanResult<&'a str> {
        if self.opener.is_some() {
            return self.any_name();
        }
        let start = self.at;
        let namespace = self.eat_any(NAMESPACES)?.unwrap_or_default();
        let rest = self.rest();
        let word = &rest[..rest
            .char_indices()
            .take_while(|(at, c)| *at < MAX_NAME_BYTES && is_name_char(*c))
            .map(|(_, c)| c.len_utf8())
            .sum()];
        require([word, &format!("{namespace}{word}")].iter().any(|start| self.tools.has_name_starting_with(start)))?;
        if word.len() == rest.len() {
            self.out_of_text()?;
        }
        require(self.tools.get(word).or_else(|| self.tools.get(&format!("{namespace}{word}"))).is_some())?;
        self.rewind(start);
        let name = self.any_name()?;
        require(self.tools.get(name).is_some()).map(|()| name)
    }
}

pub(super) fn require(condition: bool) -> ScanResult<()> {
    if condition { Ok(()) } else { Err(Stop::Mismatch) }
}

pub(super) fn without_namespace(name: &str) -> &str {
    NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace)).unwrap_or(name)
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '/' | '$' | '@')
}
