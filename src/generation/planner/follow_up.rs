//! The plans of retries and questions: the history, then our words, and then a constraint or a prefill.

use std::sync::Arc;

use super::{Planner, WantedReply};
use crate::chat::{Message, Request};
use crate::compile::{Prepared, Start, Strictness};
use crate::format::{Callable, ReplyFormat};
use crate::generation::{Plan, Profiles, Sampling, TextPolicy};
use crate::json::Node;
use crate::prompt;

/// How much the lowest temperature rises with each retry after the first. At 0 a model repeats its mistake.
const TEMPERATURE_STEP: f64 = 0.3;
/// Stands for a reply with no text. After a neutral one, a small model makes the same call again.
const BEFORE_ASKING: &str = "I may need more information for that.";
const HOW_TO_ASK: &str = r#" To ask me instead, reply with {"answer": "..."}."#;
/// The limit on the answer to a question: room for an empty thought, and then one word in quotes.
const QUESTION_TOKENS: u32 = 8;
/// How many alternatives to each token of that answer the server is asked to rate.
const ALTERNATIVES: u32 = 5;

/// What the model is shown after the history, when it is asked again.
pub(crate) struct FollowUp {
    /// The model's reply so far, reasoning included so that the model need not think again.
    pub(crate) reply: String,
    pub(crate) feedback: String,
    pub(crate) words: WordsAllowed,
    /// Which retry this is.
    pub(crate) number: u32,
}

/// What the model is told of answering in words, where it may.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum WordsAllowed {
    Untold,
    AsLastResort,
    /// The feedback offers it to ask the user.
    Invited,
}

impl Planner {
    /// The history and then feedback, under a constraint from the first token.
    pub(crate) fn retry(&self, wanted: &WantedReply, follow_up: &FollowUp, text: TextPolicy) -> Plan {
        let Profiles { server, model } = self.profiles;
        let widened = match wanted {
            WantedReply::Calls { tools, at_most, or_text } if tools.tools.len() == self.offer.tools.len() => {
                let tools = self.shown.with_search(tools, self.may_search());
                Some(WantedReply::Calls { tools, at_most: *at_most, or_text: *or_text })
            }
            _ => None,
        };
        let wanted = widened.as_ref().unwrap_or(wanted);
        let plan = match wanted {
            // The server's grammar enforces neither the limits nor a named choice, so it gets one try.
            WantedReply::Calls { or_text, .. }
                if model.template.needs_servers_grammar()
                    && server.target.takes_grammar()
                    && !self.prompts_for_tools()
                    && follow_up.number <= u32::from(*or_text) =>
            {
                Plan { server_forces_call: !or_text, ..self.plan(ReplyFormat::ServerParsed, &Callable::NONE) }
            }
            // A model asks the user most readily in its own way, as it would have in its draft.
            WantedReply::Calls { tools, or_text: true, .. }
                if follow_up.words == WordsAllowed::Invited
                    && self.replaces_servers_grammar()
                    && !self.prompts_for_tools() =>
            {
                self.plan(self.own_tags().unwrap_or(ReplyFormat::ServerParsed), tools)
            }
            _ => self.constrained(wanted, Some(follow_up.number)),
        };
        self.with_feedback(Plan { text, ..plan }, follow_up)
    }

    /// A retry in which the model writes only the arguments of `rest`, after those that are `kept` for it.
    /// `None` where the server or the model's family allows no such prefill.
    pub(crate) fn continuation(&self, kept: &[(String, Node)], rest: &Callable, follow_up: &FollowUp) -> Option<Plan> {
        let call_syntax = self
            .template(follow_up.number > 1)
            .call_syntax
            .filter(|_| self.can_prefill() && !self.prompts_for_tools())?;
        let prefill = Some(call_syntax.write_start(rest.tools.first()?.0, kept)?);
        let start = if kept.is_empty() { Start::AfterOpening } else { Start::AfterMember };
        let plan = Plan { prefill, ..self.plan(ReplyFormat::Continued(call_syntax, start), rest) };
        plan.constraint.is_some().then(|| self.with_feedback(plan, follow_up))
    }

    /// A question, whose reply is one of `answers`. `has_thought` is whether the model has thought in this turn.
    pub(crate) fn question(&self, text: String, answers: &Prepared, has_thought: bool) -> Plan {
        let format = ReplyFormat::Value(self.profiles.model.template, Start::Whole);
        let plan = self.plan(format, &Callable::only("", answers, Strictness::Full));
        let mut request = Request::clone(&plan.request);
        // A server that has refused this question once may have refused the probabilities.
        request.ask_briefly(QUESTION_TOKENS, self.may_constrain.then_some(ALTERNATIVES));
        // Only a grammar is sure to rule out a thought, which would spend the tokens.
        if (has_thought || self.thinks_first()) && !(self.may_constrain && self.profiles.server.target.takes_grammar())
        {
            request.switch_thinking_off();
        }
        let follow_up = FollowUp { reply: String::new(), feedback: text, words: WordsAllowed::Untold, number: 1 };
        self.with_feedback(Plan { request: Arc::new(request), is_question: true, stream: false, ..plan }, &follow_up)
    }

    pub(super) fn with_feedback(&self, plan: Plan, follow_up: &FollowUp) -> Plan {
        let instruction = match (plan.format, follow_up.words) {
            (ReplyFormat::Envelope(envelope), WordsAllowed::Untold) => {
                ReplyFormat::Envelope(envelope.allow_text(false)).instruction()
            }
            (ReplyFormat::Envelope(envelope), WordsAllowed::Invited) if envelope.bounds().1 => {
                ReplyFormat::Envelope(envelope.allow_text(false)).instruction() + HOW_TO_ASK
            }
            (format, _) => format.instruction(),
        };
        let is_silent = follow_up.words == WordsAllowed::Invited && follow_up.reply.trim().is_empty();
        let reply = if is_silent { BEFORE_ASKING } else { &follow_up.reply };
        let appended = self.after_history(reply, format!("{}{instruction}", follow_up.feedback));
        let sampling = match follow_up.number {
            0 | 1 => Sampling::Given,
            number => Sampling::MinTemperature((TEMPERATURE_STEP * f64::from(number - 1)).min(1.0)),
        };
        // A model that writes freely may apologise before its call, and the client must not see that.
        let text = if matches!(plan.format, ReplyFormat::ServerParsed) { TextPolicy::Buffer } else { plan.text };
        Plan { appended, text, sampling, ..plan }
    }

    /// The messages that show the model its `reply` so far, and then our `words`.
    pub(super) fn after_history(&self, reply: &str, words: String) -> Vec<Message> {
        prompt::follow_up(&self.shown.history, self.profiles.model.template, reply, words)
    }
}
