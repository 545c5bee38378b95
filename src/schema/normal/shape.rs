//! The constraints on one JSON type. Each default allows every value of its type.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Automaton, Decimal, NodeId};

/// One alternative of a [`NormalNode`](super::NormalNode).
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Null,
    /// One of the two values, or both.
    Boolean(Option<bool>),
    Number(Number),
    Text(Text),
    Array(Array),
    Object(Object),
}

/// An inclusive range of lengths or counts.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Count {
    pub(crate) min: u64,
    pub(crate) max: Option<u64>,
}

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Number {
    /// From `enum` or `const`. If set, these are all the values, and no other field is set.
    pub(crate) values: Option<Vec<Decimal>>,
    pub(crate) min: Option<Bound>,
    pub(crate) max: Option<Bound>,
    /// Positive. An integer is a multiple of one.
    pub(crate) multiple_of: Option<Decimal>,
    pub(crate) not_multiple_of: Vec<Decimal>,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Bound {
    pub(crate) value: Decimal,
    pub(crate) inclusive: bool,
}

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Text {
    /// From `enum` or `const`. If set, these are all the values, and no other field is set.
    pub(crate) values: Option<Vec<String>>,
    /// In code points.
    pub(crate) length: Count,
    /// The strings that the patterns, formats and exclusions leave.
    pub(crate) automaton: Option<Arc<Automaton>>,
    /// The patterns in `automaton`, as written.
    pub(crate) patterns: Vec<String>,
    /// A format in `automaton`.
    pub(crate) format: Option<&'static str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Array {
    pub(crate) prefix: Vec<NodeId>,
    /// Every item after the prefix.
    pub(crate) rest: NodeId,
    pub(crate) length: Count,
    pub(crate) unique: bool,
    pub(crate) contains: Option<Contains>,
    /// How many leading items some keyword has looked at, for `unevaluatedItems`.
    pub(super) evaluated: usize,
}

/// How many items must be hits.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Contains {
    pub(crate) count: Count,
    /// One for each item of the prefix, then one for the rest. An item is its slot's hit or its miss.
    pub(crate) slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slot {
    pub(crate) hit: NodeId,
    pub(crate) miss: NodeId,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Object {
    /// In the schema's order. A key that must be absent has the value [`NodeId::NEVER`].
    pub(crate) properties: IndexMap<String, Property, RandomState>,
    /// The keys allowed beside `properties`. Empty for a closed object.
    pub(crate) others: Vec<Others>,
    pub(crate) size: Count,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Property {
    pub(crate) value: NodeId,
    pub(crate) required: bool,
    /// Whether some keyword has looked at it, for `unevaluatedProperties`.
    pub(super) evaluated: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Others {
    /// A name in `properties` follows its own entry, even if it is among these.
    pub(crate) keys: Text,
    pub(crate) value: NodeId,
    pub(super) evaluated: bool,
}

impl Shape {
    pub(super) const TYPES: usize = 6;

    /// One unconstrained shape for each type.
    pub(super) fn all() -> Vec<Self> {
        vec![
            Self::Object(Object::default()),
            Self::Array(Array::default()),
            Self::Text(Text::default()),
            Self::Number(Number::default()),
            Self::Boolean(None),
            Self::Null,
        ]
    }

    /// Whether every value of its type fits.
    pub(crate) fn is_unconstrained(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Boolean(value) => value.is_none(),
            Self::Number(number) => *number == Number::default(),
            Self::Text(text) => *text == Text::default(),
            Self::Array(array) => *array == Array { evaluated: array.evaluated, ..Array::default() },
            Self::Object(object) => {
                let is_open = |others: &Others| others.keys == Text::default() && others.value == NodeId::ANY;
                object.size == Count::default()
                    && object.others.iter().any(is_open)
                    && object.properties.values().all(|property| property.value == NodeId::ANY && !property.required)
            }
        }
    }

    /// The nodes of its items or values.
    pub(crate) fn children(&self) -> Vec<NodeId> {
        match self {
            Self::Array(array) => {
                let slots = array.contains.iter().flat_map(|contains| &contains.slots);
                let slots = slots.flat_map(|slot| [slot.hit, slot.miss]);
                array.prefix.iter().copied().chain([array.rest]).chain(slots).collect()
            }
            Self::Object(object) => {
                let others = object.others.iter().map(|others| others.value);
                object.properties.values().map(|property| property.value).chain(others).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Count {
    pub(crate) fn at_least(min: u64) -> Self {
        Self { min, max: None }
    }

    pub(crate) fn at_most(max: u64) -> Self {
        Self { min: 0, max: Some(max) }
    }

    pub(crate) fn contains(self, count: u64) -> bool {
        count >= self.min && self.max.is_none_or(|max| count <= max)
    }

    pub(crate) fn is_empty(self) -> bool {
        !self.contains(self.min)
    }

    #[must_use]
    pub(crate) fn and(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.into_iter().chain(other.max).min() }
    }

    /// The counts below this range, and those above it.
    pub(super) fn outside(self) -> impl Iterator<Item = Self> {
        let below = self.min.checked_sub(1).map(Self::at_most);
        below.into_iter().chain(self.max.and_then(|max| max.checked_add(1)).map(Self::at_least))
    }
}

impl Array {
    pub(crate) fn item(&self, index: usize) -> NodeId {
        self.prefix.get(index).copied().unwrap_or(self.rest)
    }
}

impl Contains {
    pub(crate) fn slot(&self, index: usize) -> Slot {
        let slot = self.slots.get(index).or(self.slots.last());
        slot.copied().unwrap_or(Slot { hit: NodeId::NEVER, miss: NodeId::ANY })
    }
}

impl Object {
    /// What holds for the key `name`, whether or not it is listed.
    pub(crate) fn property(&self, name: &str) -> Property {
        self.properties.get(name).copied().unwrap_or_else(|| {
            let others = self.others.iter().find(|others| others.keys.contains(name));
            let value = others.map_or(NodeId::NEVER, |others| others.value);
            Property { value, required: false, evaluated: others.is_some_and(|others| others.evaluated) }
        })
    }
}

impl Default for Object {
    fn default() -> Self {
        let others = Others { keys: Text::default(), value: NodeId::ANY, evaluated: false };
        Self { properties: IndexMap::default(), others: vec![others], size: Count::default() }
    }
}
