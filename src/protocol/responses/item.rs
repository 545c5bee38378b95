//! The items of a response's `output`, and the names of the events that build them.

use serde_json::json;

use super::tool_list::TOOL_SEARCH;
use crate::chat::{Delivery, Input};
use crate::json::Fields;
use crate::protocol::body::typed;
use crate::protocol::tools;

/// An item that holds one part, whose text grows.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum TextItem {
    Message,
    Reasoning,
    /// Reasoning that stands in its item's summary. A client that asks for a summary shows nothing else.
    Summary,
}

impl TextItem {
    pub(super) fn id_prefix(self) -> &'static str {
        match self {
            Self::Message => "msg",
            Self::Reasoning | Self::Summary => "rs",
        }
    }

    /// The stem of the events that open and close the part, and the key of the part's index.
    pub(super) fn part_events(self) -> (&'static str, &'static str) {
        match self {
            Self::Summary => ("reasoning_summary_part", "summary_index"),
            Self::Message | Self::Reasoning => ("content_part", "content_index"),
        }
    }

    /// The stem of the events that carry the text.
    pub(super) fn text_events(self) -> &'static str {
        match self {
            Self::Message => "output_text",
            Self::Reasoning => "reasoning_text",
            Self::Summary => "reasoning_summary_text",
        }
    }

    pub(super) fn part(self, text: &str) -> Fields {
        let part = match self {
            Self::Message => typed("output_text").with("annotations", &json!([])).with("logprobs", &json!([])),
            Self::Reasoning => typed("reasoning_text"),
            Self::Summary => typed("summary_text"),
        };
        part.with("text", text)
    }

    pub(super) fn item(self, parts: &[Fields]) -> Fields {
        match self {
            Self::Message => typed("message").with("role", "assistant").with("content", parts),
            Self::Reasoning => typed("reasoning").with("summary", &json!([])).with("content", parts),
            Self::Summary => typed("reasoning").with("summary", parts),
        }
    }
}

/// A call as an item.
pub(super) struct CallItem {
    pub(super) id_prefix: &'static str,
    pub(super) item: Fields,
    /// The stem of the events that carry the input, and the input's key. A tool search has no such events.
    pub(super) input_events: Option<(&'static str, &'static str)>,
}

impl CallItem {
    pub(super) fn new(call: &Delivery, client_searches_tools: bool) -> Self {
        if client_searches_tools && call.namespace.is_none() && call.name == TOOL_SEARCH {
            let item = typed("tool_search_call")
                .with("call_id", &call.id)
                .with("execution", "client")
                .with("arguments", &tools::input_value(&call.input));
            return Self { id_prefix: "tsc", item, input_events: None };
        }
        let (id_prefix, kind, stem, key, input) = match &call.input {
            Input::Json(arguments) => ("fc", "function_call", "function_call_arguments", "arguments", arguments),
            Input::Text(text) => ("ctc", "custom_tool_call", "custom_tool_call_input", "input", text),
        };
        let mut item = typed(kind).with("call_id", &call.id).with("name", &call.name).with(key, input);
        item.set_some("namespace", call.namespace.as_ref());
        Self { id_prefix, item, input_events: Some((stem, key)) }
    }
}
