//! Expands every node that the root reaches, and closes objects against invented keys.
//!
//! Which keys are invented depends on the path to a value, not only on the subschemas that it must fit. So the walk
//! carries the validator's own [`Place`], and one conjunction becomes a node for each place at which it stands.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use indexmap::IndexSet;
use serde_json::Value;

use super::algebra::{Algebra, TOO_COMPLEX, TOO_LARGE};
use super::{Array, Automaton, KeywordSite, NodeId, Normal, NormalNode, Object, Others, Shape, Slot, Text};
use crate::schema::{Place, Schema, UnknownKeys};

/// Past this many nodes, a value may be anything.
const MAX_NODES: usize = 20_000;
/// An open branch may have the keys of every other, which is quadratic. Past this many in all, it gets only its own.
const MAX_LENT_KEYS: usize = 600;

struct Unfolder<'a> {
    algebra: Algebra<'a>,
    /// By conjunction and by the identity of the place.
    ids: HashMap<(NodeId, Vec<usize>), NodeId>,
    /// In the order of their ids.
    pending: VecDeque<(NodeId, Vec<Shape>, Option<Place<'a>>)>,
    /// The nodes that hold no object or array, and so are the same at any place.
    scalars: HashMap<NodeId, NodeId>,
    /// All the others so far.
    containers: HashSet<NodeId>,
    count: usize,
}

/// What the objects of one union share. Each answer takes a pass over all the branches.
struct UnionKeys<'a> {
    known: IndexSet<&'a str>,
    /// The known keys that an object gets even if it does not list them.
    lent: Vec<&'a str>,
    is_closed: bool,
    /// The final id of a conjunction under a key.
    ids: HashMap<(NodeId, String), NodeId>,
}

impl<'a> UnionKeys<'a> {
    fn new(shapes: &[Shape], place: Option<&Place<'a>>) -> Self {
        let objects = || shapes.iter().filter_map(|shape| if let Shape::Object(it) = shape { Some(it) } else { None });
        let place = place.filter(|_| objects().next().is_some());
        let known = place.map(Place::known_keys).unwrap_or_default();
        let mut lent: Vec<&str> = known.iter().copied().collect();
        if objects().count() * known.len() > MAX_LENT_KEYS {
            let listed: HashSet<&str> = objects().flat_map(|it| it.properties.keys()).map(String::as_str).collect();
            lent.retain(|key| !listed.contains(key));
        }
        Self { known, lent, is_closed: place.is_some_and(Place::is_closed), ids: HashMap::new() }
    }
}

pub(super) fn unfold(schema: &Schema) -> Normal<'_> {
    let mut nodes = vec![NormalNode { shapes: Shape::all(), ..NormalNode::default() }, NormalNode::default()];
    let mut algebra = Algebra::new(schema.resolved());
    let root = algebra.schema(schema.resolved().root());
    let mut unfolder = Unfolder {
        algebra,
        ids: HashMap::new(),
        pending: VecDeque::new(),
        scalars: HashMap::new(),
        containers: HashSet::default(),
        count: nodes.len(),
    };
    let root = unfolder.visit(root, || (schema.unknown_keys() == UnknownKeys::Reject).then(|| schema.root()));
    while let Some((conjunction, mut shapes, mut place)) = unfolder.pending.pop_front() {
        let sources = unfolder.algebra.sources(conjunction);
        let schema = sources.first().copied().unwrap_or(schema.resolved().root());
        let mut members = UnionKeys::new(&shapes, place.as_ref());
        for shape in &mut shapes {
            unfolder.algebra.site = KeywordSite { schema, keyword: "properties" };
            if place.take_if(|_| unfolder.algebra.is_spent()).is_some() {
                unfolder.algebra.loosen(TOO_LARGE);
            }
            match shape {
                Shape::Object(object) => unfolder.object(object, place.as_ref(), &mut members),
                Shape::Array(array) => unfolder.array(array, place.as_ref()),
                _ => {}
            }
        }
        nodes.push(NormalNode { shapes, sources });
    }
    Normal { schema, nodes, root, notes: unfolder.algebra.notes }
}

impl<'a> Unfolder<'a> {
    /// The final id of `conjunction` at a place, which is `None` where no key can be invented any more.
    fn visit(&mut self, conjunction: NodeId, place: impl FnOnce() -> Option<Place<'a>>) -> NodeId {
        if conjunction == NodeId::NEVER {
            return NodeId::NEVER;
        }
        if let Some(id) = self.scalars.get(&conjunction) {
            return *id;
        }
        // A place takes a pass over the branches around it, and a scalar has no use for one.
        let is_new = conjunction != NodeId::ANY && !self.containers.contains(&conjunction);
        let expansion = is_new.then(|| self.algebra.expand(conjunction));
        let is_container = |shape: &Shape| matches!(shape, Shape::Object(_) | Shape::Array(_));
        let is_scalar = expansion.as_ref().is_some_and(|it| !it.shapes.iter().any(is_container));
        let place = (!is_scalar).then(place).flatten().filter(|place| !place.is_unconstrained());
        if conjunction == NodeId::ANY && place.is_none() {
            return NodeId::ANY;
        }
        let key = (conjunction, place.as_ref().map(Place::identity).unwrap_or_default());
        if let Some(id) = self.ids.get(&key) {
            return *id;
        }
        if self.count >= MAX_NODES {
            self.algebra.loosen(TOO_LARGE);
            return NodeId::ANY;
        }
        let id = NodeId(self.count);
        self.count += 1;
        let expansion = expansion.unwrap_or_else(|| self.algebra.expand(conjunction));
        self.algebra.notes.extend(expansion.notes);
        if is_scalar {
            self.scalars.insert(conjunction, id);
        } else {
            self.containers.insert(conjunction);
            self.ids.insert(key, id);
        }
        self.pending.push_back((conjunction, expansion.shapes, place));
        id
    }

    fn object(&mut self, object: &mut Object, place: Option<&Place<'a>>, members: &mut UnionKeys<'a>) {
        if let Some(place) = place {
            self.apply_known_keys(object, place, members);
        }
        self.algebra.spend(object.properties.len());
        for (name, property) in &mut object.properties {
            let visit = || self.visit(property.value, || place.map(|place| place.key(name)));
            property.value = *members.ids.entry((property.value, name.clone())).or_insert_with(visit);
        }
        for others in &mut object.others {
            let example = || others.keys.example_beside(object.properties.keys().map(String::as_str));
            others.value = self.visit(others.value, || Some(place?.key(&example()?)));
        }
    }

    /// Lists the keys that `place` knows, and if it is closed, forbids the rest.
    fn apply_known_keys(&mut self, object: &mut Object, place: &Place<'a>, members: &UnionKeys) {
        for &name in members.lent.iter().filter(|_| !object.others.is_empty()) {
            if !object.properties.contains_key(name) {
                object.properties.insert(name.to_owned(), object.property(name));
            }
        }
        if !members.is_closed {
            return;
        }
        // A `not` can list a key without making it known.
        for (name, property) in &mut object.properties {
            if !members.known.contains(name.as_str()) && !place.knows(name) {
                property.value = NodeId::NEVER;
            }
        }
        match self.only_known(&object.others, place) {
            Ok(known) => object.others = known,
            Err(reason) => self.algebra.loosen(reason),
        }
    }

    /// The part of `others` that some `patternProperties` at `place` knows.
    fn only_known(&mut self, others: &[Others], place: &Place<'a>) -> Result<Vec<Others>, &'static str> {
        let mut patterns = place.keyword("patternProperties").filter_map(Value::as_object).flatten().peekable();
        if others.is_empty() || self.algebra.document.key_patterns().is_empty() || patterns.peek().is_none() {
            return Ok(Vec::new());
        }
        let unknown = patterns.try_fold(Automaton::all(), |unknown, (pattern, _)| {
            self.algebra.spend(unknown.states().len());
            unknown.minus(&*self.algebra.pattern(pattern)?).filter(|_| !self.algebra.is_spent()).ok_or(TOO_COMPLEX)
        })?;
        let unknown = Text::matching(Arc::new(unknown));
        let mut known = Vec::new();
        for others in others {
            let pieces = others.keys.minus(&unknown).ok_or(TOO_COMPLEX)?.into_iter().filter(|keys| !keys.is_empty());
            known.extend(pieces.map(|keys| Others { keys, ..*others }));
        }
        Ok(known)
    }

    fn array(&mut self, array: &mut Array, place: Option<&Place<'a>>) {
        let slots = array.contains.as_ref().map_or(0, |contains| contains.slots.len().saturating_sub(1));
        let listed = array.prefix.len().max(slots).max(place.map_or(0, Place::tuple_len));
        array.prefix.resize(listed, array.rest);
        let item_place = |index| place.map(|place| place.item(index));
        if let Some(mut contains) = array.contains.take() {
            let slots = (0..=listed).map(|index| {
                let Slot { hit, mut miss } = contains.slot(index);
                // Without `maxContains`, a matching item need not be counted, so a miss may be any item.
                if contains.count.max.is_none() && miss == self.algebra.not(hit) {
                    miss = NodeId::ANY;
                }
                let [hit, miss] = [hit, miss].map(|part| {
                    let item = self.algebra.and(array.item(index), part);
                    self.visit(item, || item_place(index))
                });
                Slot { hit, miss }
            });
            contains.slots = slots.collect();
            array.contains = Some(contains);
        }
        for (index, item) in array.prefix.iter_mut().chain([&mut array.rest]).enumerate() {
            *item = self.visit(*item, || item_place(index));
        }
    }
}
