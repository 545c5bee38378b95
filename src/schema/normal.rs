//! The first pass of the compiler: a schema as a graph of plain unions.
//!
//! Each [`NormalNode`] is a union of [`Shape`]s, and each shape constrains one JSON type. References, `allOf`, `oneOf`, `not`,
//! conditions, dependencies, `unevaluated*` and the rule on invented keys are all worked out here, so a writer sees none
//! of them. The graph may have cycles, but only through an item or a property, and every node but [`NodeId::NEVER`] has
//! a finite value.
//!
//! It allows every value that the schema allows. Where it allows more, a [`Loosening`] says so.

mod algebra;
mod ambiguity;
mod applicators;
mod automaton;
mod decimal;
mod format;
mod intersect;
mod keywords;
mod loosening;
mod number;
mod pattern;
mod prune;
mod relax;
mod shape;
mod subtract;
mod text;
mod unfold;

use serde_json::Value;

pub(crate) use automaton::{Automaton, AutomatonState};
pub(crate) use decimal::Decimal;
pub use loosening::Loosening;
use loosening::{KeywordSite, LooseningNote};
pub(crate) use pattern::automaton_of;
pub(crate) use relax::{Keys, Retained};
pub(crate) use shape::{Array, Bound, Contains, Count, Number, Object, Others, Property, Shape, Slot, Text};

use super::{Schema, SchemaError};
use crate::schema::subschemas::one_or_many;

/// A node of one [`Normal`].
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct NodeId(usize);

impl NodeId {
    /// Every value.
    pub(crate) const ANY: Self = Self(0);
    /// No value.
    pub(crate) const NEVER: Self = Self(1);

    /// Below [`Normal::node_count`].
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

/// The values allowed at one place.
#[derive(Clone, Debug, Default)]
pub(crate) struct NormalNode<'a> {
    /// They may overlap.
    pub(crate) shapes: Vec<Shape>,
    /// The subschemas that it was made from.
    sources: Vec<&'a Value>,
}

impl NormalNode<'_> {
    /// Whether every value fits.
    pub(crate) fn is_any(&self) -> bool {
        self.shapes.len() == Shape::TYPES && self.shapes.iter().all(Shape::is_unconstrained)
    }
}

/// A normalised schema.
#[derive(Clone, Debug)]
pub(crate) struct Normal<'a> {
    schema: &'a Schema,
    nodes: Vec<NormalNode<'a>>,
    root: NodeId,
    notes: Vec<LooseningNote<'a>>,
}

/// Something that a writer could not express, for [`Normal::loosenings`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Omission {
    pub(crate) node: NodeId,
    /// The keywords that may have caused it. The first one that the node has is reported.
    pub(crate) keywords: &'static [&'static str],
    pub(crate) reason: &'static str,
}

impl<'a> Normal<'a> {
    /// Fails if no value can satisfy `schema`.
    pub(crate) fn new(schema: &'a Schema) -> Result<Self, SchemaError> {
        let mut normal = unfold::unfold(schema);
        prune::prune(&mut normal)?;
        ambiguity::limit(&mut normal);
        Ok(normal)
    }

    pub(crate) fn root(&self) -> NodeId {
        self.root
    }

    pub(crate) fn node(&self, id: NodeId) -> &NormalNode<'a> {
        &self.nodes[id.0]
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn description(&self, id: NodeId) -> Option<&'a str> {
        self.holder(id, &["description"], &["allOf"]).and_then(|site| site.schema[site.keyword].as_str())
    }

    /// The nodes that the root reaches, each after its children except where a cycle closes.
    pub(crate) fn post_order(&self) -> Vec<NodeId> {
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut entered = vec![false; self.nodes.len()];
        let mut pending = vec![(self.root, false)];
        while let Some((id, leaving)) = pending.pop() {
            if leaving {
                order.push(id);
            } else if !std::mem::replace(&mut entered[id.0], true) {
                pending.push((id, true));
                pending.extend(self.node(id).shapes.iter().flat_map(Shape::children).map(|child| (child, false)));
            }
        }
        order
    }

    /// All that was left out: in reading the schema, in this pass, and by the writer that made `omissions`.
    pub(crate) fn loosenings(&self, omissions: &[Omission]) -> Vec<Loosening> {
        let located = omissions.iter().map(|omission| self.locate(*omission));
        loosening::report(self.schema.resolved(), &self.notes.iter().copied().chain(located).collect::<Vec<_>>())
    }

    fn locate(&self, Omission { node, keywords, reason }: Omission) -> LooseningNote<'a> {
        let site = self.holder(node, keywords, &["allOf", "anyOf", "oneOf", "then", "else"]);
        let keyword = keywords.first().copied().unwrap_or_default();
        LooseningNote { site: site.unwrap_or(KeywordSite { schema: self.source(node), keyword }), reason }
    }

    fn source(&self, id: NodeId) -> &'a Value {
        self.node(id).sources.first().copied().unwrap_or(self.schema.resolved().root())
    }

    /// The nearest subschema behind a node that has one of `keywords`, looking through `$ref` and `through`.
    fn holder(&self, id: NodeId, keywords: &[&'static str], through: &[&str]) -> Option<KeywordSite<'a>> {
        const MAX_VISITS: usize = 256;
        let mut queue = self.node(id).sources.clone();
        for visit in 0..MAX_VISITS {
            let schema = *queue.get(visit)?;
            if let Some(keyword) = keywords.iter().find(|keyword| schema.get(keyword).is_some()) {
                return Some(KeywordSite { schema, keyword });
            }
            queue.extend(self.schema.resolved().referred(schema.get("$ref")));
            for inner in through.iter().filter_map(|keyword| schema.get(keyword)) {
                queue.extend(one_or_many(inner));
            }
        }
        None
    }
}
