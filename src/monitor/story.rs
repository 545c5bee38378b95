//! A turn's account in plain words: as data for the page, and as [lines](Story::lines) for `-v` and recordings.

mod call;
mod lines;

use serde::Serialize;

use call::ShownCall;

use super::words;
use crate::review::Change;
use crate::turn::{Excerpt, Purpose, Report, Step};

#[derive(Serialize)]
pub(crate) struct Story<'a> {
    /// The changes to the request.
    notes: Vec<Note<'a>>,
    attempts: Vec<Attempt<'a>>,
    /// The calls or the structured output that the client got.
    result: Vec<ShownCall<'a>>,
    /// How many more calls it got.
    more_calls: usize,
}

#[derive(Serialize)]
struct Attempt<'a> {
    title: String,
    #[serde(skip)]
    feedback: Option<&'a str>,
    /// What there is to say of it beside its calls.
    remarks: Vec<String>,
    source: Option<Quote<'a>>,
    calls: Vec<ShownCall<'a>>,
    notes: Vec<Note<'a>>,
}

#[derive(Serialize)]
struct Quote<'a> {
    place: &'static str,
    text: &'a str,
}

#[derive(Serialize)]
struct Note<'a> {
    says: String,
    /// The index of the attempt's call that it is about.
    call: Option<usize>,
    #[serde(flatten)]
    change: &'a Change,
}

impl<'a> Story<'a> {
    pub(crate) fn of(report: &'a Report) -> Self {
        let has_choices = report.account().any(|(step, _)| step.choice > 0);
        let attempt = |(index, (step, changes)): (usize, (&'a Step, &'a [Change]))| {
            let is_alike = |(other, _): &(&Step, _)| (other.purpose, other.choice) == (step.purpose, step.choice);
            let number = report.account().take(index + 1).filter(is_alike).count();
            Attempt::of(title(step, number, has_choices), step, changes)
        };
        Self {
            notes: report.request_changes().iter().map(|change| Note::of(change, &[])).collect(),
            attempts: report.account().enumerate().map(attempt).collect(),
            result: report.delivered.first.iter().chain(&report.answer).map(ShownCall::of).collect(),
            more_calls: report.delivered.count - report.delivered.first.len(),
        }
    }

    /// As it is told under `--observe`, where none of it was done.
    pub(super) fn observed(mut self) -> Self {
        for note in self.notes.iter_mut().chain(self.attempts.iter_mut().flat_map(|attempt| &mut attempt.notes)) {
            note.says = words::as_undone(&note.says);
        }
        self
    }
}

fn title(step: &Step, number: usize, has_choices: bool) -> String {
    let title = match step.purpose {
        Purpose::Draft if number == 1 => "Draft".to_owned(),
        Purpose::Draft => format!("Draft {number}"),
        Purpose::Thought => "Thought".to_owned(),
        Purpose::Retry => format!("Retry {number}"),
        Purpose::Question => format!("Question {number}"),
    };
    if has_choices { format!("{title} of choice {}", step.choice + 1) } else { title }
}

impl<'a> Attempt<'a> {
    fn of(title: String, step: &'a Step, changes: &'a [Change]) -> Self {
        let (calls, unshown) = (&step.calls.first, step.calls.count - step.calls.first.len());
        let mut remarks = Vec::from_iter((unshown > 0).then(|| format!("{unshown} more calls are not shown.")));
        remarks.extend(match &step.error {
            Some(error) => Some(format!("The model server gave no usable reply: {error}")),
            None if step.purpose == Purpose::Thought => Some("The model was left free to think first.".to_owned()),
            None if step.is_cut_off && (!calls.is_empty() || step.source.is_some()) => {
                Some("The reply was cut off, and what the model was writing is lost.".to_owned())
            }
            None if step.is_cut_off => Some("The reply was cut off before the model had finished.".to_owned()),
            None if !calls.is_empty() => None,
            None if step.has_text => Some("The model answered in words.".to_owned()),
            None => Some("The model wrote no call and no text.".to_owned()),
        });
        let source = step
            .source
            .as_ref()
            .filter(|source| !source.text.is_empty())
            .map(|source| Quote { place: if source.is_reasoning { "reasoning" } else { "text" }, text: &source.text });
        Self {
            title,
            feedback: step.feedback.as_deref(),
            remarks,
            source,
            calls: calls.iter().map(ShownCall::of).collect(),
            notes: changes.iter().map(|change| Note::of(change, calls)).collect(),
        }
    }
}

impl<'a> Note<'a> {
    /// `calls` are those of the step that led to the change.
    fn of(change: &'a Change, calls: &[Excerpt]) -> Self {
        let is_to_tool = |call: &Excerpt| Some(&call.name) == change.tool.as_ref();
        let is_written = |call: &Excerpt| Some(call.fingerprint) == change.written;
        let only_one_to_tool =
            || calls.iter().position(is_to_tool).filter(|first| !calls[first + 1..].iter().any(is_to_tool));
        let call = calls.iter().position(|call| is_written(call) && is_to_tool(call));
        let call = call.or_else(|| calls.iter().position(is_written)).or_else(only_one_to_tool);
        Self { says: words::of(change), call, change }
    }
}
