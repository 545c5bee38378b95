//! The arguments of a faulty call that broke no rule, and the tool's schema without those that a retry keeps.

use std::sync::Arc;

use serde_json::Value;

use crate::compile::{Prepared, SchemaRole};
use crate::json::{Node, Pointer};
use crate::repair::Fault;
use crate::review::Setup;
use crate::schema::UnknownKeys;

pub(super) struct ValidArguments<'a> {
    pub(super) tool: &'a str,
    pub(super) members: Vec<&'a (String, Node)>,
    pub(super) rest: RestSchema,
}

pub(super) struct RestSchema {
    document: Value,
    unknown_keys: UnknownKeys,
}

impl<'a> ValidArguments<'a> {
    /// `None` unless the call has an object of arguments, for a tool that the retry may call.
    pub(super) fn of(fault: &'a Fault, setup: &Setup) -> Option<Self> {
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
    pub(super) fn remove(&mut self, key: &str) -> bool {
        let properties = self.document.get_mut("properties").and_then(Value::as_object_mut);
        let was_there = properties.is_some_and(|properties| properties.shift_remove(key).is_some());
        if let Some(required) = self.document.get_mut("required").and_then(Value::as_array_mut).filter(|_| was_there) {
            required.retain(|name| name != key);
        }
        was_there
    }

    pub(super) fn compile(self, setup: &Setup) -> Option<Arc<Prepared>> {
        (setup.prepare)(&self.document.to_string(), SchemaRole::Arguments, self.unknown_keys).ok()
    }
}
