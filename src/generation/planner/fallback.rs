//! What the planner gives up for the rest of a turn, once a server or a model has failed at it.

use std::sync::Arc;

use super::Planner;
use crate::chat::ApiError;
use crate::format::prompted;
use crate::generation::{Enforcement, OwnGrammar, Plan};

impl Planner {
    /// From now on the history describes the tools, and has its calls and results as plain messages.
    /// Returns whether that is a change.
    pub(crate) fn prompt_for_tools(&mut self) -> Result<bool, ApiError> {
        let (functions, history) = (self.offer.functions(OwnGrammar::Never), &self.request.history);
        let prompted = if functions.is_empty() && !history.uses_tools() {
            history.clone()
        } else {
            Arc::new(history.replaced_by(&prompted::rewrite(history.all_messages()?, &functions))?)
        };
        Ok(self.prompted.replace(prompted).is_none())
    }

    /// The server has refused `plan`. Later plans do without its strict tools, its prefill, or else any constraint.
    /// Returns whether that is a change.
    pub(crate) fn note_refused(&mut self, plan: &Plan) -> bool {
        if plan.strict_tools.is_some() {
            return self.drop_strict_tools();
        }
        std::mem::take(if plan.prefill.is_some() { &mut self.may_prefill } else { &mut self.may_constrain })
    }

    /// After a reply to `plan` that could not be read, later plans do without its native form and its prefill.
    /// `is_unreadable` parses the reply, so it is asked only where the plan has something to give up.
    pub(crate) fn note_reply(&mut self, plan: &Plan, has_calls: bool, is_unreadable: impl FnOnce() -> bool) {
        let (is_native, is_prefilled) = (plan.format.is_native(), plan.prefill.is_some());
        let has_failed = (is_native || is_prefilled || plan.strict_tools.is_some()) && is_unreadable();
        self.may_be_native &= !(has_failed && is_native);
        self.may_prefill &= !(has_failed && is_prefilled);
        // Some call parsers have no grammar, and their server then ignores strict tools.
        if plan.strict_tools.as_ref().is_some_and(|strict| has_failed || !(has_calls || strict.allows_text)) {
            self.drop_strict_tools();
        }
    }

    /// From now on the envelope takes the place of strict tools. Returns whether that is a change.
    fn drop_strict_tools(&mut self) -> bool {
        std::mem::replace(&mut self.profiles.server.enforcement, Enforcement::Constraint) == Enforcement::StrictTools
    }
}
