//! Takes limits out of a normalised schema, so that a grammar for it cannot force a value on the model.

use super::{Array, Count, NodeId, Normal, Number, Object, Others, Shape, Text, ambiguity, prune};

/// What a relaxed schema still enforces, beside nesting and JSON types.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Retained {
    pub(crate) keys: Keys,
    /// Enums, constants and item counts.
    pub(crate) choices: bool,
    /// A pattern of more bytes than this stays, with the other limits on its string.
    pub(crate) patterns_over: usize,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Keys {
    /// Any key may be added or left out.
    Free,
    /// Any key may be added.
    Required,
    Exact,
}

impl Normal<'_> {
    /// A schema that allows all that this one does, and every value that breaks only a limit which is not `retained`.
    pub(crate) fn relaxed(&self, retained: Retained) -> Self {
        let mut relaxed = self.clone();
        for node in &mut relaxed.nodes {
            node.shapes = prune::merged(node.shapes.drain(..).map(|shape| retained.of(shape)).collect());
        }
        // The branches of a union have lost the tags that told them apart.
        if retained.keys == Keys::Exact {
            ambiguity::limit(&mut relaxed);
        } else {
            ambiguity::merge_all(&mut relaxed);
        }
        relaxed
    }
}

impl Retained {
    fn of(self, shape: Shape) -> Shape {
        match shape {
            Shape::Boolean(Some(_))
            | Shape::Number(Number { values: Some(_), .. })
            | Shape::Text(Text { values: Some(_), .. })
                if self.choices =>
            {
                shape
            }
            Shape::Text(text) if text.patterns.iter().any(|it| it.len() > self.patterns_over) => Shape::Text(text),
            Shape::Null => Shape::Null,
            Shape::Boolean(_) => Shape::Boolean(None),
            Shape::Number(_) => Shape::Number(Number::default()),
            Shape::Text(_) => Shape::Text(Text::default()),
            Shape::Array(array) if self.choices => Shape::Array(array),
            Shape::Array(Array { prefix, rest, .. }) => {
                // A list that is cut to its limit keeps the type of its last item.
                let rest = if rest == NodeId::NEVER { prefix.last().copied().unwrap_or(NodeId::ANY) } else { rest };
                Shape::Array(Array { prefix, rest, ..Array::default() })
            }
            Shape::Object(object) if self.keys == Keys::Exact => Shape::Object(object),
            Shape::Object(object) => Shape::Object(self.opened(object)),
        }
    }

    fn opened(self, Object { mut properties, others, .. }: Object) -> Object {
        properties.retain(|_, property| property.value != NodeId::NEVER);
        for property in properties.values_mut() {
            property.required &= self.keys == Keys::Required;
        }
        let value = match &others[..] {
            [only] if only.keys == Text::default() => only.value,
            _ => NodeId::ANY,
        };
        let others = vec![Others { keys: Text::default(), value, evaluated: false }];
        Object { properties, others, size: Count::default() }
    }
}
