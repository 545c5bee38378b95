//! `--max-thinking`: who ends a thought at its cap, and how the reply is asked for once we have ended one.

use std::sync::Arc;

use super::Planner;
use crate::compile::Constraint;
use crate::generation::{Plan, Thinking};

const REQUEST_TO_REPLY: &str = "That is enough thinking. Now respond to my request, in the language that I used.";

impl Planner {
    /// Caps each thought at `tokens`, or at the client's own budget if that is smaller.
    pub(crate) fn cap_thinking(&mut self, tokens: u32) {
        if self.request.may_start_with_thought() {
            self.max_thinking = Some(self.request.own_thinking_budget().map_or(tokens, |own| own.min(tokens)));
        }
    }

    pub(crate) fn caps_thinking(&self) -> bool {
        self.max_thinking.is_some()
    }

    /// Any plan, with the cap on its thought.
    pub(crate) fn capped(&self, plan: Plan) -> Plan {
        let Some(tokens) = self.max_thinking else { return plan };
        if !self.ended_thought.is_empty() {
            return Plan { thinking: Thinking::Ended, ..plan };
        }
        // A server that forces the end of a thought would break a grammar that has no place for it.
        let has_grammar = matches!(plan.constraint, Some(Constraint::Grammar(_)));
        let by_server = self.profiles.server.takes_thinking_budget && !has_grammar;
        // Only a stream shows how long the thought is, and can be closed in time.
        Plan { thinking: Thinking::Capped { tokens, by_server }, stream: true, ..plan }
    }

    /// We have closed a generation in the middle of `thought`. Later plans show it to the model, with thinking off.
    pub(crate) fn end_thought(&mut self, thought: &str) {
        // Templates drop the reasoning of earlier messages, so the thought stands as text.
        self.ended_thought = self.after_history(&format!("{}...", thought.trim()), REQUEST_TO_REPLY.to_owned());
        Arc::make_mut(&mut self.request).switch_thinking_off();
    }

    /// The server has refused a thinking budget. Returns whether that was ours, which later plans then do without.
    pub(crate) fn note_budget_refused(&mut self, plan: &Plan) -> bool {
        plan.thinking.servers_budget().is_some() && std::mem::take(&mut self.profiles.server.takes_thinking_budget)
    }
}
