//! Sets of values as conjunctions of terms, expanded into shapes only on demand.
//!
//! To intersect two nodes is to join their terms, which needs no look inside them. That is what lets `allOf` and `not`
//! work through recursive schemas. Here a [`NodeId`] is such a conjunction; `unfold` renumbers the ones in use.

use std::rc::Rc;
use std::sync::Arc;
use std::{mem, ptr};

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::applicators::ReadScope;
use super::{Automaton, KeywordSite, LooseningNote, NodeId, Shape, pattern};
use crate::schema::ResolvedSchema;

/// Combining unions may give this many shapes. Each one that a text could still be costs llama.cpp its own stacks.
pub(super) const MAX_SHAPES: usize = 48;
pub(super) const TOO_COMPLEX: &str = "combining it with the rest of the schema gives too many cases";
pub(super) const TOO_LARGE: &str = "the schema is too large to compile in full";

/// About one unit for each shape, property and automaton state that is handled.
const MAX_WORK: usize = 1_000_000;
/// Caps nested negations, since a recursive `oneOf` can negate its own negations for ever.
const MAX_NEGATIONS: usize = 4;
/// Emptiness is looked into only this far down the call stack.
const MAX_PROBE_DEPTH: usize = 24;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Term {
    Schema(*const Value),
    Equal(*const Value),
    Not(NodeId),
    Never,
}

#[derive(Clone, Copy)]
struct TermOrigin<'a> {
    /// The subschema, the constant, or the keyword that negated.
    site: KeywordSite<'a>,
    negations: usize,
}

#[derive(Clone)]
pub(super) struct Expansion<'a> {
    pub(super) shapes: Vec<Shape>,
    /// Empty if the shapes are exact, given exact children.
    pub(super) notes: Vec<LooseningNote<'a>>,
}

pub(super) struct Algebra<'a> {
    pub(super) document: &'a ResolvedSchema,
    /// The keyword being applied, to which a loosening is attributed.
    pub(super) site: KeywordSite<'a>,
    pub(super) notes: Vec<LooseningNote<'a>>,
    pub(super) depth: usize,
    terms: IndexMap<Term, TermOrigin<'a>, RandomState>,
    /// Sorted indices into `terms`.
    nodes: IndexSet<Vec<usize>, RandomState>,
    expansions: HashMap<NodeId, Rc<Expansion<'a>>>,
    emptiness: HashMap<NodeId, bool>,
    patterns: HashMap<&'a str, Result<Arc<Automaton>, &'static str>>,
    work: usize,
}

impl<'a> Algebra<'a> {
    pub(super) fn new(document: &'a ResolvedSchema) -> Self {
        let site = KeywordSite { schema: document.root(), keyword: "type" };
        Self {
            document,
            site,
            notes: Vec::new(),
            depth: 0,
            terms: IndexMap::from_iter([(Term::Never, TermOrigin { site, negations: 0 })]),
            nodes: IndexSet::from_iter([Vec::new(), vec![0]]),
            expansions: HashMap::new(),
            emptiness: HashMap::new(),
            patterns: HashMap::new(),
            work: 0,
        }
    }

    /// The values that fit `schema`.
    pub(super) fn schema(&mut self, mut schema: &'a Value) -> NodeId {
        // Bare references to one definition are one node. The document has no cycle of them.
        while let Some(target) =
            self.document.referred(schema.get("$ref")).filter(|_| schema.as_object().is_some_and(|it| it.len() == 1))
        {
            schema = target;
        }
        match schema {
            Value::Bool(false) => NodeId::NEVER,
            Value::Object(keywords) if !keywords.is_empty() => {
                self.node(Term::Schema(ptr::from_ref(schema)), schema, 0)
            }
            _ => NodeId::ANY,
        }
    }

    pub(super) fn equal(&mut self, value: &'a Value) -> NodeId {
        self.node(Term::Equal(ptr::from_ref(value)), value, 0)
    }

    pub(super) fn not(&mut self, node: NodeId) -> NodeId {
        let mut terms = self.terms(node);
        match (terms.next(), terms.next()) {
            (None, _) => NodeId::NEVER,
            (Some((Term::Never, _)), _) => NodeId::ANY,
            (Some((Term::Not(inner), _)), None) => inner,
            _ => {
                drop(terms);
                let negations = self.terms(node).map(|(_, origin)| origin.negations).max().unwrap_or(0);
                self.node(Term::Not(node), self.site.schema, negations + 1)
            }
        }
    }

    pub(super) fn and(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (a, b) {
            (NodeId::NEVER, _) | (_, NodeId::NEVER) => return NodeId::NEVER,
            (NodeId::ANY, only) | (only, NodeId::ANY) => return only,
            _ => {}
        }
        let mut terms = [self.nodes[a.0].as_slice(), &self.nodes[b.0]].concat();
        self.spend(terms.len());
        terms.sort_unstable();
        terms.dedup();
        let holds = |node: NodeId| self.nodes[node.0].iter().all(|term| terms.binary_search(term).is_ok());
        if self.terms(a).chain(self.terms(b)).any(|(term, _)| matches!(term, Term::Not(negated) if holds(negated))) {
            return NodeId::NEVER;
        }
        NodeId(self.nodes.insert_full(terms).0)
    }

    fn node(&mut self, term: Term, schema: &'a Value, negations: usize) -> NodeId {
        let entry = self.terms.entry(term);
        let index = entry.index();
        entry.or_insert(TermOrigin { site: KeywordSite { schema, ..self.site }, negations });
        NodeId(self.nodes.insert_full(vec![index]).0)
    }

    fn terms(&self, node: NodeId) -> impl Iterator<Item = (Term, TermOrigin<'a>)> {
        self.nodes[node.0]
            .iter()
            .filter_map(|index| self.terms.get_index(*index))
            .map(|(term, origin)| (*term, *origin))
    }

    pub(super) fn sources(&self, node: NodeId) -> Vec<&'a Value> {
        self.terms(node).filter(|(term, _)| matches!(term, Term::Schema(_))).map(|(_, it)| it.site.schema).collect()
    }

    /// The shapes of `node`. Most nodes are expanded once, so only what a negation or a probe asks for is kept.
    pub(super) fn expand(&mut self, node: NodeId) -> Expansion<'a> {
        if let Some(known) = self.expansions.get(&node) {
            return Expansion::clone(known);
        }
        let mut terms: Vec<_> = self.terms(node).collect();
        terms.sort_by_key(|(term, _)| matches!(term, Term::Not(_)));
        let (shapes, notes) = self.apart(|algebra| {
            terms.into_iter().fold(None, |so_far, (term, origin)| Some(algebra.apply(so_far, term, origin)))
        });
        Expansion { shapes: shapes.unwrap_or_else(Shape::all), notes }
    }

    fn expand_and_keep(&mut self, node: NodeId) -> Rc<Expansion<'a>> {
        if let Some(known) = self.expansions.get(&node) {
            return Rc::clone(known);
        }
        let expansion = Rc::new(self.expand(node));
        self.expansions.insert(node, Rc::clone(&expansion));
        expansion
    }

    fn apply(&mut self, so_far: Option<Vec<Shape>>, term: Term, origin: TermOrigin<'a>) -> Vec<Shape> {
        self.site = origin.site;
        let own = match term {
            Term::Never => Vec::new(),
            Term::Schema(_) => self.read(origin.site.schema, ReadScope::ALL),
            Term::Equal(_) => self.constants(std::slice::from_ref(origin.site.schema)),
            Term::Not(negated) => {
                let mut shapes = so_far.unwrap_or_else(Shape::all);
                if origin.negations > MAX_NEGATIONS {
                    self.loosen(TOO_COMPLEX);
                } else {
                    let negated = self.expand_and_keep(negated);
                    self.remove(&mut shapes, &negated.shapes, negated.notes.is_empty());
                }
                return shapes;
            }
        };
        let Some(mut shapes) = so_far else { return own };
        self.narrow(&mut shapes, &own);
        shapes
    }

    /// Whether `node` provably has no value.
    pub(super) fn is_empty(&mut self, node: NodeId) -> bool {
        if node == NodeId::ANY || self.depth > MAX_PROBE_DEPTH || self.is_half_spent() {
            return node == NodeId::NEVER;
        }
        if let Some(known) = self.emptiness.get(&node) {
            return *known;
        }
        // A node that is met again on the way down proves nothing.
        self.emptiness.insert(node, false);
        self.depth += 1;
        let empty = self.expand_and_keep(node).shapes.iter().all(|shape| self.is_void(shape));
        self.depth -= 1;
        self.emptiness.insert(node, empty);
        empty
    }

    /// Whether `shape` provably has no value.
    pub(super) fn is_void(&mut self, shape: &Shape) -> bool {
        !shape.is_satisfiable(|child| !self.is_empty(child))
    }

    pub(super) fn pattern(&mut self, source: &'a str) -> Result<Arc<Automaton>, &'static str> {
        const COST_OF_FAILURE: usize = MAX_WORK / 20;
        const COST_OF_STATE: usize = 10;
        if let Some(known) = self.patterns.get(source) {
            return known.clone();
        }
        let built = if self.is_spent() { Err(TOO_COMPLEX) } else { pattern::automaton(source).map(Arc::new) };
        self.spend(match &built {
            Ok(automaton) => automaton.states().len() * COST_OF_STATE,
            Err(pattern::TOO_LARGE) => COST_OF_FAILURE,
            Err(_) => source.len(),
        });
        self.patterns.insert(source, built.clone());
        built
    }

    /// Runs `job`, and returns its loosenings instead of recording them.
    pub(super) fn apart<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> (T, Vec<LooseningNote<'a>>) {
        let (site, outer) = (self.site, mem::take(&mut self.notes));
        let result = job(self);
        self.site = site;
        (result, mem::replace(&mut self.notes, outer))
    }

    pub(super) fn loosen(&mut self, reason: &'static str) {
        self.notes.push(LooseningNote { site: self.site, reason });
    }

    /// Gives up on narrowing `wider`, after an attempt that outgrew its budget.
    pub(super) fn keep<T: Clone>(&mut self, wider: &T) -> T {
        self.spend(MAX_WORK / 50);
        self.loosen(TOO_COMPLEX);
        wider.clone()
    }

    pub(super) fn spend(&mut self, work: usize) {
        self.work = self.work.saturating_add(work);
    }

    /// Negation stops at half the budget, which leaves the other half for the plain keywords.
    pub(super) fn is_half_spent(&self) -> bool {
        self.work > MAX_WORK / 2
    }

    pub(super) fn is_spent(&self) -> bool {
        self.work > MAX_WORK
    }
}
