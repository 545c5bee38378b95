//! The explanation of a failed turn, and the end of the loop that it can start.
//!
//! In a stream the explanation is an ordinary reply, so an agent that requires a call asks again at once.

use super::LostReply;
use super::calls::{CallList, FaultyCall};
use super::retry::RetryReason;
use super::stop::Conflict;
use crate::chat::{History, Role};
use crate::json::Node;
use crate::repair::Mode;
use crate::schema::Violation;
use crate::text::excerpt;

/// An explanation stays short, whatever the model wrote, and so does feedback.
pub(crate) const MAX_LISTED: usize = 8;
pub(super) const MAX_QUOTED_CHARS: usize = 200;
const MAX_RULE_CHARS: usize = 1000;
/// Ends each explanation.
const LAST_LINE: &str = "tooljig stopped this turn, and no call was made.";
/// The start of that line, by which later turns recognise one. It has no character that a JSON writer escapes.
const MARK: &str = "tooljig stopped this turn, and ";
/// How many explanations in a row a client gets, before it gets an error.
const MAX_EXPLANATIONS: usize = 2;

/// The explanations in a history since its last call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EarlierFailures {
    count: usize,
    /// Whether the latest reply is one of them.
    is_unbroken: bool,
}

impl EarlierFailures {
    pub(super) fn of(history: &History) -> Self {
        let messages = if history.contains(MARK) { history.messages() } else { &[] };
        let replies =
            messages.iter().rev().filter(|it| it.role == Role::Assistant).take_while(|it| it.calls.is_empty());
        let counts: Vec<usize> = replies.map(|reply| reply.text.matches(MARK).count()).collect();
        Self { count: counts.iter().sum(), is_unbroken: counts.first().is_some_and(|count| *count > 0) }
    }

    /// Whether one more failure must be an error.
    pub(super) fn is_at_limit(self) -> bool {
        self.count >= MAX_EXPLANATIONS
    }

    /// Whether one more failure is likely. Once the conversation has moved on, its replies stream as usual.
    pub(crate) fn is_looping(self) -> bool {
        self.is_at_limit() && self.is_unbroken
    }
}

/// Whether the model has copied an explanation from the history, which is a failure too.
pub(crate) fn is_copied(text: &str) -> bool {
    text.contains(MARK)
}

/// `text` with the last line of an explanation put right, for a turn that follows calls to attached tools.
pub(crate) fn after_calls(text: &str, what_ran: &str) -> Option<String> {
    Some(format!("{}{MARK}made no further call ({what_ran}).", text.strip_suffix(LAST_LINE)?))
}

/// What is wrong, and what was tried. `repair` is `None` where there was nothing to repair.
pub(super) fn explain(cause: &str, retries: u32, repair: Option<Mode>) -> String {
    let repaired = if repair == Some(Mode::Repair) { "repair and " } else { "" };
    let noun = if retries == 1 { "retry" } else { "retries" };
    format!("tooljig: {cause}. Tried: {repaired}{retries} {noun}.\n{LAST_LINE}")
}

pub(crate) fn explain_withdrawal(tool: &str, cause: &str) -> String {
    format!(
        "tooljig: the streamed call to `{}` is withdrawn, since {cause}.\n{LAST_LINE}",
        excerpt(tool, MAX_QUOTED_CHARS)
    )
}

/// For each value: the tool, the argument, what the model wrote, and what is allowed. We cannot know who thought of it.
pub(super) fn explain_conflict(conflicts: &[Conflict]) -> String {
    let sentences = conflicts.iter().take(MAX_LISTED).map(|Conflict { tool, violation, value }| {
        let taker = if tool.is_empty() { "The schema".to_owned() } else { format!("`{tool}`") };
        let key = violation.pointer.as_str().strip_prefix('/').map(|key| excerpt(key, MAX_QUOTED_CHARS));
        match (value.as_ref().filter(|_| key.is_some() || tool.is_empty()).map(quoted), key) {
            (Some(value), Some(key)) => format!("{taker} cannot take {value} as `{key}` ({}).", for_people(violation)),
            (Some(value), None) => format!("{taker} cannot take {value} ({}).", for_people(violation)),
            (None, Some(key)) => format!("{taker} needs `{key}`, and the conversation does not give it."),
            (None, None) => format!("{taker} cannot take this call ({}).", for_people(violation)),
        }
    });
    format!("tooljig: {}\n{LAST_LINE}", sentences.collect::<Vec<_>>().join(" "))
}

/// The rule with no regular expression, which only a program or a model can read.
fn for_people(violation: &Violation) -> String {
    match violation.rule.split_once("must match the pattern") {
        Some((subject, _)) => format!("{subject}must have another form"),
        None => excerpt(&violation.rule, MAX_RULE_CHARS),
    }
}

/// What is wrong, for the user.
pub(super) fn cause(reason: &RetryReason, calls: &CallList) -> String {
    match reason {
        RetryReason::Faults { positions, .. } => {
            let invalid = |faulty: &FaultyCall| {
                let plain = |it: &Violation| Violation { rule: for_people(it), ..it.clone() };
                let violations: Vec<_> = faulty.fault().violations.iter().map(plain).collect();
                let verdict = if calls.is_output { "does not fit the schema" } else { "is invalid" };
                format!("the model's {} {verdict} ({})", subject(faulty), rules(&violations))
            };
            calls.faulty_at(positions).take(MAX_LISTED).map(invalid).collect::<Vec<_>>().join(", and ")
        }
        RetryReason::Doubts(_) => "the reply is in doubt".to_owned(),
        RetryReason::NoCall => "`tool_choice` requires a call, and the model made none".to_owned(),
        RetryReason::Lost(LostReply::Discarded) => "the model server discarded the model's reply".to_owned(),
        RetryReason::Lost(LostReply::Unparsed(message)) => {
            format!("the model server could not read the model's reply ({})", excerpt(message, MAX_RULE_CHARS))
        }
    }
}

pub(super) fn subject(faulty: &FaultyCall) -> String {
    match (faulty.tool(), faulty.tool_name()) {
        (Some(""), _) => "answer".to_owned(),
        (_, "") => "call".to_owned(),
        (_, name) => format!("call to `{}`", excerpt(name, MAX_QUOTED_CHARS)),
    }
}

pub(super) fn rules(violations: &[Violation]) -> String {
    let rules = violations.iter().take(MAX_LISTED).map(|violation| excerpt(&violation.to_string(), MAX_RULE_CHARS));
    rules.collect::<Vec<_>>().join("; ")
}

/// The start of a value, as JSON.
pub(super) fn quoted(value: &Node) -> String {
    excerpt(&value.to_string(), MAX_QUOTED_CHARS)
}
