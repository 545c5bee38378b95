//! The form of a reply that is constrained from its first token: calls, or where the model may choose, an answer.
//!
//! Calls are in the form of the model's family where a grammar can enforce that. Otherwise they are
//! `{"tool_calls": [{"name", "arguments"}]}`. Text is always `{"answer": "..."}`, since some servers take only
//! JSON Schemas.

mod reader;

use serde_json::{Value, json};

pub(super) use reader::EnvelopeReader;

use super::call_syntax::CallSyntax;
use super::family::hermes;
use super::{Callable, ChatTemplate};
use crate::compile::{Constraint, Target, embed};
use crate::gbnf::{Expr, Grammar};

#[derive(Clone, Copy, Debug)]
enum CallLayout {
    Family(&'static CallSyntax),
    List,
    /// One call may also stand alone. A model that sees a list tends to fill it, so prompted tools teach this form.
    OneOrList,
    /// The reply can only be an answer.
    None,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope {
    template: ChatTemplate,
    calls: CallLayout,
    max_calls: usize,
    /// The first call is to one of so many of the tools, counted from the first.
    leading: usize,
    allows_text: bool,
    /// Whether the opening brace is prefilled.
    is_opened: bool,
    arguments_key: &'static str,
}

impl Envelope {
    /// A small model that may go on calling often does, until the token limit.
    pub(crate) const MAX_CALLS: usize = 16;

    /// One or more calls, and no text. `prompted` is whether we, not the server, described the tools.
    pub(crate) fn new(target: Target, template: ChatTemplate, prompted: bool) -> Self {
        let calls = match template.call_syntax {
            _ if prompted => CallLayout::OneOrList,
            Some(call_syntax) if target.takes_grammar() => CallLayout::Family(call_syntax),
            _ => CallLayout::List,
        };
        Self {
            template,
            calls,
            max_calls: Self::MAX_CALLS,
            leading: usize::MAX,
            allows_text: false,
            is_opened: false,
            arguments_key: "arguments",
        }
    }

    #[must_use]
    pub(crate) fn at_most(self, calls: usize) -> Self {
        Self { max_calls: self.max_calls.min(calls.max(1)), ..self }
    }

    #[must_use]
    pub(crate) fn allow_text(self, allows_text: bool) -> Self {
        Self { allows_text, ..self }
    }

    /// Limits the first call to the first `count` tools. Only for calls in a family's own form.
    #[must_use]
    pub(crate) fn led_by(self, count: usize) -> Self {
        Self { leading: count, ..self }
    }

    #[must_use]
    pub(crate) fn without_calls(self) -> Self {
        Self { calls: CallLayout::None, allows_text: true, ..self }
    }

    /// The most calls that a reply may have, and whether it may be text.
    pub(crate) fn bounds(self) -> (usize, bool) {
        (self.max_calls, self.allows_text)
    }

    /// Where the server `sorts_keys`, `arguments` would come before `name`, and its first key would pick the tool.
    #[must_use]
    pub(crate) fn sorted(self, sorts_keys: bool) -> Self {
        if sorts_keys { Self { arguments_key: "parameters", ..self } } else { self }
    }

    /// Only for a list of calls, with the reply's opening brace prefilled.
    #[must_use]
    pub(crate) fn opened(self) -> Self {
        Self { is_opened: true, ..self }
    }

    pub(super) fn call_syntax(self) -> Option<&'static CallSyntax> {
        if let CallLayout::Family(call_syntax) = self.calls { Some(call_syntax) } else { None }
    }

    pub(super) fn instruction(self) -> String {
        if matches!(self.calls, CallLayout::None) {
            return r#" Reply with {"answer": "..."}."#.to_owned();
        }
        let list = format!(r#" Reply with {{"tool_calls": [{{"name": ..., "{}": {{...}}}}]}}."#, self.arguments_key);
        let answer = r#" Only if no tool can do it, reply with {"answer": "..."}."#;
        let applicable =
            [matches!(self.calls, CallLayout::List).then_some(list.as_str()), self.allows_text.then_some(answer)];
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
        let (start, brace) = if self.is_opened { (Expr::empty(), "") } else { (self.template.empty_thought(), "{") };
        let object = |key: &str, value: Expr| {
            Expr::seq([Expr::literal(brace), Expr::space(), Expr::key(key), value, Expr::space(), Expr::literal("}")])
        };
        let mut replies = Vec::new();
        match self.calls {
            _ if tools.tools.is_empty() => {}
            CallLayout::None => {}
            CallLayout::Family(call_syntax) => {
                replies.push(call_syntax.calls(&mut grammar, tools, self.leading, self.max_calls));
            }
            CallLayout::List | CallLayout::OneOrList => {
                let call = hermes::grammar(&mut grammar, tools);
                let more = Expr::seq([Expr::comma(), call.clone()]).repeat(0, Some(self.max_calls as u64 - 1));
                let list = [Expr::literal("["), Expr::space(), call.clone(), more, Expr::space(), Expr::literal("]")];
                replies.push(object("tool_calls", Expr::seq(list)));
                replies.extend(matches!(self.calls, CallLayout::OneOrList).then_some(call));
            }
        }
        replies.extend(self.allows_text.then(|| object("answer", Expr::string())));
        grammar.set_root(Expr::seq([start, Expr::alt(replies)]));
        grammar
    }

    fn schema(self, target: Target, tools: &Callable) -> Value {
        let (names, arguments): (Vec<&str>, Vec<&Value>) = tools.schemas().unzip();
        embed(&arguments, target, |arguments| {
            let call = |(name, arguments): (&&str, Value)| {
                object(json!({"name": {"type": "string", "enum": [name]}, (self.arguments_key): arguments}))
            };
            let calls: Vec<Value> = names.iter().zip(arguments).map(call).collect();
            let mut replies = Vec::new();
            if !calls.is_empty() {
                let list =
                    json!({"type": "array", "items": any_of(calls.clone()), "minItems": 1, "maxItems": self.max_calls});
                replies.push(object(json!({"tool_calls": list})));
            }
            if matches!(self.calls, CallLayout::OneOrList) {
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
