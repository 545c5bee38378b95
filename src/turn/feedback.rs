//! A fault in words: for the model that is asked again, for the report, and for the user when nothing helped.
//!
//! The broken call itself is never shown to the model, which would copy it.

use super::Context;
use super::call_list::{CallList, Faulty};
use super::choice::{LostReply, RetryReason};
use super::collector::Outbox;
use super::obligations::Obligations;
use super::report::{Action, Change, excerpt};
use crate::chat::{Message, Role};
use crate::format::Envelope;
use crate::intent::UserValue;
use crate::json::Raw;
use crate::repair::Fault;
use crate::schema::Violation;

/// A note stays short, whatever the model wrote.
pub(super) const MAX_LISTED: usize = 8;
pub(super) const MAX_QUOTED_CHARS: usize = 200;
pub(super) const MAX_RULE_CHARS: usize = 1000;
/// Stands for a turn with no words, since strict templates want user and assistant to alternate.
const SILENT_TURN: &str = "One moment.";

/// What follows the history: the model's turn so far, reasoning included so that it need not think again, and `note`.
pub(super) fn messages(context: &Context, outbox: &Outbox, note: &str) -> Vec<Raw> {
    let said = format!("{}\n\n{}", outbox.reasoning.trim(), outbox.text.trim());
    let own_turn =
        Message::plain(&Role::Assistant, Some(said.trim()).filter(|said| !said.is_empty()).unwrap_or(SILENT_TURN));
    let ends_in_prefill = context.ends_in_prefill();
    (!ends_in_prefill).then_some(own_turn).into_iter().chain([Message::plain(&Role::User, note)]).collect()
}

pub(super) fn write(need: &RetryReason, slots: &CallList, context: &Context, envelope: Envelope, retry: u32) -> String {
    let (offer, mut lines) = (&context.offer, Vec::new());
    if retry > 1 {
        lines.push(format!("Attempt {retry} did not work either."));
    }
    let request = match need {
        RetryReason::Calls(redo) => {
            let rejected =
                |faulty| format!("Your {} was not run: {}.", subject(faulty), rules(&faulty.fault.violations));
            lines.extend(redo.faulty.iter().take(MAX_LISTED).map(rejected));
            lines.extend(respellings(redo.faulty.iter().map(|faulty| &faulty.obligations), context));
            lines.extend(slots.good().take(MAX_LISTED).map(|call| {
                format!(
                    "This call is accepted, so do not repeat it: {} {}",
                    call.name,
                    excerpt(&call.arguments, MAX_QUOTED_CHARS)
                )
            }));
            if let Some(kept) = &redo.kept {
                lines.extend(kept.arguments.iter().take(MAX_LISTED).map(|(key, value)| {
                    format!(
                        "Its `{key}` is kept, so leave that out. It starts: {}",
                        excerpt(value.get(), MAX_QUOTED_CHARS)
                    )
                }));
            }
            match redo.faulty.len() {
                1 => "Make the right call for my request now.".to_owned(),
                count => format!("Make the right {count} calls for my request now."),
            }
        }
        RetryReason::AnyCall => {
            offer.forced_tool().map_or_else(|| "Call a tool now.".to_owned(), |tool| format!("Call `{tool}` now."))
        }
        RetryReason::Resend(_) => {
            "Your reply could not be read. Send it again. A call must name one of your tools and be valid JSON."
                .to_owned()
        }
        RetryReason::Output(output) => {
            let Fault { written, violations, .. } = &output.0;
            if !written.arguments.is_empty() {
                lines.push(format!("Your answer was not accepted: {}.", rules(violations)));
            }
            lines.extend(respellings([&output.1].into_iter(), context));
            let schema = offer.output.as_ref().map_or("", |output| output.prompt_schema.get());
            lines.push(format!("Answer my request with only JSON that fits this schema: {schema}"));
            return lines.join("\n");
        }
    };
    // The constraint always leaves room for words. Told so at once, a small model apologises for a call that it meant.
    let knows_its_tool =
        matches!(need, RetryReason::Calls(redo) if redo.faulty.iter().all(|faulty| faulty.fault.tool.is_some()));
    let envelope = if knows_its_tool && retry <= 1 { envelope.or_words(false) } else { envelope };
    lines.push(request + &envelope.instruction());
    lines.join("\n")
}

/// How the user's values can be written so that they fit.
fn respellings<'a>(obligations: impl Iterator<Item = &'a Obligations>, context: &Context) -> Vec<String> {
    let values = obligations.flat_map(|it| it.conflicts(context)).take(MAX_LISTED);
    let respelling = |value: UserValue| {
        let respelt = value.respelt(context.offer.signature(&value.tool)?, context.sources())?;
        Some(format!("For {}, write {respelt}.", value.pointer))
    };
    values.filter_map(respelling).collect()
}

/// The need as entries of the report.
pub(super) fn changes(need: &RetryReason, action: Action) -> Vec<Change> {
    let broken = |tool: Option<&str>, violation: &Violation| {
        Change::new(action, tool).at(violation.pointer.clone()).because(&violation.rule)
    };
    match need {
        RetryReason::Calls(redo) => {
            let faults = redo.faulty.iter().flat_map(|faulty| {
                faulty.fault.violations.iter().map(|violation| broken(Some(tool_name(faulty)), violation))
            });
            let kept = redo.kept.iter().filter(|_| action == Action::Regenerated).flat_map(|kept| {
                let root = crate::json::Pointer::root();
                kept.arguments
                    .iter()
                    .map(move |(key, _)| Change::new(Action::ArgumentKept, Some(&kept.tool)).at(root.key(key)))
            });
            faults.chain(kept).collect()
        }
        RetryReason::Output(output) => output.0.violations.iter().map(|violation| broken(None, violation)).collect(),
        RetryReason::AnyCall | RetryReason::Resend(_) => vec![Change::new(action, None).because(cause(need))],
    }
}

/// What is wrong, for the user.
pub(super) fn cause(need: &RetryReason) -> String {
    match need {
        RetryReason::Calls(redo) => {
            let invalid =
                |faulty| format!("the model's {} is invalid ({})", subject(faulty), rules(&faulty.fault.violations));
            redo.faulty.iter().take(MAX_LISTED).map(invalid).collect::<Vec<_>>().join(", and ")
        }
        RetryReason::AnyCall => "`tool_choice` requires a call, and the model made none".to_owned(),
        RetryReason::Resend(LostReply::Discarded) => "the model server discarded the model's reply".to_owned(),
        RetryReason::Resend(LostReply::Unparsed(message)) => {
            format!("the model server could not read the model's reply ({})", excerpt(message, MAX_RULE_CHARS))
        }
        RetryReason::Output(output) => {
            format!("the model's answer does not fit the schema ({})", rules(&output.0.violations))
        }
    }
}

fn tool_name(faulty: &Faulty) -> &str {
    faulty.fault.tool.as_deref().unwrap_or(&faulty.draft.call.name)
}

fn subject(faulty: &Faulty) -> String {
    match tool_name(faulty) {
        "" => "call".to_owned(),
        name => format!("call to `{}`", excerpt(name, MAX_QUOTED_CHARS)),
    }
}

fn rules(violations: &[Violation]) -> String {
    let rules = violations.iter().take(MAX_LISTED).map(|violation| excerpt(&violation.to_string(), MAX_RULE_CHARS));
    rules.collect::<Vec<_>>().join("; ")
}
