//! The valid arguments of a faulty call, which a retry keeps. One bad key must not make the model write a whole file
//! again.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::compile::{Prepared, SchemaRole};
use crate::generation::UncheckedCall;
use crate::json::{Fields, Node, Pointer, to_raw};
use crate::repair::Fault;
use crate::review::Setup;
use crate::review::argument::is_authored;
use crate::review::calls::FaultyCall;
use crate::schema::{UnknownKeys, Violation};

/// Below this, writing a value again takes a few seconds at most, and lets the model reconsider it.
const MIN_BYTES: usize = 512;

/// Long, valid arguments that the retry is told to leave out, and that are put back afterwards.
#[derive(Debug)]
pub(in crate::review) struct KeptArguments {
    pub(in crate::review) tool: String,
    pub(in crate::review) arguments: Fields,
    /// The tool's schema without the kept arguments.
    pub(in crate::review) rest: Arc<Prepared>,
}

impl KeptArguments {
    pub(in crate::review) fn of(faulty: &FaultyCall, setup: &Setup) -> Option<Self> {
        if faulty.fault().written.arguments.len() < MIN_BYTES {
            return None;
        }
        let ValidArguments { tool, members, mut rest } = ValidArguments::of(faulty.fault(), setup)?;
        let written = Fields::parse(faulty.fault().written.arguments.as_bytes()).unwrap_or_default();
        let mut arguments = Fields::default();
        for (key, value) in members {
            let text = value.to_string();
            if text.len() < MIN_BYTES || !rest.remove(key) {
                continue;
            }
            // The model's own spelling of the value, unless a repair changed it.
            match written.raw(key).filter(|raw| Node::parse(raw.get()).is_ok_and(|node| node == *value)) {
                Some(raw) => arguments.set(key, raw),
                None => arguments.set_raw(key, RawValue::from_string(text).ok()?),
            }
        }
        if arguments.is_empty() {
            return None;
        }
        Some(Self { tool: tool.to_owned(), arguments, rest: rest.compile(setup)? })
    }

    /// Adds the kept arguments to the retried call, unless the model turned to another tool or wrote several.
    pub(in crate::review) fn restore(&self, calls: &mut [UncheckedCall]) {
        let mut calls = calls.iter_mut().map(|retry| &mut retry.call).filter(|call| call.name == self.tool);
        if let (Some(call), None) = (calls.next(), calls.next())
            && let Ok(mut arguments) = Fields::parse(call.arguments.as_bytes())
        {
            arguments.extend(self.arguments.clone());
            to_raw(&arguments).get().clone_into(&mut call.arguments);
        }
    }
}

/// Valid arguments that open the retry as its prefill, so that the model writes only the others.
pub(super) struct PrefilledArguments<'a> {
    pub(super) tool: &'a str,
    pub(super) kept: Vec<(String, Node)>,
    /// The tool's schema without the kept arguments.
    pub(super) rest: Arc<Prepared>,
}

impl<'a> PrefilledArguments<'a> {
    /// Only for values that are the model's own to write. A prefill leaves the model no way to ask the user or to split
    /// its call, so it would force a change of any other value, or invent one.
    pub(super) fn of(faulty: &'a FaultyCall, setup: &Setup) -> Option<Self> {
        let fault = faulty.fault();
        let is_own = |it: &Violation| match it.keyword {
            "type" | Violation::SYNTAX | Violation::SAFEGUARD => false,
            Violation::MISSING_KEY => it.pointer.last().is_some_and(|key| is_authored(&key.decoded(), "")),
            _ => !it.pointer.is_root(),
        };
        if !fault.violations.iter().all(is_own) || faulty.has_protected_value(setup) {
            return None;
        }
        let ValidArguments { tool, members, mut rest } = ValidArguments::of(fault, setup)?;
        if !members.iter().all(|(key, _)| rest.remove(key)) {
            return None;
        }
        Some(Self { tool, kept: members.into_iter().cloned().collect(), rest: rest.compile(setup)? })
    }
}

/// The arguments of a faulty call that broke no rule.
struct ValidArguments<'a> {
    tool: &'a str,
    members: Vec<&'a (String, Node)>,
    rest: RestSchema,
}

/// A tool's schema, from which the kept arguments are removed.
struct RestSchema {
    document: Value,
    unknown_keys: UnknownKeys,
}

impl<'a> ValidArguments<'a> {
    /// `None` unless the call has an object of arguments, for a tool that the retry may call.
    fn of(fault: &'a Fault, setup: &Setup) -> Option<Self> {
        let (Some(tool), Some(Node::Object(members))) = (&fault.tool, &fault.arguments) else { return None };
        if setup.offer.forced_tool().is_some_and(|forced| forced != tool) {
            return None;
        }
        let schema = &setup.offer.tools.get(tool)?.prepared.schema;
        let is_valid = |(key, _): &&(String, Node)| {
            let place = Pointer::from_tokens([key]);
            !fault.violations.iter().any(|violation| violation.pointer.starts_with(&place))
        };
        let rest = RestSchema { document: schema.document().clone(), unknown_keys: schema.unknown_keys() };
        Some(Self { tool, members: members.iter().filter(is_valid).collect(), rest })
    }
}

impl RestSchema {
    /// Returns whether the schema's root had that property. One that is declared elsewhere must be written again.
    fn remove(&mut self, key: &str) -> bool {
        let properties = self.document.get_mut("properties").and_then(Value::as_object_mut);
        let was_there = properties.is_some_and(|properties| properties.shift_remove(key).is_some());
        if let Some(required) = self.document.get_mut("required").and_then(Value::as_array_mut).filter(|_| was_there) {
            required.retain(|name| name != key);
        }
        was_there
    }

    fn compile(self, setup: &Setup) -> Option<Arc<Prepared>> {
        (setup.prepare)(&self.document.to_string(), SchemaRole::Arguments, self.unknown_keys).ok()
    }
}
