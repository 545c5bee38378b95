//! The record of what a turn changed, for the reply's `tooljig` field and for the monitor.

use serde::Serialize;

use crate::chat::Call;
use crate::json::Pointer;

/// One call can have a fault in each of its values, and the first few tell the story.
const MAX_CHANGES: usize = 256;
const MAX_CALLS: usize = 16;
const MAX_CALL_CHARS: usize = 4000;

/// A change that the turn made. Those within a call are [`repair::EditKind`](crate::repair::EditKind)s.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Action {
    /// A call in the history was mended.
    HistoryMended,
    /// A tool whose schema nothing satisfies was left out.
    ToolWithdrawn,
    /// A call was found in the text or in the reasoning.
    CallRecovered,
    /// A call was left out, for the reason given.
    CallDropped,
    /// A fault that no edit could repair was put to the model again.
    Regenerated,
    /// A long argument of a faulty call was carried over and not generated again.
    ArgumentKept,
    /// A guessed or omitted value gave way to that of another sample.
    ValueReconsidered,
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
            Self::ValueReconsidered => "value_reconsidered",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) kind: &'static str,
    pub(super) pointer: Pointer,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
    /// The rule that was broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rule: Option<String>,
}

impl Change {
    pub(super) fn new(action: Action, tool: Option<&str>) -> Self {
        Self { kind: action.as_str(), pointer: Pointer::root(), tool: tool.map(str::to_owned), rule: None }
    }

    pub(super) fn dropped(call: &Call, reason: &str) -> Self {
        Self::new(Action::CallDropped, Some(&call.name)).because(reason)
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

/// The most that a turn had to do.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Outcome {
    Unchanged,
    Repaired,
    Regenerated,
    Failed,
}

/// How many calls there were, and the starts of the first few.
#[derive(Clone, Debug, Default)]
pub(crate) struct Calls {
    pub(crate) count: usize,
    pub(crate) first: Vec<Excerpt>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Excerpt {
    name: String,
    arguments: String,
}

impl Calls {
    pub(super) fn add(&mut self, call: &Call) {
        self.count += 1;
        if self.first.len() < MAX_CALLS {
            let [name, arguments] = [&call.name, &call.arguments].map(|text| excerpt(text, MAX_CALL_CHARS));
            self.first.push(Excerpt { name, arguments });
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Report {
    /// The generations that were started.
    pub(crate) attempts: u32,
    pub(crate) edits: Vec<Change>,
    /// Whether some of the generations were samples, which may have changed nothing.
    #[serde(skip)]
    pub(super) polled: bool,
    /// The calls of the first generation, as the model wrote them.
    #[serde(skip)]
    pub(crate) drafted: Calls,
    #[serde(skip)]
    pub(crate) delivered: Calls,
}

impl Report {
    pub(super) fn add(&mut self, changes: impl IntoIterator<Item = Change>) {
        let room = MAX_CHANGES.saturating_sub(self.edits.len());
        self.edits.extend(changes.into_iter().take(room));
    }

    /// Whether the client should be told of it.
    pub(crate) fn is_eventful(&self) -> bool {
        !self.edits.is_empty() || self.polled
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let has = |action: Action| self.edits.iter().any(|change| change.kind == action.as_str());
        if has(Action::Failed) {
            Outcome::Failed
        } else if has(Action::Regenerated) {
            Outcome::Regenerated
        } else if self.edits.is_empty() {
            Outcome::Unchanged
        } else {
            Outcome::Repaired
        }
    }
}

/// The start of `text`, with a mark if there is more.
pub(crate) fn excerpt(text: &str, max_chars: usize) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() { start + "..." } else { start }
}
