//! Copies schemas out of a document, so that each tool's schema stands alone.
//!
//! In a large document nearly every schema leads to every other. A tool takes the nearest ones, up to a budget, and each
//! is converted once for all tools. So a tool has a fixed greatest cost, and loading is linear in the document.

use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::document::{Document, OperationError, flag, items};
use super::names;
use crate::json::Pointer;
use crate::schema;
use crate::schema::subschemas::{children_mut, copy_children};

/// For the schemas that are written in an operation itself, or in one definition.
const MAX_OWN_BYTES: usize = 256 << 10;
const MAX_EXAMPLE_BYTES: usize = 200;
/// Schemas that describe one value together, through `$ref` and `allOf`.
pub(super) const MAX_LAYERS: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Direction {
    /// The keyword of a property that does not travel this way.
    absence: &'static str,
    /// For all the definitions of one tool. A model reads its input schema on every turn.
    budget: usize,
    /// Whether an object may be closed. Services answer with more keys than their documents have.
    closes: bool,
}

impl Direction {
    pub(super) const REQUEST: Self = Self { absence: "readOnly", budget: 16 << 10, closes: true };
    pub(super) const RESPONSE: Self = Self { absence: "writeOnly", budget: 4 << 10, closes: false };
}

/// What the schemas copied so far weigh, and refer to.
#[derive(Default)]
pub(super) struct SchemaCost<'a> {
    bytes: usize,
    references: Vec<&'a str>,
}

impl SchemaCost<'_> {
    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), OperationError> {
        self.bytes += bytes;
        if self.bytes > MAX_OWN_BYTES { Err(OperationError::TooLarge) } else { Ok(()) }
    }

    pub(super) fn data(&mut self, value: &Value) -> Result<Value, OperationError> {
        self.spend(weight(value, MAX_OWN_BYTES)).map(|()| value.clone())
    }
}

/// About the bytes of `value` as JSON. Counting stops soon after `limit`.
fn weight(value: &Value, limit: usize) -> usize {
    let mut total = 2;
    let mut add = |key: &str, part: &Value| {
        total += key.len() + 2 + weight(part, limit.saturating_sub(total));
        (total <= limit).then_some(())
    };
    match value {
        Value::String(text) => return text.len() + 2,
        Value::Array(items) => items.iter().try_for_each(|item| add("", item)),
        Value::Object(members) => members.iter().try_for_each(|(key, member)| add(key, member)),
        _ => None,
    };
    total
}

/// Where a tool's schema allows more than the document does.
#[derive(Debug)]
pub(super) struct Unchecked {
    /// Some definitions did not fit.
    pub(super) is_shallow: bool,
    /// The first that could not be read.
    pub(super) keyword: Option<Pointer>,
}

type CopiedSchema<'a> = Rc<Result<(Value, SchemaCost<'a>), OperationError>>;

pub(super) struct Bundler<'a> {
    document: &'a Document,
    direction: Direction,
    /// By the text of the `$ref`.
    definitions: HashMap<&'a str, CopiedSchema<'a>>,
    names: HashMap<&'a str, String>,
    taken_names: HashSet<String>,
}

impl<'a> Bundler<'a> {
    pub(super) fn new(document: &'a Document, direction: Direction) -> Self {
        Self { document, direction, definitions: HashMap::new(), names: HashMap::new(), taken_names: HashSet::new() }
    }

    /// `schema` and all that it includes by `$ref` and `allOf`.
    pub(super) fn layers(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut layers = vec![schema];
        let mut next = 0;
        while let Some(&member) = layers.get(next) {
            let target = member["$ref"].as_str().and_then(|reference| self.document.resolve(reference).ok());
            let room = MAX_LAYERS - layers.len();
            layers.extend(target.into_iter().chain(items(&member["allOf"])).take(room));
            next += 1;
        }
        layers
    }

    /// Whether one of `layers` has `name` as a property that does not travel in this direction.
    pub(super) fn omits(&self, layers: &[&'a Value], name: &str) -> bool {
        let declarations = layers.iter().filter_map(|member| member["properties"].get(name));
        declarations.flat_map(|it| self.layers(it)).any(|it| flag(&it[self.direction.absence]) == Some(true))
    }

    /// A copy of `schema` whose references lead to the `$defs` that [`Self::finish`] adds.
    pub(super) fn copy(&mut self, schema: &'a Value, cost: &mut SchemaCost<'a>) -> Result<Value, OperationError> {
        self.copy_within(schema, &self.layers(schema), cost)
    }

    fn copy_within(
        &mut self,
        schema: &'a Value,
        layers: &[&'a Value],
        cost: &mut SchemaCost<'a>,
    ) -> Result<Value, OperationError> {
        let Some(keywords) = schema.as_object() else {
            return if schema.is_null() { Ok(json!({})) } else { cost.data(schema) };
        };
        let mut copy = Map::new();
        for (keyword, value) in keywords {
            cost.spend(keyword.len() + 4)?;
            if let Some(value) = self.keyword(keyword, value, layers, cost)? {
                // The discriminator picks the branch, so the branches themselves may overlap.
                let is_tagged = keyword == "oneOf" && keywords.contains_key("discriminator");
                let keyword = if is_tagged && !keywords.contains_key("anyOf") { "anyOf" } else { keyword };
                // Swagger 2.0 has only `x-nullable`.
                copy.insert(keyword.trim_start_matches("x-").to_owned(), value);
            }
        }
        Ok(copy.into())
    }

    fn keyword(
        &mut self,
        keyword: &str,
        value: &'a Value,
        layers: &[&'a Value],
        cost: &mut SchemaCost<'a>,
    ) -> Result<Option<Value>, OperationError> {
        Ok(Some(match (keyword, value) {
            ("$ref", Value::String(reference)) => {
                cost.spend(reference.len())?;
                cost.references.push(reference);
                format!("#/$defs/{}", self.name(reference)).into()
            }
            ("unevaluatedProperties", _) if !self.direction.closes => return Ok(None),
            ("required", Value::Array(names)) => {
                cost.spend(weight(value, MAX_OWN_BYTES))?;
                names.iter().filter(|name| !self.omits(layers, name.as_str().unwrap_or_default())).cloned().collect()
            }
            ("allOf", Value::Array(parts)) => {
                parts.iter().map(|part| self.copy_within(part, layers, cost)).collect::<Result<_, _>>()?
            }
            ("nullable" | "x-nullable", _) => (flag(value) == Some(true)).into(),
            ("example" | "examples", _) if weight(value, MAX_EXAMPLE_BYTES) > MAX_EXAMPLE_BYTES => return Ok(None),
            ("discriminator" | "xml" | "externalDocs" | "definitions" | "id" | "readOnly" | "writeOnly", _)
            | ("properties", Value::Null) => return Ok(None),
            _ if keyword.starts_with('$') || keyword.starts_with("x-") => return Ok(None),
            _ => {
                let copy = copy_children(keyword, value, |name, schema| {
                    cost.spend(name.map_or(0, |name| name.len() + 4))?;
                    let is_omitted = keyword == "properties" && name.is_some_and(|name| self.omits(layers, name));
                    (!is_omitted).then(|| self.copy(schema, cost)).transpose()
                });
                copy.unwrap_or_else(|| cost.data(value))?
            }
        }))
    }

    fn name(&mut self, reference: &'a str) -> &str {
        self.names.entry(reference).or_insert_with(|| {
            let last = names::argument(reference.rsplit('/').next().unwrap_or_default());
            let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            while !self.taken_names.insert(name.clone()) {
                name = format!("{name}_{}", self.taken_names.len());
            }
            name
        })
    }

    fn definition(&mut self, reference: &'a str) -> CopiedSchema<'a> {
        if let Some(known) = self.definitions.get(reference) {
            return known.clone();
        }
        let mut cost = SchemaCost::default();
        let copy = self.document.resolve(reference).and_then(|target| self.copy(target, &mut cost));
        let definition = Rc::new(copy.map(|schema| (schema, cost)));
        self.definitions.insert(reference, definition.clone());
        definition
    }

    /// `root` with the definitions that it needs, as plain JSON Schema 2020-12.
    pub(super) fn finish(
        &mut self,
        mut root: Value,
        cost: SchemaCost<'a>,
    ) -> Result<(Value, Unchecked), OperationError> {
        let (mut budget, mut is_shallow) = (self.direction.budget, false);
        let mut pending = VecDeque::from(cost.references);
        let mut defs = Map::new();
        while let Some(reference) = pending.pop_front() {
            let name = self.name(reference).to_owned();
            if defs.contains_key(&name) {
                continue;
            }
            let schema = match &*self.definition(reference) {
                Ok((schema, cost)) if cost.bytes <= budget => {
                    budget -= cost.bytes;
                    pending.extend(&cost.references);
                    schema.clone()
                }
                Ok(_) | Err(OperationError::TooLarge) => {
                    is_shallow = true;
                    stub(self.document.resolve(reference)?)
                }
                Err(reason) => return Err(reason.clone()),
            };
            defs.insert(name, schema);
        }
        if is_shallow {
            defs.values_mut().chain([&mut root]).for_each(drop_negations);
        }
        if let Some(root) = root.as_object_mut() {
            root.insert("$defs".to_owned(), defs.into());
        }
        let plain = schema::ResolvedSchema::new(&root)?;
        let keyword = plain.ignored().first().map(|it| it.pointer.with_trailing_token(&it.keyword));
        Ok((plain.root().clone(), Unchecked { is_shallow, keyword }))
    }
}

/// Stands in for a definition that does not fit, and allows all that it does.
fn stub(schema: &Value) -> Value {
    let is_plain = |name: &&str| ["string", "number", "integer", "boolean", "array", "object"].contains(name);
    let mut stub = match schema["type"].as_str().filter(is_plain) {
        Some(name) => json!({"type": name, "nullable": flag(&schema["nullable"]) == Some(true)}),
        None => json!({}),
    };
    if stub["type"] == "object" || stub["type"].is_null() {
        stub["additionalProperties"] = true.into();
    }
    stub
}

/// Under `oneOf`, `not` and `if`, a stub that allows more would make the whole allow less.
fn drop_negations(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "not" | "maxContains"));
    if keywords.shift_remove("if").is_some() {
        let branches = ["then", "else"].map(|keyword| keywords.shift_remove(keyword).unwrap_or(json!({})));
        keywords.entry("anyOf").or_insert(branches.into());
    }
    if let Some(branches) = keywords.shift_remove("oneOf") {
        keywords.entry("anyOf").or_insert(branches);
    }
    keywords.iter_mut().flat_map(|(keyword, value)| children_mut(keyword, value)).for_each(drop_negations);
}
