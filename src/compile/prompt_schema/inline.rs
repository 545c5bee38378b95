//! Replaces each reference by what it points at.
//!
//! All the tools of a request share one table of definitions on llama.cpp, and Ollama drops `$ref` altogether.
//! Recursion, and repeats that would bloat the prompt, become a note that names the place where the shape is shown.

use std::collections::HashMap;
use std::convert::Infallible;

use serde_json::{Value, json};

use super::accessors::{describe, is_annotation, replace, short_json};
use super::all_of::{flatten, merge};
use crate::schema::ResolvedSchema;
use crate::schema::subschemas::{Keywords, copy_children};

/// Bytes that inlining may always take, however small the schema.
const BASE_BUDGET: usize = 8192;
/// Subschemas inside one another, past which no reference is followed.
const MAX_DEPTH: usize = 24;

/// The root of `document` with no references, and with boolean schemas only where every server reads them.
pub(super) fn inline(document: &ResolvedSchema) -> Keywords {
    let size = document.root().to_string().len();
    let run = |repeats, budget| {
        let shown = HashMap::from([("#", InlinedAt { place: String::new(), open: true })]);
        let mut inliner = Inliner { document, shown, repeats, budget, losses: 0 };
        let root = inliner.schema(document.root(), "", 0);
        (root, inliner.budget > 0)
    };
    match run(true, BASE_BUDGET + 2 * size) {
        (root, true) => root,
        _ => run(false, BASE_BUDGET + 4 * size).0,
    }
}

struct Inliner<'a> {
    document: &'a ResolvedSchema,
    /// By reference, where each target was last written out.
    shown: HashMap<&'a str, InlinedAt>,
    /// Whether a large target is written out again at each use.
    repeats: bool,
    /// About how many more bytes may be written.
    budget: usize,
    /// How often the copy has come to allow more than the schema.
    losses: usize,
}

struct InlinedAt {
    /// The path of keys to it, as in `filter.rules`.
    place: String,
    /// Whether it is still being written.
    open: bool,
}

impl<'a> Inliner<'a> {
    fn schema(&mut self, schema: &'a Value, place: &str, depth: usize) -> Keywords {
        let mut node = Keywords::new();
        let Value::Object(source) = schema else {
            self.losses += usize::from(*schema == false);
            return node;
        };
        for (keyword, value) in source.iter().filter(|(keyword, _)| !matches!(keyword.as_str(), "$defs" | "$ref")) {
            let losses = self.losses;
            let copy = self.keyword(keyword, value, place, depth + 1);
            // To loosen what is negated, or what must not overlap, would tighten the whole.
            match (keyword.as_str(), copy) {
                ("not" | "if", _) if self.losses > losses => {}
                (_, Some(copy)) => drop(node.insert(keyword.clone(), copy)),
                (_, None) => {}
            }
            if keyword == "oneOf"
                && self.losses > losses
                && !source.contains_key("anyOf")
                && let Some(branches) = node.get_mut(keyword).map(Value::take)
            {
                replace(&mut node, "oneOf", "anyOf", branches);
            }
        }
        // Pydantic 1 and OpenAPI wrap a reference like this to put a description beside it.
        if matches!(schema["allOf"].as_array().map(Vec::as_slice), Some([only]) if only.get("$ref").is_some()) {
            flatten(&mut node);
        }
        let Some(reference) = source.get("$ref").and_then(Value::as_str) else { return node };
        let mut target = self.target(reference, place, depth + 1, &mut node);
        target.retain(|keyword, _| !(is_annotation(keyword) && node.contains_key(keyword)));
        merge(&mut target, node);
        target
    }

    fn keyword(&mut self, keyword: &str, value: &'a Value, place: &str, depth: usize) -> Option<Value> {
        self.spend(keyword.len());
        let copy = copy_children(keyword, value, |name, schema| {
            if *schema == false && matches!(keyword, "anyOf" | "oneOf") {
                return Ok::<_, Infallible>(None);
            }
            let place = match name {
                Some(name) => {
                    self.spend(name.len());
                    &place_of(place, name)
                }
                None if keyword == "items" => &format!("{place}[]"),
                None => place,
            };
            Ok(Some(self.schema(schema, place, depth).into()).filter(|_| name.is_none() || *schema != false))
        });
        match copy {
            Some(Ok(copy)) => Some(copy).filter(|copy| *copy != json!([])),
            None if keyword == "items" && *value == true => Some(json!({})),
            None => {
                self.spend(value.to_string().len());
                Some(value.clone())
            }
        }
    }

    fn spend(&mut self, bytes: usize) {
        self.budget = self.budget.saturating_sub(bytes + 2);
    }

    /// A copy of what `reference` points at. If it is only an stub, `holder` is told where the rest is.
    fn target(&mut self, reference: &'a str, place: &str, depth: usize, holder: &mut Keywords) -> Keywords {
        let Some(target) = self.document.resolve(reference).map(|target| target.schema) else { return Keywords::new() };
        let earlier = self.shown.get(reference);
        let is_leaf = || short_json(target).is_some_and(|json| !json.contains("\"$ref\""));
        let wanted = earlier.is_none_or(|earlier| !earlier.open && (self.repeats || is_leaf()));
        if !wanted || self.budget == 0 || depth > MAX_DEPTH {
            match earlier.map(|earlier| earlier.place.as_str()) {
                Some("") => describe(holder, "Same shape as the arguments as a whole."),
                Some(place) => describe(holder, &format!("Same shape as `{place}`.")),
                None => {}
            }
            self.losses += 1;
            self.spend(64);
            return stub(target);
        }
        self.shown.insert(reference, InlinedAt { place: place.to_owned(), open: true });
        let copy = self.schema(target, place, depth);
        self.shown.entry(reference).and_modify(|shown| shown.open = false);
        copy
    }
}

fn place_of(parent: &str, key: &str) -> String {
    const MAX_PLACE_BYTES: usize = 120;
    let path = if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") };
    path[path.ceil_char_boundary(path.len().saturating_sub(MAX_PLACE_BYTES))..].to_owned()
}

/// A schema with the type of `schema` that allows any content.
fn stub(schema: &Value) -> Keywords {
    let mut node = Keywords::from_iter(schema.get("type").map(|kind| ("type".to_owned(), kind.clone())));
    if schema["type"] == "array" {
        node.insert("items".to_owned(), json!({}));
    } else if schema.get("properties").is_some() {
        node.insert("additionalProperties".to_owned(), Value::Bool(true));
    }
    node
}
