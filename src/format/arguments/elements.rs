//! Arguments written one to an XML-like element. Nothing in them is quoted or escaped, so the tags around a value
//! have to show where it ends, and the schema what type it has.

use crate::chat::{Call, Toolset};
use crate::format::arguments::extent::UNFINISHED;
use crate::format::cursor::{ReplyCursor, ScanResult, require};
use crate::format::sequence;
use crate::json::{Node, lenient};
use crate::schema::{Place, Types};

/// The tags of an element that holds one value.
pub(in crate::format) struct Element {
    pub(in crate::format) start: &'static str,
    pub(in crate::format) end: &'static str,
    /// What may come after it.
    pub(in crate::format) followers: &'static [&'static str],
}

impl Element {
    /// Reads from after the start tag. A value may itself hold such elements, or mention the end tag.
    pub(in crate::format) fn content<'a>(&self, cursor: &mut ReplyCursor<'a>) -> ScanResult<&'a str> {
        let start = cursor.position();
        let mut depth = 0_usize;
        loop {
            cursor.take_while(|c| c != '<')?;
            let content = cursor.since(start);
            if cursor.eat(self.start)? {
                depth += 1;
            } else if !cursor.eat(self.end)? {
                require(cursor.advance()?.is_some())?;
            } else if depth > 0 {
                depth -= 1;
            } else if cursor.is_followed_by(self.followers)? {
                return Ok(content);
            }
        }
    }
}

/// A call, as far as it has been read.
pub(in crate::format) struct Arguments<'a> {
    name: &'a str,
    root: Option<Place<'a>>,
    members: Vec<(String, Node)>,
}

impl<'a> Arguments<'a> {
    pub(in crate::format) fn new(name: &'a str, tools: &'a Toolset) -> Self {
        Self { name, root: tools.get(name).map(|tool| tool.schema.root()), members: Vec::new() }
    }

    /// Adds a value with the type that the schema gives its key.
    pub(in crate::format) fn push(&mut self, key: &str, text: &str) {
        // Under a wrong name or key the text is kept, and `repair` types it once it knows the right one.
        let place = self.root.as_ref().filter(|root| root.knows(key) || !root.is_closed()).map(|root| root.key(key));
        let value = place.and_then(|place| typed(text, place.types()));
        self.insert(key, text, value);
    }

    /// Adds a value of which the markup says whether it is a string.
    pub(in crate::format) fn push_declared(&mut self, key: &str, text: &str, is_string: bool) {
        self.insert(key, text, if is_string { None } else { lenient::read(text).ok() });
    }

    fn insert(&mut self, key: &str, text: &str, value: Option<Node>) {
        self.members.push((key.to_owned(), value.unwrap_or_else(|| Node::String(text.to_owned()))));
    }

    /// A call that was not read to its end gets no arguments at all: the ones so far might be valid without the rest.
    pub(in crate::format) fn into_calls(self, cursor: &mut ReplyCursor<'_>, is_whole: bool) -> ScanResult<Vec<Call>> {
        if !is_whole {
            sequence::skip_broken(cursor)?;
        }
        let arguments = if is_whole { Node::Object(self.members).to_string() } else { UNFINISHED.to_owned() };
        Ok(vec![Call::new(self.name, arguments)])
    }
}

/// What `text` spells, if the schema wants that. `None` leaves it a string.
fn typed(text: &str, allowed: Types) -> Option<Node> {
    // Where a string would do as well, only exact JSON is taken for something else: `007` and `None` are strings.
    let value = if allowed.contains(Types::STRING) { Node::parse(text) } else { lenient::read(text) }.ok()?;
    (!matches!(value, Node::String(_)) && allowed.contains(Types::of(&value.to_value()))).then_some(value)
}
