//! What the log says of a turn. Only the lines of `-v` and `-vv` hold text of the user's or the model's.

use std::collections::BTreeSet;

use tracing::Level;

use super::{Ending, Record, Story, milliseconds};
use crate::text::escape;
use crate::turn::Report;

/// For `-v`: the steps that `report` has after the first `told`. Returns how many it has in all.
pub(crate) fn log_steps(id: &str, report: &Report, told: usize) -> usize {
    if !tracing::enabled!(Level::DEBUG) {
        return told;
    }
    let story = Story::of(report);
    if story.attempts() > told {
        story.lines(told).iter().for_each(|line| log_step(id, line));
    }
    story.attempts()
}

fn log_step(id: &str, line: &str) {
    tracing::debug!(%id, "{}", escape(line, false));
}

/// A server's message can quote the prompt, and a pointer can quote a key, so the turn's line has neither.
pub(super) fn log_turn(record: &Record) {
    let Record { id, report, culprit, .. } = record;
    if tracing::enabled!(Level::DEBUG) {
        let error = record.error().map(|error| format!("Ended with error {}: {error}", error.status.as_u16()));
        let is_delivered = !matches!(record.ending, Ending::Observed);
        let story = Story::of(report);
        story.result_lines().filter(|_| is_delivered).chain(error).for_each(|line| log_step(id, &line));
    }
    let kinds: BTreeSet<&str> = report.edits.iter().map(|change| change.kind).collect();
    let edits = (!kinds.is_empty()).then(|| Vec::from_iter(kinds).join(","));
    let checks: BTreeSet<&str> = report.edits.iter().filter_map(|change| change.check).collect();
    let checks = (!checks.is_empty()).then(|| Vec::from_iter(checks).join(","));
    let is_unreachable = matches!(record.ending, Ending::Refused(error) if error.status.is_server_error());
    macro_rules! log {
        ($level:expr) => {
            tracing::event!(
                $level,
                id = %id,
                protocol = %record.protocol,
                model = Some(record.model).filter(|model| !model.is_empty()),
                outcome = %record.outcome(),
                error = record.error().map(|error| tracing::field::display(error.kind.code())),
                status = record.error().map(|error| error.status.as_u16()),
                reason = record.error().filter(|_| is_unreachable).map(|error| error.message.as_str()),
                generations = report.attempts,
                calls = report.delivered.count,
                edits = edits.map(tracing::field::display),
                checks = checks.map(tracing::field::display),
                tool = culprit.and_then(|culprit| culprit.tool.as_deref()),
                argument = culprit.and_then(|culprit| culprit.argument.as_deref()),
                rule = culprit.map(|culprit| culprit.rule.as_str()),
                tokens = Some(record.tokens).filter(|tokens| *tokens > 0),
                ms = milliseconds(record.elapsed),
                "turn"
            )
        };
    }
    if record.has_failed() || report.has_unchecked() { log!(Level::WARN) } else { log!(Level::INFO) }
}
