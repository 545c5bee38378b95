//! Sets of JSON types.

use crate::schema::subschemas::one_or_many;
use serde_json::Value;

bitflags::bitflags! {
    /// A set of JSON types. [`NUMBER`](Self::NUMBER) includes [`INTEGER`](Self::INTEGER).
    #[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
    pub(crate) struct Types: u8 {
        const NULL = 1;
        const BOOLEAN = 1 << 1;
        const INTEGER = 1 << 2;
        /// Numbers that are not whole.
        const FRACTION = 1 << 3;
        const NUMBER = Self::INTEGER.bits() | Self::FRACTION.bits();
        const STRING = 1 << 4;
        const ARRAY = 1 << 5;
        const OBJECT = 1 << 6;
    }
}

impl Types {
    pub(crate) const ANY: Self = Self::all();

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
        Self::NAMED.iter().find(|(_, known, _)| *known == name).map_or(Self::empty(), |(types, ..)| *types)
    }

    /// The types that the value of a `type` keyword allows.
    pub(crate) fn declared(keyword: &Value) -> Self {
        let names = one_or_many(keyword);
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

    /// Such as "a string or null".
    pub(crate) fn in_words(self) -> String {
        let mut left = self;
        let mut words = Vec::new();
        for (types, _, text) in Self::NAMED {
            if left.contains(types) {
                words.push(text);
                left = left.difference(types);
            }
        }
        words.join(" or ")
    }
}
