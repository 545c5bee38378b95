//! The second pass of the compiler: a normalised schema as GBNF.
//!
//! llama.cpp keeps one stack for each alternative that is still alive, and pays for each on every token. So strings,
//! numbers and the keys of an object are written as deterministic automata, and only the schema's own unions branch.

mod array;
mod automaton;
mod chars;
mod family_syntax;
mod number;
mod object;
mod string;
#[cfg(test)]
mod tests;
mod unordered;

use foldhash::HashMap;

pub(super) use family_syntax::write_arguments;

use super::{Compiled, Start, Syntax, Values};
use crate::gbnf::{Base, Expr, Grammar, RuleId};
use crate::schema::normal::{NodeId, Normal, Number, Omission, Shape};
use crate::schema::{Schema, SchemaError};

/// Past this many bytes, or this many states of automata, the rest of a grammar is written in the shortest way.
const MAX_GRAMMAR_BYTES: usize = 1 << 20;
const MAX_STATES: u64 = 250_000;
const TOO_LARGE: &str = "the grammar for it would be too large";

/// Compiles `schema` to a grammar for one JSON value, with no whitespace before or after it.
///
/// The grammar takes an object's keys in any order. Where it cannot be exact it allows more, never less, and says so
/// in [`Compiled::loosenings`]. The same schema always gives the same text.
///
/// ```
/// use serde_json::json;
/// use tooljig::{Schema, UnknownKeys, to_gbnf};
///
/// let document = json!({
///     "type": "object",
///     "properties": {
///         "port": {"type": "integer", "minimum": 1, "maximum": 65535},
///         "tags": {"type": "array", "uniqueItems": true},
///     },
///     "required": ["port"],
/// });
/// let compiled = to_gbnf(&Schema::new(document, UnknownKeys::Reject)?)?;
///
/// assert!(compiled.output.to_string().starts_with("root ::= "));
/// assert_eq!(compiled.loosenings[0].pointer, "/properties/tags/uniqueItems");
/// # Ok::<(), tooljig::SchemaError>(())
/// ```
///
/// # Errors
///
/// If no value can satisfy the schema.
pub fn to_gbnf(schema: &Schema) -> Result<Compiled<Grammar>, SchemaError> {
    write(&Normal::new(schema)?)
}

pub(super) fn write(normal: &Normal) -> Result<Compiled<Grammar>, SchemaError> {
    let mut writer = GbnfWriter::of(normal, &Syntax::JSON);
    let root = writer.value(normal.root());
    if root.is_never() {
        return Err(SchemaError::new(crate::json::Pointer::root(), "no value can satisfy this schema"));
    }
    writer.grammar.set_root(root);
    Ok(Compiled { output: writer.grammar, loosenings: normal.loosenings(&writer.omissions) })
}

#[derive(Clone)]
enum RuleProgress {
    Waiting,
    /// The node was reached again while being written, so it has a rule that is defined later.
    Declared(RuleId),
    Written(Expr),
}

struct GbnfWriter<'a> {
    normal: &'a Normal<'a>,
    /// The syntax of the objects and strings being written.
    syntax: &'a Syntax,
    grammar: Grammar,
    /// For each node, how far its rule has been written.
    values: Vec<RuleProgress>,
    /// The node being written.
    node: NodeId,
    omissions: Vec<Omission>,
    /// How many members of one object or set may each be followed on their own.
    tracked: usize,
    /// The states of the automata built so far. One that folds into a short rule, or is given up, has still
    /// taken time.
    states: u64,
    chars: chars::Chars,
    numbers: HashMap<&'a Number, Expr>,
}

impl<'a> GbnfWriter<'a> {
    /// A writer that has written every node of `normal`.
    fn of(normal: &'a Normal<'a>, syntax: &'a Syntax) -> Self {
        let order = normal.post_order();
        let mut writer = Self {
            normal,
            syntax,
            grammar: Grammar::new(),
            values: vec![RuleProgress::Waiting; normal.node_count()],
            node: normal.root(),
            omissions: Vec::new(),
            tracked: object::affordable_tracking(order.iter().flat_map(|id| &normal.node(*id).shapes)),
            states: 0,
            chars: chars::Chars::default(),
            numbers: HashMap::default(),
        };
        for id in order {
            writer.write(id);
        }
        writer
    }

    fn is_json(&self) -> bool {
        self.syntax.values == Values::Json
    }

    fn write(&mut self, id: NodeId) {
        self.node = id;
        let node = self.normal.node(id);
        let body = if node.is_any() && self.is_json() {
            Base::Value.into()
        } else {
            Expr::alt(node.shapes.iter().map(|shape| self.shape(shape)))
        };
        let name = match node.shapes.as_slice() {
            [Shape::Object(_)] => "object",
            [Shape::Array(_)] => "array",
            [Shape::Text(_)] => "string",
            _ => "value",
        };
        let value = if let RuleProgress::Declared(rule) = self.values[id.index()] {
            self.grammar.define(rule, body);
            Expr::Rule(rule)
        } else {
            self.grammar.rule(name, body)
        };
        self.values[id.index()] = RuleProgress::Written(value);
    }

    fn shape(&mut self, shape: &'a Shape) -> Expr {
        match shape {
            Shape::Null => Expr::literal("null"),
            Shape::Boolean(None) => Base::Boolean.into(),
            Shape::Boolean(Some(value)) => Expr::literal(&value.to_string()),
            Shape::Number(number) => self.number(number),
            Shape::Text(text) if !self.is_json() => self.family_string(text),
            Shape::Text(_) if shape.is_unconstrained() => Expr::string(),
            Shape::Text(text) => Expr::seq([Expr::literal("\""), self.open_string(text)]),
            Shape::Array(_) if shape.is_unconstrained() && self.is_json() => Base::Array.into(),
            Shape::Array(array) => self.array(array),
            Shape::Object(_) if shape.is_unconstrained() && self.is_json() => Base::Object.into(),
            Shape::Object(object) => self.object(object, Start::Whole),
        }
    }

    /// A short expression for the values of a node.
    fn value(&mut self, id: NodeId) -> Expr {
        match &self.values[id.index()] {
            RuleProgress::Written(value) => value.clone(),
            RuleProgress::Declared(rule) => Expr::Rule(*rule),
            RuleProgress::Waiting => {
                let rule = self.grammar.declare("nested");
                self.values[id.index()] = RuleProgress::Declared(rule);
                Expr::Rule(rule)
            }
        }
    }

    fn omit(&mut self, keywords: &'static [&'static str], reason: &'static str) {
        self.omissions.push(Omission { node: self.node, keywords, reason });
    }

    fn is_full(&self) -> bool {
        self.grammar.size() > MAX_GRAMMAR_BYTES || self.states > MAX_STATES
    }
}
