//! What a model is told when it is asked again. The broken call is never shown, since the model would copy it.

use super::{KeptArguments, Retry, RetryReason};
use crate::chat::Call;
use crate::review::Setup;
use crate::review::argument::{CallValue, is_authored};
use crate::review::calls::{CallList, FaultyCall};
use crate::review::explanation::{MAX_LISTED, MAX_QUOTED_CHARS, rules, subject};
use crate::review::revision::in_valid_form;
use crate::schema::Violation;
use crate::text::excerpt;

pub(super) fn write(
    Retry { reason, number }: &Retry,
    calls: &CallList,
    kept: Option<&KeptArguments>,
    setup: &Setup,
) -> String {
    let mut lines = Vec::from_iter((*number > 1).then(|| format!("Attempt {number} did not work either.")));
    match reason {
        RetryReason::Faults { positions, .. } => {
            let faulty: Vec<&FaultyCall> = calls.faulty_at(positions).take(MAX_LISTED).collect();
            let verdict = if calls.is_output { "accepted" } else { "run" };
            let attempted = faulty.iter().filter(|it| !calls.is_output || !it.fault().written.arguments.is_empty());
            lines.extend(
                attempted
                    .map(|it| format!("Your {} was not {verdict}: {}.", subject(it), rules(&it.fault().violations))),
            );
            lines.extend(faulty.iter().flat_map(|it| valid_forms(it, setup)).take(MAX_LISTED));
            lines.extend(accepted(calls.valid().map(|valid| &valid.call)));
            for (key, value) in kept.iter().flat_map(|it| it.arguments.iter()).take(MAX_LISTED) {
                let start = excerpt(value.get(), MAX_QUOTED_CHARS);
                lines.push(format!("Its `{key}` is kept, so leave that out. It starts: {start}"));
            }
            lines.push(match (setup.offer.output.as_ref().filter(|_| calls.is_output), positions.len()) {
                (Some(output), _) => {
                    format!("Answer my request with only JSON that fits this schema: {}", output.prompt_schema.get())
                }
                (None, 1) => "Make the right call for my request now.".to_owned(),
                (None, count) => format!("Make the right {count} calls for my request now."),
            });
            if !setup.offer.is_forced() && faulty.iter().any(|it| lacks_a_value(it, setup)) {
                lines.push("If I have not given a value that it needs, do not guess: ask me for it.".to_owned());
            }
        }
        RetryReason::Doubts(doubted) => {
            lines.extend(accepted(doubted.calls(calls, false).into_iter()));
            lines.extend(doubted.notes().take(MAX_LISTED).map(str::to_owned));
            lines.dedup();
        }
        RetryReason::NoCall => lines.push(match setup.offer.forced_tool() {
            Some(tool) => format!("Call `{tool}` now."),
            None => "Call a tool now.".to_owned(),
        }),
        RetryReason::Lost(_) => lines.push(
            "Your reply could not be read. Send it again. A call must name one of your tools and be valid JSON."
                .to_owned(),
        ),
    }
    lines.join("\n")
}

/// Whether a call leaves out a value that only the user can give, and does not merely have it under a wrong key.
pub(super) fn lacks_a_value(faulty: &FaultyCall, setup: &Setup) -> bool {
    let violations = &faulty.fault().violations;
    let is_users_to_give = |it: &Violation| it.pointer.last().is_some_and(|key| !is_authored(&key.decoded(), ""));
    faulty.tool().is_some_and(|tool| setup.offer.tools.contains_key(tool))
        && violations.iter().all(|it| it.keyword != Violation::UNKNOWN_KEY)
        && violations.iter().any(|it| it.keyword == Violation::MISSING_KEY && is_users_to_give(it))
}

/// A line for each call that stays, so that the model does not write it again.
fn accepted<'a>(calls: impl Iterator<Item = &'a Call>) -> impl Iterator<Item = String> {
    calls.take(MAX_LISTED).map(|Call { name, arguments }| {
        format!("This call is accepted, so do not repeat it: {name} {}", excerpt(arguments, MAX_QUOTED_CHARS))
    })
}

/// How the values that were refused can be written so that they fit.
fn valid_forms(faulty: &FaultyCall, setup: &Setup) -> Vec<String> {
    let valid_form = |pointer| {
        let arguments = faulty.fault().arguments.as_ref()?;
        let old = CallValue::at(setup.signature(faulty.tool()?)?, arguments, &pointer)?;
        Some(format!(
            "For {pointer}, write {}.",
            in_valid_form(&old, arguments, setup.conversation()).filter(|new| new != old.value)?
        ))
    };
    faulty.refused(setup).into_iter().take(MAX_LISTED).filter_map(|it| valid_form(it.violation.pointer)).collect()
}
