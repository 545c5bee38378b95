//! One step of a turn's record: what one generation gave for one choice.

use super::{CallExcerpts, Change, MAX_MESSAGE_CHARS};
use crate::format::ReplySegment;
use crate::generation::Plan;
use crate::text::excerpt;

const MAX_LEAK_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum StepKind {
    #[default]
    Draft,
    /// A draft that ran only so that the model could think.
    Thought,
    Retry,
    /// The model was asked whether a value stands.
    Question,
}

impl StepKind {
    pub(crate) fn of(plan: &Plan) -> Self {
        match (plan.is_draft, plan.is_question) {
            (true, _) => Self::Draft,
            (_, true) => Self::Question,
            _ => Self::Retry,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct TurnStep {
    pub(crate) kind: StepKind,
    pub(super) choice: usize,
    /// What a retry was told. It can quote the conversation.
    pub(super) feedback: Option<String>,
    /// As the model wrote them. Structured output, or the answer to a question, is a call with no name.
    pub(crate) calls: CallExcerpts,
    pub(crate) leak: Option<LeakedText>,
    pub(crate) has_text: bool,
    pub(crate) is_cut_off: bool,
    /// Why the server gave nothing that could be read.
    pub(super) error: Option<String>,
    /// How many changes the record had before this step.
    pub(super) first_change: usize,
}

impl TurnStep {
    pub(crate) fn new(plan: &Plan, choice: usize, error: Option<&str>) -> Self {
        let error = error.map(|message| excerpt(message, MAX_MESSAGE_CHARS));
        Self { kind: StepKind::of(plan), choice, feedback: plan.feedback(), error, ..Self::default() }
    }

    pub(super) fn shown_leak(&self) -> Option<&LeakedText> {
        self.leak.as_ref().filter(|leak| !leak.text.is_empty())
    }

    /// The index of the call that `change` is about, if that can be told.
    pub(super) fn call_of(&self, change: &Change) -> Option<usize> {
        let (calls, indices) = (&self.calls.first, || 0..self.calls.first.len());
        let is_to_tool = |index: &usize| Some(&calls[*index].name) == change.tool.as_ref();
        let is_written = |index: &usize| Some(calls[*index].fingerprint) == change.written;
        let only_one_to_tool = || indices().find(is_to_tool).filter(|_| indices().filter(is_to_tool).count() == 1);
        let call = indices().filter(is_written).find(is_to_tool);
        call.or_else(|| indices().find(is_written)).or_else(only_one_to_tool)
    }
}

/// The model's own text of a call that the server left in the text or the reasoning.
#[derive(Debug)]
pub(crate) struct LeakedText {
    /// Where it stood, as a word for the user.
    pub(super) place: &'static str,
    pub(super) text: String,
}

impl LeakedText {
    /// The end of `reasoning`, which is where a call in it counts.
    pub(crate) fn in_reasoning(reasoning: &str) -> Self {
        let start = reasoning.ceil_char_boundary(reasoning.len().saturating_sub(MAX_LEAK_BYTES));
        let mark = if start > 0 { "..." } else { "" };
        Self { place: "reasoning", text: format!("{mark}{}", reasoning[start..].trim()) }
    }
}

/// Gathers the part of a reply's text that the reader does not pass on as text. The rest is never copied.
#[derive(Debug, Default)]
pub(crate) struct LeakBuffer {
    held: String,
    /// Whether the reader has found a call. All that follows is then kept.
    has_call: bool,
}

impl LeakBuffer {
    /// `pieces` are what the reader has made of `text`, and of what it held.
    pub(crate) fn push(&mut self, text: &str, pieces: &[ReplySegment]) {
        let mut passed = 0;
        for piece in pieces {
            match piece {
                ReplySegment::Text(prose) if !self.has_call => passed += prose.len(),
                _ => self.has_call = true,
            }
        }
        let fresh = &text[text.floor_char_boundary(passed.saturating_sub(self.held.len()))..];
        self.held.drain(..self.held.floor_char_boundary(passed));
        self.held.push_str(&fresh[..fresh.floor_char_boundary(MAX_LEAK_BYTES.saturating_sub(self.held.len()))]);
    }

    pub(crate) fn finish(self) -> LeakedText {
        let mark = if self.held.len() + char::MAX.len_utf8() > MAX_LEAK_BYTES { "..." } else { "" };
        LeakedText { place: "text", text: format!("{}{mark}", self.held.trim()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::Call;

    #[test]
    fn prose_is_not_kept_and_a_call_is() {
        let (mut buffer, text) = (LeakBuffer::default(), |text: &str| ReplySegment::Text(text.to_owned()));
        buffer.push("Sure", &[text("Sure")]);
        assert_eq!(buffer.held.capacity(), 0);
        buffer.push(", é <", &[text(", é ")]);
        buffer.push("b> <to", &[text("<b> ")]);
        buffer.push("ol>f</tool>", &[ReplySegment::Leak(Call::default())]);
        assert_eq!(buffer.finish().text, "<tool>f</tool>");
    }
}
