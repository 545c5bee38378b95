//! How a model is asked to write its reply, and how that reply is read.
//!
//! One [`ReplyFormat`] gives the constraint, the instruction and the reader, so the three cannot disagree.

mod arguments;
mod call_or_example;
mod call_syntax;
mod cursor;
mod echoed_example;
mod envelope;
mod family;
mod markdown;
mod scanner;
mod segment;
mod sequence;
mod template;
#[cfg(test)]
mod tests;
mod unknown_markup;

use std::sync::Arc;

pub(crate) use arguments::extent::UNFINISHED;
use call_syntax::{CallSyntax, Tags};
pub(crate) use echoed_example::WithoutEcho;
pub(crate) use envelope::Envelope;
use envelope::EnvelopeReader;
use scanner::CallScanner;
pub(crate) use scanner::calls_ending_reasoning;
pub(crate) use segment::{CallDelta, ReplySegment};
pub(crate) use template::{ChatTemplate, after_empty_thought, after_thought};

use crate::chat::Toolset;
use crate::compile::{Constraint, Prepared, Start, Strictness, Syntax, Target};
use crate::gbnf::{Expr, Grammar};

/// The tools that a reply may call, each with the schema of its arguments, and how much of those a constraint enforces.
pub(crate) struct Callable<'a> {
    pub(crate) tools: Vec<(&'a str, &'a Prepared)>,
    pub(crate) strictness: Strictness,
}

impl<'a> Callable<'a> {
    pub(crate) const NONE: Self = Self { tools: Vec::new(), strictness: Strictness::Shape };

    /// Structured output counts as a tool with no name.
    pub(crate) fn only(name: &'a str, schema: &'a Prepared, strictness: Strictness) -> Self {
        Self { tools: vec![(name, schema)], strictness }
    }

    /// The JSON Schema that constrains each tool's arguments, for a server that takes no grammar.
    pub(crate) fn schemas(&self) -> impl Iterator<Item = (&'a str, &'a serde_json::Value)> {
        self.iter().filter_map(|(name, arguments)| match arguments.constraint(self.strictness) {
            Constraint::Schema(schema) => Some((name, schema)),
            Constraint::Grammar(_) => None,
        })
    }

    fn iter(&self) -> impl Iterator<Item = (&'a str, &'a Prepared)> {
        self.tools.iter().copied()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ReplyFormat {
    /// Text alone, since no tool is on offer.
    Text,
    /// Text, and calls that the server parses. Our reader looks only for calls that leak into the text.
    ServerParsed,
    /// Text, and calls in the tags of the model's family. Our reader replaces the server's parser.
    Tagged(&'static Tags),
    /// Text, and calls in any family's markup. The server's parser is switched off, and nothing constrains the calls.
    Unparsed,
    /// Calls or an answer, constrained from the first token.
    Envelope(Envelope),
    /// The rest of a call whose start is prefilled.
    Continued(&'static CallSyntax, Start),
    /// One JSON value, or the rest of an object whose brace is prefilled: structured output.
    Value(ChatTemplate, Start),
}

impl ReplyFormat {
    /// `None` where the reply is free, or the server takes no constraint that could enforce this format.
    pub(crate) fn constraint(self, target: Target, tools: &Callable) -> Option<Constraint> {
        let grammar = match self {
            Self::Tagged(tags) if target.takes_grammar() => tags.lazy_grammar(tools),
            Self::Text | Self::ServerParsed | Self::Tagged(_) | Self::Unparsed => return None,
            Self::Envelope(envelope) => return Some(envelope.constraint(target, tools)),
            Self::Continued(call_syntax, start) => call_syntax.rest(tools, start)?,
            Self::Value(template, Start::Whole) => {
                let constraint = tools.iter().next()?.1.constraint(tools.strictness);
                let Constraint::Grammar(value) = constraint else { return Some(constraint.clone()) };
                let mut grammar = Grammar::new();
                let value = grammar.import(value);
                grammar.set_root(Expr::seq([template.empty_thought(), value]));
                grammar
            }
            Self::Value(_, start) => {
                Grammar::clone(&*tools.iter().next()?.1.grammar_in(&Syntax::JSON, start, tools.strictness)?)
            }
        };
        Some(Constraint::Grammar(grammar))
    }

    /// Whether the reply is constrained to the syntax of the model's family, from its first token.
    pub(crate) fn uses_family_syntax(self) -> bool {
        matches!(self, Self::Continued(..))
            || matches!(self, Self::Envelope(envelope) if envelope.call_syntax().is_some())
    }

    /// What the model must be told of this format beyond its prompt. No server shows the model a constraint.
    pub(crate) fn instruction(self) -> String {
        if let Self::Envelope(envelope) = self { envelope.instruction() } else { String::new() }
    }

    pub(crate) fn reader(self, tools: Arc<Toolset>, max_held_bytes: usize) -> Box<dyn ReplyReader> {
        match self {
            Self::Text | Self::Value(..) => Box::new(Verbatim),
            Self::ServerParsed => Box::new(CallScanner::new(tools, None, max_held_bytes)),
            Self::Tagged(tags) => Box::new(CallScanner::new(tools, Some(tags), max_held_bytes)),
            Self::Unparsed => Box::new(CallScanner::new(tools, None, max_held_bytes).in_place_of_parser()),
            Self::Envelope(envelope) => Box::new(EnvelopeReader::new(tools, envelope.call_syntax(), max_held_bytes)),
            Self::Continued(call_syntax, _) => Box::new(EnvelopeReader::new(tools, Some(call_syntax), max_held_bytes)),
        }
    }

    /// Whether the model may write any text, and so may think.
    pub(crate) fn leaves_text_free(self) -> bool {
        matches!(self, Self::Text | Self::ServerParsed | Self::Tagged(_) | Self::Unparsed)
    }

    /// Whether our reader takes the place of the server's parser, in a reply that is otherwise free.
    pub(crate) fn replaces_parser(self) -> bool {
        matches!(self, Self::Tagged(_) | Self::Unparsed)
    }
}

/// Splits the streamed text of one reply into text and calls. How the stream is cut up changes no text and no call.
pub(crate) trait ReplyReader: Send + Sync {
    fn push(&mut self, text: &str) -> Vec<ReplySegment>;

    /// Gives a call's deltas sooner and in smaller pieces, which takes more work.
    fn read_often(&mut self) {}

    /// Decides what is still held. `cut_off` is whether the token limit ended the generation.
    fn finish(&mut self, cut_off: bool) -> Vec<ReplySegment>;
}

struct Verbatim;

impl ReplyReader for Verbatim {
    fn push(&mut self, text: &str) -> Vec<ReplySegment> {
        vec![ReplySegment::Text(text.to_owned())]
    }

    fn finish(&mut self, _: bool) -> Vec<ReplySegment> {
        Vec::new()
    }
}
