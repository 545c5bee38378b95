//! A story as lines of text. They quote the model and the user, so whoever prints them must escape them.

use std::fmt::Write as _;

use super::call::ShownCall;
use super::{Attempt, Note, Story};
use crate::review::Change;

impl Story<'_> {
    /// All that is known so far, without the first `told` attempts. The request's changes come with the first.
    pub(crate) fn lines(&self, told: usize) -> Vec<String> {
        let notes = self.notes.iter().filter(|_| told == 0).map(|note| format!("Request: {}", note.line(1)));
        notes.chain(self.attempts.iter().skip(told).flat_map(Attempt::lines)).collect()
    }

    pub(crate) fn attempts(&self) -> usize {
        self.attempts.len()
    }

    /// What the client got, if that was calls or structured output.
    pub(crate) fn result_lines(&self) -> impl Iterator<Item = String> {
        let more = (self.more_calls > 0).then(|| format!("Delivered {} more calls.", self.more_calls));
        self.result.iter().map(|call| format!("Delivered {}", call.line())).chain(more)
    }
}

impl Attempt<'_> {
    fn lines(&self) -> impl Iterator<Item = String> {
        let feedback = self.feedback.map(|feedback| format!("The model was told: {feedback:?}"));
        let source = self.source.as_ref().map(|it| format!("The model's {} had: {:?}", it.place, it.text));
        let calls = self.calls.iter().map(|call| format!("The model wrote {}", call.line()));
        let notes = self.notes.iter().map(|note| note.line(self.calls.len()));
        let lines = feedback.into_iter().chain(source).chain(calls).chain(self.remarks.iter().cloned()).chain(notes);
        lines.map(|line| format!("{}: {line}", self.title))
    }
}

impl ShownCall<'_> {
    fn line(&self) -> String {
        let call = self.written;
        let name = if call.name.is_empty() { "the answer" } else { &call.name };
        let omitted: usize = call.cuts.iter().map(|cut| cut.bytes_before + cut.bytes_after).sum();
        let cut = if omitted > 0 { format!(" (shortened by {omitted} bytes)") } else { String::new() };
        // Outside a string, which cannot hold one, a line break is only layout.
        format!("{name} {}{cut}", call.arguments.trim().replace(['\n', '\r'], " "))
    }
}

impl Note<'_> {
    /// `calls` is how many its attempt has.
    fn line(&self, calls: usize) -> String {
        let Change { tool, pointer, rule, old, new, .. } = self.change;
        let call = self.call.filter(|_| calls > 1).map(|index| format!("call {}", index + 1));
        let pointer = (!pointer.is_root()).then(|| pointer.to_string());
        let place: Vec<String> = [call, tool.clone(), pointer].into_iter().flatten().collect();
        let mut line = self.says.clone();
        // A `String` takes every write.
        if !place.is_empty() {
            let _ = write!(line, " ({})", place.join(" "));
        }
        if let Some(rule) = rule {
            let _ = write!(line, ": {rule}");
        }
        let _ = match (old, new) {
            (Some(old), Some(new)) => write!(line, ". {old} became {new}"),
            (Some(old), None) => write!(line, ". It was {old}"),
            (None, Some(new)) => write!(line, ". It is now {new}"),
            (None, None) => Ok(()),
        };
        line
    }
}
