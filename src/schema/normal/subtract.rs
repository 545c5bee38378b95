//! The values that fit one shape and not another: what `not`, `oneOf` and `else` need.
//!
//! Taking too much away would reject a valid value. So whenever a difference cannot be written down, nothing is taken.

use super::algebra::{Algebra, MAX_SHAPES, TOO_COMPLEX};
use super::{Array, Contains, Count, NodeId, Object, Property, Shape, Slot, Text};

const OVERLAP: &str = "the values that it rules out cannot be told from the others while decoding";

impl Algebra<'_> {
    /// Takes `others` out of `shapes`. If they are not `exact`, they can only prove that there is nothing to take.
    pub(super) fn remove(&mut self, shapes: &mut Vec<Shape>, others: &[Shape], exact: bool) {
        for theirs in others {
            let limit = MAX_SHAPES.max(shapes.len());
            let mut left = Vec::new();
            for ours in shapes.iter() {
                if self.is_half_spent() {
                    return self.loosen(TOO_COMPLEX);
                }
                if self.are_disjoint(ours, theirs) {
                    left.push(None);
                    continue;
                }
                let mut pieces = if exact { self.subtract(ours, theirs) } else { None };
                match &mut pieces {
                    Some(pieces) => pieces.retain(|piece| !self.is_void(piece)),
                    None => self.loosen(OVERLAP),
                }
                left.push(pieces);
            }
            if left.iter().map(|pieces| pieces.as_ref().map_or(1, Vec::len)).sum::<usize>() > limit {
                return self.loosen(TOO_COMPLEX);
            }
            for (whole, pieces) in std::mem::take(shapes).into_iter().zip(left) {
                match pieces {
                    Some(pieces) => shapes.extend(pieces),
                    None => shapes.push(whole),
                }
            }
        }
    }

    fn are_disjoint(&mut self, ours: &Shape, theirs: &Shape) -> bool {
        // Most unions of objects differ in one required key, which is quicker to find than the whole intersection.
        if let (Shape::Object(a), Shape::Object(b)) = (ours, theirs) {
            for (name, _) in a.properties.iter().chain(&b.properties).filter(|(_, property)| property.required) {
                let both = self.and(a.property(name).value, b.property(name).value);
                if self.is_empty(both) {
                    return true;
                }
            }
        }
        let (both, _) = self.apart(|algebra| algebra.intersect(ours, theirs));
        both.is_none_or(|both| self.is_void(&both))
    }

    /// The difference of two shapes that overlap.
    fn subtract(&mut self, ours: &Shape, theirs: &Shape) -> Option<Vec<Shape>> {
        fn wrap<T>(pieces: Option<Vec<T>>, shape: fn(T) -> Shape) -> Option<Vec<Shape>> {
            pieces.map(|pieces| pieces.into_iter().map(shape).collect())
        }
        match (ours, theirs) {
            (Shape::Boolean(None), Shape::Boolean(Some(value))) => Some(vec![Shape::Boolean(Some(!value))]),
            (Shape::Number(a), Shape::Number(b)) => wrap(a.minus(b), Shape::Number),
            (Shape::Text(a), Shape::Text(b)) => wrap(a.minus(b), Shape::Text),
            (Shape::Array(a), Shape::Array(b)) => wrap(self.array_minus(a, b), Shape::Array),
            (Shape::Object(a), Shape::Object(b)) => wrap(self.object_minus(a, b), Shape::Object),
            _ => Some(Vec::new()),
        }
    }

    fn array_minus(&mut self, a: &Array, b: &Array) -> Option<Vec<Array>> {
        if b.unique && !a.unique {
            return None;
        }
        let mut faults: Vec<_> = b.length.outside().map(|length| Array { length, ..Array::default() }).collect();
        // Where `a` has a fixed end, each of its items is a case of its own, and no `contains` is needed.
        let ends = a.rest == NodeId::NEVER;
        let listed = if ends { a.prefix.len() } else { b.prefix.len() };
        for index in 0..listed {
            if faults.len() > MAX_SHAPES {
                return None;
            }
            if let Some(wrong) = self.difference(a.item(index), b.item(index)) {
                let prefix = [vec![NodeId::ANY; index], vec![wrong]].concat();
                faults.push(Array { prefix, length: Count::at_least(index as u64 + 1), ..Array::default() });
            }
        }
        let containing = |count, slots| Array { contains: Some(Contains { count, slots }), ..Array::default() };
        if !ends && (listed..=a.prefix.len().max(listed)).any(|i| self.difference(a.item(i), b.rest).is_some()) {
            let mut slots = vec![Slot { hit: NodeId::NEVER, miss: NodeId::ANY }; listed];
            slots.push(Slot { hit: self.not(b.rest), miss: b.rest });
            faults.push(containing(Count::at_least(1), slots));
        }
        if let Some(contains) = &b.contains {
            // With `unevaluatedItems`, a miss has a constraint of its own that a count cannot turn round.
            if contains.slots.iter().any(|slot| slot.miss != self.not(slot.hit)) {
                return None;
            }
            faults.extend(contains.count.outside().map(|count| containing(count, contains.slots.clone())));
        }
        Some(faults.iter().filter_map(|fault| self.arrays(a, fault)).collect())
    }

    /// One piece for each first thing that can be wrong, so that the pieces are disjoint.
    fn object_minus(&mut self, a: &Object, b: &Object) -> Option<Vec<Object>> {
        if !self.takes_all_other_keys(b, a) {
            return None;
        }
        let mut pieces: Vec<_> = b.size.outside().map(|size| Object { size: a.size.and(size), ..a.clone() }).collect();
        let mut rest = Object { size: a.size.and(b.size), ..a.clone() };
        for name in b.properties.keys().chain(a.properties.keys().filter(|name| !b.properties.contains_key(*name))) {
            let (ours, theirs) = (a.property(name), b.property(name));
            let absent = (theirs.required && !ours.required).then_some(Property { value: NodeId::NEVER, ..ours });
            let wrong =
                self.difference(ours.value, theirs.value).map(|value| Property { value, required: true, ..ours });
            for property in absent.into_iter().chain(wrong) {
                self.spend(rest.properties.len());
                let mut piece = rest.clone();
                piece.properties.insert(name.clone(), property);
                pieces.push(piece);
            }
            if pieces.len() > MAX_SHAPES {
                return None;
            }
            let value = if wrong.is_some() { self.and(ours.value, theirs.value) } else { ours.value };
            rest.properties
                .insert(name.clone(), Property { value, required: ours.required || theirs.required, ..ours });
        }
        Some(pieces)
    }

    /// Whether `b` takes every unlisted key of `a` with every value that it may have.
    fn takes_all_other_keys(&mut self, b: &Object, a: &Object) -> bool {
        a.others.iter().all(|ours| {
            let mut left = vec![ours.keys.clone()];
            for theirs in &b.others {
                if self.difference(ours.value, theirs.value).is_none() {
                    self.spend(left.iter().map(Text::weight).sum::<usize>() + theirs.keys.weight());
                    let without = |keys: &Text| keys.minus(&theirs.keys).unwrap_or_else(|| vec![keys.clone()]);
                    left = left.iter().flat_map(without).filter(|keys| !keys.is_empty()).collect();
                }
            }
            left.is_empty()
        })
    }

    /// The values of `a` that are not in `b`, unless there are provably none.
    fn difference(&mut self, a: NodeId, b: NodeId) -> Option<NodeId> {
        let outside = self.not(b);
        Some(self.and(a, outside)).filter(|left| !self.is_empty(*left))
    }
}
