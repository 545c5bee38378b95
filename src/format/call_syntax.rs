//! The one syntax in which a family was trained to write its calls, as a grammar and as text.

use serde_json::Value;

use super::Callable;
use super::cursor::{ReplyCursor, ScanResult};
use crate::chat::Call;
use crate::compile::{Start, Syntax, Values};
use crate::gbnf::{Expr, Grammar};
use crate::json::Node;

/// A reply is `open`, calls with `between` them, and `close`. A call is its name and its arguments, amid their texts.
#[derive(Debug)]
pub(crate) struct CallSyntax {
    /// Whether a chat template teaches this syntax.
    pub(super) detect: fn(&str) -> bool,
    pub(super) open: &'static str,
    pub(super) before_name: &'static str,
    pub(super) after_name: &'static str,
    pub(super) arguments: &'static Syntax,
    pub(super) after_arguments: &'static str,
    /// `None` where a reply has only one call.
    pub(super) between: Option<&'static str>,
    pub(super) close: &'static str,
    /// Set only for a family that we have tested with a real model. The others' drafts keep the server's parser.
    pub(crate) tags: Option<&'static Tags>,
}

impl CallSyntax {
    /// What most families share.
    pub(super) const PLAIN: Self = Self {
        detect: |_| false,
        open: "",
        before_name: "",
        after_name: "",
        arguments: &Syntax::JSON,
        after_arguments: "",
        between: Some(""),
        close: "",
        tags: None,
    };

    /// A reply of up to `max_calls` calls, of which the first is to one of the first `leading` tools.
    pub(super) fn calls(&self, grammar: &mut Grammar, tools: &Callable, leading: usize, max_calls: usize) -> Expr {
        let call = self.call(grammar, tools, usize::MAX);
        let first = if leading < tools.tools.len() { self.call(grammar, tools, leading) } else { call.clone() };
        let next = self.between.map_or_else(Expr::never, |between| Expr::seq([Expr::literal(between), call]));
        Expr::seq([
            Expr::literal(self.open),
            first,
            next.repeat(0, Some(max_calls as u64 - 1)),
            Expr::literal(self.close),
        ])
    }

    /// A call to one of the first `count` tools.
    fn call(&self, grammar: &mut Grammar, tools: &Callable, count: usize) -> Expr {
        let named = tools.iter().take(count).filter_map(|(name, prepared)| {
            let arguments = prepared.grammar_in(self.arguments, Start::Whole, tools.strictness)?;
            Some((self.spelt(name) + self.after_name, grammar.import(&arguments)))
        });
        let call = [Expr::literal(self.before_name), Expr::trie(named.collect()), Expr::literal(self.after_arguments)];
        grammar.rule("call", Expr::seq(call))
    }

    /// A reply up to the end of these arguments of its first call. `None` if this syntax cannot express one of them.
    pub(crate) fn write_start(&self, tool: &str, arguments: &[(String, Node)]) -> Option<String> {
        let arguments = self.arguments.write_start(arguments)?;
        Some([self.open, self.before_name, &self.spelt(tool), self.after_name, &arguments].concat())
    }

    /// The grammar of what follows such a start. The one tool of `rest` has the schema of the other arguments.
    pub(super) fn rest(&self, rest: &Callable, start: Start) -> Option<Grammar> {
        let mut grammar = Grammar::new();
        let arguments = rest.iter().next()?.1.grammar_in(self.arguments, start, rest.strictness)?;
        let arguments = grammar.import(&arguments);
        grammar.set_root(Expr::seq([arguments, Expr::literal(self.after_arguments), Expr::literal(self.close)]));
        Some(grammar)
    }

    /// A tool's name as it stands in a call.
    fn spelt(&self, name: &str) -> String {
        let is_json_string = self.arguments.values == Values::Json && self.before_name.ends_with(": ");
        if is_json_string { Value::from(name).to_string() } else { name.to_owned() }
    }
}

/// The tags around a call, by which our grammar and our reader find one in free text.
#[derive(Debug)]
pub(crate) struct Tags {
    /// Has `<` at its start, and nowhere else.
    pub(super) open: &'static str,
    pub(super) close: &'static str,
    /// Reads what stands between the tags.
    pub(super) read: fn(&mut ReplyCursor<'_>) -> ScanResult<Vec<Call>>,
    /// The grammar of what stands between the tags.
    pub(super) body: fn(&mut Grammar, &Callable) -> Expr,
}

impl Tags {
    /// Any text, in which the opening tag is followed by a valid call wherever it ends a line or meets a brace.
    ///
    /// llama.cpp has lazy grammars, but its chat route discards the fields that make one lazy (b9222 and 1.0).
    pub(super) fn lazy_grammar(&self, tools: &Callable) -> Grammar {
        let mut grammar = Grammar::new();
        let gap = || Expr::literal("\n").optional();
        let rest_of_call = Expr::seq([gap(), (self.body)(&mut grammar, tools), gap(), Expr::literal(self.close)]);
        let text = grammar.text_around(self.open, Expr::alt([Expr::any_but(['<', '\n', '{']), rest_of_call]));
        grammar.set_root(text);
        grammar
    }
}
