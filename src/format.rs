//! How a model is asked to write its reply, and how that reply is read.
//!
//! One [`Format`] gives the constraint, the instruction and the reader, so the three cannot disagree.

mod arguments;
mod cursor;
mod envelope;
mod family;
mod piece;
pub(crate) mod prompted;
mod prose;
mod run;
mod scanner;
mod template;
#[cfg(test)]
mod tests;
mod wording;

use std::sync::Arc;

pub(crate) use envelope::Envelope;
use envelope::EnvelopeReader;
use family::Tags;
pub(crate) use piece::{CallDelta, Piece};
use scanner::Scanner;
pub(crate) use scanner::calls_ending_reasoning;
pub(crate) use template::{Template, after_empty_thought};

use crate::chat::Toolset;
use crate::compile::{Constraint, Target};
use crate::grammar::{Expr, Grammar};

/// The tools that a reply may call, each with the constraint of its arguments.
pub(crate) type Callable<'a> = [(&'a str, &'a Constraint)];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    /// Text alone, since no tool is on offer.
    Text,
    /// Text, and calls that the server parses. Our reader looks only for calls that leak into the text.
    ServerParsed,
    /// Text, and calls in the tags of the model's family. Our reader replaces the server's parser.
    Tagged(&'static Tags),
    /// Calls or an answer, constrained from the first token.
    Envelope(Envelope),
    /// One JSON value: structured output. Its constraint is the one entry of [`Callable`].
    Value(Template),
}

impl Format {
    /// `None` where the reply is free, or the server takes no constraint that could hold this format.
    pub(crate) fn constraint(self, target: Target, tools: &Callable) -> Option<Constraint> {
        match (self, tools) {
            (Self::Tagged(tags), _) if target.takes_grammar() => Some(Constraint::Grammar(tags.lazy_grammar(tools))),
            (Self::Envelope(envelope), _) => Some(envelope.constraint(target, tools)),
            (Self::Value(template), [(_, Constraint::Grammar(value))]) => {
                let mut grammar = Grammar::new();
                let value = grammar.import(value);
                grammar.set_root(Expr::seq([template.empty_thought(), value]));
                Some(Constraint::Grammar(grammar))
            }
            (Self::Value(_), [(_, schema)]) => Some((*schema).clone()),
            _ => None,
        }
    }

    /// What the model must be told of this format beyond its prompt. No server shows the model a constraint.
    pub(crate) fn instruction(self) -> String {
        if let Self::Envelope(envelope) = self { envelope.instruction() } else { String::new() }
    }

    pub(crate) fn reader(self, tools: Arc<Toolset>, max_held_bytes: usize) -> Box<dyn ReplyReader> {
        match self {
            Self::Text | Self::Value(_) => Box::new(Verbatim),
            Self::ServerParsed => Box::new(Scanner::new(tools, None, max_held_bytes)),
            Self::Tagged(tags) => Box::new(Scanner::new(tools, Some(tags), max_held_bytes)),
            Self::Envelope(envelope) => Box::new(EnvelopeReader::new(tools, envelope.tags(), max_held_bytes)),
        }
    }

    /// Whether the model may write any text, and so may think.
    pub(crate) fn leaves_text_free(self) -> bool {
        !matches!(self, Self::Envelope(_) | Self::Value(_))
    }
}

/// Splits the streamed text of one reply into text and calls. How the stream is cut up changes no text and no call.
pub(crate) trait ReplyReader: Send + Sync {
    fn push(&mut self, text: &str) -> Vec<Piece>;

    /// Decides what is still held. `cut_off` is whether the token limit ended the generation.
    fn finish(&mut self, cut_off: bool) -> Vec<Piece>;
}

struct Verbatim;

impl ReplyReader for Verbatim {
    fn push(&mut self, text: &str) -> Vec<Piece> {
        vec![Piece::Text(text.to_owned())]
    }

    fn finish(&mut self, _: bool) -> Vec<Piece> {
        Vec::new()
    }
}
