//! The long, valid arguments of a faulty call. One bad key must not make the model write a whole file again.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::valid_arguments::ValidArguments;
use crate::compile::Prepared;
use crate::generation::UncheckedCall;
use crate::json::{Fields, Node, to_raw};
use crate::review::Setup;
use crate::review::calls::Faulty;

/// Below this, writing a value again takes a few seconds at most, and lets the model reconsider it.
const MIN_BYTES: usize = 512;

#[derive(Debug)]
pub(in crate::review) struct CarryOver {
    pub(in crate::review) tool: String,
    pub(in crate::review) arguments: Fields,
    /// The tool's schema without the kept arguments.
    pub(in crate::review) rest: Arc<Prepared>,
}

impl CarryOver {
    pub(in crate::review) fn of(faulty: &Faulty, setup: &Setup) -> Option<Self> {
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
