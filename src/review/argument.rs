//! One value of a call, and what its key and its schema say that it is for.

use serde_json::Value;

use super::evidence::{Dimension, Unit};
use crate::chat::ToolKind;
use crate::json::{Node, Pointer, Quoted};
use crate::schema::{Place, Schema};
use crate::text::lexicon::{is_remark, keys, split_words};

/// A longer string is prose or a file, whatever its key.
const MAX_NAME_BYTES: usize = 300;

/// A tool as the model was shown it. Structured output has an empty name.
#[derive(Clone, Copy)]
pub(crate) struct Signature<'a> {
    pub(crate) name: &'a str,
    pub(crate) schema: &'a Schema,
    pub(super) description: Option<&'a Quoted>,
    pub(super) kind: ToolKind,
}

#[derive(Clone)]
pub(super) struct CallValue<'a> {
    pub(super) signature: Signature<'a>,
    pub(super) pointer: Pointer,
    pub(super) value: &'a Node,
    /// The nearest key above the value.
    pub(super) key: String,
    pub(super) place: Place<'a>,
    /// Whether the object that has `key` must have it.
    pub(super) is_required: bool,
    /// The object that has `key`.
    pub(super) parent: &'a Node,
    /// The place of `key`, which for an item is that of its list.
    pub(super) key_place: Place<'a>,
}

impl<'a> CallValue<'a> {
    pub(super) fn at(signature: Signature<'a>, arguments: &'a Node, pointer: &Pointer) -> Option<Self> {
        let (mut value, mut place) = (arguments, signature.schema.root());
        let (mut key, mut parent, mut key_place) = (String::new(), arguments, place.clone());
        let mut is_required = false;
        for token in pointer.tokens() {
            let segment = token.decoded();
            let inner = value.child(&segment)?;
            if let Node::Array(_) = value {
                place = place.item(segment.parse().ok()?);
            } else {
                is_required = place.requires(&segment);
                place = place.key(&segment);
                (key, parent, key_place) = (segment.into_owned(), value, place.clone());
            }
            value = inner;
        }
        Some(Self { signature, pointer: pointer.clone(), value, key, place, is_required, parent, key_place })
    }

    pub(super) fn number(&self) -> Option<f64> {
        if let Node::Number(digits) = self.value { digits.parse().ok() } else { None }
    }

    /// Whether the schema lists the values that are allowed here.
    pub(super) fn is_choice(&self) -> bool {
        self.place.members().next().is_some()
    }

    /// Whether this is a command, a query, code or prose, which are the model's to write.
    pub(super) fn is_authored(&self) -> bool {
        self.value.as_str().is_some_and(|text| is_authored(&self.key, text))
            && !self.is_choice()
            && self.place.keyword("format").next().is_none()
    }

    /// Whether the object that holds this value also has one that the model wrote itself.
    pub(super) fn is_beside_authored(&self) -> bool {
        let mut others = self.parent.members().iter().filter(|(key, _)| *key != self.key);
        others.any(|(key, value)| value.as_str().is_some_and(|text| is_authored(key, text)))
    }

    /// The units that this value may be in: by a `unit` beside it, or else by its key, its description or the tool's.
    pub(super) fn units(&self) -> Vec<&'static Unit> {
        let beside = self.parent.members().iter().filter(|(key, _)| keys::UNITS.ends(key));
        let beside = beside.filter_map(|(_, unit)| unit.as_str()).flat_map(Unit::named).collect();
        // A key of one letter, such as `m`, is a variable.
        let in_key = split_words(&self.key).filter(|_| self.key.len() > 1).flat_map(Unit::named).collect();
        let of_tool = self.signature.description.into_iter().map(|text| Unit::first_in(text));
        let mut clues = [beside, in_key].into_iter().chain(self.descriptions().map(Unit::first_in)).chain(of_tool);
        clues.find(|units: &Vec<_>| !units.is_empty()).unwrap_or_default()
    }

    /// The number that stands for 100 percent here, if the value is a share of a whole.
    pub(super) fn whole(&self) -> Option<f64> {
        let mut maximums = self.place.keyword("maximum").filter_map(Value::as_f64);
        let is_percent = || self.units().iter().any(|unit| unit.dimension == Dimension::Share);
        maximums.find(|maximum| [1.0, 100.0].contains(maximum)).or_else(|| is_percent().then_some(100.0))
    }

    pub(super) fn descriptions(&self) -> impl Iterator<Item = &'a str> {
        self.place.keyword("description").chain(self.key_place.keyword("description")).filter_map(Value::as_str)
    }
}

/// [`CallValue::is_authored`], as far as that shows without the schema.
pub(super) fn is_authored(key: &str, text: &str) -> bool {
    let is_code = text.contains(['\n', '=', ';', '^']) && !text.contains("://") || text.contains("()");
    text.len() > MAX_NAME_BYTES || is_code || keys::AUTHORED.ends(key) || is_remark(key)
}
