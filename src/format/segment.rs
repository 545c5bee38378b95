//! The segments that a reader splits a reply's text into: text, and calls or their deltas.

use super::cursor::Span;
use crate::chat::Call;

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum ReplySegment {
    Text(String),
    /// A step of a call in the form that the model was asked for.
    Call(CallDelta<Call>),
    /// A whole call in any other form.
    Leak(Call),
    /// A call was opened, and the token limit ended the reply before anything came after it.
    Cut,
    /// A call has outgrown the cap on held text.
    Overflow,
}

impl ReplySegment {
    pub(super) fn end_of(call: Call) -> Self {
        Self::Call(CallDelta::End(call))
    }
}

/// One step of a call. `Start` and `Arguments` show a call while it is written, and only `End` is sure.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum CallDelta<C> {
    /// The tool's name.
    Start(String),
    /// More of the arguments of the call that started last.
    Arguments(String),
    /// The whole call, which may be faulty. A call that arrives at once has only this step.
    End(C),
}

/// How much held text must grow before it is read again. Growth by a share keeps the work linear.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pace {
    Thrifty,
    /// For a client that shows a call's deltas.
    Live,
}

impl Pace {
    pub(super) fn next_reading(self, held_bytes: usize) -> usize {
        held_bytes
            + match self {
                Self::Thrifty => held_bytes / 8,
                Self::Live => held_bytes / 128,
            }
    }
}

/// How much of some held text has been given as deltas. Readers go over held text several times as it grows.
#[derive(Debug, Default)]
pub(super) struct DeltaTracker {
    started_calls: usize,
    given_bytes: usize,
}

impl DeltaTracker {
    /// The deltas that are new in `text`, whose calls have their arguments at `spans`.
    pub(super) fn advance(&mut self, text: &str, spans: &[Span]) -> Vec<ReplySegment> {
        let mut deltas = Vec::new();
        for (index, Span { name, start, end }) in spans.iter().enumerate() {
            if index >= self.started_calls {
                (self.started_calls, self.given_bytes) = (index + 1, *start);
                deltas.push(CallDelta::Start(name.clone()));
            }
            let end = end.unwrap_or(text.len());
            if let Some(more) = text.get(self.given_bytes..end).filter(|more| !more.is_empty()) {
                self.given_bytes = end;
                deltas.push(CallDelta::Arguments(more.to_owned()));
            }
        }
        deltas.into_iter().map(ReplySegment::Call).collect()
    }
}
