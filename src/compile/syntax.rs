//! The syntaxes in which model families write a call's arguments. One description gives the text and the grammar.

use crate::json::{Node, spaced};

/// How an object of arguments is written.
#[derive(Debug, Eq, PartialEq)]
pub(crate) struct Syntax {
    pub(crate) open: &'static str,
    pub(crate) before_key: &'static str,
    pub(crate) after_key: &'static str,
    pub(crate) after_value: &'static str,
    pub(crate) between: &'static str,
    pub(crate) close: &'static str,
    pub(crate) values: Values,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Values {
    Json,
    /// JSON, with Python's strings and constants beside it.
    Python,
    /// A string stands bare, up to this text, which is the start of [`Syntax::after_value`]. Other values are JSON.
    RawUntil(&'static str),
    /// At every depth, a string stands unescaped between two of these marks, and an object is in the same syntax.
    QuotedBy(&'static str),
}

/// Where in an object a grammar starts. What comes before is already in the prompt.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Start {
    Whole,
    AfterOpening,
    AfterMember,
}

impl Syntax {
    pub(crate) const JSON: Self = Self {
        open: "{",
        before_key: "\"",
        after_key: "\": ",
        after_value: "",
        between: ", ",
        close: "}",
        values: Values::Json,
    };

    /// An object up to the end of these members. `None` if this syntax cannot hold one of them.
    pub(crate) fn write_start(&self, members: &[(String, Node)]) -> Option<String> {
        let member = |(key, value): &(String, Node)| {
            let value = self.write_value(value).filter(|_| key.chars().all(is_key_char))?;
            Some([self.before_key, key, self.after_key, &value, self.after_value].concat())
        };
        Some(format!("{}{}", self.open, members.iter().map(member).collect::<Option<Vec<_>>>()?.join(self.between)))
    }

    fn write_value(&self, value: &Node) -> Option<String> {
        Some(match (self.values, value) {
            (Values::RawUntil(end) | Values::QuotedBy(end), Node::String(text)) if text.contains(end.trim()) => {
                return None;
            }
            (Values::RawUntil(_), Node::String(text)) => text.clone(),
            (Values::QuotedBy(mark), Node::String(text)) => [mark, text, mark].concat(),
            (Values::QuotedBy(_), Node::Object(members)) => self.write_start(members)? + self.close,
            (Values::QuotedBy(_), Node::Array(items)) => {
                format!(
                    "[{}]",
                    items.iter().map(|item| self.write_value(item)).collect::<Option<Vec<_>>>()?.join(self.between)
                )
            }
            (Values::Python, Node::Bool(true)) => "True".to_owned(),
            (Values::Python, Node::Bool(false)) => "False".to_owned(),
            (Values::Python, Node::Null) => "None".to_owned(),
            _ => spaced(&value.to_string()),
        })
    }
}

/// Whether a key may have this character in every syntax, quoted or not.
fn is_key_char(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.' | '$' | '@')
}
