//! What a schema says about one place in a value, through references, unions and conditions.
//!
//! A place may allow more than the schema does, never less: it guides repairs and finds invented keys, and the
//! validator has the last word.

use std::collections::HashSet;
use std::ptr;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::subschemas::{IN_PLACE, Keywords, children, list, listed_values, one_or_many, property_names, required};
use super::{Schema, Types, UnknownKeys};

/// Caps the product of unions. A union that would give more shapes is read as allowing anything.
const MAX_SHAPES: usize = 512;

/// One way to satisfy a place: subschemas that must all hold. With none, anything fits.
type Conjunction<'a> = Vec<&'a Keywords>;

/// Every subschema that applies at one place of an instance.
#[derive(Clone, Debug)]
pub(crate) struct Place<'a> {
    schema: &'a Schema,
    /// One for each choice of union branches. With none, nothing fits.
    shapes: Vec<Conjunction<'a>>,
    /// Whatever may apply, conditions and branches not taken included.
    applicable: Vec<&'a Keywords>,
    is_root: bool,
    /// Whether a union here or above had too many branches for `shapes`.
    is_crowded: bool,
    /// By how many paths through the schema a validator can arrive here.
    routes: usize,
}

impl<'a> Place<'a> {
    pub(super) fn root(schema: &'a Schema) -> Self {
        let root = schema.resolved().root();
        Self { is_root: true, ..Self::new(schema, vec![vec![root]], vec![root]) }
    }

    fn new(schema: &'a Schema, mut choices: Vec<Vec<&'a Value>>, roots: Vec<&'a Value>) -> Self {
        let mut seen = HashSet::new();
        choices.retain(|parts| seen.insert(parts.iter().map(|part| ptr::from_ref(*part)).collect::<Vec<_>>()));
        let (mut shapes, mut is_crowded) = (Vec::new(), false);
        for parts in choices {
            let expand = |so_far, part| expand(schema, part, so_far, &mut is_crowded);
            shapes.extend(parts.into_iter().fold(vec![Conjunction::new()], expand));
            if shapes.len() > MAX_SHAPES {
                (shapes, is_crowded) = (vec![Conjunction::new()], true);
                break;
            }
        }
        Self {
            schema,
            shapes,
            routes: roots.len().max(1),
            applicable: applicable(schema, roots),
            is_root: false,
            is_crowded,
        }
    }

    /// The place of the member `name`, if the value here is an object.
    pub(crate) fn key(&self, name: &str) -> Self {
        // A closed branch that lacks the key is not the one that was meant.
        let could_hold = |shape: &Conjunction<'a>| !self.closes(shape) || shape.iter().any(|it| self.names(it, name));
        let named = self.shapes_of(Types::OBJECT).any(could_hold);
        let shapes = self.shapes_of(Types::OBJECT).filter(|shape| !named || could_hold(shape));
        self.child(shapes, |keywords| {
            let named: Vec<_> = self.named_by(keywords, name).collect();
            if named.is_empty() { keywords.get("additionalProperties").into_iter().collect() } else { named }
        })
    }

    /// The place of an item, if the value here is an array.
    pub(crate) fn item(&self, index: usize) -> Self {
        self.child(self.shapes_of(Types::ARRAY), |keywords| {
            keywords
                .get("prefixItems")
                .and_then(|tuple| tuple.get(index))
                .or(keywords.get("items"))
                .into_iter()
                .collect()
        })
    }

    /// The items from this index on all have the same place.
    pub(crate) fn tuple_len(&self) -> usize {
        self.keyword("prefixItems").filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0)
    }

    fn child<'s>(
        &self,
        shapes: impl Iterator<Item = &'s Conjunction<'a>>,
        select: impl Fn(&'a Keywords) -> Vec<&'a Value>,
    ) -> Self
    where
        'a: 's,
    {
        let parts = |all: &Vec<&'a Keywords>| all.iter().flat_map(|keywords| select(keywords)).collect();
        let child = Self::new(self.schema, shapes.map(parts).collect(), parts(&self.applicable));
        let is_crowded = self.is_crowded || child.is_crowded;
        Self { routes: self.routes.saturating_mul(child.routes), is_crowded, ..child }
    }

    pub(super) fn routes(&self) -> usize {
        self.routes
    }

    fn shapes_of(&self, types: Types) -> impl Iterator<Item = &Conjunction<'a>> {
        self.shapes.iter().filter(move |shape| types_of(shape).intersects(types))
    }

    /// One place for each branch of the unions here, which knows only that branch's keys.
    pub(crate) fn branches(&self, types: Types) -> impl Iterator<Item = Self> {
        let branch = |shape: &Conjunction<'a>| Self { shapes: vec![shape.clone()], applicable: shape.clone(), ..*self };
        self.shapes_of(types).map(branch)
    }

    /// Whether no subschema applies here or below.
    pub(crate) fn is_unconstrained(&self) -> bool {
        self.applicable.is_empty()
    }

    /// Equal for places that give the same answers, here and below.
    pub(crate) fn identity(&self) -> Vec<usize> {
        let lists = self.shapes.iter().chain([&self.applicable]);
        let addresses = lists.flat_map(|list| list.iter().map(|keywords| ptr::from_ref(*keywords).addr()).chain([0]));
        addresses.chain([self.is_root, self.is_crowded].map(usize::from)).collect()
    }

    /// This place with only the object branches that `keep` accepts. `None` if there is no choice, or it accepts none.
    pub(crate) fn narrow(&self, keep: impl Fn(&Self) -> bool) -> Option<Self> {
        self.shapes_of(Types::OBJECT).nth(1)?;
        let shapes: Vec<_> = self.branches(Types::OBJECT).filter(keep).flat_map(|branch| branch.shapes).collect();
        (!shapes.is_empty()).then(|| Self { shapes, applicable: self.applicable.clone(), ..*self })
    }

    /// The JSON types allowed here.
    pub(crate) fn types(&self) -> Types {
        self.shapes.iter().map(|shape| types_of(shape)).collect()
    }

    /// The values that `enum` and `const` list here. Another branch may allow more: see [`Self::listed_types`].
    pub(crate) fn members(&self) -> impl Iterator<Item = &'a Value> {
        self.shapes.iter().filter_map(|shape| shape.iter().find_map(|keywords| listed_values(keywords))).flatten()
    }

    /// The types of which only the listed members are allowed.
    pub(crate) fn listed_types(&self) -> Types {
        let free = self.shapes.iter().filter(|shape| shape.iter().all(|keywords| listed_values(keywords).is_none()));
        self.types().difference(free.map(|shape| types_of(shape)).collect())
    }

    /// The value of `keyword` in each subschema that may apply.
    pub(crate) fn keyword(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.applicable.iter().filter_map(move |keywords| keywords.get(keyword))
    }

    /// Whether every object here must have `name`.
    pub(crate) fn requires(&self, name: &str) -> bool {
        let requires = |shape: &Conjunction| shape.iter().any(|it| required(it).any(|key| key == name));
        let mut shapes = self.shapes_of(Types::OBJECT).peekable();
        shapes.peek().is_some() && shapes.all(requires)
    }

    /// The keys that are named one by one, in the schema's order.
    pub(crate) fn known_keys(&self) -> IndexSet<&'a str> {
        let declared = self.applicable.iter().flat_map(|keywords| property_names(keywords));
        declared.chain(self.applicable.iter().flat_map(|keywords| mentioned(keywords))).collect()
    }

    /// Whether any subschema here names this key, or has a pattern for it.
    pub(crate) fn knows(&self, name: &str) -> bool {
        self.applicable.iter().any(|keywords| self.names(keywords, name))
    }

    /// Whether a key that is not [known](Self::knows) is a fault.
    pub(crate) fn is_closed(&self) -> bool {
        let invited = self.applicable.iter().any(|keywords| other_keys(keywords).any(|schema| *schema != false));
        let closed = |shape: &Conjunction| {
            is_false(shape, "additionalProperties")
                || (!invited && (is_false(shape, "unevaluatedProperties") || self.lists_its_keys(shape)))
        };
        let mut shapes = self.shapes_of(Types::OBJECT).peekable();
        (shapes.peek().is_some() && shapes.all(closed))
            || (self.is_crowded && !invited && self.each_branch_lists_keys())
    }

    /// Judges by the subschemas alone, for a place whose shapes leave branches out.
    fn each_branch_lists_keys(&self) -> bool {
        let is_branch = |keywords: &&&Keywords| {
            !["anyOf", "oneOf", "allOf", "$ref"].iter().any(|keyword| keywords.contains_key(*keyword))
                && types_of(&[keywords]).intersects(Types::OBJECT)
        };
        let mut branches = self.applicable.iter().filter(is_branch).peekable();
        branches.peek().is_some() && branches.all(|keywords| self.lists_its_keys(&vec![*keywords]))
    }

    fn closes(&self, shape: &Conjunction) -> bool {
        let silent = || shape.iter().all(|keywords| other_keys(keywords).next().is_none());
        is_false(shape, "additionalProperties") || (self.lists_its_keys(shape) && silent())
    }

    fn lists_its_keys(&self, shape: &Conjunction) -> bool {
        let mut lists = shape.iter().filter_map(|keywords| keywords.get("properties")?.as_object());
        self.schema.unknown_keys() == UnknownKeys::Reject && lists.any(|list| self.is_root || !list.is_empty())
    }

    fn names(&self, keywords: &'a Keywords, name: &str) -> bool {
        self.named_by(keywords, name).next().is_some() || mentioned(keywords).any(|key| key == name)
    }

    /// The subschemas that `properties` and `patternProperties` give to `name`.
    fn named_by(&self, keywords: &'a Keywords, name: &str) -> impl Iterator<Item = &'a Value> {
        let patterns = keywords.get("patternProperties").and_then(Value::as_object).into_iter().flatten();
        let matching = patterns.filter(move |(pattern, _)| self.schema.key_matches(pattern, name));
        keywords.get("properties").and_then(|all| all.get(name)).into_iter().chain(matching.map(|(_, schema)| schema))
    }
}

/// The shapes that satisfy both one of `shapes` and `part`. The document has bounded this recursion.
fn expand<'a>(
    schema: &'a Schema,
    part: &'a Value,
    mut shapes: Vec<Conjunction<'a>>,
    is_crowded: &mut bool,
) -> Vec<Conjunction<'a>> {
    let Some(keywords) = part.as_object() else { return if *part == false { Vec::new() } else { shapes } };
    for shape in &mut shapes {
        if !shape.iter().any(|known| ptr::eq(*known, keywords)) {
            shape.push(keywords);
        }
    }
    for part in schema.resolved().referred(keywords.get("$ref")).into_iter().chain(list(keywords, "allOf")) {
        shapes = expand(schema, part, shapes, is_crowded);
    }
    for union in ["anyOf", "oneOf"].into_iter().filter_map(|keyword| keywords.get(keyword)?.as_array()) {
        let branches = union.iter().flat_map(|branch| expand(schema, branch, shapes.clone(), is_crowded));
        let product: Vec<_> = branches.take(MAX_SHAPES + 1).collect();
        if product.len() <= MAX_SHAPES {
            shapes = product;
        } else {
            *is_crowded = true;
        }
    }
    shapes
}

/// `roots` and all that they bring to the same value, each once and in the schema's order.
fn applicable<'a>(schema: &'a Schema, roots: Vec<&'a Value>) -> Vec<&'a Keywords> {
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    let mut queue = std::collections::VecDeque::from(roots);
    while let Some(next) = queue.pop_front() {
        let Some(keywords) = next.as_object().filter(|it| seen.insert(ptr::from_ref(*it))) else { continue };
        found.push(keywords);
        queue.extend(schema.resolved().referred(keywords.get("$ref")));
        let in_place = keywords.iter().filter(|(keyword, _)| IN_PLACE.contains(&keyword.as_str()));
        queue.extend(in_place.flat_map(|(keyword, value)| children(keyword, value)));
    }
    found
}

/// The keys that a subschema names without giving them a schema.
fn mentioned(keywords: &Keywords) -> impl Iterator<Item = &str> {
    let dependent =
        ["dependentRequired", "dependentSchemas"].into_iter().filter_map(|it| keywords.get(it)?.as_object());
    let dependent = dependent
        .flatten()
        .flat_map(|(key, needs)| one_or_many(needs).iter().filter_map(Value::as_str).chain([key.as_str()]));
    let in_members = listed_values(keywords).into_iter().flatten().filter_map(Value::as_object).flat_map(Map::keys);
    required(keywords).chain(dependent).chain(in_members.map(String::as_str))
}

/// What a subschema says of the keys that it does not name.
fn other_keys(keywords: &Keywords) -> impl Iterator<Item = &Value> {
    ["additionalProperties", "unevaluatedProperties"].into_iter().filter_map(|keyword| keywords.get(keyword))
}

fn is_false(shape: &Conjunction, keyword: &str) -> bool {
    shape.iter().any(|keywords| keywords.get(keyword).is_some_and(|schema| *schema == false))
}

fn types_of(shape: &[&Keywords]) -> Types {
    shape.iter().fold(Types::ANY, |types, keywords| {
        let declared = keywords.get("type").map_or(Types::ANY, Types::declared);
        types & declared & listed_values(keywords).map_or(Types::ANY, |members| members.iter().map(Types::of).collect())
    })
}
