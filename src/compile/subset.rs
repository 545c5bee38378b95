//! The normalised schema, written back as JSON Schema with only what a server turns into the right grammar.
//!
//! Objects keep the schema's key order, which the servers enforce.

mod embed;
mod scalars;
mod size;
#[cfg(test)]
mod tests;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

pub(crate) use embed::embed;

use super::target::{MAX_ITEMS, takes_key};
use super::{Compiled, Target};
use crate::schema::normal::{Array, Count, NodeId, Normal, Object, Omission, Shape, Text};
use crate::schema::{Schema, SchemaError};

/// Nodes inside one another, past which the next becomes a definition. The converter's rule names grow with each.
const MAX_INLINE_DEPTH: usize = 12;
/// A tuple is one alternative for each length that it may have.
const MAX_TUPLE_LENGTHS: u64 = 8;
/// Capped, since the converter's time grows with the cube of this count.
const MAX_OPTIONAL_KEYS: usize = 300;

const UNSUPPORTED: &str = "the server cannot enforce it";
const TOO_LARGE: &str = "it is past the server's limit";

/// Writes `schema` for Ollama's `format` or for `response_format`.
///
/// The result allows every value that `schema` does, and the loosenings say where it allows more. For llama.cpp and
/// Ollama its patterns describe a string as JSON writes it, escapes included, since that is how they are applied.
///
/// # Errors
///
/// If no value can satisfy `schema`.
pub fn to_schema(schema: &Schema, target: Target) -> Result<Compiled<Value>, SchemaError> {
    Ok(write(&Normal::new(schema)?, target))
}

pub(super) fn write(normal: &Normal, target: Target) -> Compiled<Value> {
    let mut writer = SubsetWriter::new(normal, target);
    let whole = writer.document();
    let (output, cut) = embed::fit(&[&whole], target, |bodies| bodies.into_iter().next().unwrap_or_else(any));
    if cut {
        let keywords = &["properties", "items", "enum", "anyOf", "oneOf", "allOf"];
        writer.omit(
            normal.root(),
            keywords,
            "the grammar would be too large for the server, so its detail is left out",
        );
    }
    Compiled { output, loosenings: normal.loosenings(&writer.omissions) }
}

/// The converter reads `{}` as "any object", and fails on `true`.
fn any() -> Value {
    json!({"type": ["object", "array", "string", "number", "boolean", "null"]})
}

fn any_of(mut branches: Vec<Value>) -> Value {
    let bare_type =
        |branch: &Value| branch.as_object().filter(|it| it.len() == 1)?.get("type")?.as_str().map(Value::from);
    match branches.iter().map(bare_type).collect::<Option<IndexSet<_>>>() {
        _ if branches.len() == 1 => branches.remove(0),
        Some(types) => json!({"type": Value::from_iter(types)}),
        None => json!({"anyOf": branches}),
    }
}

struct SubsetWriter<'a> {
    normal: &'a Normal<'a>,
    target: Target,
    /// By node: how many places use it. It is written in place only if that is one.
    uses: Vec<usize>,
    definitions: IndexSet<NodeId>,
    omissions: Vec<Omission>,
}

impl<'a> SubsetWriter<'a> {
    fn new(normal: &'a Normal<'a>, target: Target) -> Self {
        let mut uses = vec![0; normal.node_count()];
        let shapes = normal.post_order().into_iter().flat_map(|id| &normal.node(id).shapes);
        for id in shapes.flat_map(Shape::children).chain([normal.root()]) {
            uses[id.index()] += 1;
        }
        Self { normal, target, uses, definitions: IndexSet::new(), omissions: Vec::new() }
    }

    fn omit(&mut self, node: NodeId, keywords: &'static [&'static str], reason: &'static str) {
        self.omissions.push(Omission { node, keywords, reason });
    }

    /// The root is never a reference: the converter would not resolve the ones below it.
    fn document(&mut self) -> Value {
        let mut root = self.node(self.normal.root(), 0);
        let mut definitions = Map::new();
        while let Some(&id) = self.definitions.get_index(definitions.len()) {
            let body = self.node(id, 0);
            definitions.insert(format!("def{}", definitions.len()), body);
        }
        if !definitions.is_empty() {
            root["$defs"] = definitions.into();
        }
        root
    }

    fn child(&mut self, id: NodeId, depth: usize) -> Value {
        let node = self.normal.node(id);
        let only_use = std::mem::replace(&mut self.uses[id.index()], usize::MAX) == 1;
        if (only_use && depth < MAX_INLINE_DEPTH) || node.is_any() || node.shapes.iter().all(scalars::is_small) {
            return self.node(id, depth + 1);
        }
        json!({"$ref": format!("#/$defs/def{}", self.definitions.insert_full(id).0)})
    }

    fn children(&mut self, ids: impl IntoIterator<Item = NodeId>, depth: usize) -> Value {
        let ids: IndexSet<_> = ids.into_iter().filter(|id| *id != NodeId::NEVER).collect();
        if ids.is_empty() || ids.iter().any(|id| self.normal.node(*id).is_any()) {
            return any();
        }
        any_of(ids.into_iter().map(|id| self.child(id, depth)).collect())
    }

    fn node(&mut self, id: NodeId, depth: usize) -> Value {
        let node = self.normal.node(id);
        let mut branches = Vec::new();
        for shape in node.shapes.iter().filter(|_| !node.is_any()) {
            match shape {
                Shape::Null => branches.push(json!({"type": "null"})),
                Shape::Boolean(None) => branches.push(json!({"type": "boolean"})),
                Shape::Boolean(Some(only)) => branches.push(json!({"type": "boolean", "enum": [only]})),
                Shape::Number(number) => branches.push(self.number(id, number)),
                Shape::Text(text) => branches.push(self.text(id, text)),
                Shape::Array(_) if shape.is_unconstrained() => branches.push(json!({"type": "array"})),
                Shape::Array(array) => branches.extend(self.array(id, array, depth)),
                Shape::Object(object) => branches.push(self.object(id, object, depth)),
            }
        }
        let mut schema = if branches.is_empty() { any() } else { any_of(branches) };
        // llama.cpp and Ollama never show this schema to the model. Other servers may.
        if let Some(description) = (self.target == Target::Generic).then(|| self.normal.description(id)).flatten() {
            schema["description"] = description.into();
        }
        schema
    }

    fn array(&mut self, id: NodeId, array: &Array, depth: usize) -> Vec<Value> {
        if array.unique {
            self.omit(id, &["uniqueItems"], UNSUPPORTED);
        }
        if array.contains.is_some() {
            self.omit(id, &["contains", "not"], UNSUPPORTED);
        }
        let slots = || array.prefix.iter().copied().chain([array.rest]);
        let filled = slots().position(|slot| slot == NodeId::NEVER).map(|count| count as u64);
        let length = array.length.and(Count { min: 0, max: filled });
        if !array.prefix.is_empty() {
            let is_tuple =
                |max: &u64| *max <= array.prefix.len() as u64 && max.saturating_sub(length.min) < MAX_TUPLE_LENGTHS;
            if let Some(max) = length.max.filter(is_tuple) {
                let mut items = Vec::new();
                let mut tuples = Vec::new();
                for (count, slot) in (0..=max).zip(slots()) {
                    if count >= length.min {
                        tuples.push(tuple(&items));
                    }
                    items.extend((count < max).then(|| self.child(slot, depth)));
                }
                return tuples;
            }
            self.omit(id, &["prefixItems"], "the server enforces positions only in a tuple of a fixed length");
        }
        let mut schema = json!({"type": "array", "items": self.children(slots(), depth)});
        self.count(id, &mut schema, length, [&["minItems"], &["maxItems"]], MAX_ITEMS);
        vec![schema]
    }

    /// Writes the bounds on a length, each under the first of its keywords.
    fn count(
        &mut self,
        id: NodeId,
        schema: &mut Value,
        count: Count,
        keywords: [&'static [&'static str]; 2],
        limit: u64,
    ) {
        for (keywords, bound) in keywords.into_iter().zip([Some(count.min).filter(|min| *min > 0), count.max]) {
            match bound {
                Some(bound) if bound <= limit => schema[keywords[0]] = bound.into(),
                Some(_) => self.omit(id, keywords, TOO_LARGE),
                None => {}
            }
        }
    }

    fn object(&mut self, id: NodeId, object: &Object, depth: usize) -> Value {
        let open = !object.others.is_empty();
        let listed: Vec<_> = object.properties.iter().filter(|(_, it)| it.value != NodeId::NEVER).collect();
        let required: Vec<_> = listed.iter().filter(|(_, it)| it.required).map(|(name, _)| *name).collect();
        if object.size.min > required.len() as u64 {
            self.omit(id, &["minProperties", "not"], UNSUPPORTED);
        }
        if object.size.max.is_some_and(|max| open || max < listed.len() as u64) {
            self.omit(id, &["maxProperties", "not"], UNSUPPORTED);
        }
        if open && listed.len() < object.properties.len() {
            let keywords = &["not", "dependentRequired", "dependentSchemas", "if", "oneOf", "properties"];
            self.omit(id, keywords, "the server cannot forbid one key of an open object");
        }
        if object.others.iter().any(|others| others.keys != Text::default()) {
            self.omit(id, &["patternProperties", "propertyNames"], UNSUPPORTED);
        }
        if self.target != Target::Generic {
            let awkward = !listed.iter().all(|(name, _)| takes_key(name, open));
            if awkward || listed.len() - required.len() > MAX_OPTIONAL_KEYS {
                let reason = if awkward { "one of its keys would break the server's grammar" } else { TOO_LARGE };
                self.omit(id, &["properties", "required"], reason);
                return json!({"type": "object"});
            }
        }
        let mut schema = json!({"type": "object"});
        if !open || !listed.is_empty() {
            schema["properties"] = listed.iter().map(|(name, it)| (*name, self.child(it.value, depth))).collect();
        }
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        let others = open.then(|| self.children(object.others.iter().map(|others| others.value), depth));
        schema["additionalProperties"] = others.filter(|others| *others != any()).unwrap_or(Value::Bool(open));
        schema
    }
}

fn tuple(items: &[Value]) -> Value {
    match items.len() {
        0 => json!({"type": "array", "items": any(), "maxItems": 0}),
        length => json!({"type": "array", "prefixItems": items, "minItems": length, "maxItems": length}),
    }
}
