//! What the tool loop had made of the client's request, in a turn with attached tools.

use serde::{Deserialize, Serialize};

use crate::chat::{History, Request, ToolChoice, ToolKind, ToolSpec};
use crate::json::{Fields, Quoted, Raw};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct RecordedRound {
    /// The client's messages, and the calls and results of the earlier rounds.
    messages: Vec<Fields>,
    /// The client's tools, and then the attached ones.
    tools: Vec<RecordedTool>,
    /// `None` for the client's own.
    tool_choice: Option<RecordedToolChoice>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct RecordedTool {
    name: String,
    description: Option<String>,
    parameters: Option<Raw>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_closed: bool,
    /// As its source declares it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kind: Option<ToolKind>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum RecordedToolChoice {
    Auto,
    None,
}

impl RecordedRound {
    pub(crate) fn of(request: &Request) -> Self {
        let tool = |spec: &ToolSpec| RecordedTool {
            name: spec.name.clone(),
            description: spec.description.as_deref().map(str::to_owned),
            parameters: spec.parameters.clone(),
            is_closed: spec.is_closed,
            kind: spec.kind,
        };
        let tool_choice = match request.tool_choice {
            ToolChoice::Auto => Some(RecordedToolChoice::Auto),
            ToolChoice::None => Some(RecordedToolChoice::None),
            ToolChoice::Required | ToolChoice::Named(_) => None,
        };
        Self { messages: request.history.raw().to_vec(), tools: request.tools.iter().map(tool).collect(), tool_choice }
    }

    /// `request` is the client's.
    pub(super) fn apply(&self, request: &mut Request) {
        let not_from_user = request.history.not_from_user.clone();
        request.history = History::new(request.wire, self.messages.clone(), not_from_user).into();
        let attached = self.tools.iter().skip(request.tools.len());
        request.tools.extend(attached.map(|RecordedTool { name, description, parameters, is_closed, kind }| {
            ToolSpec {
                name: name.clone(),
                description: description.as_deref().map(Quoted::from),
                parameters: parameters.clone(),
                is_closed: *is_closed,
                kind: *kind,
                ..ToolSpec::default()
            }
        }));
        match self.tool_choice {
            Some(RecordedToolChoice::Auto) => request.tool_choice = ToolChoice::Auto,
            Some(RecordedToolChoice::None) => request.tool_choice = ToolChoice::None,
            None => {}
        }
    }
}
