//! Lints a schema for llama.cpp 1.0, whose converter reads only the keywords of one kind in each subschema.

mod pattern;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Effect::{self, FailsRequest, Misread, NotEnforced};
use super::{LintFinding, LintFindings, limits};
use crate::compile::target::{FORMATS, MAX_OPEN_KEY_CHARS};
use crate::json::Pointer;
use crate::schema::subschemas::{Keywords, list, property_names, required, under};

/// The grammar parser refuses a higher minimum count, and drops a higher maximum.
const MAX_REPETITIONS: u64 = 2000;
/// The converter follows no longer chain of references.
const MAX_HOPS: usize = 128;
/// Caps the entries of a list of types that are read, since each goes over the whole subschema.
const MAX_TYPES: usize = 16;

/// What each reference has come to mean in one request, where the first tool to make a rule of it decides for all.
#[derive(Default)]
pub(crate) struct SharedDefinitions<'a>(HashMap<&'a str, &'a Value>);

/// Lints the next tool of a request.
pub(crate) fn on_llama<'a>(schema: &'a Value, shared: &mut SharedDefinitions<'a>) -> Vec<LintFinding> {
    let mut linter = Linter { root: schema, shared, pending: Vec::new(), findings: LintFindings::default() };
    if !schema.is_null() {
        linter.pending.push((Pointer::root(), schema));
    }
    if let Some(keyword) = schema.as_object().and_then(hides_parameters) {
        let reason = "under a template with XML calls, such as Qwen3.5's, the tool can be given no arguments";
        linter.findings.add(Misread, Pointer::from_tokens([keyword]), reason);
    }
    let mut seen = HashSet::new();
    while let Some((at, schema)) = linter.pending.pop() {
        if seen.insert(at.clone()) {
            linter.visit(schema, &at);
        }
    }
    linter.findings.sorted()
}

/// What the converter takes a subschema for. A kind that several keywords can give names the one that did.
#[derive(Clone, Copy, Eq, PartialEq)]
enum ConverterKind {
    Reference,
    Union(&'static str),
    Types,
    Listing(&'static str),
    AllOf,
    Object,
    Array,
    Text,
    Integer,
    Number,
    BooleanOrNull,
    Any,
    Unknown,
}

impl ConverterKind {
    fn of(node: &Keywords) -> Self {
        let stated = node.get("type").unwrap_or(&Value::Null);
        match first_of(node, &["$ref", "oneOf", "anyOf"]) {
            Some("$ref") => Self::Reference,
            Some(union) => Self::Union(union),
            None if stated.is_array() => Self::Types,
            None => Self::with_type(node, stated),
        }
    }

    fn with_type(node: &Keywords, stated: &Value) -> Self {
        if let Some(listing) = first_of(node, &["const", "enum"]) {
            return Self::Listing(listing);
        }
        let has = |keywords| first_of(node, keywords).is_some();
        let lists_keys = has(&["properties"]) || node.get("additionalProperties").is_some_and(|it| *it != true);
        match if stated.is_null() { Some("") } else { stated.as_str() } {
            Some("" | "object") if lists_keys => Self::Object,
            Some("" | "object" | "string") if has(&["allOf"]) => Self::AllOf,
            Some("") if has(&["items", "prefixItems"]) => Self::Array,
            Some("") if has(&["pattern", "minLength", "maxLength"]) || has_known_format(node) => Self::Text,
            Some("") => Self::Any,
            Some("object") => Self::Object,
            Some("array") => Self::Array,
            Some("string") => Self::Text,
            Some("integer") => Self::Integer,
            Some("number") => Self::Number,
            Some("boolean" | "null") => Self::BooleanOrNull,
            _ => Self::Unknown,
        }
    }
}

fn first_of(node: &Keywords, keywords: &[&'static str]) -> Option<&'static str> {
    keywords.iter().copied().find(|keyword| node.contains_key(*keyword))
}

fn has_known_format(node: &Keywords) -> bool {
    node.get("format").and_then(Value::as_str).is_some_and(|name| FORMATS.contains(&name))
}

/// The keyword that keeps `root` from being a plain object, the only kind that gives an XML call its parameters.
fn hides_parameters(root: &Keywords) -> Option<&'static str> {
    match ConverterKind::of(root) {
        ConverterKind::Reference => Some("$ref"),
        ConverterKind::Union(keyword) | ConverterKind::Listing(keyword) => Some(keyword),
        ConverterKind::Types => Some("type"),
        ConverterKind::AllOf => Some("allOf"),
        _ => None,
    }
}

/// Whether a subschema becomes a rule under its own name. A plain scalar uses the rule of its type.
fn makes_a_rule(node: &Keywords) -> bool {
    match ConverterKind::of(node) {
        ConverterKind::Number | ConverterKind::BooleanOrNull => false,
        ConverterKind::Text | ConverterKind::Integer => {
            node.iter().any(|(key, value)| key != "type" && limits(key, value))
        }
        _ => true,
    }
}

fn is_open(object: &Keywords) -> bool {
    object.get("additionalProperties").map_or(!object.contains_key("properties"), |others| *others != false)
}

/// Whether the converter's merge of these members of an `allOf` allows what they allow together.
fn merges_rightly(members: &[&Keywords]) -> bool {
    let kinds = || members.iter().map(|member| ConverterKind::of(member));
    let limiting: Vec<ConverterKind> = kinds().filter(|kind| *kind != ConverterKind::Any).collect();
    match limiting[..] {
        [] | [ConverterKind::Union(_) | ConverterKind::Types] => false,
        _ if limiting.contains(&ConverterKind::Listing("enum")) => {
            kinds().all(|kind| kind == ConverterKind::Listing("enum"))
        }
        _ if limiting.iter().all(|kind| *kind == ConverterKind::Object) => {
            let required: HashSet<&str> = members.iter().flat_map(|member| required(member)).collect();
            let listed: HashSet<&str> = members.iter().flat_map(|member| property_names(member)).collect();
            required == listed
                && !members.iter().filter(|it| ConverterKind::of(it) == ConverterKind::Object).all(|it| is_open(it))
        }
        [_] => true,
        _ => limiting.iter().all(|kind| matches!(kind, ConverterKind::Integer | ConverterKind::Number)),
    }
}

struct Linter<'a, 'request> {
    root: &'a Value,
    shared: &'request mut SharedDefinitions<'a>,
    pending: Vec<(Pointer, &'a Value)>,
    findings: LintFindings,
}

impl<'a> Linter<'a, '_> {
    fn visit(&mut self, schema: &'a Value, at: &Pointer) {
        let Value::Object(node) = schema else {
            return self.findings.add(FailsRequest, at.clone(), "a schema must be an object");
        };
        if node.get("nullable") == Some(&Value::Bool(true)) {
            self.findings.add_keyword(Misread, at, "nullable", "null is forbidden; list it in type");
        }
        let read = self.convert(ConverterKind::of(node), node, at);
        for (keyword, _) in node.iter().filter(|(keyword, value)| limits(keyword, value)) {
            if keyword != "type" && !read.contains(&keyword.as_str()) {
                self.findings.add_keyword(NotEnforced, at, keyword, "ignored here");
            }
        }
    }

    /// Returns the keywords that the converter reads.
    fn convert(&mut self, kind: ConverterKind, node: &'a Keywords, at: &Pointer) -> Vec<&'static str> {
        match kind {
            ConverterKind::Reference => self.reference(&node["$ref"], at.with_trailing_token("$ref")),
            ConverterKind::Union(keyword) => {
                if !self.list(node, keyword, at).is_empty() {
                    self.pending.extend(under(node, keyword, at));
                }
                vec![keyword]
            }
            ConverterKind::Types => {
                let types = self.list(node, "type", at).iter().take(MAX_TYPES);
                types.flat_map(|stated| self.convert(ConverterKind::with_type(node, stated), node, at)).collect()
            }
            ConverterKind::Listing(keyword) => {
                if keyword == "enum" {
                    self.list(node, keyword, at);
                }
                vec![keyword]
            }
            ConverterKind::AllOf => self.all_of(node, at),
            ConverterKind::Object => self.object(node, at),
            ConverterKind::Array => self.array(node, at),
            ConverterKind::Text => self.text(node, at),
            ConverterKind::Integer => self.integer(node, at),
            ConverterKind::Number | ConverterKind::BooleanOrNull | ConverterKind::Any => Vec::new(),
            ConverterKind::Unknown => {
                self.findings.add_keyword(FailsRequest, at, "type", "is not a JSON type");
                Vec::new()
            }
        }
    }

    fn list(&mut self, node: &'a Keywords, keyword: &str, at: &Pointer) -> &'a [Value] {
        let items = list(node, keyword);
        if items.is_empty() {
            self.findings.add_keyword(FailsRequest, at, keyword, "must be a list that is not empty");
        }
        items
    }

    fn reference(&mut self, reference: &'a Value, at: Pointer) -> Vec<&'static str> {
        match reference.as_str().zip(self.follow(reference)) {
            None => self.findings.add(FailsRequest, at, "must be #/ and a plain path that exists"),
            Some((name, (place, target))) => {
                match self.shared.0.get(name) {
                    Some(earlier) if !std::ptr::eq(*earlier, target) && *earlier != target => {
                        self.findings.add(Misread, at, "an earlier tool's definition of this name is used");
                    }
                    None if target.as_object().is_some_and(makes_a_rule) => drop(self.shared.0.insert(name, target)),
                    _ => {}
                }
                self.pending.push((place, target));
            }
        }
        vec!["$ref"]
    }

    /// The converter does not unescape a path.
    fn follow(&self, reference: &Value) -> Option<(Pointer, &'a Value)> {
        let mut steps = reference.as_str()?.strip_prefix("#/")?.split('/');
        steps.try_fold((Pointer::root(), self.root), |(at, value), step| {
            Some((at.with_trailing_token(step), value.get(step).or_else(|| value.get(step.parse::<usize>().ok()?))?))
        })
    }

    fn all_of(&mut self, node: &'a Keywords, at: &Pointer) -> Vec<&'static str> {
        if !self.list(node, "allOf", at).is_empty() {
            let members = under(node, "allOf", at);
            let target = |member: &'a Value| {
                let chain = std::iter::successors(Some(member), |it| Some(self.follow(it.get("$ref")?)?.1));
                chain.take(MAX_HOPS).last()?.as_object()
            };
            let targets: Vec<&Keywords> = members.iter().filter_map(|(_, member)| target(member)).collect();
            if !merges_rightly(&targets) {
                let reason = "becomes a closed object that requires every property of its members";
                self.findings.add_keyword(Misread, at, "allOf", reason);
            }
            self.pending.extend(members);
        }
        vec!["allOf"]
    }

    fn object(&mut self, node: &'a Keywords, at: &Pointer) -> Vec<&'static str> {
        match node.get("properties") {
            None | Some(Value::Object(_)) => self.pending.extend(under(node, "properties", at)),
            Some(_) => self.findings.add_keyword(FailsRequest, at, "properties", "must be an object"),
        }
        if let Some(others) = node.get("additionalProperties").filter(|others| !others.is_boolean()) {
            self.pending.push((at.with_trailing_token("additionalProperties"), others));
        }
        let listed: HashSet<&str> = property_names(node).collect();
        let requires_unlisted = required(node).any(|name| !listed.contains(name));
        if is_open(node) {
            for name in &listed {
                self.open_key(name, at);
            }
            if requires_unlisted {
                self.findings.add_keyword(NotEnforced, at, "required", "holds only for the keys in properties");
            }
        } else {
            if requires_unlisted {
                self.findings.add_keyword(Misread, at, "required", "a key that is not in properties is forbidden");
            }
            if node.contains_key("patternProperties") {
                self.findings.add_keyword(Misread, at, "patternProperties", "the keys that it allows are forbidden");
            }
            let lists_none = node.get("properties").and_then(Value::as_object).is_some_and(Keywords::is_empty);
            if !at.is_root() && lists_none && !node.contains_key("additionalProperties") {
                self.findings.add_keyword(Misread, at, "properties", "only an empty object is allowed");
            }
        }
        vec!["properties", "required", "additionalProperties"]
    }

    /// In an open object, each listed key is pasted into character classes, to tell it from the other keys.
    fn open_key(&mut self, name: &str, object: &Pointer) {
        let at = object.with_trailing_token("properties").with_trailing_token(name);
        if name.chars().count() > MAX_OPEN_KEY_CHARS {
            self.findings.add(FailsRequest, at, "is over 128 characters long, in an object that takes other keys");
        } else if name == "*" || name.contains([']', '\\', '^']) {
            let effect = if name.contains(']') || name.ends_with('\\') { FailsRequest } else { Misread };
            self.findings.add(effect, at, "the name is not escaped in the grammar");
        }
    }

    fn array(&mut self, node: &'a Keywords, at: &Pointer) -> Vec<&'static str> {
        let read = vec!["items", "prefixItems", "additionalItems", "minItems", "maxItems"];
        if let Some(keyword) = first_of(node, &["items", "prefixItems"]) {
            self.pending.extend(under(node, keyword, at));
            if let Some(tuple) = node[keyword].as_array() {
                if node.get("minItems").is_none_or(|min| *min != tuple.len()) {
                    self.findings.add_keyword(Misread, at, keyword, "a tuple must have exactly its length");
                }
                return read;
            }
            if keyword == "items" && node.contains_key("prefixItems") {
                self.findings.add_keyword(Misread, at, "prefixItems", "items is applied to every item instead");
            }
        }
        let keywords = ["minItems", "maxItems"];
        let [min, max] = keywords.map(|keyword| self.count(node, keyword, at));
        // The first item stands outside the repetition. If it is optional, its group and its rule count too.
        let has_rule = node.get("items").and_then(Value::as_object).is_some_and(makes_a_rule);
        let too_many = MAX_REPETITIONS - u64::from(has_rule)..=MAX_REPETITIONS + 1;
        if min.unwrap_or(0) == 0 && max.is_some_and(|max| too_many.contains(&max)) {
            self.findings.add_keyword(
                FailsRequest,
                at,
                "maxItems",
                "makes a few more than the 2000 rules that may repeat",
            );
        }
        self.repetition(keywords, [min, max].map(|count| count.map(|count| count.saturating_sub(1))), at);
        read
    }

    fn text(&mut self, node: &Keywords, at: &Pointer) -> Vec<&'static str> {
        for keyword in ["pattern", "format"] {
            if node.get(keyword).is_some_and(|value| !value.is_string()) {
                self.findings.add_keyword(FailsRequest, at, keyword, "must be a string");
            }
        }
        let keywords = ["minLength", "maxLength"];
        let counts = keywords.map(|keyword| self.count(node, keyword, at));
        if let Some(source) = node.get("pattern").and_then(Value::as_str).filter(|source| !source.is_empty()) {
            if let Some((effect, reason)) = pattern::fault(source) {
                self.findings.add_keyword(effect, at, "pattern", reason);
            }
            vec!["pattern"]
        } else if has_known_format(node) {
            vec!["pattern", "format"]
        } else {
            self.repetition(keywords, counts, at);
            vec!["pattern", "minLength", "maxLength"]
        }
    }

    /// The count under `keyword`, if the converter reads it as written. It keeps only 32 bits, with a sign.
    fn count(&mut self, node: &Keywords, keyword: &str, at: &Pointer) -> Option<u64> {
        let (effect, reason) = match node.get(keyword)?.as_u64() {
            Some(count) if count < 1 << 31 => return Some(count),
            Some(count) if count & (1 << 31) == 0 => (Misread, "is cut to 32 bits"),
            _ => (FailsRequest, "must be written as an integer from 0 to 2147483647"),
        };
        self.findings.add_keyword(effect, at, keyword, reason);
        None
    }

    fn repetition(&mut self, keywords: [&str; 2], [min, max]: [Option<u64>; 2], at: &Pointer) {
        if let Some((effect, reason)) = repetition_fault(min.unwrap_or(0), max) {
            self.findings.add_keyword(effect, at, keywords[usize::from(effect == NotEnforced)], reason);
        }
    }

    /// An exclusive bound is read only where there is no inclusive one.
    fn integer(&mut self, node: &Keywords, at: &Pointer) -> Vec<&'static str> {
        const I64_END: f64 = 9_223_372_036_854_775_808.0;
        let sides = [["minimum", "exclusiveMinimum"], ["maximum", "exclusiveMaximum"]];
        let read: Vec<_> = sides.iter().filter_map(|side| first_of(node, side)).collect();
        for keyword in &read {
            match node[*keyword].as_f64() {
                None => self.findings.add_keyword(FailsRequest, at, keyword, "must be a number"),
                Some(bound) if bound.abs() >= I64_END && !node[*keyword].is_i64() => {
                    let reason = "is cut to a 64-bit integer, which moves the bound or fails the request";
                    self.findings.add_keyword(Misread, at, keyword, reason);
                }
                Some(_) => {}
            }
        }
        read
    }
}

/// What the grammar parser makes of `{min,max}`.
fn repetition_fault(min: u64, max: Option<u64>) -> Option<(Effect, &'static str)> {
    match max {
        _ if min > MAX_REPETITIONS => Some((FailsRequest, "asks for more than 2000 repetitions")),
        Some(max) if max > MAX_REPETITIONS => Some((NotEnforced, "a maximum count above 2000 is dropped")),
        Some(max) if (1..min).contains(&max) => Some((FailsRequest, "the minimum count is above the maximum")),
        _ => None,
    }
}
