//! A turn that ends with no call: why, and what its client gets then.

use http::StatusCode;
use serde_json::{Map, Value};

use super::calls::{CallList, FaultyCall};
use super::retry::{Retry, RetryReason};
use super::{Action, Change, Decision, ReviewPass, Setup, explanation};
use crate::chat::{ApiError, ErrorKind, Finish};
use crate::json::{Node, Pointer, to_raw};
use crate::policy::OnFailure;
use crate::schema::Violation;

/// The keywords that tell an application which values it may offer its user.
const LIMITS: [&str; 15] = [
    "type",
    "enum",
    "const",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
];

/// A value that the tool refuses and that no retry has kept, or one that the tool needs and nobody has given.
#[derive(Clone, Debug)]
pub(super) struct Conflict {
    /// Empty for structured output.
    pub(super) tool: String,
    pub(super) violation: Violation,
    pub(super) value: Option<Node>,
}

impl Conflict {
    pub(super) fn new(tool: &str, violation: Violation, value: Option<&Node>) -> Self {
        Self { tool: tool.to_owned(), violation, value: value.cloned() }
    }

    pub(super) fn change(&self, action: Action, setup: &Setup) -> Change {
        let Violation { pointer, rule, .. } = &self.violation;
        let change = Change::new(action, Some(&self.tool)).at(pointer.clone()).because(rule);
        Change {
            allowed: allowed(&self.tool, pointer, setup).map(|it| to_raw(&it)),
            ..change.with_values(self.value.as_ref(), None)
        }
    }
}

/// The limits that the schema of `tool` sets at `pointer`, as keywords of JSON Schema.
fn allowed(tool: &str, pointer: &Pointer, setup: &Setup) -> Option<Map<String, Value>> {
    let mut place = setup.signature(tool)?.schema.root();
    for token in pointer.tokens() {
        let segment = token.decoded();
        let index = segment.parse().ok().filter(|_| !place.knows(&segment));
        place = index.map_or_else(|| place.key(&segment), |index| place.item(index));
    }
    // Under a union, each keyword holds for one branch only.
    let limit = |keyword: &str| Some((keyword.to_owned(), crate::repair::only(place.keyword(keyword))?.clone()));
    let limits: Map<_, _> = LIMITS.into_iter().filter_map(limit).collect();
    (!limits.is_empty() && place.keyword("anyOf").chain(place.keyword("oneOf")).next().is_none()).then_some(limits)
}

impl CallList {
    /// Ends the choice once its retries are spent, or at a conflict. `retry` is the one that it would have needed.
    pub(super) fn stop(&mut self, retry: &Retry, pass: &mut ReviewPass) -> Decision {
        let setup @ Setup { policy, offer, request, .. } = pass.setup;
        let conflicts: Vec<Conflict> = self.faulty().flat_map(|faulty| faulty.conflicts(setup)).collect();
        let (is_conflict, first_change) = (!conflicts.is_empty(), pass.changes.len());
        let explanation = if is_conflict {
            pass.changes.extend(conflicts.iter().map(|conflict| conflict.change(Action::Conflict, setup)));
            explanation::explain_conflict(&conflicts)
        } else {
            pass.changes.extend(retry.changes(Action::Failed, self, setup));
            let repair = matches!(retry.reason, RetryReason::Faults { .. }).then_some(policy.repair);
            explanation::explain(&explanation::cause(&retry.reason, self), retry.number.saturating_sub(1), repair)
        };
        let on_failure = match retry.reason {
            RetryReason::Faults { .. } if !self.is_output => policy.on_failure_of(self.faulty().map(FaultyCall::tool)),
            _ => policy.on_failure_of(std::iter::once(offer.forced_tool())),
        };
        // A client that parses the text as JSON is better served by an error.
        let is_text = match on_failure {
            OnFailure::Pass => return self.deliver(String::new(), Finish::Stop),
            OnFailure::Text => !(self.is_output && is_conflict),
            OnFailure::Auto => !self.is_output && request.stream,
            OnFailure::Error => false,
        };
        let kind = if self.is_output { ErrorKind::OutputInvalid } else { ErrorKind::ToolCallInvalid };
        let mut error = ApiError::new(StatusCode::BAD_REQUEST, kind, explanation);
        *error.extra = pass.changes.get(first_change).map(Change::error_fields).unwrap_or_default();
        pass.changes.extend(self.valid().map(|valid| Change::dropped(&valid.call, "another call of the reply failed")));
        Decision::Stop { error, is_text: is_text && !setup.earlier_failures.is_at_limit() }
    }
}
