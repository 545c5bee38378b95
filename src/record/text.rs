//! A record in plain words. They quote the model and the user, so whoever prints them must escape them.

use super::{Action, CallExcerpt, Change, Record, StepKind, TurnOutcome, TurnStep};
use crate::repair::EditKind;

impl Record {
    /// The steps so far but the first `skipped`. The changes to the request come with the first step.
    pub(crate) fn lines(&self, skipped: usize) -> Vec<String> {
        let request = self.request_changes().iter().filter(|_| skipped == 0);
        let mut lines: Vec<String> = request.map(|change| format!("Request: {}", change.line(None))).collect();
        for (index, (step, changes)) in self.steps().enumerate().skip(skipped) {
            let (title, calls) = (self.title(index), &step.calls.first);
            let said = (step.feedback.iter().map(|feedback| format!("The model was told: {feedback:?}")))
                .chain(step.shown_leak().map(|leak| format!("The model's {} had: {:?}", leak.place, leak.text)))
                .chain(calls.iter().map(|call| format!("The model wrote {}", call.line())))
                .chain(step.remarks())
                .chain(changes.iter().map(|change| change.line(step.call_of(change).filter(|_| calls.len() > 1))));
            lines.extend(said.map(|line| format!("{title}: {line}")));
        }
        lines
    }

    /// What the client got, if that was calls or structured output.
    pub(crate) fn result_lines(&self) -> impl Iterator<Item = String> {
        let more = self.delivered.unshown().map(|count| format!("Delivered {count} more calls."));
        self.result().map(|call| format!("Delivered {}", call.line())).chain(more)
    }

    /// The title of the step at `index`.
    pub(super) fn title(&self, index: usize) -> String {
        let TurnStep { kind, choice, .. } = self.steps[index];
        let number = self.steps[..=index].iter().filter(|step| (step.kind, step.choice) == (kind, choice)).count();
        let title = match kind {
            StepKind::Draft if number == 1 => "Draft".to_owned(),
            StepKind::Draft => format!("Draft {number}"),
            StepKind::Thought => "Thought".to_owned(),
            StepKind::Retry => format!("Retry {number}"),
            StepKind::Question => format!("Question {number}"),
        };
        if self.steps.iter().any(|step| step.choice > 0) { format!("{title} of choice {}", choice + 1) } else { title }
    }
}

impl TurnOutcome {
    /// The outcome as a person reads it.
    pub(crate) fn words(self) -> String {
        match self {
            Self::Retried => "retried".to_owned(),
            Self::WouldRetry => "would retry".to_owned(),
            _ => self.as_str().replace('_', " "),
        }
    }
}

impl TurnStep {
    /// What there is to say of the step beside its calls.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let has_calls = self.calls.count > 0;
        let remark = match &self.error {
            Some(error) => Some(format!("The model server gave no usable reply: {error}")),
            None if self.kind == StepKind::Thought => Some("The model was left free to think first.".to_owned()),
            None if self.is_cut_off && (has_calls || self.leak.is_some()) => {
                Some("The reply was cut off, and what the model was writing is lost.".to_owned())
            }
            None if self.is_cut_off => Some("The reply was cut off before the model had finished.".to_owned()),
            None if has_calls => None,
            None if self.has_text => Some("The model answered in words.".to_owned()),
            None => Some("The model wrote no call and no text.".to_owned()),
        };
        self.calls.unshown().map(|count| format!("{count} more calls are not shown.")).into_iter().chain(remark)
    }
}

impl CallExcerpt {
    fn line(&self) -> String {
        let name = if self.name.is_empty() { "the answer" } else { &self.name };
        let omitted: usize = self.cuts.iter().map(|cut| cut.bytes_before + cut.bytes_after).sum();
        let cut = if omitted > 0 { format!(" (shortened by {omitted} bytes)") } else { String::new() };
        // Outside a string, which cannot hold one, a line break is only layout.
        format!("{name} {}{cut}", self.arguments.trim().replace(['\n', '\r'], " "))
    }
}

impl Change {
    /// What was done, or under `--observe` what would have been, as a sentence with no end.
    pub(super) fn sentence(&self, is_observed: bool) -> String {
        let deed = self.kind.deed();
        match (self.check.map(<&str>::from), is_observed) {
            (Some(check), true) => format!("The {check} check would have {deed}"),
            (Some(check), false) => format!("The {check} check {deed}"),
            (None, true) => format!("Would have {deed}"),
            (None, false) => deed[..1].to_uppercase() + &deed[1..],
        }
    }

    /// `call` is the index of its call, where the step has several.
    fn line(&self, call: Option<usize>) -> String {
        let Self { tool, pointer, rule, old, new, .. } = self;
        let call = call.map(|index| format!("call {}", index + 1));
        let pointer = (!pointer.is_root()).then(|| pointer.to_string());
        let place: Vec<String> = [call, tool.clone(), pointer].into_iter().flatten().collect();
        let place = if place.is_empty() { String::new() } else { format!(" ({})", place.join(" ")) };
        let rule = rule.as_ref().map(|rule| format!(": {rule}")).unwrap_or_default();
        let values = match (old, new) {
            (Some(old), Some(new)) => format!(". {old} became {new}"),
            (Some(old), None) => format!(". It was {old}"),
            (None, Some(new)) => format!(". It is now {new}"),
            (None, None) => String::new(),
        };
        format!("{}{place}{rule}{values}", self.sentence(false))
    }
}

impl Action {
    /// Each starts with a verb that reads the same after "would have".
    fn deed(self) -> &'static str {
        match self {
            Self::Repaired(EditKind::ToolName) => "corrected the tool's name",
            Self::Repaired(EditKind::Syntax) => "repaired the JSON syntax",
            Self::Repaired(EditKind::EmptyArguments) => "read the missing arguments as none",
            Self::Repaired(EditKind::SplitCalls) => "split one call into several",
            Self::Repaired(EditKind::DropRepeat) => "left out a second copy of the arguments",
            Self::Repaired(EditKind::DecodeJson) => "decoded JSON that stood inside a string",
            Self::Repaired(EditKind::Unwrap) => "moved the value out of its wrapper",
            Self::Repaired(EditKind::RenameKey) => "renamed a key to the tool's own spelling",
            Self::Repaired(EditKind::NestKey) => "moved a key into the object that it belongs in",
            Self::Repaired(EditKind::DropEmpty) => "left out an optional value that was empty",
            Self::Repaired(EditKind::DropDefault) => "left out a default that the tool's own schema forbids",
            Self::Repaired(EditKind::DropEcho) => "left out a key that only repeated the tool's name",
            Self::Repaired(EditKind::ParseString) => "removed the quotes around a number or a boolean",
            Self::Repaired(EditKind::Stringify) => "made a value into a string",
            Self::Repaired(EditKind::WrapInList) => "put a single value into a list",
            Self::Repaired(EditKind::EnumSpelling) => "spelt a value as the tool's list has it",
            Self::Repaired(EditKind::AsciiForm) => "spelt an address in ASCII, as its format asks",
            Self::HistoryRepaired => "repaired the conversation so far",
            Self::ToolsShortened => "listed fewer tools in full, since they did not fit",
            Self::ToolShown => "told the model of a tool that it had asked for",
            Self::SettingDropped => "left out a setting",
            Self::ToolWithdrawn => "left out a tool whose schema nothing can fit",
            Self::ThinkingCapped => "ended the thought at --max-thinking",
            Self::CallRecovered => "recovered a call that the server had not recognised",
            Self::CallDropped => "left out a call",
            Self::Retried => "asked for a retry",
            Self::ArgumentKept => "kept an argument from before the retry",
            Self::ArgumentDropped => "left out an optional argument that the retry added unasked",
            Self::Confirmed => "asked the model whether a value stands, and it said yes",
            Self::ValueChanged => "found that the retry changed a value that broke no rule",
            Self::ValueForced => "replaced the user's value, as --on-conflict force allows",
            Self::TextRepaired => "corrected the text",
            Self::Flagged => "doubted the reply, which was delivered as it was",
            Self::Unchecked => "skipped a rule of the tool's that cannot be checked",
            Self::Conflict => "stopped, since no valid call says what was meant",
            Self::Failed => "stopped with no valid reply",
        }
    }
}
