//! The form of a reply that is constrained from its first token: calls, or where the model may choose, an answer.
//!
//! Calls are in the tags of the model's family where a grammar can hold those. Otherwise they are
//! `{"tool_calls": [{"name", "arguments"}]}`. Text is always `{"answer": "..."}`, since Ollama can only constrain JSON.

mod answer;
mod reader;

use serde_json::{Value, json};

pub(super) use reader::EnvelopeReader;

use super::family::{Tags, hermes};
use super::{Callable, Template};
use crate::compile::{Constraint, Target, embed};
use crate::grammar::{Expr, Grammar};

#[derive(Clone, Copy, Debug)]
enum Calls {
    Tagged(&'static Tags),
    List,
    /// One call may also stand alone. A model that sees a list tends to fill it, so prompted tools teach this form.
    OneOrList,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope {
    template: Template,
    calls: Calls,
    max_calls: usize,
    allows_text: bool,
}

impl Envelope {
    /// A small model that may go on calling often does, until the token limit.
    pub(crate) const MAX_CALLS: usize = 16;

    /// One or more calls, and no text. `prompted` is whether we, not the server, described the tools.
    pub(crate) fn new(target: Target, template: Template, prompted: bool) -> Self {
        let calls = match template.tags {
            _ if prompted => Calls::OneOrList,
            Some(tags) if target.takes_grammar() => Calls::Tagged(tags),
            _ => Calls::List,
        };
        Self { template, calls, max_calls: Self::MAX_CALLS, allows_text: false }
    }

    #[must_use]
    pub(crate) fn at_most(self, calls: usize) -> Self {
        Self { max_calls: self.max_calls.min(calls.max(1)), ..self }
    }

    #[must_use]
    pub(crate) fn allow_text(self, allows_text: bool) -> Self {
        Self { allows_text, ..self }
    }

    pub(super) fn tags(self) -> Option<&'static Tags> {
        if let Calls::Tagged(tags) = self.calls { Some(tags) } else { None }
    }

    pub(super) fn instruction(self) -> String {
        let list = r#" Reply with {"tool_calls": [{"name": ..., "arguments": {...}}]}."#;
        let answer = r#" Only if no tool can do it, reply with {"answer": "..."}."#;
        let applicable = [matches!(self.calls, Calls::List).then_some(list), self.allows_text.then_some(answer)];
        applicable.into_iter().flatten().collect()
    }

    pub(super) fn constraint(self, target: Target, tools: &Callable) -> Constraint {
        if target.takes_grammar() {
            Constraint::Grammar(self.grammar(tools))
        } else {
            Constraint::Schema(self.schema(target, tools))
        }
    }

    fn grammar(self, tools: &Callable) -> Grammar {
        let mut grammar = Grammar::new();
        let several = |item: Expr, separator: Expr| {
            Expr::seq([item.clone(), Expr::seq([separator, item]).repeat(0, Some(self.max_calls as u64 - 1))])
        };
        let mut replies = Vec::new();
        match self.calls {
            _ if tools.is_empty() => {}
            Calls::Tagged(tags) => replies.push(several(tags.call(&mut grammar, tools), Expr::literal("\n"))),
            Calls::List | Calls::OneOrList => {
                let call = hermes::grammar(&mut grammar, tools);
                let items = Expr::seq([Expr::space(), several(call.clone(), Expr::comma()), Expr::space()]);
                let list = [Expr::key("tool_calls"), Expr::literal("["), items, Expr::literal("]")];
                replies.push(Expr::object(Expr::seq(list)));
                replies.extend(matches!(self.calls, Calls::OneOrList).then_some(call));
            }
        }
        replies.extend(self.allows_text.then(|| Expr::object(Expr::seq([Expr::key("answer"), Expr::string()]))));
        grammar.set_root(Expr::seq([self.template.empty_thought(), Expr::alt(replies)]));
        grammar
    }

    fn schema(self, target: Target, tools: &Callable) -> Value {
        let schemas = tools.iter().filter_map(|(name, arguments)| match arguments {
            Constraint::Schema(schema) => Some((*name, schema)),
            Constraint::Grammar(_) => None,
        });
        let (names, arguments): (Vec<&str>, Vec<&Value>) = schemas.unzip();
        embed(&arguments, target, |arguments| {
            let call = |(name, arguments): (&&str, Value)| {
                object(json!({"name": {"type": "string", "enum": [name]}, "arguments": arguments}))
            };
            let calls: Vec<Value> = names.iter().zip(arguments).map(call).collect();
            let mut replies = Vec::new();
            if !calls.is_empty() {
                let list =
                    json!({"type": "array", "items": any_of(calls.clone()), "minItems": 1, "maxItems": self.max_calls});
                replies.push(object(json!({"tool_calls": list})));
            }
            if matches!(self.calls, Calls::OneOrList) {
                replies.extend(calls);
            }
            replies.extend(self.allows_text.then(|| object(json!({"answer": {"type": "string"}}))));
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
