//! The stage alone: what each kind of server is shown, and that a conversation's prompts extend one another.

mod refused_settings;
mod requirements;
mod tools;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Composed, Conditions, PromptTool, Requirements, UnlistedCalls, compose, functions};
use crate::chat::{History, Request, ToolSpec};
use crate::compile::{Cache, Prepared, SchemaRole, Target};
use crate::json::{Quoted, to_raw};
use crate::schema::UnknownKeys;

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn assistant(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

/// Each call is an id and a tool.
fn calls(calls: &[(&str, &str)]) -> Value {
    let call =
        |(id, name): &(_, _)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}});
    json!({"role": "assistant", "content": "", "tool_calls": calls.iter().map(call).collect::<Vec<_>>()})
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

struct Case {
    request: Request,
    tools: Vec<(ToolSpec, Arc<Prepared>)>,
    conditions: Conditions,
}

/// A prompt as the server gets it.
struct Sent {
    messages: Vec<Value>,
    tools: Vec<Value>,
    composed: Composed,
}

impl Case {
    fn new() -> Self {
        let conditions = Conditions {
            context: Some(8192),
            max_tool_tokens: None,
            unlisted_calls: UnlistedCalls::Read,
            requirements: Requirements::empty(),
            is_prompted: false,
            searches: Vec::new(),
        };
        Self { request: Request::default(), tools: Vec::new(), conditions }
    }

    /// A tool of about 200 tokens, whose whole definition alone has the words `NAME in full`.
    fn add_tool(&mut self, name: &str, sentence: &str) -> &mut ToolSpec {
        let description = format!("{name} in full.{}", " Lorem ipsum.".repeat(45));
        let schema = json!({"type": "object", "properties": {"id": {"type": "string", "description": description}}});
        let prepared =
            Cache::new(0).compile(&schema.to_string(), SchemaRole::Arguments, Target::Generic, UnknownKeys::Reject);
        let spec = ToolSpec { name: name.to_owned(), description: Some(Quoted::from(sentence)), ..ToolSpec::default() };
        self.tools.push((spec, prepared.unwrap()));
        &mut self.tools.last_mut().unwrap().0
    }

    fn send(&self, messages: &[Value]) -> Sent {
        let history = History::of_json(messages);
        let request = Request { history: history.into(), ..self.request.clone() };
        let tools: Vec<_> =
            self.tools.iter().map(|(spec, prepared)| PromptTool { name: &spec.name, spec, prepared }).collect();
        let composed = compose(&request, &tools, &self.conditions).unwrap();
        let lists_seen = self.conditions.unlisted_calls == UnlistedCalls::Lost;
        let listed = functions(&tools, composed.shortlist.as_ref(), lists_seen, PromptTool::whole);
        let messages = composed.history.raw().iter().map(|raw| serde_json::to_value(raw).unwrap()).collect();
        Sent { messages, tools: listed.iter().map(|it| serde_json::to_value(it).unwrap()).collect(), composed }
    }
}
