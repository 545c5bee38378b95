//! What `replay` prints. The lines are still to be escaped for the terminal.

use super::{Replay, ReplayResult};
use crate::recording::{RecordedError, RecordedExchange, RecordedReply, Recording};

impl Replay {
    /// The turn step by step, and how its reply compares.
    pub(super) fn all_lines(&self, with_bodies: bool) -> Vec<String> {
        let (Recording { id, time, protocol, outcome, .. }, replayed) = (&self.recorded, &self.replayed);
        let (model, server, flags) = (&replayed.model, replayed.server.kind.name(), &replayed.settings.flags);
        let flags = if flags.is_empty() { "the default flags".to_owned() } else { flags.join(" ") };
        let mut lines = vec![
            format!("Turn {id} of {time}, by the {protocol} protocol, was recorded as {}.", outcome.words()),
            format!("It runs with the model `{model}` on {server}, and {flags}."),
            String::new(),
        ];
        if with_bodies {
            lines.extend(replayed.generations.iter().enumerate().flat_map(bodies));
        }
        lines.extend(replayed.steps.iter().cloned());
        lines.extend(self.comparison());
        lines
    }

    /// The new reply, and the recorded one if that is another.
    pub(super) fn comparison(&self) -> Vec<String> {
        let (mut lines, result) = (self.remarks.clone(), self.result());
        let verdict = match result {
            ReplayResult::Same => "This is the recorded reply.",
            ReplayResult::Uncompared => "The recording has no reply to compare this with.",
            ReplayResult::Differs => "This differs from the recorded reply, which was:",
            ReplayResult::Error => return lines,
        };
        lines.extend([String::new(), format!("Reply ({}):", self.replayed.outcome.words())]);
        lines.extend(self.replayed.reply.iter().flat_map(reply));
        lines.extend([String::new(), verdict.to_owned()]);
        lines.extend(self.recorded.reply.iter().filter(|_| result == ReplayResult::Differs).flat_map(reply));
        lines
    }

    /// The new outcome, and the recorded one if that is another.
    pub(super) fn outcomes(&self) -> String {
        let (recorded, replayed) = (self.recorded.outcome.words(), self.replayed.outcome.words());
        if recorded == replayed { replayed } else { format!("{replayed}, recorded as {recorded}") }
    }
}

pub(super) fn summary(results: &[ReplayResult]) -> String {
    let kinds = [
        (ReplayResult::Same, "the same"),
        (ReplayResult::Uncompared, "with no reply to compare"),
        (ReplayResult::Differs, "different"),
        (ReplayResult::Error, "not replayed"),
    ];
    let counts = kinds.map(|(kind, words)| (results.iter().filter(|result| **result == kind).count(), words));
    let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}"));
    format!("{} in all: {}.", results.len(), counts.collect::<Vec<_>>().join(", "))
}

fn bodies((index, RecordedExchange { path, sent, status, received, .. }): (usize, &RecordedExchange)) -> Vec<String> {
    let mut lines = vec![format!("Request {} to {path}:", index + 1), format!("  {sent}")];
    lines.extend(status.map(|status| format!("The server answered {status}:")));
    lines.extend(received.concat().lines().filter(|line| !line.is_empty()).map(|line| format!("  {line}")));
    lines.push(String::new());
    lines
}

fn reply(RecordedReply { choices, error }: &RecordedReply) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |label: &str, text: &str| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        lines.extend(labels.zip(text.lines()).map(|(label, line)| format!("  {label:<10}{line}")));
    };
    for (index, choice) in choices.iter().enumerate() {
        if choices.len() > 1 {
            add("choice", &(index + 1).to_string());
        }
        add("reasoning", &choice.reasoning);
        add("text", &choice.text);
        choice.calls.iter().for_each(|call| add("call", &format!("{} {}", call.name, call.arguments)));
        add("finish", &choice.finish);
    }
    if let Some(RecordedError { status, message }) = error {
        add("error", &format!("{status} {message}"));
    }
    lines
}
