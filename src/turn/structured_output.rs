//! Checks and repairs an answer that must fit the request's output schema.

use super::report::Change;
use super::retry::Obligations;
use super::{Report, Setup};
use crate::chat::Call;
use crate::json::Node;
use crate::repair::{self, Fault};
use crate::schema::Schema;

/// The answer to deliver, or its fault and what the next attempt owes to it.
pub(super) fn check(
    answer: &str,
    schema: &Schema,
    mut obligations: Obligations,
    setup: &Setup,
    report: &mut Report,
) -> Result<String, Box<(Fault, Obligations)>> {
    let review = |answer: &str, report: &mut Report| -> Result<String, Fault> {
        let (repaired, edits) = repair::review_value(answer, schema, setup.policy.repair)?;
        let repaired = repaired.unwrap_or_else(|| answer.to_owned());
        if !edits.is_empty() {
            report.add(Change::edits(edits, None, answer, &repaired));
        }
        Ok(repaired)
    };
    let mut checked = review(answer, report);
    if let (Some(origin), Ok(Ok(value))) = (obligations.origin().cloned(), checked.as_deref().map(Node::parse)) {
        let mut values = [value];
        if obligations.restore("", &mut values, setup, report) {
            checked = review(&values[0].to_string(), report);
        }
        if checked.as_ref().is_ok_and(|answer| !obligations.discharge(&[Call::new("", answer)], setup, report)) {
            return Err(Box::new((origin, obligations)));
        }
    }
    checked.map_err(|fault| {
        let obligations = obligations.after(Some(""), &fault, setup);
        Box::new((fault, obligations))
    })
}
