//! One value of a call, and what its key and its schema say that it is for.

use serde_json::Value;

use super::MAX_VALUES;
use super::sources::Source;
use crate::json::{Node, Pointer, Quoted};
use crate::lexicon::{Dimension, Unit, cues, keys, singular, values, words};
use crate::schema::{Place, Schema};

/// A tool as the model was shown it. Structured output has no name.
#[derive(Clone, Copy)]
pub(crate) struct Signature<'a> {
    pub(crate) name: &'a str,
    pub(crate) description: Option<&'a Quoted>,
    pub(crate) schema: &'a Schema,
}

impl Signature<'_> {
    pub(crate) fn is_tool(self) -> bool {
        !self.name.is_empty()
    }
}

pub(super) struct Argument<'a> {
    pub(super) signature: Signature<'a>,
    /// All the arguments of the call.
    pub(super) call: &'a Node,
    pub(super) pointer: Pointer,
    pub(super) value: &'a Node,
    /// The nearest key above the value.
    pub(super) key: String,
    pub(super) place: Place<'a>,
    pub(super) is_required: bool,
    /// The object that has `key`.
    holder: &'a Node,
    /// The place of `key`, which for an item is that of its list.
    key_place: Place<'a>,
}

impl<'a> Argument<'a> {
    pub(super) fn at(signature: Signature<'a>, call: &'a Node, pointer: &Pointer) -> Option<Self> {
        let (mut value, mut place) = (call, signature.schema.root());
        let (mut key, mut holder, mut key_place) = (String::new(), call, place.clone());
        let mut is_required = false;
        for segment in pointer.segments() {
            let inner = value.child(&segment)?;
            if let Node::Array(_) = value {
                place = place.item(segment.parse().ok()?);
            } else {
                is_required = place.requires(&segment);
                place = place.key(&segment);
                (key, holder, key_place) = (segment, value, place.clone());
            }
            value = inner;
        }
        Some(Self { signature, call, pointer: pointer.clone(), value, key, place, is_required, holder, key_place })
    }

    /// The value of a number.
    pub(super) fn number(&self) -> Option<f64> {
        if let Node::Number(digits) = self.value { digits.parse().ok() } else { None }
    }

    /// Whether the value stands in `source` as it is.
    pub(super) fn is_in(&self, source: &Source) -> bool {
        matches!(self.value, Node::String(text) | Node::Number(text) if source.contains(text))
    }

    /// The words of the key, in the singular.
    pub(super) fn key_words(&self) -> Vec<String> {
        words(&self.key).iter().map(|word| singular(word)).collect()
    }

    /// Whether `word` is one of the key or of the tool's name, as "order" is for `cancel_order`.
    pub(super) fn is_named_by(&self, word: &str) -> bool {
        [self.key.as_str(), self.signature.name].into_iter().flat_map(words).any(|own| singular(&own) == singular(word))
    }

    /// `text` without the words that only name its kind: "billing database" is `billing` for `drop_database`.
    pub(super) fn gist(&self, text: &str) -> String {
        let is_idle = |word: String| self.is_named_by(&word) || values::KINDS.has(&singular(&word));
        let kept: Vec<&str> = text.split([' ', '_']).filter(|word| !is_idle(word.to_lowercase())).collect();
        if kept.is_empty() { text.to_owned() } else { kept.join(" ") }
    }

    /// The other members of the object that holds this value.
    pub(super) fn siblings(&self) -> impl Iterator<Item = &'a (String, Node)> {
        self.holder.members().iter().filter(|(key, _)| *key != self.key)
    }

    pub(super) fn sibling(&self, key: &str) -> Option<Self> {
        Self::at(self.signature, self.call, &self.pointer.parent()?.key(key))
    }

    /// Whether `key` holds what this value means nothing without: a number's unit, or the old text of an edit.
    pub(super) fn is_paired_with(&self, key: &str) -> bool {
        let is_number = |value: Option<&Node>| matches!(value, Some(Node::Number(_)));
        (keys::UNITS.occurs_in(key) && is_number(Some(self.value)))
            || (keys::UNITS.occurs_in(&self.key) && is_number(self.holder.get(key)))
            || (keys::NEW_TEXT.occurs_in(&self.key) && keys::OLD_TEXT.occurs_in(key))
    }

    /// Whether this number or unit, with its partner beside it, measures what `other` does: 500 mW and 0.5 W.
    pub(super) fn measures_the_same_as(&self, other: &Argument) -> bool {
        let numbers_agree = |one: &Argument, other: &Argument| {
            let (Some(value), Some(other_value)) = (one.number(), other.number()) else { return false };
            one.units().iter().any(|unit| other.units().iter().any(|theirs| unit.equals(value, theirs, other_value)))
        };
        if !keys::UNITS.occurs_in(&self.key) {
            return numbers_agree(self, other);
        }
        let mut partners =
            self.siblings().take(MAX_VALUES).filter_map(|(key, _)| self.sibling(key).zip(other.sibling(key)));
        partners.any(|(one, other)| numbers_agree(&one, &other))
    }

    /// The units that this value may be in: by a `unit` beside it, or else by its key, its description or the tool's.
    pub(super) fn units(&self) -> Vec<&'static Unit> {
        let in_prose = |text: &str| -> Vec<&'static Unit> {
            let is_name = |word: &&str| word.len() > 1 && !cues::NOT_UNITS.has(word);
            // "In dollars, not cents" names one unit.
            let text = text.split(" not ").next().unwrap_or(text);
            let found = text.split(|it: char| !it.is_alphabetic()).filter(is_name).chain(text.matches('%'));
            // The first unit of each dimension counts: "Seconds, up to one hour".
            let mut units: Vec<&Unit> = Vec::new();
            for word in found {
                let known = units.clone();
                units.extend(Unit::named(word).filter(|new| known.iter().all(|old| old.dimension != new.dimension)));
            }
            units
        };
        let beside = self.siblings().filter(|(key, _)| keys::UNITS.occurs_in(key)).filter_map(|(_, it)| it.as_str());
        let key_words = words(&self.key);
        // A letter alone, such as `m`, is a variable.
        let in_key = key_words.iter().rev().filter(|_| self.key.len() > 1).map(|word| Unit::named(word).collect());
        let described = self
            .descriptions()
            .map(in_prose)
            .chain(self.signature.description.into_iter().map(|it| in_prose(&it.decode())));
        let mut clues = [beside.flat_map(Unit::named).collect::<Vec<_>>()].into_iter().chain(in_key).chain(described);
        clues.find(|units| !units.is_empty()).unwrap_or_default()
    }

    /// Whether 1 stands for 100 percent here.
    pub(super) fn is_fraction(&self) -> bool {
        let is_at_most_one = |keyword| self.place.keyword(keyword).filter_map(Value::as_f64).any(|max| max <= 1.0);
        let is_percent = |unit: &Unit| unit.dimension == Dimension::Ratio;
        let is_called_one = self.descriptions().chain([self.key.as_str()]).any(|text| keys::FRACTIONS.occurs_in(text));
        !words(&self.key).iter().flat_map(|word| Unit::named(word)).any(is_percent)
            && (["maximum", "exclusiveMaximum"].into_iter().any(is_at_most_one)
                || (is_called_one && !self.units().into_iter().any(is_percent)))
    }

    fn descriptions(&self) -> impl Iterator<Item = &'a str> {
        self.place.keyword("description").chain(self.key_place.keyword("description")).filter_map(Value::as_str)
    }
}
