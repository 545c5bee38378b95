//! The values that fit two shapes at once.

use super::algebra::{Algebra, MAX_SHAPES, TOO_COMPLEX};
use super::{Array, Count, NodeId, Object, Others, Property, Shape};

/// An object has at most this many kinds of unlisted key, since every two patterns can make three.
const MAX_KEY_KINDS: usize = 32;

impl Algebra<'_> {
    /// Narrows `shapes` to what also fits one of `others`. Past the budget it leaves them as they are.
    pub(super) fn narrow(&mut self, shapes: &mut Vec<Shape>, others: &[Shape]) {
        let limit = MAX_SHAPES.max(shapes.len() + others.len());
        let mut both = Vec::new();
        for ours in shapes.iter() {
            for theirs in others {
                both.extend(self.intersect(ours, theirs));
            }
            if both.len() > limit {
                both.retain(|shape| !self.is_void(shape));
            }
            if both.len() > limit || self.is_spent() {
                return self.loosen(TOO_COMPLEX);
            }
        }
        *shapes = both;
    }

    /// `None` if it is plain that nothing fits both.
    pub(super) fn intersect(&mut self, ours: &Shape, theirs: &Shape) -> Option<Shape> {
        self.spend(1);
        match (ours, theirs) {
            (Shape::Null, Shape::Null) => Some(Shape::Null),
            (Shape::Boolean(a), Shape::Boolean(b)) => (a.or(*b) == b.or(*a)).then(|| Shape::Boolean(a.or(*b))),
            (Shape::Number(a), Shape::Number(b)) => {
                self.spend(a.values.as_ref().map_or(1, Vec::len) * b.values.as_ref().map_or(1, Vec::len) / 16);
                let both = a.and(b).unwrap_or_else(|| self.keep(a));
                (!both.is_empty()).then_some(Shape::Number(both))
            }
            (Shape::Text(a), Shape::Text(b)) => {
                let both = a.and(b).unwrap_or_else(|| self.keep(a));
                self.spend(a.weight() + b.weight() + both.weight());
                (!both.is_empty()).then_some(Shape::Text(both))
            }
            (Shape::Array(a), Shape::Array(b)) => self.arrays(a, b).map(Shape::Array),
            (Shape::Object(a), Shape::Object(b)) => self.objects(a, b).map(Shape::Object),
            _ => None,
        }
    }

    pub(super) fn arrays(&mut self, a: &Array, b: &Array) -> Option<Array> {
        let prefix: Vec<_> = (0..a.prefix.len().max(b.prefix.len())).map(|i| self.and(a.item(i), b.item(i))).collect();
        let rest = self.and(a.rest, b.rest);
        let mut length = a.length.and(b.length);
        if let Some(end) = prefix.iter().chain([&rest]).position(|item| *item == NodeId::NEVER) {
            length = length.and(Count::at_most(end as u64));
        }
        if a.contains.is_some() && b.contains.is_some() && a.contains != b.contains {
            self.loosen("an array can follow only one `contains`");
        }
        let contains = a.contains.as_ref().or(b.contains.as_ref()).cloned();
        let (unique, evaluated) = (a.unique || b.unique, a.evaluated.max(b.evaluated));
        (!length.is_empty()).then_some(Array { prefix, rest, length, unique, contains, evaluated })
    }

    pub(super) fn objects(&mut self, a: &Object, b: &Object) -> Option<Object> {
        self.spend(a.properties.len() + b.properties.len());
        let mut both = Object { others: Vec::new(), size: a.size.and(b.size), ..Object::default() };
        for name in a.properties.keys().chain(b.properties.keys().filter(|name| !a.properties.contains_key(*name))) {
            let (ours, theirs) = (a.property(name), b.property(name));
            let (value, required) = (self.and(ours.value, theirs.value), ours.required || theirs.required);
            if required && value == NodeId::NEVER {
                return None;
            }
            let evaluated = ours.evaluated || theirs.evaluated;
            both.properties.insert(name.clone(), Property { value, required, evaluated });
        }
        both.others = self.others(&a.others, &b.others).unwrap_or_else(|| self.keep(&a.others));
        (!both.size.is_empty()).then_some(both)
    }

    fn others(&mut self, a: &[Others], b: &[Others]) -> Option<Vec<Others>> {
        let mut both = Vec::new();
        for (ours, theirs) in a.iter().flat_map(|ours| b.iter().map(move |theirs| (ours, theirs))) {
            let (keys, value) = (ours.keys.and(&theirs.keys)?, self.and(ours.value, theirs.value));
            self.spend(ours.keys.weight() + theirs.keys.weight() + keys.weight());
            if value != NodeId::NEVER && !keys.is_empty() {
                both.push(Others { keys, value, evaluated: ours.evaluated || theirs.evaluated });
            }
            if both.len() > MAX_KEY_KINDS || self.is_spent() {
                return None;
            }
        }
        Some(both)
    }
}
