//! Finds what a reference points at, inside the client's schema and nowhere else.

use std::collections::{BTreeMap, HashMap};

use jsonptr::Token;
use percent_encoding::percent_decode_str;
use referencing::uri;
use serde_json::{Map, Value};

use super::SchemaVersion;
use crate::json::Pointer;

/// The base of a schema with no `$id`. It names nothing that could be fetched.
const DEFAULT_BASE: &str = "json-schema:///";
/// `$recursiveAnchor` behaves as a dynamic anchor with a name that no other can have.
const RECURSIVE_ANCHOR: &str = "";

/// For each dynamic anchor, where the outermost resource entered so far has it.
pub(super) type DynamicScope = BTreeMap<String, Pointer>;

/// A subschema with a base URI of its own.
#[derive(Default)]
struct Resource {
    uri: String,
    anchors: HashMap<String, Pointer>,
    dynamic_anchors: HashMap<String, Pointer>,
}

pub(super) struct ReferenceIndex<'a> {
    source: &'a Value,
    version: SchemaVersion,
    resources: HashMap<Pointer, Resource>,
    by_uri: HashMap<String, Pointer>,
    /// Definitions at any depth, by name. `None` where several share the name.
    definitions: HashMap<String, Option<Pointer>>,
}

impl<'a> ReferenceIndex<'a> {
    /// The caller has checked the depth of `source`.
    pub(super) fn new(source: &'a Value, version: SchemaVersion) -> Self {
        let mut index =
            Self { source, version, resources: HashMap::new(), by_uri: HashMap::new(), definitions: HashMap::new() };
        index.add_resource(&Pointer::root(), DEFAULT_BASE.to_owned());
        index.scan(source, &Pointer::root(), &Pointer::root());
        index
    }

    fn add_resource(&mut self, at: &Pointer, uri: String) {
        self.by_uri.entry(uri.clone()).or_insert_with(|| at.clone());
        self.resources.insert(at.clone(), Resource { uri, ..Resource::default() });
    }

    fn scan(&mut self, value: &Value, at: &Pointer, resource: &Pointer) {
        if let Value::Array(items) = value {
            for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_object()) {
                self.scan(item, &at.with_trailing_token(index), resource);
            }
        }
        let Value::Object(schema) = value else { return };
        let resource = self.register(schema, at, resource);
        for (keyword, value) in schema {
            match (keyword.as_str(), value) {
                ("const" | "enum" | "default" | "examples" | "example" | "required", _) => {}
                (
                    "$defs" | "definitions" | "properties" | "patternProperties" | "dependentSchemas" | "dependencies",
                    Value::Object(members),
                ) => {
                    let parent = at.with_trailing_token(keyword);
                    for (name, member) in members {
                        let at = parent.with_trailing_token(name);
                        self.scan(member, &at, resource);
                        if matches!(keyword.as_str(), "$defs" | "definitions") {
                            self.definitions.entry(name.clone()).and_modify(|only| *only = None).or_insert(Some(at));
                        }
                    }
                }
                (_, Value::Object(_) | Value::Array(_)) => self.scan(value, &at.with_trailing_token(keyword), resource),
                _ => {}
            }
        }
    }

    /// Records the identifiers of `schema`, and gives the resource that it belongs to.
    fn register<'p>(&mut self, schema: &Map<String, Value>, at: &'p Pointer, mut resource: &'p Pointer) -> &'p Pointer {
        let text = |keyword| schema.get(keyword).and_then(Value::as_str);
        let hidden = self.version != SchemaVersion::Modern && text("$ref").is_some() && !at.is_root();
        let old_id = text("id").filter(|id| self.version == SchemaVersion::Four || at.is_root() || id.starts_with('#'));
        let (address, fragment) = split_fragment(text("$id").or(old_id).filter(|_| !hidden).unwrap_or_default());
        if !address.is_empty()
            && let Some(uri) = self.absolute(resource, address)
        {
            self.add_resource(at, uri);
            resource = at;
        }
        if let Some(entry) = self.resources.get_mut(resource) {
            let recursive = (schema.get("$recursiveAnchor") == Some(&Value::Bool(true))).then_some(RECURSIVE_ANCHOR);
            for name in [Some(fragment), text("$anchor"), text("$dynamicAnchor")].into_iter().flatten() {
                if !name.is_empty() {
                    entry.anchors.insert(name.to_owned(), at.clone());
                }
            }
            for name in text("$dynamicAnchor").into_iter().chain(recursive) {
                entry.dynamic_anchors.insert(name.to_owned(), at.clone());
            }
        }
        resource
    }

    fn absolute(&self, resource: &Pointer, address: &str) -> Option<String> {
        let base = uri::from_str(&self.resources.get(resource)?.uri).ok()?;
        uri::resolve_against(&base.borrow(), address).ok().map(|uri| uri.as_str().to_owned())
    }

    /// The root of the innermost resource around `at`.
    fn resource_of(&self, at: &Pointer) -> Pointer {
        let mut ancestors = std::iter::successors(Some(at.as_ptr()), |it| it.parent());
        ancestors.find(|ancestor| self.resources.contains_key(*ancestor)).unwrap_or_default().to_buf()
    }

    pub(super) fn starts_resource(&self, at: &Pointer) -> bool {
        self.resources.contains_key(at)
    }

    /// `scope`, once the resource around `at` has been entered.
    pub(super) fn enter(&self, at: &Pointer, scope: &DynamicScope) -> DynamicScope {
        let mut scope = scope.clone();
        for (name, anchor) in self.resources.get(&self.resource_of(at)).iter().flat_map(|it| &it.dynamic_anchors) {
            scope.entry(name.clone()).or_insert_with(|| anchor.clone());
        }
        scope
    }

    pub(super) fn get(&self, at: &Pointer) -> Option<&'a Value> {
        self.source.pointer(at.as_str()).filter(|value| value.is_object() || value.is_boolean())
    }

    /// Where the `reference` written at `from` points. A `scope` makes it a dynamic reference.
    pub(super) fn find(&self, reference: &str, from: &Pointer, scope: Option<&DynamicScope>) -> Option<Pointer> {
        let (address, fragment) = split_fragment(reference);
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let mut root = self.resource_of(from);
        if !address.is_empty() {
            root = self.by_uri.get(&self.absolute(&root, address)?)?.clone();
        }
        let resource = self.resources.get(&root)?;
        if resource.dynamic_anchors.contains_key(fragment.as_ref())
            && let Some(outermost) = scope.and_then(|scope| scope.get(fragment.as_ref()))
        {
            return Some(outermost.clone());
        }
        let Some(path) = fragment_pointer(&fragment) else { return resource.anchors.get(fragment.as_ref()).cloned() };
        let exists = |at: &Pointer| self.get(at).is_some();
        Some(root.concat(&path)).filter(exists).or_else(|| self.misplaced(path).filter(exists))
    }

    /// Generators paste one schema into another and leave its references as they were.
    fn misplaced(&self, path: Pointer) -> Option<Pointer> {
        if self.get(&path).is_some() {
            return Some(path);
        }
        let (container, name) = path.split_back()?;
        let is_definition = matches!(container.last()?.encoded(), "$defs" | "definitions" | "schemas");
        self.definitions.get(&*name.decoded()).filter(|_| is_definition)?.clone()
    }
}

/// The pointer that a URI fragment spells. A `~` that its writer forgot to escape stands for itself.
fn fragment_pointer(fragment: &str) -> Option<Pointer> {
    let mut steps = fragment.split('/');
    let token = |step: &str| Token::new(step.replace("~1", "/").replace("~0", "~"));
    steps.next()?.is_empty().then(|| Pointer::from_tokens(steps.map(token)))
}

fn split_fragment(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}
