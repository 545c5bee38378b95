//! Drives [`Turn`] from tables, with no process and no socket.

mod calls;
mod evidence;
mod plans;
mod revisions;
mod streamed;

use std::sync::Arc;

use serde_json::{Value, json};

use super::Turn;
use crate::chat::{ApiError, Call, Choice, Finish, History, Input, Request, ToolSpec, Wire};
use crate::compile::{Cache, Target};
use crate::format::ChatTemplate;
use crate::generation::{
    CallEnforcement, GenerationError, ModelProfile, Output, OutputPart, OwnGrammar, Plan, Profiles, ServerProfile,
};
use crate::json::{Fields, to_raw};
use crate::prompt::UnlistedCalls;
use crate::record::TurnOutcome;

const GOOD: &str = r#"add {"a": 31, "b": 11}"#;
/// No edit can repair this: which value is `a`?
const BAD: &str = r#"add {"x": 31, "y": 11}"#;

/// What one generation gives.
#[derive(Clone)]
enum Says {
    /// Calls that the server has parsed, each as a name, a space and the arguments.
    Calls(Vec<String>),
    Text(String),
    Fails(fn(ApiError) -> GenerationError),
}

fn calls(calls: &[&str]) -> Says {
    Says::Calls(calls.iter().map(|call| (*call).to_owned()).collect())
}

fn envelope(calls: &[&str]) -> Says {
    let entry = |call: &&str| {
        let (name, arguments) = call.split_once(' ').unwrap();
        format!(r#"{{"name": "{name}", "arguments": {arguments}}}"#)
    };
    Says::Text(format!(r#"{{"tool_calls": [{}]}}"#, calls.iter().map(entry).collect::<Vec<_>>().join(", ")))
}

fn answer(text: &str) -> Says {
    Says::Text(json!({"answer": text}).to_string())
}

struct Case {
    request: Request,
    profiles: Profiles,
    flags: &'static [&'static str],
    /// The model's answer to every question.
    confirms: bool,
}

struct Ended {
    questions: usize,
    plans: Vec<Arc<Plan>>,
    reply: Choice,
    error: Option<ApiError>,
    /// The kind of each change.
    changes: Vec<&'static str>,
    outcome: TurnOutcome,
}

fn history(messages: &[Value]) -> Arc<History> {
    History::of_json(messages).into()
}

impl Case {
    /// A server that takes a grammar, a model that we know nothing about, and three tools.
    fn new(user: &str) -> Self {
        let tool = |name: &str, properties: Value, required: &[&str]| ToolSpec {
            name: name.to_owned(),
            parameters: Some(to_raw(&json!({"properties": properties, "required": required}))),
            ..ToolSpec::default()
        };
        let (number, string) = (json!({"type": "number"}), json!({"type": "string"}));
        let payment =
            json!({"to": string, "amount": {"type": "number", "maximum": 1000}, "currency": {"enum": ["EUR", "USD"]}});
        let tools = vec![
            tool("add", json!({"a": number, "b": number}), &["a", "b"]),
            tool("pay", payment, &["to", "amount"]),
            tool("sum", json!({"values": {"type": "array", "items": number}}), &["values"]),
        ];
        let request =
            Request { history: history(&[json!({"role": "user", "content": user})]), tools, ..Request::default() };
        let server = ServerProfile {
            target: Target::LlamaCpp,
            own_grammar: OwnGrammar::AllTools,
            parses_calls: true,
            continues_prefill: true,
            sorts_keys: false,
            takes_thinking_budget: true,
            enforcement: CallEnforcement::Constraint,
            unlisted_calls: UnlistedCalls::AsText,
            takes_json_mode: true,
        };
        Self { request, profiles: Profiles { server, model: ModelProfile::default() }, flags: &[], confirms: true }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// A case with one tool. A key that ends in `!` is required.
    fn of_tool(user: &str, name: &str, properties: &Value) -> Self {
        let keys = properties.as_object().unwrap();
        let required: Vec<_> = keys.keys().filter_map(|key| key.strip_suffix('!')).collect();
        let properties: serde_json::Map<_, _> =
            keys.iter().map(|(key, it)| (key.replace('!', ""), it.clone())).collect();
        let parameters = Some(to_raw(&json!({"properties": properties, "required": required})));
        Self::new(user).with(|case| {
            case.request.tools.insert(0, ToolSpec { name: name.into(), parameters, ..ToolSpec::default() });
        })
    }

    /// Puts messages before the user's last. Each is a role and a text.
    fn after(self, earlier: &[(&str, &str)]) -> Self {
        let earlier =
            earlier.iter().map(|(role, content)| Fields::default().with("role", role).with("content", content));
        let messages = earlier.chain(self.request.history.raw().iter().cloned()).collect();
        self.with(|case| case.request.history = History::new(Wire::OPENAI, messages, Vec::new()).into())
    }

    fn hermes(self) -> Self {
        self.with(|case| case.profiles.model.template = ChatTemplate::read("<tool_call> arguments"))
    }

    fn start(self) -> Turn {
        let (cache, target) = (Cache::new(1 << 20), self.profiles.server.target);
        let prepare = Arc::new(move |text: &str, role, keys| cache.compile(text, role, target, keys));
        let policy = crate::config::tests::of_flags(self.flags).unwrap().policy;
        Turn::new(self.request, self.profiles, policy, "id", prepare).unwrap()
    }

    /// Fails unless the turn takes exactly the generations of `script`, beside any questions.
    #[track_caller]
    fn run(self, script: &[Says]) -> Ended {
        let mut script = script.iter();
        let ended = self.run_until_done(|_| script.next().expect("the turn wants one more generation").clone());
        assert!(script.next().is_none(), "the turn ended early, with the error {:?}", ended.error);
        ended
    }

    fn run_until_done(self, mut model: impl FnMut(&Plan) -> Says) -> Ended {
        let (confirms, mut questions) = (self.confirms, 0);
        let (mut turn, mut plans, mut reply, mut error) = (self.start(), Vec::new(), Choice::default(), None);
        while let Some(plan) = error.is_none().then(|| turn.next_plan()).flatten() {
            let says = if plan.is_question {
                questions += 1;
                Says::Text(if confirms { "Yes" } else { "No" }.into())
            } else {
                plans.push(plan.clone());
                model(&plan)
            };
            let (parts, result) = match says {
                Says::Calls(calls) => {
                    let calls = calls.iter().filter_map(|call| call.split_once(' '));
                    (
                        calls.map(|(name, arguments)| OutputPart::whole_call(Call::new(name, arguments))).collect(),
                        Ok(()),
                    )
                }
                Says::Text(text) => (vec![OutputPart::Text(text)], Ok(())),
                Says::Fails(failure) => (Vec::new(), Err(failure(ApiError::bad_gateway("no")))),
            };
            for part in parts.into_iter().chain(result.is_ok().then_some(OutputPart::Finish(Finish::Stop))) {
                let _ = turn.push(Output::Choice(0, part)).unwrap();
            }
            error = turn.conclude(result).err();
            turn.take_events().into_iter().for_each(|(_, event)| reply.push(event));
        }
        let changes = turn.record.changes.iter().map(|change| change.kind.as_str()).collect();
        Ended { questions, plans, reply, error, changes, outcome: turn.record.worst_change() }
    }
}

impl Ended {
    /// The arguments of each call.
    fn arguments(&self) -> Vec<Value> {
        self.calls().iter().map(|call| serde_json::from_str(call.split_once(' ').unwrap().1).unwrap()).collect()
    }

    fn calls(&self) -> Vec<String> {
        let delivered = self.reply.calls.iter().map(|call| {
            let (Input::Json(arguments) | Input::Text(arguments)) = &call.input;
            format!("{} {arguments}", call.name)
        });
        delivered.collect()
    }
}
