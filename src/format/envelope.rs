//! The form of a constrained reply: calls, or where the model may choose, an answer in words.
//!
//! Calls are in the model's own syntax where we know it and have a grammar to hold it to. Otherwise they are
//! `{"tool_calls": [{"name", "arguments"}]}`. Words are always `{"answer": "..."}`, since Ollama can only constrain JSON.

mod answer;
mod gbnf;
mod reader;

use serde_json::{Value, json};

pub(crate) use reader::EnvelopeReader;

use super::Template;
use crate::compile::{Constraint, Target, embed};
use crate::grammar::{Expr, Grammar};

/// A small model that may go on calling often does, until the token limit.
const MAX_CALLS: u64 = 16;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Form {
    Hermes,
    List,
    /// One call may also stand alone. A model that sees a list tends to fill it, so prompted tools teach this form.
    CallOrList,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope {
    target: Target,
    template: Template,
    form: Form,
    max_calls: u64,
    words: bool,
}

impl Envelope {
    /// One or more calls, and no words. `prompted` is whether we, not the server, described the tools.
    pub(crate) fn new(target: Target, template: Template, prompted: bool) -> Self {
        let form = match (prompted, template.hermes) {
            (true, _) => Form::CallOrList,
            (false, true) => Form::Hermes,
            (false, false) => Form::List,
        };
        Self { target, template, form, max_calls: MAX_CALLS, words: false }
    }

    #[must_use]
    pub(crate) fn at_most(self, calls: usize) -> Self {
        Self { max_calls: self.max_calls.min(calls.max(1) as u64), ..self }
    }

    #[must_use]
    pub(crate) fn or_words(self, words: bool) -> Self {
        Self { words, ..self }
    }

    /// How to write this form, as far as the prompt has not told the model yet. No server shows it the constraint.
    pub(crate) fn instruction(self) -> String {
        let calls = r#" Reply with {"tool_calls": [{"name": ..., "arguments": {...}}]}."#;
        let words = r#" Only if no tool can do it, reply with {"answer": "..."}."#;
        [(self.form == Form::List, calls), (self.words, words)]
            .into_iter()
            .filter_map(|(applies, text)| applies.then_some(text))
            .collect()
    }

    /// The constraint for a reply that calls these tools. Each has a name and the constraint of its arguments.
    pub(crate) fn around(self, tools: &[(&str, &Constraint)]) -> Constraint {
        let (mut grammars, mut schemas) = (Vec::new(), Vec::new());
        for &(name, constraint) in tools {
            match constraint {
                Constraint::Grammar(grammar) => grammars.push((name, grammar)),
                Constraint::Schema(schema) => schemas.push((name, schema)),
            }
        }
        match self.target {
            Target::LlamaCpp => Constraint::Grammar(gbnf::reply(self, &grammars)),
            _ => Constraint::Schema(self.schema(&schemas)),
        }
    }

    /// The constraint for a draft: any words, and from the tag that opens a call, only a call to one of these tools.
    /// `None` where the server takes no grammar, or we do not know how the model opens a call.
    pub(crate) fn within_draft(self, tools: &[(&str, &Constraint)]) -> Option<Constraint> {
        if self.form != Form::Hermes {
            return None;
        }
        let grammars = tools.iter().map(|&(name, constraint)| match constraint {
            Constraint::Grammar(grammar) => Some((name, grammar)),
            Constraint::Schema(_) => None,
        });
        Some(Constraint::Grammar(gbnf::draft(&grammars.collect::<Option<Vec<_>>>()?)))
    }

    /// The constraint for a reply that is one JSON value and nothing else.
    pub(crate) fn bare(self, value: &Constraint) -> Constraint {
        let Constraint::Grammar(value) = value else { return value.clone() };
        let mut grammar = Grammar::new();
        let value = grammar.import(value);
        grammar.set_root(Expr::seq([self.template.empty_thought(), value]));
        Constraint::Grammar(grammar)
    }

    fn schema(self, tools: &[(&str, &Value)]) -> Value {
        let arguments: Vec<&Value> = tools.iter().map(|(_, arguments)| *arguments).collect();
        embed(&arguments, self.target, |arguments| {
            let call = |((name, _), arguments): (&(&str, _), Value)| {
                object(json!({"name": {"type": "string", "enum": [name]}, "arguments": arguments}))
            };
            let calls: Vec<Value> = tools.iter().zip(arguments).map(call).collect();
            let mut replies = Vec::new();
            if !calls.is_empty() {
                let list =
                    json!({"type": "array", "items": any_of(calls.clone()), "minItems": 1, "maxItems": self.max_calls});
                replies.push(object(json!({"tool_calls": list})));
            }
            if self.form == Form::CallOrList {
                replies.extend(calls);
            }
            replies.extend(self.words.then(|| object(json!({"answer": {"type": "string"}}))));
            any_of(replies)
        })
    }
}

/// An object with exactly these properties.
fn object(properties: Value) -> Value {
    let required: Vec<String> = properties.as_object().into_iter().flat_map(|map| map.keys().cloned()).collect();
    let mut schema = json!({"type": "object", "properties": null, "required": required, "additionalProperties": false});
    schema["properties"] = properties;
    schema
}

/// A lone branch stands by itself, since some servers refuse every union.
fn any_of(branches: Vec<Value>) -> Value {
    <[Value; 1]>::try_from(branches).map_or_else(|branches| json!({"anyOf": branches}), |[only]| only)
}

#[cfg(test)]
mod tests;
