//! The plan of a question: the conversation, and then a request for one word.

use std::sync::Arc;

use super::{FollowUp, Planner, WordsAllowed};
use crate::chat::Request;
use crate::compile::{Prepared, Start, Strictness};
use crate::format::{Callable, Format};
use crate::generation::Plan;

/// Room for an empty thought, and then one word in quotes.
const MAX_TOKENS: u32 = 8;
/// How many of each token's rivals the server is asked to rate.
const ALTERNATIVES: u32 = 5;

impl Planner {
    /// The reply is held to `answers`. `has_thought` is whether the model has been seen to think in this turn.
    pub(crate) fn question(&self, text: String, answers: &Prepared, has_thought: bool) -> Plan {
        let format = Format::Value(self.profiles.model.template, Start::Whole);
        let plan = self.plan(format, &Callable::only("", answers, Strictness::Full));
        let mut request = Request::clone(&plan.request);
        // A server that has refused this question once may have refused the probabilities.
        request.ask_briefly(MAX_TOKENS, self.may_constrain.then_some(ALTERNATIVES));
        // Only a grammar is sure to rule out a thought, which would spend the tokens.
        if (has_thought || self.thinks_first()) && !(self.may_constrain && self.profiles.server.target.takes_grammar())
        {
            request.switch_thinking_off();
        }
        let follow_up = FollowUp { reply: String::new(), feedback: text, words: WordsAllowed::Untold, number: 1 };
        self.with_feedback(Plan { request: Arc::new(request), is_question: true, stream: false, ..plan }, &follow_up)
    }
}
