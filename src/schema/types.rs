//! Sets of JSON types.

use std::ops::{BitAnd, BitOr};

use serde_json::Value;

/// A set of JSON types. [`NUMBER`](Self::NUMBER) includes [`INTEGER`](Self::INTEGER).
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOLEAN: Self = Self(1 << 1);
    pub(crate) const INTEGER: Self = Self(1 << 2);
    /// Numbers that are not whole.
    pub(crate) const FRACTION: Self = Self(1 << 3);
    pub(crate) const NUMBER: Self = Self(Self::INTEGER.0 | Self::FRACTION.0);
    pub(crate) const STRING: Self = Self(1 << 4);
    pub(crate) const ARRAY: Self = Self(1 << 5);
    pub(crate) const OBJECT: Self = Self(1 << 6);
    pub(crate) const ANY: Self = Self((1 << 7) - 1);

    /// Each type with its name and its words. `number` comes before the `integer` that it includes.
    const NAMED: [(Self, &str, &str); 7] = [
        (Self::STRING, "string", "a string"),
        (Self::NUMBER, "number", "a number"),
        (Self::INTEGER, "integer", "an integer"),
        (Self::BOOLEAN, "boolean", "a boolean"),
        (Self::ARRAY, "array", "an array"),
        (Self::OBJECT, "object", "an object"),
        (Self::NULL, "null", "null"),
    ];

    pub(crate) fn named(name: &str) -> Self {
        Self::NAMED.iter().find(|(_, known, _)| *known == name).map_or(Self::NONE, |(types, ..)| *types)
    }

    /// The types that the value of a `type` keyword allows.
    pub(crate) fn declared(keyword: &Value) -> Self {
        let names = keyword.as_array().map_or(std::slice::from_ref(keyword), Vec::as_slice);
        names.iter().filter_map(Value::as_str).map(Self::named).collect()
    }

    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() != 0.0) => Self::FRACTION,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// Whether every one of `other` is in the set.
    pub(crate) fn contains(self, other: Self) -> bool {
        self & other == other
    }

    /// Whether any of `other` is in the set.
    pub(crate) fn intersects(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    #[must_use]
    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Such as "a string or null".
    pub(crate) fn in_words(self) -> String {
        let mut left = self;
        let mut words = Vec::new();
        for (types, _, text) in Self::NAMED {
            if left.contains(types) {
                words.push(text);
                left = left.without(types);
            }
        }
        words.join(" or ")
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// The union.
impl FromIterator<Self> for Types {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, Self::bitor)
    }
}
