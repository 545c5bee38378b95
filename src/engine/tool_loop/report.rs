//! What the rounds of one request add up to: its usage, and its `tooljig` field.

use http::StatusCode;
use indexmap::IndexSet;
use serde::Serialize;

use crate::chat::{ApiError, Summary, Usage};
use crate::json::to_raw;
use crate::repair::Edit;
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
        self.report.attempts += report.attempts;
        self.report.edits.extend(report.edits.iter().cloned());
    }

    pub(super) fn summary(&self) -> Summary {
        let is_eventful = !(self.report.edits.is_empty() && self.attached_calls.is_empty() && self.warnings.is_empty());
        Summary { usage: self.usage.clone(), report: is_eventful.then(|| to_raw(self)) }
    }

    /// Clients retry some statuses on their own, and that would run the tools again.
    pub(super) fn explain(&self, mut error: ApiError) -> ApiError {
        let ran = self.attached_calls.iter().filter(|call| call.outcome != CallOutcome::Refused);
        let ran: IndexSet<&str> = ran.map(|call| call.tool.as_str()).collect();
        if !ran.is_empty() {
            error.message = format!("{} (these attached tools have already run: {})", error.message, listing(ran));
            if matches!(error.status.as_u16(), 408 | 409 | 429 | 500..) {
                error.status = StatusCode::FAILED_DEPENDENCY;
            }
        }
        error
    }
}
