//! What the rounds of one request add up to: its usage, and its `tooljig` field.

use http::StatusCode;
use indexmap::IndexSet;
use serde::Serialize;

use crate::chat::{ApiError, Summary, Usage};
use crate::json::to_raw;
use crate::repair::Edit;
use crate::review::explanation::after_calls;
use crate::schema::listing;
use crate::turn::Report;

#[derive(Debug, Default, Serialize)]
pub(super) struct LoopReport {
    #[serde(flatten)]
    report: Report,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) attached_calls: Vec<AttachedCall>,
    #[serde(skip_serializing_if = "IndexSet::is_empty")]
    pub(super) warnings: IndexSet<String>,
    #[serde(skip)]
    usage: Usage,
}

#[derive(Debug, Serialize)]
pub(super) struct AttachedCall {
    pub(super) tool: String,
    pub(super) outcome: CallOutcome,
    /// Those made at dispatch, because the schema had changed since the turn began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) edits: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CallOutcome {
    Ok,
    Cut,
    Error,
    /// It never reached the tool.
    Refused,
}

impl LoopReport {
    pub(super) fn add_turn(&mut self, usage: Usage, report: &Report) {
        self.usage.add(usage);
        self.report.spent.add(report.spent.prompt_tokens, report.spent.completion_tokens);
        self.report.attempts += report.attempts;
        // Each round makes the same changes to the request.
        let repeated = report.request_changes().iter().zip(&self.report.edits);
        let repeated = repeated.take_while(|(new, old)| (new.kind, &new.pointer) == (old.kind, &old.pointer)).count();
        self.report.edits.extend(report.edits.iter().skip(repeated).cloned());
    }

    pub(super) fn summary(&self) -> Summary {
        let is_eventful = !(self.report.edits.is_empty() && self.attached_calls.is_empty() && self.warnings.is_empty());
        Summary { usage: self.usage.clone(), report: is_eventful.then(|| to_raw(self)) }
    }

    /// Which tools have run, in words. `None` if none has.
    pub(super) fn what_ran(&self) -> Option<String> {
        let ran = self.attached_calls.iter().filter(|call| call.outcome != CallOutcome::Refused);
        let ran: IndexSet<&str> = ran.map(|call| call.tool.as_str()).collect();
        (!ran.is_empty()).then(|| format!("these attached tools have already run: {}", listing(ran)))
    }

    /// Clients retry some statuses on their own, and that would run the tools again.
    pub(super) fn explain(&self, mut error: ApiError) -> ApiError {
        if let Some(ran) = self.what_ran() {
            error.message = after_calls(&error.message, &ran).unwrap_or_else(|| format!("{} ({ran})", error.message));
            if matches!(error.status.as_u16(), 408 | 409 | 429 | 500..) {
                error.status = StatusCode::FAILED_DEPENDENCY;
            }
        }
        error
    }
}
