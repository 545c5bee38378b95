//! The record of one turn: what the model wrote, what we changed, and how the turn ended.
//!
//! `review` and `turn` fill it, and the engine adds the ending. It is put into words only for a reader: as the reply's
//! [field](Record::field), as [lines](Record::lines) for `-v` and recordings, and as the [page](Record::for_page)'s data.

mod call_excerpt;
mod change;
mod page;
mod step;
mod text;

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

pub(crate) use call_excerpt::{CallExcerpt, CallExcerpts};
pub(crate) use change::{Action, Change};
pub(crate) use step::{LeakBuffer, LeakedText, StepKind, TurnStep};

use crate::chat::{ApiError, Call, Spent};
use crate::json::{Raw, to_raw};
use crate::repair::Edit;
use crate::schema::Schema;
use crate::text::excerpt;

/// Caps the name of a model or a tool, which clients and models choose.
pub(crate) const MAX_NAME_CHARS: usize = 128;
const MAX_MESSAGE_CHARS: usize = 2000;
/// One call can have a fault in each of its values, and the first few are enough to show why.
const MAX_CHANGES: usize = 256;
/// A reply of many choices can have a step for each in every generation.
const MAX_STEPS: usize = 64;
const MAX_UNCHECKED_KEYWORDS: usize = 8;

/// Serializing a record gives the reply's `tooljig` field.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Record {
    /// How many generations were started.
    #[serde(rename = "attempts")]
    pub(crate) generations: u32,
    #[serde(rename = "edits")]
    pub(crate) changes: Vec<Change>,
    /// The tokens of all generations. The reply's own usage counts only one prompt.
    pub(crate) spent: Spent,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) attached_calls: Vec<AttachedCall>,
    #[serde(skip_serializing_if = "IndexSet::is_empty")]
    pub(crate) warnings: IndexSet<String>,

    #[serde(skip)]
    steps: Vec<TurnStep>,
    #[serde(skip)]
    pub(crate) delivered: CallExcerpts,
    /// The structured output that was delivered.
    #[serde(skip)]
    pub(crate) answer: Option<Arc<CallExcerpt>>,
    /// Whether something other than the model, such as the token limit, ended the reply that the client got.
    #[serde(skip)]
    pub(crate) is_cut_off: bool,
    /// What the client was told of a turn that failed, as text or as an error.
    #[serde(skip)]
    pub(crate) explanation: Option<String>,
    /// The first fault that ended the turn, [redacted](Change::redacted) for the log.
    #[serde(skip)]
    pub(crate) cause: Option<Box<Change>>,

    /// The id of the client's request. The engine sets this field and those below when the turn has ended.
    #[serde(skip)]
    pub(crate) id: String,
    #[serde(skip)]
    pub(crate) protocol: &'static str,
    #[serde(skip)]
    pub(crate) model: String,
    #[serde(skip)]
    pub(crate) ending: TurnEnding,
    #[serde(skip)]
    pub(crate) prompt: PromptUse,
    #[serde(skip)]
    pub(crate) elapsed: Duration,
    /// The part of `elapsed` that was not spent waiting for the draft or for the client.
    #[serde(skip)]
    pub(crate) added: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) enum TurnEnding {
    Finished,
    /// There was nothing to check, and the server's reply went out unread.
    Relayed,
    /// The reply went out unchanged, and the record says what would have been done.
    Observed,
    /// The client left.
    #[default]
    Cancelled,
    Failed(ApiError),
    /// The request never reached the model server.
    Refused(ApiError),
}

/// A turn in one word. The first six name its gravest change, and are in order of gravity.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TurnOutcome {
    Unchanged,
    Repaired,
    #[serde(rename = "regenerated")]
    #[strum(serialize = "regenerated")]
    Retried,
    Flagged,
    Failed,
    Conflict,
    CutOff,
    UpstreamError,
    Refused,
    Relayed,
    Cancelled,
    Observed,
    WouldRepair,
    #[serde(rename = "would_regenerate")]
    #[strum(serialize = "would_regenerate")]
    WouldRetry,
    /// An attached call failed. Only the page tells this apart.
    ToolFailed,
}

impl TurnOutcome {
    /// The name that programs read, in the log, the metrics and a recording.
    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the client did not get what the model was asked for.
    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Conflict | Self::CutOff | Self::UpstreamError | Self::Refused)
    }
}

/// The size of a turn's prompt, in tokens.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct PromptUse {
    /// 0 if nothing is known.
    pub(crate) tokens: u64,
    /// Always an estimate.
    pub(crate) tools_percent: u64,
    /// How many the server had in its cache, if it says.
    pub(crate) cached: Option<u64>,
    /// How many the server has read, the cached ones included. Until it says so, `tokens` is an estimate.
    pub(crate) read: Option<u64>,
}

/// A call to an attached tool, which the proxy runs itself.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct AttachedCall {
    pub(crate) tool: String,
    pub(crate) outcome: CallOutcome,
    /// The repairs made just before it ran, because the schema had changed since the turn began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) edits: Vec<Edit>,
    #[serde(skip)]
    pub(crate) error: Option<String>,
    #[serde(skip)]
    pub(crate) elapsed: Duration,
}

impl AttachedCall {
    pub(crate) fn new(tool: &str, outcome: CallOutcome, error: Option<&str>) -> Self {
        let error = error.map(|error| excerpt(error, MAX_MESSAGE_CHARS));
        Self { tool: tool.to_owned(), outcome, edits: Vec::new(), error, elapsed: Duration::ZERO }
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallOutcome {
    Ok,
    Cut,
    Error,
    /// The call never reached the tool.
    Refused,
}

impl Record {
    /// The record of a turn in which nothing was generated.
    pub(crate) fn new(id: &str, protocol: &'static str, model: &str, ending: TurnEnding) -> Self {
        Self { id: id.to_owned(), protocol, model: model.to_owned(), ending, ..Self::default() }
    }

    pub(crate) fn add(&mut self, changes: impl IntoIterator<Item = Change>) {
        let mut worst = self.worst_change();
        for change in changes {
            if change.kind == Action::ValueChanged && self.add_to_its_fault(&change) {
                continue;
            }
            // The change that decides the outcome is listed even past the cap.
            if self.changes.len() < MAX_CHANGES || change.kind.outcome() > worst {
                worst = worst.max(change.kind.outcome());
                self.changes.push(change);
            }
        }
    }

    /// Gives the values of a `changed` argument to the fault that asked for it. Returns whether there is one.
    fn add_to_its_fault(&mut self, changed: &Change) -> bool {
        let is_its_fault = |fault: &&mut Change| {
            (fault.kind, &fault.tool, &fault.pointer) == (Action::Retried, &changed.tool, &changed.pointer)
                && fault.old.is_none()
                && fault.new.is_none()
        };
        let fault = self.changes.iter_mut().find(is_its_fault);
        fault.map(|fault| (fault.old, fault.new) = (changed.old.clone(), changed.new.clone())).is_some()
    }

    /// Adds the keywords that validation leaves out of the schema of `tool`, or with `None` of the output. Each is added once.
    pub(crate) fn add_unchecked(&mut self, tool: Option<&str>, schema: &Schema) {
        let is_own = |change: &Change| change.kind == Action::Unchecked && change.tool.as_deref() == tool;
        let ignored = schema.resolved().ignored();
        if !ignored.is_empty() && !self.changes.iter().any(is_own) {
            self.add(ignored.iter().take(MAX_UNCHECKED_KEYWORDS).map(|it| {
                let rule = format!("`{}` at #{} of the schema: {}", it.keyword, it.pointer, it.reason);
                Change::new(Action::Unchecked, tool).because(rule)
            }));
        }
    }

    /// The changes that are added from now on belong to `step`.
    pub(crate) fn add_step(&mut self, step: TurnStep) {
        if self.steps.len() < MAX_STEPS {
            // Nearly every turn has one step, and the page keeps the list.
            self.steps.reserve_exact(1);
            self.steps.push(TurnStep { first_change: self.changes.len(), ..step });
        }
    }

    /// A call that is delivered as the model wrote it is not copied again.
    pub(crate) fn add_delivered(&mut self, call: &Call) {
        self.delivered.add(call, self.steps.last().map_or(&[], |step| &step.calls.first));
    }

    /// Adds a later turn of the same request, for the field of a reply that took several.
    pub(crate) fn add_turn(&mut self, turn: &Self) {
        self.spent.add(turn.spent.prompt_tokens, turn.spent.completion_tokens);
        self.generations += turn.generations;
        // Each turn makes the same changes to the request.
        let repeated = turn.request_changes().iter().zip(&self.changes);
        let repeated = repeated.take_while(|(new, old)| (new.kind, &new.pointer) == (old.kind, &old.pointer)).count();
        self.changes.extend(turn.changes.iter().skip(repeated).cloned());
    }

    /// The reply's `tooljig` field. `None` if there is nothing to tell the client.
    pub(crate) fn field(&self) -> Option<Raw> {
        let is_empty = self.changes.is_empty() && self.attached_calls.is_empty() && self.warnings.is_empty();
        (!is_empty).then(|| to_raw(self))
    }

    /// The changes that were made to the request, before anything was generated.
    fn request_changes(&self) -> &[Change] {
        self.changes_between(0, self.steps.first())
    }

    /// The changes that were made to the model's replies.
    pub(crate) fn reply_changes(&self) -> &[Change] {
        &self.changes[self.request_changes().len()..]
    }

    /// Each step, with the changes that it led to.
    fn steps(&self) -> impl Iterator<Item = (&TurnStep, &[Change])> {
        let steps = self.steps.iter().enumerate();
        steps.map(|(index, step)| (step, self.changes_between(step.first_change, self.steps.get(index + 1))))
    }

    fn changes_between(&self, first: usize, next: Option<&TurnStep>) -> &[Change] {
        self.changes.get(first..next.map_or(self.changes.len(), |step| step.first_change)).unwrap_or_default()
    }

    pub(crate) fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// The outcome that the gravest change to the request or the reply leads to.
    pub(crate) fn worst_change(&self) -> TurnOutcome {
        self.changes.iter().map(|change| change.kind.outcome()).max().unwrap_or(TurnOutcome::Unchanged)
    }

    /// The outcome of the reply. A change to the request alone, such as a repaired history, leaves it unchanged.
    pub(crate) fn reply_outcome(&self) -> TurnOutcome {
        if self.reply_changes().is_empty() { TurnOutcome::Unchanged } else { self.worst_change() }
    }

    pub(crate) fn outcome(&self) -> TurnOutcome {
        use {TurnEnding as Ending, TurnOutcome as Outcome};
        match (&self.ending, self.reply_outcome()) {
            (Ending::Finished | Ending::Failed(_), outcome @ (Outcome::Failed | Outcome::Conflict)) => outcome,
            (Ending::Finished | Ending::Observed, _) if self.is_cut_off => Outcome::CutOff,
            (Ending::Finished, outcome) => outcome,
            (Ending::Observed, Outcome::Unchanged) => Outcome::Observed,
            (Ending::Observed, Outcome::Repaired) => Outcome::WouldRepair,
            (Ending::Observed, _) => Outcome::WouldRetry,
            (Ending::Failed(_), _) => Outcome::UpstreamError,
            (Ending::Relayed, _) => Outcome::Relayed,
            (Ending::Cancelled, _) => Outcome::Cancelled,
            (Ending::Refused(_), _) => Outcome::Refused,
        }
    }

    pub(crate) fn error(&self) -> Option<&ApiError> {
        if let TurnEnding::Failed(error) | TurnEnding::Refused(error) = &self.ending { Some(error) } else { None }
    }

    pub(crate) fn is_observed(&self) -> bool {
        matches!(self.ending, TurnEnding::Observed)
    }

    /// Readies the record for keeping: it loses the feedback, which can quote the prompt, and the ends of long texts.
    pub(crate) fn trim(&mut self) {
        let shorten = |text: &mut String, max_chars| {
            if text.len() > max_chars {
                *text = excerpt(text, max_chars);
            }
        };
        self.steps.iter_mut().for_each(|step| step.feedback = None);
        shorten(&mut self.model, MAX_NAME_CHARS);
        self.explanation.iter_mut().for_each(|text| shorten(text, MAX_MESSAGE_CHARS));
        self.attached_calls.iter_mut().for_each(|call| shorten(&mut call.tool, MAX_NAME_CHARS));
        if let TurnEnding::Failed(error) | TurnEnding::Refused(error) = &mut self.ending {
            *error = ApiError::new(error.status, error.kind, excerpt(&error.message, MAX_MESSAGE_CHARS));
        }
    }

    /// About how much memory a [trimmed](Self::trim) record takes.
    pub(crate) fn size(&self) -> usize {
        /// For a change, a step or an attached call, beside its long texts.
        const ITEM: usize = 512;
        let items = self.changes.len() + self.steps.len() + self.attached_calls.len();
        let texts = (self.steps.iter().flat_map(|step| [step.leak.as_ref().map(|it| &it.text), step.error.as_ref()]))
            .chain(self.changes.iter().flat_map(|change| [change.rule.as_ref(), change.tool.as_ref()]))
            .chain(self.attached_calls.iter().map(|call| call.error.as_ref()))
            .chain([self.explanation.as_ref(), self.error().map(|error| &error.message)]);
        let calls = self.steps.iter().flat_map(|step| &step.calls.first).chain(self.result());
        let bytes = texts.flatten().map(String::len).chain(calls.map(|call| call.size()));
        let values = self.changes.iter().flat_map(|change| [&change.old, &change.new, &change.allowed]).flatten();
        let pointers = self.changes.iter().map(|change| change.pointer.len());
        size_of::<Self>() + items * ITEM + bytes.chain(values.map(|raw| raw.get().len())).chain(pointers).sum::<usize>()
    }

    /// The calls or the structured output that the client got.
    fn result(&self) -> impl Iterator<Item = &Arc<CallExcerpt>> {
        self.delivered.first.iter().chain(&self.answer)
    }
}

pub(crate) fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_draft(call: &Call) -> Record {
        let (mut record, mut step) = (Record::default(), TurnStep::default());
        step.calls.add(call, &[]);
        record.add_step(step);
        record
    }

    #[test]
    fn a_call_that_is_delivered_as_written_is_kept_once() {
        let draft = Call::new("add", r#"{"a": "1"}"#);
        let mut record = with_draft(&draft);
        for call in [&draft, &Call::new("add", r#"{"a": 1}"#), &Call::new("sum", &draft.arguments)] {
            record.add_delivered(call);
        }
        let is_shared = record.result().map(|call| Arc::ptr_eq(call, &record.steps[0].calls.first[0]));
        assert_eq!(is_shared.collect::<Vec<_>>(), [true, false, false]);
        assert!(record.field().is_none());
    }

    #[test]
    fn its_size_counts_a_key_that_the_model_made_up() {
        let mut record = Record::default();
        record.add([Change::new(Action::Retried, None).at(crate::json::Pointer::from_tokens(["k".repeat(500_000)]))]);
        assert!(record.size() > 500_000);
    }

    #[test]
    fn the_change_that_decides_the_outcome_is_kept_past_the_cap() {
        let mut record = Record { ending: TurnEnding::Finished, ..with_draft(&Call::default()) };
        for action in [Action::CallDropped, Action::Conflict, Action::Retried] {
            record.add(vec![Change::new(action, None); MAX_CHANGES + 9]);
        }
        assert_eq!((record.changes.len(), record.outcome()), (MAX_CHANGES + 1, TurnOutcome::Conflict));
    }
}
