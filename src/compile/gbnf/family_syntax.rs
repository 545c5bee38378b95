//! Writes GBNF for arguments in a family's own [`Syntax`]: bare keys, and strings that nothing escapes.

use std::ops::RangeInclusive;

use super::{GbnfWriter, automaton, chars};
use crate::compile::{Start, Syntax, Values};
use crate::gbnf::{Expr, Grammar};
use crate::schema::normal::{Count, NodeId, Normal, Shape, Text};

/// llama.cpp takes a NUL for the end of the text.
const ANY: [RangeInclusive<char>; 1] = ['\u{1}'..=char::MAX];
/// What a key that the schema does not list may have.
const KEY: [RangeInclusive<char>; 6] = ['$'..='$', '-'..='9', '@'..='Z', '_'..='_', 'a'..='z', '\u{80}'..=char::MAX];
/// What such a key may have between quotes.
const QUOTED_KEY: [RangeInclusive<char>; 2] = [' '..=';', '='..=char::MAX];

/// The grammar of the object that `normal` describes, from `start` on. `None` if `normal` allows any other value.
pub(in crate::compile) fn write_arguments(normal: &Normal, syntax: &Syntax, start: Start) -> Option<Grammar> {
    let nested = if matches!(syntax.values, Values::QuotedBy(_)) { syntax } else { &Syntax::JSON };
    let mut writer = GbnfWriter::of(normal, nested);
    writer.syntax = syntax;
    let object =
        |shape: &Shape| if let Shape::Object(object) = shape { Some(writer.object(object, start)) } else { None };
    let root = Expr::alt(normal.node(normal.root()).shapes.iter().map(object).collect::<Option<Vec<_>>>()?);
    writer.grammar.set_root(root);
    Some(writer.grammar)
}

impl GbnfWriter<'_> {
    /// A member's value, and what follows it.
    pub(super) fn family_value(&mut self, id: NodeId) -> Expr {
        let (shapes, after_value) = (&self.normal.node(id).shapes, Expr::literal(self.syntax.after_value));
        if matches!(self.syntax.values, Values::QuotedBy(_)) {
            return self.value(id);
        }
        let mut choices = Vec::new();
        // Templates print a constant as Python does, and so that is what models write.
        for shape in shapes {
            let constants: &[&str] = match shape {
                Shape::Null => &["None"],
                Shape::Boolean(None) => &["True", "False"],
                Shape::Boolean(Some(true)) => &["True"],
                Shape::Boolean(Some(false)) => &["False"],
                _ => &[],
            };
            choices.extend(constants.iter().map(|constant| Expr::literal(constant)));
        }
        if self.syntax.values == Values::Python || shapes.iter().any(|shape| !matches!(shape, Shape::Text(_))) {
            choices.push(self.value(id));
        }
        let texts = shapes.iter().filter_map(|shape| if let Shape::Text(text) = shape { Some(text) } else { None });
        let strings = Expr::alt(texts.map(|text| self.family_string(text)));
        self.grammar.rule("argument", Expr::alt([Expr::seq([Expr::alt(choices), after_value]), strings]))
    }

    /// A string, and what ends it.
    pub(super) fn family_string(&mut self, text: &Text) -> Expr {
        // A string with no listed values and no pattern must stop at its end mark, or it could swallow later arguments.
        // Its length is then left to validation.
        let is_free = text.values.is_none() && text.automaton.is_none();
        let (before, end, after) = match self.syntax.values {
            Values::RawUntil(end) => ("", end, self.syntax.after_value),
            Values::QuotedBy(mark) => (mark, mark, mark),
            Values::Python if *text == Text::default() => return single_quoted(),
            Values::Python | Values::Json => return Expr::never(),
        };
        let body = if is_free { self.grammar.text_around(end, Expr::never()) } else { self.unescaped(text, &ANY) };
        Expr::seq([Expr::literal(before), body, Expr::literal(after)])
    }

    /// A key that the schema does not list, and what follows it.
    pub(super) fn bare_key(&mut self, keys: &Text) -> Expr {
        let quoted = match self.syntax.values {
            Values::QuotedBy(mark) => {
                Expr::seq([Expr::literal(mark), self.unescaped(keys, &QUOTED_KEY), Expr::literal(mark)])
            }
            _ => Expr::never(),
        };
        Expr::seq([Expr::alt([self.unescaped(keys, &KEY), quoted]), Expr::literal(self.syntax.after_key)])
    }

    /// The strings of `text` that have only `allowed` characters, each written as itself.
    fn unescaped(&mut self, text: &Text, allowed: &[RangeInclusive<char>]) -> Expr {
        match (&text.values, text.automaton.as_ref().filter(|_| !self.is_full())) {
            (Some(values), _) => Expr::trie(values.iter().map(|value| (value.clone(), Expr::empty())).collect()),
            (None, Some(strings)) => {
                let sized = self.sized(strings, text.length);
                let strings = sized.as_ref().unwrap_or(strings);
                self.states += strings.states().len() as u64;
                automaton::write(&mut self.grammar, strings, None, |_, ranges| {
                    Expr::class(chars::within(&ranges, allowed))
                })
            }
            (None, None) => {
                let Count { min, max } = text.length;
                Expr::class(allowed.iter().cloned()).repeat(min, max)
            }
        }
    }
}

fn single_quoted() -> Expr {
    let escape = Expr::seq([Expr::literal("\\"), Expr::class([' '..='~'])]);
    let character = Expr::alt([Expr::any_but(['\'', '\\', '\n']), escape]);
    Expr::seq([Expr::literal("'"), character.repeat(0, None), Expr::literal("'")])
}
