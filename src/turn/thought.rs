//! `--max-thinking`: measures the thought of one generation, to end it at the cap or to see that the server has.

use crate::generation::{OutputPart, Plan, Thinking};
use crate::record::{Action, Change};

/// How far a thought may run past a budget that the server was given. Its last words fit in this.
const GRACE_TOKENS: u64 = 64;

pub(super) struct ThinkingBudget {
    cap: u64,
    by_server: bool,
    /// Closing a generation would lose its other choices, or a reply that has begun.
    may_end: bool,
    /// At most the true count. Servers stream one token in a delta, or a few, and no token spans two words.
    tokens: u64,
    /// Enough of the thought's end to hold [`Thinking::LAST_WORDS`].
    tail: String,
    has_ended: bool,
}

impl ThinkingBudget {
    /// `None` if the plan has no cap.
    pub(super) fn new(plan: &Plan) -> Option<Self> {
        let Thinking::Capped { tokens, by_server } = plan.thinking else { return None };
        let may_end = !(plan.is_draft && plan.request.wants_several_choices());
        Some(Self { cap: tokens.into(), by_server, may_end, tokens: 0, tail: String::new(), has_ended: false })
    }

    /// Returns whether the thought is to be ended before `part`.
    pub(super) fn ends_before(&mut self, part: &OutputPart) -> bool {
        match part {
            OutputPart::Reasoning(_) if self.may_end && self.tokens > 0 && self.tokens >= self.limit() => {
                self.has_ended = true;
            }
            OutputPart::Reasoning(text) => {
                self.tokens += text.split_whitespace().count().max(1) as u64;
                self.tail.push_str(text);
                let surplus = self.tail.len().saturating_sub(2 * Thinking::LAST_WORDS.len());
                self.tail.drain(..self.tail.floor_char_boundary(surplus));
            }
            OutputPart::Text(text) => self.may_end &= text.trim().is_empty(),
            OutputPart::Call(_) => self.may_end = false,
            OutputPart::Finish(_) | OutputPart::Extra(..) => {}
        }
        self.has_ended
    }

    /// Whether we have ended the thought, so that the reply needs another generation.
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The entry for the report, if the thought was cut.
    pub(super) fn change(&self) -> Option<Change> {
        // Most servers do not say that they have cut a thought, and some tokens make no delta of their own.
        let least = self.cap.saturating_sub(2 + self.cap / 32).max(1);
        let is_at_cap = (least..=self.limit()).contains(&self.tokens) || self.tail.contains(Thinking::LAST_WORDS);
        (self.has_ended || (self.by_server && is_at_cap)).then(|| {
            Change::new(Action::ThinkingCapped, None).because(format!("a thought has at most {} tokens", self.cap))
        })
    }

    fn limit(&self) -> u64 {
        self.cap + if self.by_server { GRACE_TOKENS } else { 0 }
    }
}
