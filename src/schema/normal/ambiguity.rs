//! Bounds how many readings of a text can be alive at once.
//!
//! While a text could still be any of `k` objects, llama.cpp reads what is inside it `k` times over. Nested or recursive
//! unions multiply that, until one token takes minutes. Such a union is replaced by a single object that covers all
//! of its branches, and the same for arrays.

use foldhash::{HashMap, HashMapExt};
use indexmap::IndexSet;

use super::{Array, Count, NodeId, Normal, NormalNode, Object, Omission, Others, Property, Shape, Text, prune};

const MAX_READINGS: usize = 512;
/// The levels of objects and arrays over which readings are counted.
const DEPTH: usize = 6;
/// Past this many new nodes, a value that differs between branches may be anything.
const MAX_UNIONS: usize = 1000;

pub(super) fn limit(normal: &mut Normal) {
    let crowded = crowded(&normal.nodes);
    for &node in &crowded {
        let keywords = &["oneOf", "anyOf", "if", "dependentSchemas", "dependentRequired", "not", "contains", "enum"];
        let reason = "following so many cases at once would stall the server, so they are merged into one";
        normal.notes.push(normal.locate(Omission { node, keywords, reason }));
    }
    merge(normal, crowded);
}

/// Leaves each node with one object and one array at most.
pub(super) fn merge_all(normal: &mut Normal) {
    let branches = |id: &NodeId| {
        let shapes = || normal.nodes[id.0].shapes.iter();
        objects(shapes()).len() > 1 || arrays(shapes()).len() > 1
    };
    merge(normal, (0..normal.nodes.len()).map(NodeId).filter(branches).collect());
}

fn merge(normal: &mut Normal, crowded: Vec<NodeId>) {
    let mut merger = Merger { first_union: normal.nodes.len(), unions: IndexSet::new() };
    for node in crowded {
        normal.nodes[node.0].shapes = merger.cover(normal.nodes[node.0].shapes.iter());
    }
    while let Some(parts) = merger.unions.get_index(normal.nodes.len() - merger.first_union).cloned() {
        let shapes = merger.cover(parts.iter().flat_map(|part| &normal.nodes[part.0].shapes));
        normal.nodes.push(NormalNode { shapes, sources: normal.nodes[parts[0].0].sources.clone() });
    }
}

/// The nodes to merge, found from the inside out so that they are few.
fn crowded(nodes: &[NormalNode]) -> Vec<NodeId> {
    let branches = |node: &NormalNode| objects(node.shapes.iter()).len() > 1 || array_readings(node, |_| 1) > 1;
    if !nodes.iter().any(branches) {
        return Vec::new();
    }
    let mut merged = vec![false; nodes.len()];
    let mut readings = vec![1; nodes.len()];
    for _ in 0..DEPTH {
        let of = |child: NodeId| if child == NodeId::NEVER { 0 } else { readings[child.0] };
        let deeper = nodes.iter().zip(&mut merged).map(|(node, merged)| {
            let all = object_readings(node, of).max(array_readings(node, of));
            *merged |= all > MAX_READINGS;
            if *merged { node.shapes.iter().flat_map(Shape::children).map(of).fold(1, usize::max) } else { all.max(1) }
        });
        readings = deeper.collect();
    }
    (0..nodes.len()).filter(|index| merged[*index]).map(NodeId).collect()
}

/// The readings inside the value of the worst key.
fn object_readings(node: &NormalNode, of: impl Fn(NodeId) -> usize) -> usize {
    let objects = objects(node.shapes.iter());
    let (mut any_key, mut by_key) = (0, HashMap::<&str, usize>::new());
    for object in &objects {
        let unlisted = object.others.iter().map(|others| of(others.value)).max().unwrap_or(0);
        any_key += unlisted;
        for (name, property) in &object.properties {
            *by_key.entry(name).or_default() += of(property.value).saturating_sub(unlisted);
        }
    }
    objects.len().max(any_key + by_key.into_values().max().unwrap_or(0))
}

fn array_readings(node: &NormalNode, of: impl Fn(NodeId) -> usize) -> usize {
    let worst_item = |array: &Array| match &array.contains {
        Some(contains) => contains.slots.iter().map(|slot| of(slot.hit) + of(slot.miss)).fold(1, usize::max),
        None => array.prefix.iter().chain([&array.rest]).map(|item| of(*item)).fold(1, usize::max),
    };
    arrays(node.shapes.iter()).into_iter().map(worst_item).sum()
}

fn objects<'a>(shapes: impl Iterator<Item = &'a Shape>) -> Vec<&'a Object> {
    shapes.filter_map(|shape| if let Shape::Object(object) = shape { Some(object) } else { None }).collect()
}

fn arrays<'a>(shapes: impl Iterator<Item = &'a Shape>) -> Vec<&'a Array> {
    shapes.filter_map(|shape| if let Shape::Array(array) = shape { Some(array) } else { None }).collect()
}

struct Merger {
    /// The id of the first of `unions`. The rest follow it.
    first_union: usize,
    unions: IndexSet<Vec<NodeId>>,
}

impl Merger {
    /// Shapes that hold all of `shapes`, with at most one object and one array.
    fn cover<'a>(&mut self, shapes: impl Iterator<Item = &'a Shape> + Clone) -> Vec<Shape> {
        let (objects, arrays) = (objects(shapes.clone()), arrays(shapes.clone()));
        let object = (!objects.is_empty()).then(|| Shape::Object(self.object(&objects)));
        let array = (!arrays.is_empty()).then(|| Shape::Array(self.array(&arrays)));
        let scalars = shapes.filter(|shape| !matches!(shape, Shape::Object(_) | Shape::Array(_))).cloned();
        prune::merged(object.into_iter().chain(array).chain(scalars).collect())
    }

    fn object(&mut self, objects: &[&Object]) -> Object {
        let others = || objects.iter().flat_map(|object| &object.others);
        let unlisted = self.union(others().map(|others| others.value));
        // For each key, what the objects that list it say.
        let mut listed = indexmap::IndexMap::<&String, Vec<Property>>::new();
        for (name, property) in objects.iter().flat_map(|object| &object.properties) {
            listed.entry(name).or_default().push(*property);
        }
        let properties = listed.into_iter().map(|(name, said)| {
            let by_all = said.len() == objects.len();
            let value = self.union(said.iter().map(|property| property.value).chain((!by_all).then_some(unlisted)));
            let required = by_all && said.iter().all(|property| property.required);
            (name.clone(), Property { value, required, evaluated: false })
        });
        let any_key = Others { keys: Text::default(), value: unlisted, evaluated: false };
        Object {
            properties: properties.collect(),
            others: (unlisted != NodeId::NEVER).then_some(any_key).into_iter().collect(),
            size: widest(objects.iter().map(|object| object.size)),
        }
    }

    fn array(&mut self, arrays: &[&Array]) -> Array {
        let listed = arrays.iter().map(|array| array.prefix.len()).max().unwrap_or(0);
        Array {
            prefix: (0..listed).map(|index| self.union(arrays.iter().map(|array| array.item(index)))).collect(),
            rest: self.union(arrays.iter().map(|array| array.rest)),
            length: widest(arrays.iter().map(|array| array.length)),
            unique: arrays.iter().all(|array| array.unique),
            ..Array::default()
        }
    }

    fn union(&mut self, nodes: impl Iterator<Item = NodeId>) -> NodeId {
        let mut parts = Vec::new();
        for node in nodes.filter(|node| *node != NodeId::NEVER) {
            match node.0.checked_sub(self.first_union) {
                Some(index) => parts.extend(&self.unions[index]),
                None => parts.push(node),
            }
        }
        parts.sort_unstable();
        parts.dedup();
        match parts[..] {
            [] => NodeId::NEVER,
            [only] => only,
            [NodeId::ANY, ..] => NodeId::ANY,
            _ if self.unions.len() >= MAX_UNIONS => NodeId::ANY,
            _ => NodeId(self.first_union + self.unions.insert_full(parts).0),
        }
    }
}

fn widest(counts: impl Iterator<Item = Count>) -> Count {
    let cover = |a: Count, b: Count| Count { min: a.min.min(b.min), max: a.max.zip(b.max).map(|(a, b)| a.max(b)) };
    counts.reduce(cover).unwrap_or_default()
}
