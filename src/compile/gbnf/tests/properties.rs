//! Seeded random schemas, checked in both directions against the `jsonschema` crate.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::to_gbnf;
use crate::gbnf::testing::{Engine, survives_as_floats};
use crate::schema::{Schema, UnknownKeys};

const KEYS: [&str; 5] = ["a", "b", "ab", "x1", "é\""];
const TEXTS: [&str; 10] = ["", "a", "b", "ab", "abc", "x1", "42", "é🙂", "q\"\\\n", "2024-02-29"];
const NUMBERS: [&str; 16] =
    ["0", "1", "2", "3", "-1", "-6", "10", "99", "100", "1.0", "0.5", "1.5", "-0.25", "12.75", "0.003", "1000"];
const PATTERNS: [&str; 8] = ["^a", "b$", r"^\d+$", "^[a-c]{1,2}$", r"\W", "^(ab|x1)*$", r"^(?!a)\S", "^.{2,3}$"];
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

struct Random(Rng);

impl Random {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        self.0.choice(options).unwrap()
    }

    fn some<T>(&mut self, counts: std::ops::RangeInclusive<usize>, mut each: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.0.usize(counts)).map(|_| each(self)).collect()
    }

    fn keyed(&mut self, keys: &[&'static str], mut each: impl FnMut(&mut Self) -> Value) -> Value {
        self.some(0..=3, |random| (random.pick(keys), each(random))).into_iter().collect()
    }

    fn number(&mut self) -> Value {
        self.pick(&NUMBERS).parse().unwrap()
    }

    fn value(&mut self, depth: u8) -> Value {
        match self.0.u8(..if depth == 0 { 6 } else { 13 }) {
            0 => Value::Null,
            1 => self.0.bool().into(),
            2 | 3 => self.number(),
            4 | 5 => self.pick(&TEXTS).into(),
            6..=8 => self.some(0..=3, |random| random.value(depth - 1)).into(),
            _ => self.keyed(&KEYS, |random| random.value(depth - 1)),
        }
    }

    fn schema(&mut self, depth: u8) -> Value {
        if self.0.u8(..12) == 0 {
            return self.0.bool().into();
        }
        let keywords = self.some(1..=4, |random| {
            if depth > 0 && random.0.u8(..3) > 0 { random.applicator(depth - 1) } else { random.assertion() }
        });
        keywords.into_iter().collect()
    }

    /// A schema for an item or a property, where recursion is sound.
    fn child(&mut self, depth: u8) -> Value {
        if self.0.u8(..8) == 0 { json!({"$ref": "#"}) } else { self.schema(depth) }
    }

    fn assertion(&mut self) -> (&'static str, Value) {
        let counts = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
        let keys = |random: &mut Self| KEYS.into_iter().filter(|_| random.0.u8(..4) == 0).collect::<Value>();
        match self.0.u8(..18) {
            0..=3 => ("type", self.pick(&TYPES).into()),
            4 => ("type", [self.pick(&TYPES[..3]), self.pick(&TYPES[3..])].into()),
            5 => ("const", self.value(1)),
            6 => ("enum", self.some(1..=4, |random| random.value(1)).into()),
            7..=9 => (self.pick(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]), self.number()),
            10 => ("multipleOf", self.pick(&["1", "2", "3", "0.5", "0.25", "10"]).parse().unwrap()),
            11 | 12 => (self.pick(&counts), self.0.u8(..4).into()),
            13 => ("pattern", self.pick(&PATTERNS).into()),
            14 | 15 => ("required", keys(self)),
            16 => ("dependentRequired", self.keyed(&KEYS, keys)),
            _ if self.0.bool() => (self.pick(&["minContains", "maxContains"]), self.0.u8(..3).into()),
            _ if self.0.bool() => ("uniqueItems", true.into()),
            _ => ("format", self.pick(&["date", "time", "ipv4", "ipv6", "uuid", "duration"]).into()),
        }
    }

    fn applicator(&mut self, depth: u8) -> (&'static str, Value) {
        let children = ["items", "contains", "additionalProperties", "unevaluatedProperties", "unevaluatedItems"];
        match self.0.u8(..16) {
            0..=3 => ("properties", self.keyed(&KEYS, |random| random.child(depth))),
            4 => ("patternProperties", self.keyed(&PATTERNS, |random| random.child(depth))),
            5 => ("prefixItems", self.some(1..=2, |random| random.child(depth)).into()),
            6..=8 => (self.pick(&children), self.child(depth)),
            9..=11 => (self.pick(&["allOf", "anyOf", "oneOf"]), self.some(1..=3, |random| random.schema(depth)).into()),
            12 => ("dependentSchemas", self.keyed(&KEYS, |random| random.schema(depth))),
            13 => {
                ("allOf", json!([{"if": self.schema(depth), "then": self.schema(depth), "else": self.schema(depth)}]))
            }
            _ => (self.pick(&["not", "not", "propertyNames"]), self.schema(depth)),
        }
    }
}

#[derive(Debug, Default)]
struct Tally {
    valid: usize,
    invalid: usize,
    sampled: usize,
}

fn check(document: &Value, unknown_keys: UnknownKeys, random: &mut Random, tally: &mut Tally) {
    let schema = Schema::new(document.clone(), unknown_keys).unwrap();
    let validator = jsonschema::options().should_validate_formats(true).build(document).unwrap();
    let is_valid = |value: &Value| {
        validator.is_valid(value) && (unknown_keys == UnknownKeys::Allow || schema.check(value).is_empty())
    };
    let compiled = to_gbnf(&schema).ok();
    let exact = compiled.as_ref().is_none_or(|compiled| compiled.loosenings.is_empty());
    let engine = compiled.map(|compiled| Engine::load(&compiled.output.to_string()));
    for _ in 0..40 {
        let value = random.value(2);
        let text = if random.0.bool() { value.to_string() } else { format!("{value:#}") };
        let accepted = engine.as_ref().is_some_and(|engine| engine.accepts(&text));
        if is_valid(&value) {
            assert!(accepted, "{document} ({unknown_keys:?}) refuses {value}");
            tally.valid += 1;
        } else if exact {
            assert!(!accepted, "{document} ({unknown_keys:?}) accepts {value}");
            tally.invalid += 1;
        }
    }
    let Some(engine) = engine.filter(|_| exact) else { return };
    for text in (0..30).filter_map(|_| engine.sample(&mut random.0, 2000)).filter(|text| survives_as_floats(text)) {
        let value = serde_json::from_str(&text).unwrap_or_else(|error| panic!("{document} gives {text}: {error}"));
        assert!(is_valid(&value), "{document} ({unknown_keys:?}) gives {text}");
        tally.sampled += 1;
    }
}

/// Set `TOOLJIG_TEST_SEEDS` for a longer run.
fn run(unknown_keys: UnknownKeys, mut document: impl FnMut(&mut Random) -> Value) {
    let seeds = std::env::var("TOOLJIG_TEST_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    let mut tally = Tally::default();
    for seed in 0..seeds {
        let mut random = Random(Rng::with_seed(seed));
        check(&document(&mut random), unknown_keys, &mut random, &mut tally);
    }
    assert!(tally.valid > 100 && tally.invalid > 100 && tally.sampled > 100, "too little was checked: {tally:?}");
}

#[test]
fn agrees_with_the_specification() {
    run(UnknownKeys::Allow, |random| random.schema(2));
}

#[test]
fn agrees_on_invented_keys() {
    run(UnknownKeys::Reject, |random| random.schema(2));
}

#[test]
fn agrees_on_numbers() {
    run(UnknownKeys::Allow, |random| {
        let bound =
            |random: &mut Random| f64::from(random.0.i16(-2000..2000)) / [1.0, 10.0, 1000.0][random.0.usize(..3)];
        let mut schema = Map::from_iter([("type".to_owned(), random.pick(&["number", "integer"]).into())]);
        for keyword in random.some(1..=3, |it| it.pick(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]))
        {
            schema.insert(keyword.to_owned(), if random.0.bool() { random.number() } else { bound(random).into() });
        }
        if random.0.u8(..3) == 0 {
            schema.insert("multipleOf".to_owned(), random.pick(&["7", "0.5", "0.125", "100"]).parse().unwrap());
        }
        schema.into()
    });
}
