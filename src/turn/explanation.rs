//! The explanation of a failed turn, and the end of the loop that it can start.
//!
//! In a stream the explanation is an ordinary reply, so an agent that insists on a call asks again at once.

use memchr::memmem;

use super::feedback;
use super::report::excerpt;
use crate::chat::{Message, Request, Role};
use crate::intent::UserValue;
use crate::repair::Mode;

/// Ends each explanation, and is how later turns recognise one. It has no character that a JSON writer escapes.
const LAST_LINE: &str = "tooljig stopped this turn, and no call was made.";
/// How many explanations in a row a client gets, before it gets an error.
const MAX_EXPLANATIONS: usize = 2;

/// The explanations in a history since its last call.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Streak {
    count: usize,
    /// Whether the latest reply is one of them.
    is_unbroken: bool,
}

impl Streak {
    pub(super) fn of(Request { messages, wire, .. }: &Request) -> Self {
        let finder = memmem::Finder::new(LAST_LINE);
        if !messages.iter().any(|message| finder.find(message.get().as_bytes()).is_some()) {
            return Self::default();
        }
        let messages = Message::read_each(messages, *wire);
        let replies =
            messages.iter().rev().filter(|it| it.role == Role::Assistant).take_while(|it| it.calls.is_empty());
        let counts: Vec<usize> = replies.map(|reply| reply.text.matches(LAST_LINE).count()).collect();
        Self { count: counts.iter().sum(), is_unbroken: counts.first().is_some_and(|count| *count > 0) }
    }

    /// Whether one more failure must be an error.
    pub(super) fn is_at_limit(self) -> bool {
        self.count >= MAX_EXPLANATIONS
    }

    /// Whether that failure is likely. Once the conversation has moved on, its replies stream as usual.
    pub(super) fn is_looping(self) -> bool {
        self.is_at_limit() && self.is_unbroken
    }
}

/// What is wrong, and what was tried. `repair` is `None` where there was nothing to repair.
pub(super) fn explain(cause: &str, retries: u32, repair: Option<Mode>) -> String {
    let repaired = if repair == Some(Mode::Repair) { "repair and " } else { "" };
    let plural = if retries == 1 { "" } else { "s" };
    format!("tooljig: {cause}. Tried: {repaired}{retries} regeneration{plural}.\n{LAST_LINE}")
}

/// For each value: the tool, the argument, what was asked, and what is allowed.
pub(super) fn explain_conflict(values: &[UserValue]) -> String {
    let sentences = values.iter().take(feedback::MAX_LISTED).map(|value| {
        let asked = excerpt(&value.value().to_string(), feedback::MAX_QUOTED_CHARS);
        let taker = if value.tool.is_empty() { "the schema".to_owned() } else { format!("`{}`", value.tool) };
        let place = value.pointer.as_str().strip_prefix('/').map(|key| excerpt(key, feedback::MAX_QUOTED_CHARS));
        let place = place.map_or_else(String::new, |key| format!(" as `{key}`"));
        format!(
            "{asked} was asked for, which {taker} cannot take{place} ({}).",
            excerpt(&value.rule, feedback::MAX_RULE_CHARS)
        )
    });
    format!("tooljig: {}\n{LAST_LINE}", sentences.collect::<Vec<_>>().join(" "))
}
