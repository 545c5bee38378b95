//! What a task wants of the files and of the model's last words, and whether the agent got there.

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Accepted, FileTexts, TaskOutcome};
use crate::json::FieldError;

/// One wanted change. Without `old`, it gives the whole file.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WantedChange {
    path: String,
    old: Option<String>,
    new: Accepted,
}

pub(super) struct Goal {
    /// For each file that must change, the places, in their order and without overlap.
    places: IndexMap<String, Vec<ChangedSpan>>,
    /// The last words must hold one of these, if there are any.
    answers: Vec<String>,
}

/// A part of a file as it was at first, and the texts that may take its place.
struct ChangedSpan {
    range: Range<usize>,
    accepted: Vec<String>,
}

impl Goal {
    pub(super) fn new(files: &FileTexts, changes: Vec<WantedChange>, answers: Vec<String>) -> Result<Self, FieldError> {
        if changes.is_empty() && answers.is_empty() {
            return Err(FieldError::new("changes", "a task needs `changes`, an `answer`, or both"));
        }
        if answers.iter().any(|answer| answer.trim().is_empty()) {
            return Err(FieldError::new("answer", "an empty answer would match any reply"));
        }
        let mut places: IndexMap<String, Vec<ChangedSpan>> = IndexMap::new();
        for (index, WantedChange { path, old, new }) in changes.into_iter().enumerate() {
            let fault = |cause: &str| FieldError::new(format!("changes[{index}]"), cause);
            let place = ChangedSpan::new(files.get(&path), old.as_deref(), new.into_texts()).map_err(fault)?;
            let others = places.entry(path).or_default();
            if others.iter().any(|other| other.overlaps(&place)) {
                return Err(fault("it overlaps an earlier change"));
            }
            others.push(place);
            others.sort_by_key(|place| place.range.start);
        }
        Ok(Self { places, answers })
    }

    pub(super) fn wants_change(&self) -> bool {
        !self.places.is_empty()
    }

    /// Judges the files `after` the run. `words` are those with which the model ended the task, if it did.
    pub(super) fn judge(&self, before: &FileTexts, after: &FileTexts, words: &str) -> TaskOutcome {
        let of_files = after.iter().map(|(path, text)| match (before.get(path), self.places.get(path)) {
            (None, None) => TaskOutcome::Damaged,
            (original, places) => {
                progress(original.map_or("", String::as_str), places.map_or(&[][..], Vec::as_slice), text)
            }
        });
        let is_answered = self.answers.is_empty() || self.answers.iter().any(|answer| mentions(words, answer));
        let is_complete = is_answered && self.places.keys().all(|path| after.contains_key(path));
        of_files.fold(if is_complete { TaskOutcome::Finished } else { TaskOutcome::Unfinished }, Ord::min)
    }
}

impl ChangedSpan {
    fn new(file: Option<&String>, old: Option<&str>, accepted: Vec<String>) -> Result<Self, &'static str> {
        let range = match (file, old) {
            (_, None) => 0..file.map_or(0, String::len),
            (None, Some(_)) => return Err("`path` is not among the task's files"),
            (Some(text), Some(old)) => match (text.find(old), text.rfind(old)) {
                (Some(first), Some(last)) if first == last => first..first + old.len(),
                (None, _) => return Err("`old` is not in the file"),
                _ => return Err("`old` is in the file more than once"),
            },
        };
        if accepted.is_empty() {
            return Err("`new` lists no text");
        }
        if file.is_some_and(|text| accepted.iter().any(|new| *new == text[range.clone()])) {
            return Err("`new` is what the file already has");
        }
        Ok(Self { range, accepted })
    }

    fn overlaps(&self, Self { range: other, .. }: &Self) -> bool {
        self.range == *other || (self.range.start < other.end && other.start < self.range.end)
    }
}

/// Whether `text` is `original` with all of the changes, with only some or none, or something else. Line breaks at its
/// end do not count.
fn progress(original: &str, places: &[ChangedSpan], text: &str) -> TaskOutcome {
    let text = format!("{text}\n");
    // Each way to read the text so far: what is left of it, and the outcome if the rest is right.
    let mut readings = BTreeSet::from([(text.as_str(), TaskOutcome::Finished)]);
    let mut end = 0;
    for ChangedSpan { range, accepted } in places {
        let (unchanged, old) = (&original[end..range.start], &original[range.clone()]);
        let choices =
            accepted.iter().map(|new| (new.as_str(), TaskOutcome::Finished)).chain([(old, TaskOutcome::Unfinished)]);
        let go_on = |(rest, so_far): (_, TaskOutcome)| {
            choices.clone().filter_map(move |(choice, outcome)| {
                Some((str::strip_prefix(rest, unchanged)?.strip_prefix(choice)?, so_far.min(outcome)))
            })
        };
        readings = readings.into_iter().flat_map(go_on).collect();
        end = range.end;
    }
    let tail = original[end..].trim_end_matches('\n');
    let whole = readings.into_iter().filter(|(rest, _)| rest.trim_end_matches('\n') == tail);
    whole.map(|(_, outcome)| outcome).max().unwrap_or(TaskOutcome::Damaged)
}

/// Whether `answer` stands in `words` in any case, and not within a longer word or number.
fn mentions(words: &str, answer: &str) -> bool {
    let (words, answer) = (words.to_lowercase(), answer.to_lowercase());
    let joins = |character: char| character.is_ascii_alphanumeric();
    words
        .match_indices(&answer)
        .any(|(start, found)| !words[..start].ends_with(joins) && !words[start + found.len()..].starts_with(joins))
}
