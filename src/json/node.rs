//! A JSON tree that loses nothing a repair must keep: key order, repeated keys and each number's text.

use std::fmt::{self, Write};

use serde_json::{Number, Value};

use super::Pointer;
use super::parser::{JsonParser, SyntaxError};

/// One JSON value.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Node {
    Null,
    Bool(bool),
    /// A JSON number, as it was written.
    Number(String),
    String(String),
    Array(Vec<Node>),
    Object(Vec<(String, Node)>),
}

impl Node {
    /// Reads text that is exactly one value of strict JSON.
    pub(crate) fn parse(text: &str) -> Result<Self, SyntaxError> {
        JsonParser::strict(text).whole()
    }

    /// The first member called `key`, if this is an object.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Empty unless this is an object.
    pub(crate) fn members(&self) -> &[(String, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    /// Empty unless this is an array.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// The member or the item that one segment of a pointer names.
    pub(crate) fn child(&self, segment: &str) -> Option<&Self> {
        self.get(segment).or_else(|| self.items().get(segment.parse::<usize>().ok()?))
    }

    pub(crate) fn at(&self, pointer: &Pointer) -> Option<&Self> {
        pointer.tokens().try_fold(self, |node, token| node.child(&token.decoded()))
    }

    /// The strings, numbers, booleans and nulls at any depth. `at` is the pointer to this node.
    pub(crate) fn leaves(&self, at: &Pointer) -> Vec<(Pointer, &Self)> {
        match self {
            Self::Object(members) => {
                members.iter().flat_map(|(key, value)| value.leaves(&at.with_trailing_token(key))).collect()
            }
            Self::Array(items) => {
                items.iter().enumerate().flat_map(|(index, it)| it.leaves(&at.with_trailing_token(index))).collect()
            }
            leaf => vec![(at.clone(), leaf)],
        }
    }

    /// Puts `value` at `pointer`, as a new member if need be. Nothing happens if there is no object to hold it.
    pub(crate) fn set(&mut self, pointer: &Pointer, value: Self) {
        if let Some(old) = self.at_mut(pointer) {
            *old = value;
        } else if let Some(Self::Object(members)) = pointer.parent().and_then(|parent| self.at_mut(parent)) {
            members.extend(pointer.last().map(|key| (key.decoded().into_owned(), value)));
        }
    }

    /// Takes out the member at `pointer`, if there is one.
    pub(crate) fn remove(&mut self, pointer: &Pointer) {
        if let Some(Self::Object(members)) = pointer.parent().and_then(|parent| self.at_mut(parent)) {
            members.retain(|(key, _)| Some(key.into()) != pointer.last());
        }
    }

    pub(crate) fn with_sorted_keys(self) -> Self {
        match self {
            Self::Array(items) => Self::Array(items.into_iter().map(Self::with_sorted_keys).collect()),
            Self::Object(mut members) => {
                members.sort_by(|(one, _), (other, _)| one.cmp(other));
                Self::Object(members.into_iter().map(|(key, value)| (key, value.with_sorted_keys())).collect())
            }
            scalar => scalar,
        }
    }

    pub(crate) fn at_mut(&mut self, pointer: &jsonptr::Pointer) -> Option<&mut Self> {
        pointer.tokens().try_fold(self, |node, token| match node {
            Self::Object(members) => {
                members.iter_mut().find(|(key, _)| *key == token.decoded()).map(|(_, value)| value)
            }
            Self::Array(items) => items.get_mut(token.encoded().parse::<usize>().ok()?),
            _ => None,
        })
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The text of a string or of a number.
    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::String(text) | Self::Number(text) = self { Some(text) } else { None }
    }

    /// The value that a validator sees. The last of two equal keys wins, and a number that no 64-bit type holds becomes
    /// the nearest finite float.
    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(text) => match text.parse::<Number>() {
                Ok(number) => Value::Number(number),
                Err(_) if text.starts_with('-') => f64::MIN.into(),
                Err(_) => f64::MAX.into(),
            },
            Self::String(text) => Value::String(text.clone()),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => members.iter().map(|(key, value)| (key.clone(), value.to_value())).collect(),
        }
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(number.to_string()),
            Value::String(text) => Self::String(text.clone()),
            Value::Array(items) => Self::Array(items.iter().map(Self::from).collect()),
            Value::Object(map) => Self::Object(map.iter().map(|(key, value)| (key.clone(), value.into())).collect()),
        }
    }
}

/// Compact JSON.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::to_string(text).map_err(|_| fmt::Error);
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(text) => f.write_str(text),
            Self::String(text) => f.write_str(&quoted(text)?),
            Self::Array(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(index))?;
                }
                f.write_char(']')
            }
            Self::Object(members) => {
                f.write_char('{')?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), quoted(key)?)?;
                }
                f.write_char('}')
            }
        }
    }
}

/// One value that two calls do not share. `None` is a key that the call lacks.
#[derive(Clone, Debug)]
pub(crate) struct Difference<'a> {
    pub(crate) pointer: Pointer,
    pub(crate) old: Option<&'a Node>,
    pub(crate) new: Option<&'a Node>,
}

impl<'a> Difference<'a> {
    /// Two lists of unequal length differ as a whole.
    pub(crate) fn between(old: &'a Node, new: &'a Node) -> Vec<Self> {
        let mut found = Vec::new();
        Self { pointer: Pointer::root(), old: Some(old), new: Some(new) }.split_into(&mut found);
        found
    }

    fn split_into(self, found: &mut Vec<Self>) {
        match (self.old, self.new) {
            (Some(Node::Object(old)), Some(Node::Object(new))) => {
                let mut pairs: indexmap::IndexMap<&str, [Option<&Node>; 2]> = indexmap::IndexMap::new();
                for (side, (key, value)) in old.iter().map(|it| (0, it)).chain(new.iter().map(|it| (1, it))) {
                    pairs.entry(key).or_default()[side] = Some(value);
                }
                for (key, [old, new]) in pairs {
                    Self { pointer: self.pointer.with_trailing_token(key), old, new }.split_into(found);
                }
            }
            (Some(Node::Array(old)), Some(Node::Array(new))) if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    Self { pointer: self.pointer.with_trailing_token(index), old: Some(old), new: Some(new) }
                        .split_into(found);
                }
            }
            (Some(Node::Number(old)), Some(Node::Number(new))) if without_zeros(old) == without_zeros(new) => {}
            (old, new) if old == new => {}
            _ => found.push(self),
        }
    }
}

/// `5.0` as `5`. Digits are compared, since two long numbers can be the same float.
fn without_zeros(number: &str) -> &str {
    let is_decimal = number.contains('.') && !number.contains(['e', 'E']);
    if is_decimal { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}
