//! Copies the client's schema keyword by keyword into the regular form, and gathers what it refers to under `$defs`.

use std::collections::{HashMap, VecDeque};

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::index::{DynamicScope, ReferenceIndex};
use super::{DEFS_PREFIX, Ignored, ResolvedSchema, SchemaVersion, legacy_keywords, pattern_dialect};
use crate::json::Pointer;
use crate::schema::subschemas::{Holds, Keywords, holds};
use crate::schema::{SchemaError, validator};

/// Levels of JSON, which every reader of a document may recurse over.
const MAX_DEPTH: usize = 128;
/// Subschemas in the result, where the target of a reference may be a second copy.
const MAX_SUBSCHEMAS: usize = 200_000;

const UNREADABLE: &str = "its value is not of the kind that the keyword takes";
const NO_ENGINE: &str = "the pattern is not a regular expression that can be compiled within the limits";
const UNRESOLVED: &str = "the reference leads to nothing in this schema, and nothing is fetched";
const INEXACT_PART: &str = "a part of it could not be read";

pub(super) fn document(source: &Value) -> Result<ResolvedSchema, SchemaError> {
    let top = Pointer::root();
    if !source.is_object() && !source.is_boolean() {
        return Err(SchemaError::new(top, "a schema must be an object or a boolean"));
    }
    if deeper_than(source, MAX_DEPTH) {
        return Err(SchemaError::new(top, format!("the schema is nested more than {MAX_DEPTH} deep")));
    }
    let version = SchemaVersion::of(source);
    let index = ReferenceIndex::new(source, version);
    let scope = index.enter(&top, &DynamicScope::new());
    let mut rewriter = Rewriter {
        index,
        version,
        references: HashMap::from([((top.clone(), scope.clone()), "#".to_owned())]),
        origins: HashMap::from([("#".to_owned(), top.clone())]),
        pending: VecDeque::new(),
        ignored: Vec::new(),
        key_patterns: IndexSet::new(),
        subschemas: 0,
    };
    let mut root = rewriter.schema(source, &top, &scope)?;
    let mut defs = Keywords::new();
    while let Some((name, at, scope)) = rewriter.pending.pop_front() {
        let target = rewriter.index.get(&at).unwrap_or(&Value::Bool(true));
        defs.insert(name, rewriter.schema(target, &at, &scope)?);
    }
    if let Some(root) = root.as_object_mut().filter(|_| !defs.is_empty()) {
        root.insert("$defs".to_owned(), defs.into());
    }
    let Rewriter { origins, mut ignored, key_patterns, .. } = rewriter;
    ignored.sort_by(|a, b| (&a.pointer, &a.keyword).cmp(&(&b.pointer, &b.keyword)));
    ignored.dedup();
    Ok(ResolvedSchema { root, origins, ignored, key_patterns: key_patterns.into_iter().collect() })
}

fn deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| deeper_than(item, levels - 1)),
        Value::Object(members) => levels == 0 || members.values().any(|member| deeper_than(member, levels - 1)),
        _ => false,
    }
}

struct Rewriter<'a> {
    index: ReferenceIndex<'a>,
    version: SchemaVersion,
    /// The new `$ref` of each target. One that is reached under two dynamic scopes means two things, and has two.
    references: HashMap<(Pointer, DynamicScope), String>,
    origins: HashMap<String, Pointer>,
    /// Targets that have a name and are not copied yet.
    pending: VecDeque<(String, Pointer, DynamicScope)>,
    ignored: Vec<Ignored>,
    key_patterns: IndexSet<String>,
    subschemas: usize,
}

/// One subschema while it is copied.
struct SubschemaCopy<'a> {
    source: &'a Keywords,
    at: &'a Pointer,
    scope: &'a DynamicScope,
    out: Keywords,
    /// Conditions whose keyword may be taken.
    extra: Vec<Value>,
    /// Something that named keys was left out, so no key may be called unknown.
    open: bool,
}

impl Rewriter<'_> {
    fn ignore<T>(&mut self, keyword: &str, at: &Pointer, reason: &'static str) -> Option<T> {
        self.ignored.push(Ignored { keyword: keyword.to_owned(), pointer: at.clone(), reason });
        None
    }

    fn schema(&mut self, value: &Value, at: &Pointer, scope: &DynamicScope) -> Result<Value, SchemaError> {
        self.subschemas += 1;
        if self.subschemas > MAX_SUBSCHEMAS {
            return Err(SchemaError::new(at.clone(), format!("the schema has more than {MAX_SUBSCHEMAS} parts")));
        }
        match value {
            Value::Bool(_) => Ok(value.clone()),
            Value::Object(source) if self.index.starts_resource(at) => {
                self.object(source, at, &self.index.enter(at, scope))
            }
            Value::Object(source) => self.object(source, at, scope),
            Value::Null => Ok(json!({})),
            _ => Ok(match value.as_str().and_then(legacy_keywords::type_name) {
                Some(name) => json!({"type": name}),
                None => self.ignore("schema", at, "it is neither an object nor a boolean").unwrap_or(json!({})),
            }),
        }
    }

    fn object(&mut self, source: &Keywords, at: &Pointer, scope: &DynamicScope) -> Result<Value, SchemaError> {
        let mut site = SubschemaCopy { source, at, scope, out: Keywords::new(), extra: Vec::new(), open: false };
        let only_reference = self.version != SchemaVersion::Modern && source.get("$ref").is_some_and(Value::is_string);
        for (keyword, value) in source {
            let hidden = only_reference && !matches!(keyword.as_str(), "$ref" | "title" | "description" | "default");
            let unset = value.is_null() && !matches!(keyword.as_str(), "const" | "default");
            if !hidden
                && !unset
                && let Some(value) = self.keyword(keyword, value, &mut site)?
            {
                site.out.insert(keyword.clone(), value);
            }
        }
        let SubschemaCopy { mut out, extra, open, .. } = site;
        for condition in extra {
            legacy_keywords::also_require(&mut out, condition);
        }
        if open {
            out.entry("additionalProperties").or_insert(true.into());
        }
        if !only_reference {
            legacy_keywords::hoist_required(source, &mut out);
            legacy_keywords::exclusive_bounds(source, &mut out);
            legacy_keywords::enum_of_items(&mut out);
        }
        Ok(if source.get("nullable") == Some(&Value::Bool(true)) { legacy_keywords::allow_null(out) } else { out }
            .into())
    }

    /// The new value of `keyword`, if it keeps its name.
    fn keyword(
        &mut self,
        keyword: &str,
        value: &Value,
        site: &mut SubschemaCopy,
    ) -> Result<Option<Value>, SchemaError> {
        let (at, scope) = (site.at, site.scope);
        Ok(match (keyword, value) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", _) => {
                self.reference(keyword, value, site);
                None
            }
            ("type", _) => self.types(value, at)?,
            ("properties" | "dependentSchemas", Value::Object(members)) => {
                Some(self.members(members, &at.with_trailing_token(keyword), scope)?)
            }
            ("patternProperties", Value::Object(members)) => Some(self.pattern_properties(members, site)?),
            // PHP and Lua write an empty map as an empty list.
            ("properties", Value::Array(none)) if none.is_empty() => Some(json!({})),
            ("properties", _) => {
                return Err(SchemaError::new(at.with_trailing_token(keyword), "`properties` must be an object"));
            }
            ("additionalProperties", _) if has_broken_key_pattern(site.source) => Some(true.into()),
            ("dependencies" | "dependentRequired", Value::Object(members)) => {
                self.dependencies(keyword, members, site)?;
                None
            }
            ("items" | "prefixItems", Value::Array(items)) => {
                self.tuple(keyword, items, site)?;
                None
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) if !branches.is_empty() => {
                self.branches(keyword, branches, site)?
            }
            ("not" | "if", _) => {
                // To loosen what is negated would tighten the whole.
                let before = self.ignored.len();
                let condition = self.schema(value, &at.with_trailing_token(keyword), scope)?;
                if self.ignored.len() == before { Some(condition) } else { self.ignore(keyword, at, INEXACT_PART) }
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", _) => self.ignore(keyword, at, UNREADABLE),
            _ if holds(keyword) == Holds::Schemas => {
                Some(self.schema(value, &at.with_trailing_token(keyword), scope)?)
            }
            _ => self.plain_keyword(keyword, value, at),
        })
    }

    /// A keyword that holds no subschema.
    fn plain_keyword(&mut self, keyword: &str, value: &Value, at: &Pointer) -> Option<Value> {
        let read = match keyword {
            "required" | "exclusiveMinimum" | "exclusiveMaximum" if value.is_boolean() => return None,
            "required" => legacy_keywords::names(value).map(Value::from),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                legacy_keywords::number(value).map(Value::from)
            }
            "multipleOf" => legacy_keywords::number(value).filter(|step| step.as_f64() > Some(0.0)).map(Value::from),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minContains" | "maxContains" | "minProperties"
            | "maxProperties" => legacy_keywords::count(value).map(Value::from),
            "uniqueItems" => value.as_bool().map(Value::from),
            "enum" => value.is_array().then(|| value.clone()),
            "pattern" => match value.as_str().map(usable) {
                Some(None) => return self.ignore(keyword, at, NO_ENGINE),
                pattern => pattern.flatten().map(Value::from),
            },
            "patternProperties" | "dependentSchemas" | "dependentRequired" | "dependencies" => None,
            _ => return is_annotation(keyword, value).then(|| value.clone()),
        };
        read.or_else(|| self.ignore(keyword, at, UNREADABLE))
    }

    fn types(&mut self, value: &Value, at: &Pointer) -> Result<Option<Value>, SchemaError> {
        let written = match value {
            Value::Array(list) => list.as_slice(),
            Value::String(_) | Value::Object(_) => std::slice::from_ref(value),
            _ => {
                return Err(SchemaError::new(
                    at.with_trailing_token("type"),
                    "`type` must be a name or a list of names",
                ));
            }
        };
        if written.iter().any(|name| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case("any"))) {
            return Ok(None);
        }
        // YAML reads the name `null` as the value.
        let name = |it: &Value| if it.is_null() { Some("null") } else { legacy_keywords::type_name(it.as_str()?) };
        Ok(match written.iter().map(name).collect::<Option<IndexSet<_>>>().filter(|names| !names.is_empty()) {
            Some(names) if value.is_array() => Some(names.into_iter().collect()),
            Some(names) => names.first().copied().map(Value::from),
            None => self.ignore("type", at, "it names no JSON type"),
        })
    }

    fn list(&mut self, items: &[Value], at: &Pointer, scope: &DynamicScope) -> Result<Value, SchemaError> {
        items.iter().enumerate().map(|(index, item)| self.schema(item, &at.with_trailing_token(index), scope)).collect()
    }

    fn members<'m>(
        &mut self,
        members: impl IntoIterator<Item = (&'m String, &'m Value)>,
        at: &Pointer,
        scope: &DynamicScope,
    ) -> Result<Value, SchemaError> {
        members
            .into_iter()
            .map(|(name, it)| Ok((name.clone(), self.schema(it, &at.with_trailing_token(name), scope)?)))
            .collect()
    }

    fn pattern_properties(&mut self, members: &Keywords, site: &mut SubschemaCopy) -> Result<Value, SchemaError> {
        let usable: Vec<_> = members.iter().filter_map(|(written, it)| Some((written, usable(written)?, it))).collect();
        if usable.len() < members.len() {
            site.open = true;
            self.ignore::<()>("patternProperties", site.at, NO_ENGINE);
        }
        self.key_patterns.extend(usable.iter().map(|(_, pattern, _)| pattern.clone()));
        let at = site.at.with_trailing_token("patternProperties");
        usable
            .into_iter()
            .map(|(written, pattern, it)| Ok((pattern, self.schema(it, &at.with_trailing_token(written), site.scope)?)))
            .collect()
    }

    fn dependencies(&mut self, keyword: &str, members: &Keywords, site: &mut SubschemaCopy) -> Result<(), SchemaError> {
        let (mut required, mut schemas) = (Keywords::new(), Keywords::new());
        for (name, dependency) in members {
            if let Some(names) = legacy_keywords::names(dependency) {
                required.insert(name.clone(), names.into());
            } else {
                let at = site.at.concat(&Pointer::from_tokens([keyword, name]));
                schemas.insert(name.clone(), self.schema(dependency, &at, site.scope)?);
            }
        }
        for (modern, members) in [("dependentRequired", required), ("dependentSchemas", schemas)] {
            if members.is_empty() {
                continue;
            }
            if modern != keyword && site.source.contains_key(modern) {
                site.extra.push(json!({modern: members}));
            } else {
                site.out.insert(modern.to_owned(), members.into());
            }
        }
        Ok(())
    }

    fn tuple(&mut self, keyword: &str, items: &[Value], site: &mut SubschemaCopy) -> Result<(), SchemaError> {
        if !items.is_empty() {
            let prefix = self.list(items, &site.at.with_trailing_token(keyword), site.scope)?;
            site.out.insert("prefixItems".to_owned(), prefix);
        }
        if let Some(rest) = site.source.get("additionalItems").filter(|_| keyword == "items") {
            let rest = self.schema(rest, &site.at.with_trailing_token("additionalItems"), site.scope)?;
            site.out.insert("items".to_owned(), rest);
        }
        Ok(())
    }

    fn branches(
        &mut self,
        keyword: &str,
        branches: &[Value],
        site: &mut SubschemaCopy,
    ) -> Result<Option<Value>, SchemaError> {
        let before = self.ignored.len();
        let branches = self.list(branches, &site.at.with_trailing_token(keyword), site.scope)?;
        if keyword != "oneOf" || self.ignored.len() == before {
            return Ok(Some(branches));
        }
        // Loosened branches may overlap, and a value that fits two of them would be refused.
        site.extra.push(json!({"anyOf": branches}));
        Ok(self.ignore(keyword, site.at, INEXACT_PART))
    }

    fn reference(&mut self, keyword: &str, value: &Value, site: &mut SubschemaCopy) {
        let dynamic = (keyword != "$ref").then_some(site.scope);
        let Some(target) = value.as_str().and_then(|text| self.index.find(text, site.at, dynamic)) else {
            site.open = true;
            self.ignore::<()>(keyword, site.at, UNRESOLVED);
            return;
        };
        let reference = self.hoist(target, site.scope);
        if site.out.contains_key("$ref") {
            site.extra.push(json!({"$ref": reference}));
        } else {
            site.out.insert("$ref".to_owned(), reference.into());
        }
    }

    /// The `$ref` that leads to a copy of `target`.
    fn hoist(&mut self, target: Pointer, scope: &DynamicScope) -> String {
        let scope = self.index.enter(&target, scope);
        let key = (target, scope);
        if let Some(reference) = self.references.get(&key) {
            return reference.clone();
        }
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let last = key.0.last().map(|last| last.decoded().into_owned()).filter(|last| !last.is_empty());
        let mut name: String = last.as_deref().unwrap_or("schema").chars().map(plain).collect();
        while self.origins.contains_key(&format!("{DEFS_PREFIX}{name}")) {
            name = format!("{name}_{}", self.origins.len());
        }
        let reference = format!("{DEFS_PREFIX}{name}");
        self.origins.insert(reference.clone(), key.0.clone());
        self.pending.push_back((name, key.0.clone(), key.1.clone()));
        self.references.insert(key, reference.clone());
        reference
    }
}

fn has_broken_key_pattern(source: &Keywords) -> bool {
    let patterns = source.get("patternProperties").and_then(Value::as_object);
    patterns.is_some_and(|patterns| !patterns.keys().all(|pattern| usable(pattern).is_some()))
}

/// `pattern` in a form that the validator takes, if it has one.
fn usable(pattern: &str) -> Option<String> {
    let as_written = validator::compiles(pattern).then(|| pattern.to_owned());
    as_written.or_else(|| Some(pattern_dialect::strict(pattern)).filter(|strict| validator::compiles(strict)))
}

/// Whether a keyword that is copied unread is worth keeping, and cannot upset the validator.
fn is_annotation(keyword: &str, value: &Value) -> bool {
    match keyword {
        "const" | "default" | "example" => true,
        "title" | "description" | "format" | "contentEncoding" | "contentMediaType" => value.is_string(),
        "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        "examples" => value.is_array(),
        "id" | "definitions" | "additionalItems" | "nullable" | "contentSchema" => false,
        // An unknown keyword that holds an object is mostly a store of definitions, such as OpenAPI's `components`.
        _ => !keyword.starts_with('$') && !value.is_object(),
    }
}
