//! Turns one subschema into shapes, working out the keywords that apply other subschemas to the same value.

use std::collections::HashSet;

use serde_json::Value;

use super::algebra::{Algebra, MAX_SHAPES, TOO_COMPLEX, TOO_LARGE};
use super::{KeywordSite, NodeId, Object, Property, Shape};
use crate::schema::subschemas::listed_values;
use crate::schema::{ResolvedSchema, Types};

/// What the subschemas around this one have settled.
#[derive(Clone, Copy)]
pub(super) struct ReadScope {
    /// Values of other types are ruled out already.
    pub(super) types: Types,
    /// An `unevaluated*` keyword will ask which branches matched.
    annotated: bool,
}

impl ReadScope {
    pub(super) const ALL: Self = Self { types: Types::ANY, annotated: false };
    pub(super) const KEYS: Self = Self { types: Types::STRING, annotated: false };
}

impl<'a> Algebra<'a> {
    /// The shapes that fit `schema`. The resolved schema has bounded this recursion.
    pub(super) fn read(&mut self, schema: &'a Value, scope: ReadScope) -> Vec<Shape> {
        let Some(keywords) = schema.as_object() else {
            return if *schema == false { Vec::new() } else { Shape::all() };
        };
        self.spend(keywords.len());
        if self.is_spent() {
            self.loosen(TOO_LARGE);
            return Shape::all();
        }
        let (outer, notes_before) = (self.site, self.notes.len());
        self.site.schema = schema;
        self.depth += 1;
        let unevaluated = keywords.keys().any(|keyword| keyword.starts_with("unevaluated"));
        let types = scope.types & keywords.get("type").map_or(Types::ANY, Types::declared);
        let scope = ReadScope { types, annotated: scope.annotated || unevaluated };

        let mut shapes = self.plain(keywords, types);
        // Negations come last, where most is known about the value, so that they split it least.
        for keyword in
            ["const", "enum", "$ref", "allOf", "anyOf", "dependentRequired", "dependentSchemas", "oneOf", "if", "not"]
        {
            if let Some(value) = keywords.get(keyword) {
                self.site = KeywordSite { schema, keyword };
                self.applicator(&mut shapes, value, scope);
            }
        }
        if unevaluated {
            self.unevaluated(&mut shapes, keywords, self.notes.len() == notes_before);
        }
        self.depth -= 1;
        self.site = outer;
        shapes
    }

    fn applicator(&mut self, shapes: &mut Vec<Shape>, value: &'a Value, scope: ReadScope) {
        let list = value.as_array().map_or(&[][..], Vec::as_slice);
        match self.site.keyword {
            keyword @ ("const" | "enum") => {
                let members = self.constants(if keyword == "enum" { list } else { std::slice::from_ref(value) });
                self.narrow(shapes, &members);
            }
            "$ref" => self.require(shapes, self.document.referred(Some(value)), scope),
            "allOf" => self.require(shapes, list, scope),
            "anyOf" => self.any_of(shapes, list, scope),
            "oneOf" if !scope.annotated && is_tagged(list, scope.types, self.document) => {
                self.any_of(shapes, list, scope);
            }
            "oneOf" => self.one_of(shapes, list, scope),
            "if" => self.condition(shapes, value, scope),
            "not" => {
                let (excluded, notes) =
                    self.apart(|algebra| algebra.read(value, ReadScope { annotated: false, ..scope }));
                self.remove(shapes, &excluded, notes.is_empty());
            }
            _ => value
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, then)| self.dependency(shapes, key, then, scope)),
        }
    }

    fn require(&mut self, shapes: &mut Vec<Shape>, schemas: impl IntoIterator<Item = &'a Value>, scope: ReadScope) {
        for schema in schemas {
            let part = self.read(schema, scope);
            self.narrow(shapes, &part);
        }
    }

    fn any_of(&mut self, shapes: &mut Vec<Shape>, branches: &'a [Value], scope: ReadScope) {
        let mut union: Vec<Shape> = Vec::new();
        for branch in branches {
            let branch = self.read(branch, scope);
            // A value that fits several branches has the keys and items of them all evaluated.
            if scope.annotated && union.len() > MAX_SHAPES {
                self.loosen(TOO_COMPLEX);
            } else if scope.annotated {
                let mut both = union.clone();
                both.retain(|shape| matches!(shape, Shape::Object(_) | Shape::Array(_)));
                self.narrow(&mut both, &branch);
                union.extend(both);
            }
            union.extend(branch);
        }
        self.narrow(shapes, &union);
    }

    fn one_of(&mut self, shapes: &mut Vec<Shape>, branches: &'a [Value], scope: ReadScope) {
        let mut read = |branch| self.apart(|algebra| algebra.read(branch, scope));
        let branches: Vec<_> = branches.iter().map(&mut read).collect();
        let limit = MAX_SHAPES.max(shapes.len() + branches.iter().map(|(branch, _)| branch.len()).sum::<usize>());
        let mut union = Vec::new();
        for (index, (branch, notes)) in branches.iter().enumerate() {
            self.notes.extend(notes);
            let mut alone = shapes.clone();
            self.narrow(&mut alone, branch);
            for (_, (rival, notes)) in branches.iter().enumerate().filter(|(other, _)| *other != index) {
                self.remove(&mut alone, rival, notes.is_empty());
                if self.is_half_spent() {
                    break;
                }
            }
            union.extend(alone);
            if union.len() > limit || self.is_half_spent() {
                self.loosen("its branches overlap in too many ways, so a value may fit more than one");
                return self
                    .narrow(shapes, &branches.iter().flat_map(|(branch, _)| branch).cloned().collect::<Vec<_>>());
            }
        }
        *shapes = union;
    }

    fn condition(&mut self, shapes: &mut Vec<Shape>, condition: &'a Value, scope: ReadScope) {
        let (then, otherwise) = (self.site.schema.get("then"), self.site.schema.get("else"));
        if then.is_none() && otherwise.is_none() && !scope.annotated {
            return;
        }
        let notes_before = self.notes.len();
        let condition = self.read(condition, scope);
        let exact = self.notes.len() == notes_before;
        let (mut met, mut unmet) = (shapes.clone(), shapes.clone());
        self.narrow(&mut met, &condition);
        self.require(&mut met, then, scope);
        self.remove(&mut unmet, &condition, exact);
        self.require(&mut unmet, otherwise, scope);
        self.split(shapes, met, unmet);
    }

    /// If an object has `key`, it needs `then`: more keys, or a subschema.
    fn dependency(&mut self, shapes: &mut Vec<Shape>, key: &str, then: &'a Value, scope: ReadScope) {
        let with = |value, required, keys: &[&str]| {
            let property = Property { value, required, evaluated: false };
            let properties = keys.iter().map(|key| ((*key).to_owned(), property)).collect();
            Shape::Object(Object { properties, ..Object::default() })
        };
        let needed = then.as_array().into_iter().flatten().filter_map(Value::as_str);
        let (mut present, mut absent) = (shapes.clone(), shapes.clone());
        self.narrow(&mut present, &[with(NodeId::ANY, true, &needed.chain([key]).collect::<Vec<_>>())]);
        self.require(&mut present, then.as_array().is_none().then_some(then), scope);
        let others = Shape::all().into_iter().filter(|shape| !matches!(shape, Shape::Object(_)));
        self.narrow(&mut absent, &others.chain([with(NodeId::NEVER, false, &[key])]).collect::<Vec<_>>());
        self.split(shapes, present, absent);
    }

    /// Replaces `shapes` by their two cases, if those are few enough.
    fn split(&mut self, shapes: &mut Vec<Shape>, mut first: Vec<Shape>, second: Vec<Shape>) {
        first.extend(second);
        first.retain(|shape| !self.is_void(shape));
        if first.len() > MAX_SHAPES.max(shapes.len()) {
            return self.loosen(TOO_COMPLEX);
        }
        *shapes = first;
    }
}

/// Whether a constant tells the branches of a `oneOf` apart, for values of these `types`. Such a union needs no
/// comparison of each branch with every other.
fn is_tagged(branches: &[Value], types: Types, document: &ResolvedSchema) -> bool {
    let branches: Vec<&Value> = branches.iter().map(|it| document.referred(it.get("$ref")).unwrap_or(it)).collect();
    let required = |branch: &Value| branch["required"].as_array().cloned().unwrap_or_default();
    let is_tag = |key: &Value| {
        let takes_only_objects = |branch: &Value| types == Types::OBJECT || branch["type"] == "object";
        branches.iter().all(|branch| takes_only_objects(branch) && required(branch).contains(key))
            && are_distinct(branches.iter().map(|branch| &branch["properties"][key.as_str().unwrap_or_default()]))
    };
    are_distinct(branches.iter().copied()) || branches.first().is_some_and(|first| required(first).iter().any(is_tag))
}

/// Whether each schema lists its values, and no value is listed twice. `1` and `1.0` are one value, so floats never count.
fn are_distinct<'a>(mut schemas: impl Iterator<Item = &'a Value>) -> bool {
    let mut seen = HashSet::new();
    schemas.all(|schema| {
        let listed = schema.as_object().and_then(listed_values);
        listed.is_some_and(|values| values.iter().all(|it| (it.is_string() || it.is_i64()) && seen.insert(it)))
    })
}
