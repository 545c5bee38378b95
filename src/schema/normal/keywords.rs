//! The keywords that constrain one JSON type.

use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::Value;

use super::algebra::{Algebra, TOO_COMPLEX};
use super::applicators::ReadScope;
use super::format::StringFormat;
use super::{
    Array, Automaton, Bound, Contains, Count, Decimal, NodeId, Number, Object, Others, Property, Shape, Slot, Text,
};
use crate::schema::Types;
use crate::schema::subschemas::{Keywords, list, required};

impl<'a> Algebra<'a> {
    /// One shape for each of `types` that the keywords leave a value of.
    pub(super) fn plain(&mut self, keywords: &'a Keywords, types: Types) -> Vec<Shape> {
        let shapes = [
            types.intersects(Types::OBJECT).then(|| self.object(keywords).map(Shape::Object)).flatten(),
            types.intersects(Types::ARRAY).then(|| Shape::Array(self.array(keywords))),
            types.intersects(Types::STRING).then(|| Shape::Text(self.text(keywords))),
            types.intersects(Types::NUMBER).then(|| Shape::Number(self.number(keywords, types))),
            types.intersects(Types::BOOLEAN).then_some(Shape::Boolean(None)),
            types.intersects(Types::NULL).then_some(Shape::Null),
        ];
        shapes.into_iter().flatten().collect()
    }

    /// The shapes that hold just `values`.
    pub(super) fn constants(&mut self, values: &'a [Value]) -> Vec<Shape> {
        self.spend(values.len());
        let texts: IndexSet<_> = values.iter().filter_map(Value::as_str).collect();
        let numbers: IndexSet<_> = values.iter().filter_map(Value::as_number).filter_map(Decimal::from_json).collect();
        let mut shapes = Vec::new();
        shapes
            .extend((!texts.is_empty()).then(|| Shape::Text(Text::of(texts.into_iter().map(String::from).collect()))));
        shapes.extend((!numbers.is_empty()).then(|| Shape::Number(Number::of(numbers.into_iter().collect()))));
        for value in values {
            shapes.push(match value {
                Value::String(_) | Value::Number(_) => continue,
                Value::Null => Shape::Null,
                Value::Bool(value) => Shape::Boolean(Some(*value)),
                Value::Array(items) => Shape::Array(Array {
                    prefix: items.iter().map(|item| self.equal(item)).collect(),
                    rest: NodeId::NEVER,
                    length: Count { min: items.len() as u64, max: Some(items.len() as u64) },
                    ..Array::default()
                }),
                Value::Object(members) => {
                    let mut property = |value| Property { value: self.equal(value), required: true, evaluated: false };
                    let properties = members.iter().map(|(name, value)| (name.clone(), property(value))).collect();
                    Shape::Object(Object { properties, others: Vec::new(), size: Count::default() })
                }
            });
        }
        shapes
    }

    /// The value of `keyword`, to which the next loosening is attributed.
    fn enter(&mut self, keywords: &'a Keywords, keyword: &'static str) -> Option<&'a Value> {
        keywords.get(keyword).inspect(|_| self.site.keyword = keyword)
    }

    fn number(&mut self, keywords: &'a Keywords, types: Types) -> Number {
        let decimal = |keyword: &str| Decimal::from_json(keywords.get(keyword)?.as_number()?);
        let bound = |keyword, inclusive| decimal(keyword).map(|value| Bound { value, inclusive });
        let whole = Number {
            min: bound("minimum", true),
            max: bound("maximum", true),
            multiple_of: (!types.contains(Types::NUMBER)).then_some(Decimal::ONE),
            ..Number::default()
        };
        let more = Number {
            min: bound("exclusiveMinimum", false),
            max: bound("exclusiveMaximum", false),
            multiple_of: decimal("multipleOf"),
            ..Number::default()
        };
        self.site.keyword = "multipleOf";
        whole.and(&more).unwrap_or_else(|| self.keep(&whole))
    }

    fn text(&mut self, keywords: &'a Keywords) -> Text {
        let mut text = Text { length: count(keywords, "minLength", "maxLength"), ..Text::default() };
        if let Some(format) = self.enter(keywords, "format").and_then(Value::as_str).and_then(StringFormat::named) {
            (text.automaton, text.format) = (format.automaton(), Some(format.name));
            format.unchecked.into_iter().for_each(|reason| self.loosen(reason));
        }
        if let Some(pattern) = self.enter(keywords, "pattern").and_then(Value::as_str) {
            match self.pattern(pattern) {
                Ok(automaton) => {
                    let matching = Text { patterns: vec![pattern.to_owned()], ..Text::matching(automaton) };
                    text = text.and(&matching).unwrap_or_else(|| self.keep(&text));
                }
                Err(reason) => self.loosen(reason),
            }
        }
        text
    }

    fn array(&mut self, keywords: &'a Keywords) -> Array {
        let prefix: Vec<_> = list(keywords, "prefixItems").iter().map(|item| self.schema(item)).collect();
        self.spend(prefix.len());
        let rest = keywords.get("items").map(|items| self.schema(items));
        let contains = self.enter(keywords, "contains").map(|wanted| {
            let hit = self.schema(wanted);
            let mut count = count(keywords, "minContains", "maxContains");
            if !keywords.contains_key("minContains") {
                count.min = 1;
            }
            Contains { count, slots: vec![Slot { hit, miss: self.not(hit) }] }
        });
        Array {
            evaluated: if rest.is_some() { usize::MAX } else { prefix.len() },
            prefix,
            rest: rest.unwrap_or(NodeId::ANY),
            length: count(keywords, "minItems", "maxItems"),
            unique: keywords.get("uniqueItems").is_some_and(|unique| *unique == true),
            contains,
        }
    }

    fn object(&mut self, keywords: &'a Keywords) -> Option<Object> {
        let mut object = Object { size: count(keywords, "minProperties", "maxProperties"), ..Object::default() };
        let members = |value: Option<&'a Value>| value.and_then(Value::as_object).into_iter().flatten();
        let mut property = |schema| Property { value: self.schema(schema), required: false, evaluated: true };
        object.properties.extend(members(keywords.get("properties")).map(|(name, it)| (name.clone(), property(it))));
        self.spend(object.properties.len());

        let notes_before = self.notes.len();
        for (pattern, schema) in members(self.enter(keywords, "patternProperties")) {
            match self.keys_matching(pattern, schema) {
                Ok(matching) => object = self.objects(&object, &matching)?,
                Err(reason) => self.loosen(reason),
            }
        }
        match self.enter(keywords, "additionalProperties") {
            Some(_) if self.notes.len() > notes_before => self.loosen("it depends on a pattern that was left out"),
            Some(schema) => self.evaluate_keys(&mut object, schema),
            None => {}
        }
        for name in required(keywords) {
            match object.properties.get_mut(name) {
                Some(property) => property.required = true,
                None => {
                    object.properties.insert(name.to_owned(), Property { required: true, ..object.property(name) });
                }
            }
        }
        let Some(names) = self.enter(keywords, "propertyNames") else { return Some(object) };
        let others = self.read(names, ReadScope::KEYS).into_iter().filter_map(|shape| match shape {
            Shape::Text(keys) => Some(Others { keys, value: NodeId::ANY, evaluated: false }),
            _ => None,
        });
        self.objects(&object, &Object { others: others.collect(), ..Object::default() })
    }

    /// The objects in which each key that matches `pattern` fits `schema`.
    fn keys_matching(&mut self, pattern: &'a str, schema: &'a Value) -> Result<Object, &'static str> {
        let matching = self.pattern(pattern)?;
        let rest = Text::matching(Arc::new(Automaton::all().minus(&matching).ok_or(TOO_COMPLEX)?));
        let keys = Text { patterns: vec![pattern.to_owned()], ..Text::matching(matching) };
        let others = vec![
            Others { keys, value: self.schema(schema), evaluated: true },
            Others { keys: rest, value: NodeId::ANY, evaluated: false },
        ];
        Ok(Object { others, ..Object::default() })
    }

    /// Applies `schema` to every key that nothing has looked at yet.
    fn evaluate_keys(&mut self, object: &mut Object, schema: &'a Value) {
        let node = self.schema(schema);
        let listed = object.properties.values_mut().map(|property| (&mut property.value, &mut property.evaluated));
        let unlisted = object.others.iter_mut().map(|others| (&mut others.value, &mut others.evaluated));
        for (value, evaluated) in listed.chain(unlisted).filter(|(_, evaluated)| !**evaluated) {
            (*value, *evaluated) = (self.and(*value, node), true);
        }
        object.others.retain(|others| others.value != NodeId::NEVER);
    }

    /// Applies `schema` to every item that nothing has looked at yet. The hits of `contains` count as looked at.
    fn evaluate_items(&mut self, array: &mut Array, schema: &'a Value) {
        let first = std::mem::replace(&mut array.evaluated, usize::MAX);
        if first == usize::MAX {
            return;
        }
        let node = self.schema(schema);
        if let Some(contains) = &mut array.contains {
            contains.slots = (0..=first.max(contains.slots.len())).map(|index| contains.slot(index)).collect();
            for slot in &mut contains.slots[first..] {
                slot.miss = if contains.count.max.is_some() { self.and(slot.miss, node) } else { node };
            }
        } else {
            for item in array.prefix.iter_mut().skip(first).chain([&mut array.rest]) {
                *item = self.and(*item, node);
            }
        }
    }

    /// Applies the `unevaluated*` keywords, if the rest of the subschema was `exact`. A keyword that was left out might
    /// have evaluated anything.
    pub(super) fn unevaluated(&mut self, shapes: &mut [Shape], keywords: &'a Keywords, exact: bool) {
        for shape in shapes {
            let keyword = match shape {
                Shape::Object(_) => "unevaluatedProperties",
                Shape::Array(_) => "unevaluatedItems",
                _ => continue,
            };
            match (self.enter(keywords, keyword), shape) {
                (Some(_), _) if !exact => self.loosen("it depends on a keyword that was loosened"),
                (Some(schema), Shape::Object(object)) => self.evaluate_keys(object, schema),
                (Some(schema), Shape::Array(array)) => self.evaluate_items(array, schema),
                _ => {}
            }
        }
    }
}

fn count(keywords: &Keywords, min: &str, max: &str) -> Count {
    Count {
        min: keywords.get(min).and_then(Value::as_u64).unwrap_or(0),
        max: keywords.get(max).and_then(Value::as_u64),
    }
}
