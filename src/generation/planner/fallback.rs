//! What the planner gives up for the rest of a turn, once a server or a model has failed at it.

use std::sync::Arc;

use super::{Amendment, Planner};
use crate::chat::{ApiError, ErrorKind};
use crate::generation::{CallEnforcement, Plan};
use crate::prompt::{self, Requirements, UnlistedCalls};

impl Planner {
    /// From now on the history describes the tools, and has its calls and results as plain messages.
    /// Returns whether that is a change.
    pub(crate) fn prompt_for_tools(&mut self) -> Result<bool, ApiError> {
        let is_change = !std::mem::replace(&mut self.conditions.is_prompted, true);
        self.conditions.unlisted_calls = UnlistedCalls::Read;
        self.recompose().map(|_| is_change)
    }

    /// The server has refused `plan` with `error`, and generated nothing. Returns whether later plans do without
    /// something of the client's that may be the cause.
    pub(crate) fn repair_request(&mut self, plan: &Plan, error: &ApiError) -> Result<bool, ApiError> {
        // mlx-lm gives a template's error as 404.
        if !matches!(error.status.as_u16(), 400 | 404 | 422 | 500) {
            return Ok(false);
        }
        if let Some(key) = prompt::drop_refused_setting(Arc::make_mut(&mut self.request), error) {
            self.amendments.push(Amendment::SettingDropped(key));
            return Ok(true);
        }
        if error.kind == ErrorKind::ContextLength {
            return self.fit_to(prompt::stated_context(error));
        }
        // A template can word a refusal in any way. A history that it took for the draft is not the cause.
        let blames_constraint = ["grammar", "schema", "format"].iter().any(|word| error.message.contains(word));
        let may_be_irregular = plan.appended.is_empty()
            && error.status.is_client_error()
            && !(blames_constraint && (plan.constraint.is_some() || plan.strict_tools.is_some()));
        Ok(self.require(Requirements::of_refusal(&error.message))?
            || (may_be_irregular && self.require(Requirements::REGULAR)?))
    }

    /// Returns whether the history has to change for `requirements`.
    fn require(&mut self, requirements: Requirements) -> Result<bool, ApiError> {
        let is_new = !self.conditions.requirements.contains(requirements);
        self.conditions.requirements |= requirements;
        Ok(is_new && self.recompose()?)
    }

    /// Returns whether the tools shrink for a `context` that the server had not told of.
    fn fit_to(&mut self, context: Option<u64>) -> Result<bool, ApiError> {
        if context.is_none() || self.conditions.context.is_some() {
            return Ok(false);
        }
        let before = self.shown.size().tool_tokens;
        self.conditions.context = context;
        self.recompose()?;
        Ok(self.shown.size().tool_tokens < before)
    }

    /// `error` as the client gets it.
    pub(crate) fn explain(&self, mut error: ApiError) -> ApiError {
        if error.kind == ErrorKind::ContextLength {
            let has_attached_tools = self.offer.definitions().iter().any(|tool| tool.spec.runs_in_proxy);
            prompt::explain_overflow(&mut error, self.shown.size(), has_attached_tools);
        }
        error
    }

    /// The server has refused `plan`. Later plans do without its strict tools, its prefill, or else any constraint.
    /// Returns whether that is a change.
    pub(crate) fn note_refused(&mut self, plan: &Plan) -> bool {
        if plan.strict_tools.is_some() {
            return self.drop_strict_tools();
        }
        std::mem::take(if plan.prefill.is_some() { &mut self.may_prefill } else { &mut self.may_constrain })
    }

    /// After a reply to `plan` that could not be read, later plans do without the family's syntax and its prefill.
    /// `is_unreadable` parses the reply, so it is asked only where the plan has something to give up.
    pub(crate) fn note_reply(&mut self, plan: &Plan, has_calls: bool, is_unreadable: impl FnOnce() -> bool) {
        let (uses_family_syntax, is_prefilled) = (plan.format.uses_family_syntax(), plan.prefill.is_some());
        let has_failed = (uses_family_syntax || is_prefilled || plan.strict_tools.is_some()) && is_unreadable();
        self.may_use_family_syntax &= !(has_failed && uses_family_syntax);
        self.may_prefill &= !(has_failed && is_prefilled);
        // Some call parsers have no grammar, and their server then ignores strict tools.
        if plan.strict_tools.as_ref().is_some_and(|strict| has_failed || !(has_calls || strict.allows_text)) {
            self.drop_strict_tools();
        }
    }

    /// From now on the envelope takes the place of strict tools. Returns whether that is a change.
    fn drop_strict_tools(&mut self) -> bool {
        std::mem::replace(&mut self.profiles.server.enforcement, CallEnforcement::Constraint)
            == CallEnforcement::StrictTools
    }
}
