//! The long, valid arguments of a faulty call. One bad key must not make the model write a whole file again.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::compile::{Prepared, Role};
use crate::generation::UncheckedCall;
use crate::json::{Fields, Node, Pointer, to_raw};
use crate::turn::Setup;
use crate::turn::call_list::Faulty;

/// Below this, writing a value again takes a few seconds at most, and lets the model reconsider it.
const MIN_BYTES: usize = 512;

#[derive(Debug)]
pub(in crate::turn) struct CarryOver {
    pub(in crate::turn) tool: String,
    pub(in crate::turn) arguments: Fields,
    /// The tool's schema without the kept arguments.
    pub(in crate::turn) rest: Arc<Prepared>,
}

impl CarryOver {
    pub(in crate::turn) fn of(faulty: &Faulty, setup: &Setup) -> Option<Self> {
        let offer = &setup.offer;
        let (Some(tool), Some(Node::Object(members))) = (&faulty.fault.tool, &faulty.fault.arguments) else {
            return None;
        };
        if faulty.written.call.arguments.len() < MIN_BYTES || offer.forced_tool().is_some_and(|forced| forced != tool) {
            return None;
        }
        let original = &offer.tools.get(tool)?.prepared.schema;
        let mut schema = original.document().clone();
        let written = Fields::parse(faulty.written.call.arguments.as_bytes()).unwrap_or_default();
        let is_faulty = |key: &str| {
            let place = Pointer::root().key(key);
            faulty.fault.violations.iter().any(|violation| violation.pointer.starts_with(&place))
        };

        let mut arguments = Fields::default();
        for (key, value) in members {
            let text = value.to_string();
            if text.len() < MIN_BYTES || is_faulty(key) || !remove_property(&mut schema, key) {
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
        let rest = (setup.prepare)(&schema.to_string(), Role::Arguments, original.unknown_keys()).ok()?;
        Some(Self { tool: tool.clone(), arguments, rest })
    }

    /// Adds the kept arguments to the retried call, unless the model turned to another tool or wrote several.
    pub(in crate::turn) fn restore(&self, calls: &mut [UncheckedCall]) {
        let mut calls = calls.iter_mut().map(|retry| &mut retry.call).filter(|call| call.name == self.tool);
        if let (Some(call), None) = (calls.next(), calls.next())
            && let Ok(mut arguments) = Fields::parse(call.arguments.as_bytes())
        {
            arguments.extend(self.arguments.clone());
            to_raw(&arguments).get().clone_into(&mut call.arguments);
        }
    }
}

/// Returns whether the root of `schema` had that property. One that is declared elsewhere is written again.
pub(super) fn remove_property(schema: &mut Value, key: &str) -> bool {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    let was_there = properties.is_some_and(|properties| properties.shift_remove(key).is_some());
    if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut).filter(|_| was_there) {
        required.retain(|name| name != key);
    }
    was_there
}
