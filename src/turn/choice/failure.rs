//! When a choice fails, and what its client gets then: an error, an explanation, or the faulty call.

use http::StatusCode;

use super::{Choice, Step};
use crate::chat::{ApiError, ErrorKind, Finish};
use crate::intent::UserValue;
use crate::turn::report::{Action, Change};
use crate::turn::retry::{Obligations, Retry, RetryReason};
use crate::turn::{OnFailure, Report, Setup, explanation};

impl Choice {
    /// Fails once the retries are spent, or at a conflict.
    pub(super) fn retry_or_fail(&mut self, retry: Retry, setup: &Setup, report: &mut Report) -> Result<Step, ApiError> {
        // A conflict in any faulty call counts, whether or not this retry would ask for that call.
        let obligations: Vec<&Obligations> = match &retry.reason {
            RetryReason::FaultyOutput(output) => vec![&output.1],
            _ => self.calls.faulty().map(|faulty| &faulty.obligations).collect(),
        };
        if retry.number <= setup.policy.max_retries && !obligations.iter().any(|it| it.is_conflict) {
            return Ok(Step::Retry(retry));
        }
        let conflicts: Vec<UserValue> = obligations.iter().flat_map(|it| it.conflicts(setup)).collect();
        self.fail(retry, &conflicts, setup, report)
    }

    fn fail(
        &mut self,
        Retry { reason, number }: Retry,
        conflicts: &[UserValue],
        setup: &Setup,
        report: &mut Report,
    ) -> Result<Step, ApiError> {
        let Setup { policy, offer, request, .. } = setup;
        let (is_output, is_conflict) = (matches!(reason, RetryReason::FaultyOutput(_)), !conflicts.is_empty());
        let explanation = if is_conflict {
            report.add(conflicts.iter().map(|value| Change::of_user_value(Action::Conflict, value, None)));
            explanation::explain_conflict(conflicts)
        } else {
            report.add(reason.changes(Action::Failed));
            let repair = (is_output || matches!(reason, RetryReason::FaultyCalls(_))).then_some(policy.repair);
            explanation::explain(&explanation::cause(&reason), number.saturating_sub(1), repair)
        };
        let on_failure = match reason {
            RetryReason::FaultyCalls(_) => policy.on_failure_of(self.calls.faulty().map(|it| it.fault.tool.as_deref())),
            _ => policy.on_failure_of(std::iter::once(offer.forced_tool())),
        };
        // A client that parses the text as JSON is better served by an error.
        let is_text = match on_failure {
            OnFailure::Pass => return Ok(self.pass(reason, is_conflict)),
            OnFailure::Text => !(is_output && is_conflict),
            OnFailure::Auto => !is_output && request.stream,
            OnFailure::Error => false,
        };
        report.add(self.calls.good().map(|call| Change::dropped(call, "another call of the reply failed")));
        if is_conflict {
            self.outbox.take_back_text();
        }
        if is_text && !setup.earlier_failures.is_at_limit() {
            return Ok(Step::Answer(explanation, Finish::Stop));
        }
        let kind = if is_output { ErrorKind::OutputInvalid } else { ErrorKind::ToolCallInvalid };
        Err(ApiError::new(StatusCode::BAD_REQUEST, kind, explanation))
    }

    /// Delivers what the model wrote, faults and all.
    fn pass(&mut self, reason: RetryReason, is_conflict: bool) -> Step {
        if let RetryReason::FaultyOutput(output) = reason {
            let (latest, obligations) = *output;
            let answer = obligations.origin().filter(|_| is_conflict).unwrap_or(&latest);
            Step::Answer(answer.written.arguments.clone(), Finish::Stop)
        } else if self.calls.is_empty() {
            Step::Answer(String::new(), Finish::Stop)
        } else {
            Step::Deliver(String::new(), self.calls.take_all().collect())
        }
    }

    /// A model that sees explanations in its history may answer with a copy, which would keep the loop going.
    pub(super) fn refuse_copied_explanation(&self, setup: &Setup, report: &mut Report) -> Result<(), ApiError> {
        if setup.earlier_failures.is_looping() && explanation::is_copied(&self.outbox.text) {
            report.add([Change::new(Action::Failed, None).because("the model repeated an earlier explanation")]);
            return Err(ApiError::new(StatusCode::BAD_REQUEST, ErrorKind::ToolCallInvalid, self.outbox.text.trim()));
        }
        Ok(())
    }
}
