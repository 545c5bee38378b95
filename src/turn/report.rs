//! The record of what a turn changed, for the reply's `tooljig` field and for the monitor.

use serde::Serialize;

use super::account::{Calls, Excerpt, Step};
use crate::chat::Spent;
use crate::review::explanation::MAX_LISTED;
use crate::review::{Action, Change};
use crate::schema::Schema;

/// One call can have a fault in each of its values, and the first few are enough to show why.
const MAX_CHANGES: usize = 256;

/// The most that a turn had to do.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Outcome {
    #[default]
    Unchanged,
    Repaired,
    Regenerated,
    Flagged,
    Failed,
    Conflict,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Report {
    /// The generations that were started.
    pub(crate) attempts: u32,
    pub(crate) edits: Vec<Change>,
    /// The reply's own usage counts only one prompt.
    pub(crate) spent: Spent,
    /// The [account](super::account) of the generations.
    #[serde(skip)]
    pub(super) steps: Vec<Step>,
    #[serde(skip)]
    pub(crate) delivered: Calls,
    /// Whether something other than the model, such as the token limit, ended the reply that the client got.
    #[serde(skip)]
    pub(crate) is_cut_off: bool,
    /// The structured output that was delivered.
    #[serde(skip)]
    pub(crate) answer: Option<Excerpt>,
    /// What the client was told of a turn that failed, as text or as an error.
    #[serde(skip)]
    pub(crate) explanation: Option<String>,
    /// Derived from all the changes, those past the cap included.
    #[serde(skip)]
    outcome: Outcome,
}

impl Report {
    pub(super) fn add(&mut self, changes: impl IntoIterator<Item = Change>) {
        let outcomes = [
            (Action::Unchecked, Outcome::Unchanged),
            (Action::ToolsShortened, Outcome::Unchanged),
            (Action::ToolShown, Outcome::Unchanged),
            (Action::Regenerated, Outcome::Regenerated),
            (Action::Confirmed, Outcome::Regenerated),
            (Action::Flagged, Outcome::Flagged),
            (Action::Failed, Outcome::Failed),
            (Action::Conflict, Outcome::Conflict),
        ];
        for change in changes {
            if change.kind == Action::ValueChanged.as_str() && self.add_to_its_fault(&change) {
                continue;
            }
            let outcome =
                outcomes.iter().find(|(action, _)| action.as_str() == change.kind).map_or(Outcome::Repaired, |it| it.1);
            // The change that decides the outcome is listed even past the cap.
            if self.edits.len() < MAX_CHANGES || outcome > self.outcome {
                self.edits.push(change);
            }
            self.outcome = self.outcome.max(outcome);
        }
    }

    /// Adds the keywords that validation leaves out of the schema of `tool`, or with `None` of the output. Each is added once.
    pub(super) fn add_unchecked(&mut self, tool: Option<&str>, schema: &Schema) {
        let is_own = |change: &Change| change.kind == Action::Unchecked.as_str() && change.tool.as_deref() == tool;
        let ignored = schema.resolved().ignored();
        if !ignored.is_empty() && !self.edits.iter().any(is_own) {
            self.add(ignored.iter().take(MAX_LISTED).map(|it| {
                let rule = format!("`{}` at #{} of the schema: {}", it.keyword, it.pointer, it.reason);
                Change::new(Action::Unchecked, tool).because(rule)
            }));
        }
    }

    /// Whether anything was delivered without all of its checks.
    pub(crate) fn has_unchecked(&self) -> bool {
        self.edits.iter().any(|change| change.kind == Action::Unchecked.as_str())
    }

    /// Gives the values of a `changed` argument to the fault that asked for it. Returns whether there is one.
    fn add_to_its_fault(&mut self, changed: &Change) -> bool {
        let is_its_fault = |fault: &&mut Change| {
            (fault.kind, &fault.tool, &fault.pointer) == (Action::Regenerated.as_str(), &changed.tool, &changed.pointer)
                && fault.old.is_none()
                && fault.new.is_none()
        };
        let fault = self.edits.iter_mut().find(is_its_fault);
        fault.map(|fault| (fault.old, fault.new) = (changed.old.clone(), changed.new.clone())).is_some()
    }

    /// Whether the client should be told of it.
    pub(crate) fn is_eventful(&self) -> bool {
        !self.edits.is_empty()
    }

    pub(crate) fn outcome(&self) -> Outcome {
        self.outcome
    }
}
