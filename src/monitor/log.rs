//! What the log says of a turn. Only the lines of `-v` and `-vv` hold text of the user's or the model's.

use std::collections::BTreeSet;

use tracing::Level;
use tracing::field::display;

use crate::record::{Action, Record, TurnEnding, milliseconds};
use crate::text::escape;

/// For `-v`: logs the steps that `record` has after the first `logged`. Returns how many it has in all.
pub(crate) fn log_steps(id: &str, record: &Record, logged: usize) -> usize {
    if record.step_count() > logged && tracing::enabled!(Level::DEBUG) {
        record.lines(logged).iter().for_each(|line| log_step(id, line));
    }
    record.step_count()
}

fn log_step(id: &str, line: &str) {
    tracing::debug!(%id, "{}", escape(line, false));
}

/// Logs the turn's one line. It has no message of the server's, since that can quote the prompt.
pub(super) fn log_turn(record: &Record) {
    let (Record { id, changes, cause, .. }, error, outcome) = (record, record.error(), record.outcome());
    if tracing::enabled!(Level::DEBUG) {
        let error = error.map(|error| format!("Ended with error {}: {error}", error.status.as_u16()));
        record.result_lines().filter(|_| !record.is_observed()).chain(error).for_each(|line| log_step(id, &line));
    }
    let list = |names: BTreeSet<&str>| (!names.is_empty()).then(|| display(Vec::from_iter(names).join(",")));
    let is_unreachable = matches!(&record.ending, TurnEnding::Refused(error) if error.status.is_server_error());
    macro_rules! log {
        ($level:expr) => {
            tracing::event!(
                $level,
                id = %id,
                protocol = %record.protocol,
                model = Some(record.model.as_str()).filter(|model| !model.is_empty()),
                outcome = %outcome.as_str(),
                error = error.map(|error| display(error.kind.code())),
                status = error.map(|error| error.status.as_u16()),
                reason = error.filter(|_| is_unreachable).map(|error| error.message.as_str()),
                generations = record.generations,
                calls = record.delivered.count,
                edits = list(changes.iter().map(|change| change.kind.as_str()).collect()),
                checks = list(changes.iter().filter_map(|change| change.check).map(<&str>::from).collect()),
                tool = cause.as_ref().and_then(|cause| cause.tool.as_deref()),
                argument = cause.as_ref().map(|cause| cause.pointer.as_str()).filter(|pointer| !pointer.is_empty()),
                rule = cause.as_ref().and_then(|cause| cause.rule.as_deref()),
                tokens = Some(record.spent.total()).filter(|tokens| *tokens > 0),
                ms = milliseconds(record.elapsed),
                "turn"
            )
        };
    }
    let has_unchecked = changes.iter().any(|change| change.kind == Action::Unchecked);
    if outcome.is_failure() || has_unchecked { log!(Level::WARN) } else { log!(Level::INFO) }
}
