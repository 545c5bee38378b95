//! Removes what no finite value can satisfy, such as recursion with no way out, and tidies each union.

use std::collections::VecDeque;
use std::hash::Hash;
use std::mem::{self, discriminant};

use indexmap::IndexSet;

use super::algebra::MAX_SHAPES;
use super::{Array, Count, NodeId, Normal, Number, Object, Shape, Text, loosening};
use crate::schema::SchemaError;

pub(super) fn prune(normal: &mut Normal) -> Result<(), SchemaError> {
    let live = satisfiable(normal);
    if !live[normal.root.0] {
        return Err(blame(normal, &live));
    }
    let or_never = |id: &mut NodeId| *id = if live[id.0] { *id } else { NodeId::NEVER };
    for node in &mut normal.nodes {
        node.shapes.retain(|shape| shape.is_satisfiable(|child| live[child.0]));
        for shape in &mut node.shapes {
            match shape {
                Shape::Array(array) => trim_array(array, or_never),
                Shape::Object(object) => trim_object(object, or_never),
                _ => {}
            }
        }
        if node.shapes.len() > 1 {
            node.shapes = merged(mem::take(&mut node.shapes));
        }
    }
    Ok(())
}

impl Shape {
    /// Whether this shape has a value, given which nodes do. In doubt, the answer is yes.
    pub(super) fn is_satisfiable(&self, mut has_value: impl FnMut(NodeId) -> bool) -> bool {
        match self {
            Self::Null | Self::Boolean(_) => true,
            Self::Number(number) => !number.is_empty(),
            Self::Text(text) => !text.is_empty(),
            Self::Array(array) => {
                let needed = usize::try_from(array.length.min).unwrap_or(usize::MAX);
                !array.length.is_empty()
                    && array.prefix.iter().chain([&array.rest]).take(needed).all(|item| has_value(*item))
                    && array.contains.as_ref().is_none_or(|contains| {
                        !contains.count.and(Count { min: 0, ..array.length }).is_empty()
                            && (contains.count.min == 0 || contains.slots.iter().any(|slot| has_value(slot.hit)))
                    })
            }
            Self::Object(object) => {
                let required = || object.properties.values().filter(|property| property.required);
                let fewest = required().count() as u64;
                !object.size.and(Count::at_least(fewest)).is_empty()
                    && required().all(|property| has_value(property.value))
                    && (object.size.min <= fewest
                        || object.others.iter().any(|others| has_value(others.value))
                        || object.properties.values().filter(|it| has_value(it.value)).count() as u64
                            >= object.size.min)
            }
        }
    }
}

/// Which nodes have a finite value.
fn satisfiable(normal: &Normal) -> Vec<bool> {
    let count = normal.nodes.len();
    // The nodes to look at again when this one turns out to have a value.
    let mut waiting = vec![Vec::new(); count];
    let (mut live, mut queued) = (vec![false; count], vec![true; count]);
    let mut queue: VecDeque<usize> = [NodeId::ANY.0].into_iter().chain((1..count).rev()).collect();
    while let Some(index) = queue.pop_front() {
        queued[index] = false;
        let mut has_value = |child: NodeId| {
            if !live[child.0] {
                waiting[child.0].push(index);
            }
            live[child.0]
        };
        if normal.nodes[index].shapes.iter().any(|shape| shape.is_satisfiable(&mut has_value)) {
            live[index] = true;
            let parents = mem::take(&mut waiting[index]).into_iter();
            queue.extend(parents.filter(|parent| !live[*parent] && !mem::replace(&mut queued[*parent], true)));
        }
    }
    live
}

/// Follows required values down to the one that cannot exist.
fn blame(normal: &Normal, live: &[bool]) -> SchemaError {
    let mut path = IndexSet::from([normal.root]);
    let mut at = normal.root;
    let reason = loop {
        let mut cause = None;
        if let [only] = normal.node(at).shapes.as_slice() {
            only.is_satisfiable(|child| {
                cause = cause.or(Some(child).filter(|child| !live[child.0]));
                live[child.0]
            });
        }
        match cause {
            Some(NodeId::NEVER) => break "no value can satisfy this schema: it requires something that it forbids",
            Some(child) if path.insert(child) => at = child,
            Some(_) => break "no value can satisfy this schema: each one would have to contain another",
            None => break "no value can satisfy this schema",
        }
    };
    let pointer = loosening::pointers(normal.schema.resolved(), [normal.source(at)].into_iter()).pop();
    SchemaError::new(pointer.unwrap_or_default(), reason)
}

fn trim_array(array: &mut Array, or_never: impl Fn(&mut NodeId)) {
    let slots = array.contains.iter_mut().flat_map(|contains| &mut contains.slots);
    slots.flat_map(|slot| [&mut slot.hit, &mut slot.miss]).for_each(&or_never);
    array.prefix.iter_mut().chain([&mut array.rest]).for_each(&or_never);
    if let Some(end) = array.prefix.iter().chain([&array.rest]).position(|item| *item == NodeId::NEVER) {
        array.length = array.length.and(Count::at_most(end as u64));
    }
    if let Some(max) =
        array.length.max.and_then(|max| usize::try_from(max).ok()).filter(|max| *max <= array.prefix.len())
    {
        array.prefix.truncate(max);
        array.rest = NodeId::NEVER;
    }
    array.unique &= array.length.max.is_none_or(|max| max > 1);
    array.evaluated = 0;
}

fn trim_object(object: &mut Object, or_never: impl Fn(&mut NodeId)) {
    for others in &mut object.others {
        or_never(&mut others.value);
        others.evaluated = false;
    }
    object.others.retain(|others| others.value != NodeId::NEVER && !others.keys.is_empty());
    for property in object.properties.values_mut() {
        or_never(&mut property.value);
        property.evaluated = false;
    }
    if object.others.is_empty() {
        object.properties.retain(|_, property| property.value != NodeId::NEVER);
    }
}

/// The same union in fewer shapes.
pub(super) fn merged(shapes: Vec<Shape>) -> Vec<Shape> {
    let mut union: Vec<Shape> = Vec::new();
    for shape in shapes {
        if !union.iter_mut().take(MAX_SHAPES).any(|known| absorb(known, &shape)) {
            if shape.is_unconstrained() {
                union.retain(|known| discriminant(known) != discriminant(&shape));
            }
            union.push(shape);
        }
    }
    for shape in &mut union {
        match shape {
            Shape::Text(Text { values: Some(values), .. }) => drop_repeats(values),
            Shape::Number(Number { values: Some(values), .. }) => drop_repeats(values),
            _ => {}
        }
    }
    union
}

fn drop_repeats<T: Eq + Hash>(values: &mut Vec<T>) {
    *values = values.drain(..).collect::<IndexSet<_>>().into_iter().collect();
}

/// Makes `known` hold `new` as well, if that takes no second shape.
fn absorb(known: &mut Shape, new: &Shape) -> bool {
    match (known, new) {
        (Shape::Boolean(known), Shape::Boolean(new)) => *known = known.filter(|_| known == new),
        (Shape::Text(Text { values: Some(known), .. }), Shape::Text(Text { values: Some(new), .. })) => {
            known.extend_from_slice(new);
        }
        (Shape::Number(Number { values: Some(known), .. }), Shape::Number(Number { values: Some(new), .. })) => {
            known.extend(new);
        }
        (known, new) => return discriminant(known) == discriminant(new) && (known == new || known.is_unconstrained()),
    }
    true
}
