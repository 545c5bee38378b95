//! The model families, each with its own syntax for a call.
//!
//! Every family is read wherever its calls leak. One that has [`Tags`] is also detected and constrained.

mod deepseek;
mod gemma;
mod glm;
mod harmony;
pub(super) mod hermes;
mod invoke;
mod kimi;
mod llama;
pub(super) mod mistral;
mod pythonic;
mod qwen_xml;

use super::Callable;
use super::cursor::{Cursor, Read};
use crate::chat::Call;
use crate::grammar::{Expr, Grammar};

/// One family's call syntax.
pub(super) struct Family {
    /// Tags that announce a call.
    pub(super) openers: &'static [&'static str],
    /// Tags that may trail a call. None is required: servers strip some, and models forget others.
    pub(super) closers: &'static [&'static str],
    /// Reads one call, or one list of calls.
    pub(super) read: fn(&mut Cursor<'_>) -> Read<Vec<Call>>,
}

/// Where two could read the same text, the one with more markup to go by comes first.
pub(super) const FAMILIES: &[Family] = &[
    harmony::FAMILY,
    deepseek::FAMILY,
    kimi::FAMILY,
    llama::FAMILY,
    qwen_xml::FAMILY,
    invoke::FAMILY,
    gemma::FAMILY,
    glm::FAMILY,
    mistral::FAMILY,
    hermes::FAMILY,
    pythonic::FAMILY,
];

/// The families that we detect and constrain.
pub(super) const TAGGED: &[&Tags] = &[&hermes::TAGS];

/// The one form in which a family was trained to write a call.
#[derive(Debug)]
pub(crate) struct Tags {
    /// Whether a chat template teaches this form.
    pub(super) detect: fn(&str) -> bool,
    /// Has `<` at its start, and nowhere else.
    pub(super) open: &'static str,
    pub(super) close: &'static str,
    /// Reads what stands between the tags.
    pub(super) read: fn(&mut Cursor<'_>) -> Read<Vec<Call>>,
    /// The grammar of what stands between the tags.
    pub(super) body: fn(&mut Grammar, &Callable) -> Expr,
}

impl Tags {
    /// Any text, in which the opening tag is followed by a valid call wherever it ends a line or meets a brace.
    ///
    /// llama.cpp b9222 has lazy grammars, but its chat route overwrites the fields that make one lazy.
    pub(super) fn lazy_grammar(&self, tools: &Callable) -> Grammar {
        let mut grammar = Grammar::new();
        let gap = || Expr::literal("\n").optional();
        let rest_of_call = Expr::seq([gap(), (self.body)(&mut grammar, tools), gap(), Expr::literal(self.close)]);

        // The tag has `<` only at its start, so a match that fails there begins anew.
        let (mut unfinished, mut finished) = (Expr::empty(), Expr::alt([any_but(['<', '\n', '{']), rest_of_call]));
        for letter in self.open.chars().rev().take_while(|letter| *letter != '<') {
            let next = || Expr::class([letter..=letter]);
            unfinished = Expr::seq([next(), unfinished]).optional();
            finished = Expr::alt([any_but(['<', letter]), Expr::seq([next(), finished])]);
        }
        let false_starts = grammar.rule("false-start", Expr::seq([Expr::literal("<"), unfinished])).repeat(0, None);
        let markup = Expr::seq([false_starts.clone(), Expr::literal("<"), finished]);
        grammar.set_root(Expr::seq([Expr::alt([any_but(['<']), markup]).repeat(0, None), false_starts]));
        grammar
    }

    /// The grammar of one call in its tags.
    pub(super) fn call(&self, grammar: &mut Grammar, tools: &Callable) -> Expr {
        let (open, close) = (format!("{}\n", self.open), format!("\n{}", self.close));
        Expr::seq([Expr::literal(&open), (self.body)(grammar, tools), Expr::literal(&close)])
    }
}

/// One character that is none of these, which are printable ASCII or a line's end.
fn any_but<const N: usize>(excluded: [char; N]) -> Expr {
    let ascii = ('\u{1}'..'\u{80}').filter(|c| !excluded.contains(c)).map(|c| c..=c);
    Expr::class(ascii.chain(['\u{80}'..=char::MAX]))
}
