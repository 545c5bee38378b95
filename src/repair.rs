//! Validates a call, and repairs it where its schema leaves one sensible reading.
//!
//! A valid call costs one parse and one validation, and is never touched. Every other goes through [`tool_name`],
//! [`syntax`] and [`arguments`], and is then validated again as text, so no rule here can let an invalid call through.
//! What the rules must get right is meaning: a wrong guess runs the wrong command, while a refusal costs only a retry.

mod arguments;
mod key_names;
mod syntax;
#[cfg(test)]
pub(crate) mod tests;
mod tool_name;

use std::collections::HashSet;

use serde::Serialize;

use arguments::ArgumentRepairer;
pub(crate) use tool_name::may_name_a_tool;

use crate::chat::{Call, Tool, Toolset};
use crate::json::{Node, Pointer, SyntaxError};
use crate::schema::{Schema, Violation, listing};

/// Whether a faulty call may be edited.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Mode {
    #[default]
    Repair,
    CheckOnly,
}

/// What may be done with a call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CallVerdict {
    /// Deliver the very same bytes, which hold these arguments.
    Valid(Node),
    /// Each of `calls` is valid. Objects that were run together give several.
    Repaired {
        calls: Vec<Call>,
        edits: Vec<Edit>,
    },
    Faulty(Fault),
}

/// A call that only the model can put right.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fault {
    /// The offered tool that was meant, if that is known.
    pub(crate) tool: Option<String>,
    /// As far as they were repaired, if they read as one value.
    pub(crate) arguments: Option<Node>,
    /// Never empty.
    pub(crate) violations: Vec<Violation>,
    /// The call as the model wrote it.
    pub(crate) written: Call,
}

/// Validates `call`, and repairs it if `mode` allows.
pub(crate) fn review(call: &Call, tools: &Toolset, mode: Mode) -> CallVerdict {
    let fault = |tool: Option<&Tool>, arguments, violations| {
        CallVerdict::Faulty(Fault {
            tool: tool.map(|it| it.name.clone()),
            arguments,
            violations,
            written: call.clone(),
        })
    };
    let as_written = || syntax::arguments(&call.arguments).ok().and_then(|read| only(read.values));
    let named = tools.get(&call.name);
    let violations = match named.map(|tool| check_arguments(&call.arguments, &tool.schema)) {
        Some(Ok(arguments)) => return CallVerdict::Valid(arguments),
        Some(Err(violations)) => violations,
        None => vec![unknown_tool(tools)],
    };
    let meant = named
        .or_else(|| tool_name::resolve(&call.name, tools))
        .or_else(|| tool_name::inside(&call.name, &as_written()?, tools));
    let Some(tool) = meant.filter(|_| mode == Mode::Repair) else { return fault(meant, as_written(), violations) };

    let syntax::ParsedValues { mut values, mut edits } = match syntax::arguments(&call.arguments) {
        Ok(reading) => reading,
        Err(violation) => return fault(meant, None, vec![violation]),
    };
    if named.is_none() {
        edits.insert(0, Edit::at_root(EditKind::ToolName));
    }
    let mut repairer = ArgumentRepairer::for_call(&tool.name, tools);
    for value in &mut values {
        repairer.repair(value, &tool.schema);
    }
    edits.extend(repairer.edits);
    let calls: Vec<_> = values.iter().map(|value| Call::new(&tool.name, value.to_string())).collect();
    match calls.iter().find_map(|it| check_arguments(&it.arguments, &tool.schema).err()) {
        Some(violations) => fault(meant, only(values), violations),
        None if edits == [Edit::at_root(EditKind::ToolName)] => {
            CallVerdict::Repaired { calls: vec![Call::new(&tool.name, &call.arguments)], edits }
        }
        None => CallVerdict::Repaired { calls, edits },
    }
}

/// [`review`] for a whole reply that must be one JSON value. It counts as a call to a tool with an empty name.
pub(crate) fn review_value(text: &str, schema: &Schema, mode: Mode) -> CallVerdict {
    let fault = |arguments, violations| {
        CallVerdict::Faulty(Fault { tool: Some(String::new()), arguments, violations, written: Call::new("", text) })
    };
    let violations = match check_text(text, schema) {
        Ok(value) => return CallVerdict::Valid(value),
        Err(violations) if mode == Mode::CheckOnly => return fault(Node::parse(text).ok(), violations),
        Err(violations) => violations,
    };
    let syntax::ParsedValues { values, mut edits } = match syntax::values(text) {
        Ok(reading) => reading,
        Err(violation) => return fault(None, vec![violation]),
    };
    let Some(mut value) = only(values) else { return fault(None, violations) };
    let mut repairer = ArgumentRepairer::default();
    repairer.repair(&mut value, schema);
    edits.extend(repairer.edits);
    let call = Call::new("", value.to_string());
    match check_text(&call.arguments, schema) {
        Ok(_) => CallVerdict::Repaired { calls: vec![call], edits },
        Err(violations) => fault(Some(value), violations),
    }
}

/// Makes every edit to `arguments` that a call to `tool` would get, whether or not they are then valid.
pub(crate) fn repair_for(tool: &Tool, tools: &Toolset, arguments: &mut Node) {
    ArgumentRepairer::for_call(&tool.name, tools).repair(arguments, &tool.schema);
}

/// Parses and validates arguments. Clients take only an object, whatever the schema allows.
fn check_arguments(text: &str, schema: &Schema) -> Result<Node, Vec<Violation>> {
    if !text.trim_start().starts_with('{') && Node::parse(text).is_ok() {
        return Err(vec![Violation::new(Pointer::root(), "type", "the arguments must be a JSON object")]);
    }
    check_text(text, schema)
}

fn check_text(text: &str, schema: &Schema) -> Result<Node, Vec<Violation>> {
    let value = Node::parse(text).map_err(|error| vec![not_json(error)])?;
    let violations: Vec<_> = ambiguity(&value).into_iter().chain(schema.check(&value.to_value())).collect();
    if violations.is_empty() { Ok(value) } else { Err(violations) }
}

/// The first repeated key, or number beyond the range of a float. A client may read either otherwise than our validator.
fn ambiguity(node: &Node) -> Option<Violation> {
    let here = |rule| Some(Violation::new(Pointer::root(), Violation::SYNTAX, rule));
    let (step, mut found): (jsonptr::Token, _) = match node {
        Node::Number(text) if !text.parse().is_ok_and(f64::is_finite) => {
            return here("the number is too large to be read");
        }
        Node::Array(items) => items.iter().enumerate().find_map(|(at, it)| ambiguity(it).map(|it| (at.into(), it)))?,
        Node::Object(members) => {
            let mut seen = HashSet::new();
            members.iter().find_map(|(key, value)| {
                let found = if seen.insert(key) { ambiguity(value) } else { here("this key must appear only once") };
                found.map(|found| (key.into(), found))
            })?
        }
        _ => return None,
    };
    found.pointer.push_front(step);
    Some(found)
}

fn not_json(error: SyntaxError) -> Violation {
    Violation::new(Pointer::root(), Violation::SYNTAX, format!("not valid JSON: {error}"))
}

fn unknown_tool(tools: &Toolset) -> Violation {
    let names = listing(tools.iter().map(|tool| &tool.name));
    let offer = if names.is_empty() { "none is on offer".to_owned() } else { format!("the tools are {names}") };
    Violation::new(Pointer::root(), Violation::NAME, format!("unknown tool; {offer}"))
}

/// The item, if there is exactly one. Most rules of repair end in this.
pub(crate) fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}

/// One change to a call.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub(crate) struct Edit {
    pub(crate) kind: EditKind,
    /// Into the repaired arguments. For a key that was removed, where it stood.
    pub(crate) pointer: Pointer,
}

impl Edit {
    fn at_root(kind: EditKind) -> Self {
        Self { kind, pointer: Pointer::root() }
    }
}

/// `docs/replies.md` has an example of each kind.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum EditKind {
    ToolName,
    Syntax,
    EmptyArguments,
    SplitCalls,
    DropRepeat,
    DecodeJson,
    Unwrap,
    RenameKey,
    NestKey,
    DropEmpty,
    DropDefault,
    DropEcho,
    ParseString,
    Stringify,
    WrapInList,
    EnumSpelling,
    AsciiForm,
}
