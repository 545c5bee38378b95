//! llama.cpp b9222 acts on the first keyword of a schema that it knows, and ignores the others beside it.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::Effect::{DisablesGrammar, FailsRequest, Misread, NotEnforced};
use super::{Finding, Findings, limits};
use crate::compile::target::converter::{FORMATS, MAX_ITEMS, MAX_LENGTH, reads_integer_bound, takes_key};
use crate::compile::target::pattern;
use crate::json::Pointer;
use crate::schema::subschemas::under;

type Node = Map<String, Value>;

const BOUNDS: [&str; 4] = ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"];

/// What each reference has come to mean in one request, where the first tool to use it decides for all.
#[derive(Default)]
pub(crate) struct SharedDefinitions<'a>(HashMap<&'a str, &'a Value>);

/// Lints the next tool of a request.
pub(crate) fn on_llama<'a>(schema: &'a Value, shared: &mut SharedDefinitions<'a>) -> Vec<Finding> {
    let mut linter =
        Linter { root: schema, targets: HashMap::new(), pending: Vec::new(), findings: Findings::default() };
    linter.resolve(schema, &Pointer::root(), shared);
    linter.pending.push((Pointer::root(), schema));
    let mut seen = HashSet::new();
    while let Some((at, schema)) = linter.pending.pop() {
        if seen.insert(at.clone()) {
            linter.visit(schema, &at);
        }
    }
    linter.findings.sorted()
}

struct Linter<'a> {
    root: &'a Value,
    /// By reference. `None` for one that leads nowhere.
    targets: HashMap<&'a str, Option<(Pointer, &'a Value)>>,
    pending: Vec<(Pointer, &'a Value)>,
    findings: Findings,
}

impl<'a> Linter<'a> {
    /// The converter's first pass, which looks for `$ref` in every object, data included, but not beside a `$ref`.
    fn resolve(&mut self, value: &'a Value, at: &Pointer, shared: &mut SharedDefinitions<'a>) {
        match (value, value.get("$ref")) {
            (_, Some(Value::String(reference))) if self.targets.contains_key(reference.as_str()) => {}
            (_, Some(Value::String(reference))) => {
                let target = self.follow(reference);
                match &target {
                    Some((_, target)) if shared.0.entry(reference).or_insert(target) != target => {
                        self.findings.add(Misread, at.key("$ref"), "an earlier tool's definition of this name is used");
                    }
                    Some(_) => {}
                    None if reference.starts_with("https://") && !reference.contains('#') => {
                        self.findings.add(Misread, at.key("$ref"), "a remote reference becomes any object");
                    }
                    None => self.findings.add(FailsRequest, at.key("$ref"), "must be #/ and a plain path that exists"),
                }
                self.targets.insert(reference, target);
            }
            (_, Some(_)) => {
                self.findings.add(FailsRequest, at.key("$ref"), "any key named $ref is taken for a reference");
            }
            (Value::Object(members), _) => members.iter().for_each(|(key, it)| self.resolve(it, &at.key(key), shared)),
            (Value::Array(items), _) => {
                items.iter().enumerate().for_each(|(i, it)| self.resolve(it, &at.index(i), shared));
            }
            _ => {}
        }
    }

    /// The converter does not unescape a path.
    fn follow(&self, reference: &str) -> Option<(Pointer, &'a Value)> {
        reference.strip_prefix("#/")?.split('/').try_fold((Pointer::root(), self.root), |(at, value), step| {
            Some((at.key(step), value.get(step).or_else(|| value.get(step.parse::<usize>().ok()?))?))
        })
    }

    fn visit(&mut self, schema: &'a Value, at: &Pointer) {
        let node = match schema {
            Value::Object(node) if !node.is_empty() => node,
            Value::Object(_) | Value::Null if at.is_root() => return,
            Value::Object(_) | Value::Null => return self.findings.add(Misread, at.clone(), "{} allows only objects"),
            _ => return self.findings.add(FailsRequest, at.clone(), "a schema must be an object"),
        };
        if node.get("format").is_some_and(|format| !format.is_string()) {
            self.findings.add(FailsRequest, at.key("format"), "must be a string");
        }
        if node.get("nullable") == Some(&Value::Bool(true)) {
            self.findings.add(Misread, at.key("nullable"), "null is forbidden; list it in type");
        }
        let read = self.convert(node, at);
        for (keyword, _) in node.iter().filter(|(keyword, value)| limits(keyword, value)) {
            if keyword != "type" && !read.contains(&keyword.as_str()) {
                self.findings.add(NotEnforced, at.key(keyword), "ignored here");
            }
        }
    }

    /// Returns the keywords that the converter reads.
    fn convert(&mut self, node: &'a Node, at: &Pointer) -> Vec<&'static str> {
        let first = |keywords: &[&'static str]| keywords.iter().copied().find(|keyword| node.contains_key(*keyword));
        if let Some(reference) = node.get("$ref") {
            match reference.as_str().map(|reference| self.targets.get(reference)) {
                Some(Some(target)) => self.pending.extend(target.clone()),
                Some(None) => self.findings.add(Misread, at.key("$ref"), "below another $ref, it becomes any object"),
                None => {}
            }
            return vec!["$ref"];
        }
        if let Some(union) = first(&["oneOf", "anyOf"]) {
            match node[union].as_array() {
                Some(branches) if branches.is_empty() => self.findings.add(DisablesGrammar, at.key(union), "is empty"),
                Some(_) => self.pending.extend(under(node, union, at)),
                None => self.findings.add(FailsRequest, at.key(union), "must be a list"),
            }
            return vec![union];
        }
        if let Some(listing) = first(&["const", "enum"]) {
            return vec![listing];
        }
        match node.get("type") {
            Some(Value::Array(types)) => {
                types.iter().take(16).flat_map(|kind| self.convert_as(kind, node, at)).collect()
            }
            kind => self.convert_as(kind.unwrap_or(&Value::Null), node, at),
        }
    }

    fn convert_as(&mut self, kind: &Value, node: &'a Node, at: &Pointer) -> Vec<&'static str> {
        let may_be = |name: &str| kind.is_null() || kind == name;
        let has = |keyword: &str| node.contains_key(keyword);
        if may_be("object") && (has("properties") || node.get("additionalProperties").is_some_and(|it| *it != true)) {
            self.object(node, at);
            vec!["properties", "required", "additionalProperties"]
        } else if (may_be("object") || may_be("string")) && has("allOf") {
            let reason = "every property becomes required, and all but properties and enums is lost";
            self.findings.add(Misread, at.key("allOf"), reason);
            for (at, member) in under(node, "allOf", at) {
                self.pending.extend(member.as_object().into_iter().flat_map(|it| under(it, "properties", &at)));
            }
            vec!["allOf"]
        } else if may_be("array") && (has("items") || has("prefixItems")) {
            self.array(node, at);
            vec!["items", "prefixItems", "additionalItems", "minItems", "maxItems"]
        } else if may_be("string") && has("pattern") {
            self.pattern(&node["pattern"], at.key("pattern"));
            vec!["pattern"]
        } else if may_be("string") && node.get("format").and_then(Value::as_str).is_some_and(|it| FORMATS.contains(&it))
        {
            vec!["format"]
        } else if kind == "string" {
            self.counts(node, at, ["minLength", "maxLength"], MAX_LENGTH);
            vec!["minLength", "maxLength"]
        } else if kind == "integer" {
            self.integer(node, at);
            BOUNDS.to_vec()
        } else {
            if !["object", "array", "number", "boolean", "null"].into_iter().any(may_be) {
                self.findings.add(FailsRequest, at.key("type"), "is not a JSON type");
            }
            Vec::new()
        }
    }

    fn object(&mut self, node: &'a Node, at: &Pointer) {
        let others = node.get("additionalProperties").filter(|others| others.is_object() || **others == true);
        let listed = node.get("properties").and_then(Value::as_object);
        self.pending.extend(under(node, "properties", at));
        self.pending.extend(others.filter(|it| it.is_object()).map(|it| (at.key("additionalProperties"), it)));
        for name in listed.into_iter().flat_map(Node::keys).filter(|name| *name != "$ref") {
            if !takes_key(name, others.is_some()) {
                let effect = if matches!(name.as_str(), "" | "*") { Misread } else { DisablesGrammar };
                self.findings.add(effect, at.key("properties").key(name), "the name is not escaped in the grammar");
            }
        }
        if others.is_some() {
            return;
        }
        let mut required =
            node.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        if required.any(|name| listed.is_none_or(|listed| !listed.contains_key(name))) {
            self.findings.add(Misread, at.key("required"), "a key that is not in properties is forbidden");
        }
        if node.contains_key("patternProperties") {
            self.findings.add(Misread, at.key("patternProperties"), "the keys that it allows are forbidden");
        }
        if !at.is_root() && listed.is_some_and(Node::is_empty) && !node.contains_key("additionalProperties") {
            self.findings.add(Misread, at.key("properties"), "only an empty object is allowed");
        }
    }

    fn array(&mut self, node: &'a Node, at: &Pointer) {
        let read = if node.contains_key("items") { "items" } else { "prefixItems" };
        self.pending.extend(under(node, read, at));
        if let Some(tuple) = node[read].as_array() {
            if node.get("minItems").is_none_or(|min| *min != tuple.len()) {
                self.findings.add(Misread, at.key(read), "a tuple must have exactly its length");
            }
            return;
        }
        if node.contains_key("prefixItems") {
            self.findings.add(Misread, at.key("prefixItems"), "items is applied to every item instead");
        }
        self.counts(node, at, ["minItems", "maxItems"], MAX_ITEMS);
    }

    fn counts(&mut self, node: &Node, at: &Pointer, keywords: [&str; 2], limit: u64) {
        for keyword in keywords {
            match node.get(keyword).map(Value::as_u64) {
                Some(Some(count)) if count > limit => {
                    self.findings.add(DisablesGrammar, at.key(keyword), "is past the limit of about 2000 repetitions");
                }
                Some(None) if !node[keyword].is_number() && keyword != "maxItems" => {
                    self.findings.add(FailsRequest, at.key(keyword), "must be a number");
                }
                _ => {}
            }
        }
    }

    fn integer(&mut self, node: &Node, at: &Pointer) {
        for (keyword, bound) in BOUNDS.into_iter().filter_map(|keyword| Some((keyword, node.get(keyword)?))) {
            if !bound.is_number() {
                let effect = if bound.is_boolean() { NotEnforced } else { FailsRequest };
                self.findings.add(effect, at.key(keyword), "must be a number");
            } else if !reads_integer_bound(bound) {
                let reason = "is cut to a 64-bit integer, which moves the bound or fails the request";
                self.findings.add(Misread, at.key(keyword), reason);
            }
        }
    }

    fn pattern(&mut self, source: &Value, at: Pointer) {
        match source.as_str().filter(|source| source.starts_with('^') && source.ends_with('$')) {
            None => self.findings.add(FailsRequest, at, "must start with ^ and end with $"),
            Some(source) if pattern::breaks_grammar(source) => {
                self.findings.add(
                    DisablesGrammar,
                    at,
                    r"has an escape that GBNF lacks, such as \d, or a count past 1999",
                );
            }
            Some(source) if !pattern::works_as_written(source) => {
                self.findings.add(Misread, at, "is pasted into the grammar, where it may mean something else");
            }
            Some(_) => {}
        }
    }
}
