//! The `messages` and `tools` of a request to the server.
//!
//! They stay apart from the other fields until the body is written. They are nearly all of its bytes, and a JSON value
//! is scanned each time that it is put into another.

use std::sync::Arc;

use serde::Serialize;

use crate::chat::{ApiError, Wire};
use crate::generation::Plan;
use crate::json::Fields;

pub(super) struct Prompt {
    pub(super) messages: Arc<[Fields]>,
    pub(super) tools: Vec<ToolDefinition>,
}

/// An entry of `tools`, which is the same in both wire formats.
#[derive(Serialize)]
pub(crate) struct ToolDefinition {
    r#type: &'static str,
    pub(super) function: Fields,
}

#[derive(Serialize)]
pub(super) struct PostBody<'a> {
    #[serde(flatten)]
    fields: &'a Fields,
    messages: &'a [Fields],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tools: &'a [ToolDefinition],
}

impl Prompt {
    pub(super) fn of(plan: &Plan, wire: Wire) -> Result<Self, ApiError> {
        Ok(Self { messages: plan.messages(wire)?, tools: ToolDefinition::all_of(plan) })
    }

    pub(super) fn with<'a>(&'a self, fields: &'a Fields) -> PostBody<'a> {
        PostBody { fields, messages: &self.messages, tools: &self.tools }
    }
}

impl ToolDefinition {
    pub(crate) fn all_of(plan: &Plan) -> Vec<Self> {
        plan.functions().into_iter().map(|function| Self { r#type: "function", function }).collect()
    }

    /// About the length of its text.
    pub(super) fn size(&self) -> usize {
        r#"{"type":"function","function":}"#.len() + self.function.size()
    }
}

impl PostBody<'_> {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let Self { messages, tools, .. } = self;
        let entries = messages.iter().map(Fields::size).chain(tools.iter().map(ToolDefinition::size));
        let lists = entries.map(|size| size + ",".len()).sum::<usize>() + r#""messages":[],"tools":[]"#.len();
        let mut bytes = Vec::with_capacity(self.fields.size() + lists);
        // Keys are strings, and a `Vec` takes every write.
        let _ = serde_json::to_writer(&mut bytes, self);
        bytes
    }
}
