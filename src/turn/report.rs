//! The record of what a turn changed, for the reply's `tooljig` field and for the log.

use serde::Serialize;

use crate::json::Pointer;

/// One call can have a fault in each of its values, and the first few tell the story.
const MAX_CHANGES: usize = 256;

/// A change that the turn made. Those within a call are [`repair::EditKind`](crate::repair::EditKind)s.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Action {
    /// A call in the history was mended.
    HistoryMended,
    /// A tool whose schema nothing satisfies was left out.
    ToolWithdrawn,
    /// A call was found in the text or in the reasoning.
    CallRecovered,
    /// A call was dropped: `tool_choice` or `parallel_tool_calls` forbids it, or the token limit cut the reply off.
    CallDropped,
    /// A fault that no edit could repair was put to the model again.
    Regenerated,
    /// A long argument of a faulty call was carried over and not generated again.
    ArgumentKept,
    /// A fault outlasted every attempt.
    Failed,
}

impl Action {
    fn as_str(self) -> &'static str {
        match self {
            Self::HistoryMended => "history_mended",
            Self::ToolWithdrawn => "tool_withdrawn",
            Self::CallRecovered => "call_recovered",
            Self::CallDropped => "call_dropped",
            Self::Regenerated => "regenerated",
            Self::ArgumentKept => "argument_kept",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) kind: &'static str,
    pub(super) pointer: Pointer,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool: Option<String>,
    /// The rule that was broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rule: Option<String>,
}

impl Change {
    pub(super) fn new(action: Action, tool: Option<&str>) -> Self {
        Self { kind: action.as_str(), pointer: Pointer::root(), tool: tool.map(str::to_owned), rule: None }
    }

    pub(super) fn edit(edit: crate::repair::Edit, tool: Option<&str>) -> Self {
        Self { kind: edit.kind.as_str(), pointer: edit.pointer, tool: tool.map(str::to_owned), rule: None }
    }

    pub(super) fn at(self, pointer: Pointer) -> Self {
        Self { pointer, ..self }
    }

    pub(super) fn because(self, rule: impl Into<String>) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Report {
    /// The generations that were started.
    pub(crate) attempts: u32,
    pub(crate) edits: Vec<Change>,
}

impl Report {
    pub(super) fn add(&mut self, changes: impl IntoIterator<Item = Change>) {
        let room = MAX_CHANGES.saturating_sub(self.edits.len());
        self.edits.extend(changes.into_iter().take(room));
    }

    /// The most that the turn had to do, in one word.
    pub(crate) fn outcome(&self) -> &'static str {
        let has = |action: Action| self.edits.iter().any(|change| change.kind == action.as_str());
        match () {
            () if has(Action::Failed) => "failed",
            () if has(Action::Regenerated) => "regenerated",
            () if self.edits.is_empty() => "unchanged",
            () => "repaired",
        }
    }
}
