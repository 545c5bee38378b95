//! Restarts a step whose reply only shows what the prompt lacked, such as a tool's whole definition.

use std::sync::Arc;

use super::{Amendment, FollowUp, Planner, WantedReply, WordsAllowed};
use crate::chat::{ApiError, Call};
use crate::compile::Strictness;
use crate::format::{Callable, ReplyFormat};
use crate::generation::{CallEnforcement, Plan, ShownPrompt, TextPolicy};
use crate::json::{Node, lenient};
use crate::prompt::ToolSearch;

/// The most searches in one turn. After that, a call is validated whether or not the model has seen its tool whole.
const MAX_SEARCHES: usize = 6;
const NO_TOOLS: &str = "No tool can be used now, so that call was not made. Answer with what you have, or say what you could not do, in the language that I used.";
const MAKE_THE_CALL: &str = "Make the call for my request now.";
const CLOSED_TOOL: &str = "That tool cannot be used any more. Go on without it.";

/// What one generation gave for one choice.
pub(crate) struct GeneratedReply<'a> {
    pub(crate) calls: Vec<&'a Call>,
    /// Whether it had any text, and whether the server's parser threw it away.
    pub(crate) has_text: bool,
    pub(crate) is_lost: bool,
    /// All that the choice has sent to the client so far.
    pub(crate) reasoning: &'a str,
    pub(crate) text: &'a str,
}

pub(super) struct Restart {
    cause: RestartCause,
    /// The text that the client has already had.
    text: String,
}

enum RestartCause {
    /// The model called a tool that it had not seen whole. These are the tools of its calls, in their order.
    Named(Vec<String>),
    Searched,
    CalledClosedTool,
    /// The model must answer in words, from this prompt with no tools.
    WantsWords(Arc<ShownPrompt>),
}

impl Planner {
    pub(super) fn may_search(&self) -> bool {
        self.conditions.searches.len() < MAX_SEARCHES
    }

    /// Whether the reply to `plan` is set aside, and its step planned again.
    pub(crate) fn restarts_after(&mut self, plan: &Plan, reply: &GeneratedReply) -> Result<bool, ApiError> {
        if !plan.may_restart {
            return Ok(false);
        }
        let is_search = |call: &Call| plan.shown.search().is_some_and(|(name, _)| name == call.name);
        let is_closed = |call: &&&Call| self.offer.tools.is_empty() || self.offer.closed.contains_key(&call.name);
        let may_decline = plan.is_draft && !self.offer.closed.is_empty();
        let closed = reply.calls.iter().find(is_closed).filter(|_| may_decline);
        let is_echo = plan.is_draft && plan.shows_example() && reply.calls.is_empty() && !reply.has_text;

        let cause = if closed.is_some() || (may_decline && reply.is_lost && self.offer.tools.is_empty()) {
            self.amendments.extend(closed.map(|call| Amendment::CallDeclined(call.name.clone())));
            let is_plain = self.prompts_for_tools() && self.offer.tools.is_empty();
            if is_plain { RestartCause::WantsWords(self.without_tools()?) } else { RestartCause::CalledClosedTool }
        } else if is_echo && !self.offer.is_forced() && self.offer.output.is_none() {
            RestartCause::WantsWords(self.without_tools()?)
        } else if let Some(call) = reply.calls.iter().find(|call| is_search(call) || plan.shown.is_unseen(&call.name)) {
            let named = (!is_search(call)).then(|| call.name.clone());
            // Another choice of the same draft may have named it already.
            if named.as_ref().is_none_or(|name| self.shown.is_unseen(name)) {
                self.add_search(named.clone().unwrap_or_else(|| query_of(call)), reply)?;
                self.amendments.push(Amendment::ToolShown(named));
            }
            if is_search(call) {
                RestartCause::Searched
            } else {
                RestartCause::Named(reply.calls.iter().map(|call| call.name.clone()).collect())
            }
        } else {
            return Ok(false);
        };
        self.restart = Some(Restart { cause, text: reply.text.to_owned() });
        Ok(true)
    }

    /// What the model has said goes with its first search, as it will when the client sends the reply back.
    fn add_search(&mut self, query: String, reply: &GeneratedReply) -> Result<(), ApiError> {
        let (reasoning, text) =
            if self.conditions.searches.is_empty() { (reply.reasoning, reply.text) } else { ("", "") };
        self.conditions.searches.push(ToolSearch { query, reasoning: reasoning.to_owned(), text: text.to_owned() });
        self.recompose().map(drop)
    }

    /// A prompt with neither our description of the tools nor its example.
    fn without_tools(&self) -> Result<Arc<ShownPrompt>, ApiError> {
        Ok(ShownPrompt::without_tools(&self.request, &self.offer, &self.conditions)?.into())
    }

    pub(super) fn draft_after(&self, Restart { cause, text }: &Restart) -> Plan {
        let plan = match cause {
            RestartCause::Searched => self.first_draft(),
            RestartCause::Named(called) => self.resumed(called).unwrap_or_else(|| self.first_draft()),
            RestartCause::CalledClosedTool => self.without_closed_tools(text),
            RestartCause::WantsWords(shown) => {
                let plan = self.plan(ReplyFormat::Text, &Callable::NONE);
                Plan { shown: shown.clone(), text: TextPolicy::Stream, may_restart: false, ..plan }
            }
        };
        // A model that starts again often says the same again.
        let text =
            if plan.text == TextPolicy::Stream && !text.trim().is_empty() { TextPolicy::Buffer } else { plan.text };
        Plan { text, is_draft: !self.request.wants_several_choices(), ..plan }
    }

    /// A plan that allows only the tools that the draft has `called`, or a search. Left free after a result, a small
    /// model apologises, or says that it has acted. `None` where the constraint would cost a thought or the cache.
    fn resumed(&self, called: &[String]) -> Option<Plan> {
        let (template, envelope) = (self.profiles.model.template, self.envelope(false));
        let uses_family_syntax = ReplyFormat::Envelope(envelope).uses_family_syntax();
        let can_constrain = self.may_constrain
            && self.profiles.server.enforcement == CallEnforcement::Constraint
            && !template.needs_servers_grammar()
            && (!self.thinks_first() || (uses_family_syntax && template.tags().is_some()));
        let mut tools = self.shown.nameable(self.may_search());
        let first =
            called.first().filter(|first| can_constrain && tools.tools.iter().any(|(name, _)| name == first))?;
        let is_search = |name: &str| self.shown.search().is_some_and(|(search, _)| search == name);

        // A grammar can constrain the first call alone, and leave room for those that the draft had not come to.
        if uses_family_syntax {
            let leads = |name: &str| name == first || is_search(name);
            tools.tools.sort_by_key(|(name, _)| !leads(name));
            let leading = tools.tools.iter().take_while(|(name, _)| leads(name)).count();
            return Some(self.plan(ReplyFormat::Envelope(envelope.led_by(leading)), &tools));
        }
        tools.tools.retain(|(name, _)| is_search(name) || called.iter().any(|called| called == name));
        let wanted = WantedReply::Calls { tools, at_most: usize::MAX, or_text: false };
        if self.prompts_for_tools() {
            return Some(self.constrained(&wanted, None));
        }
        let feedback = MAKE_THE_CALL.to_owned();
        let follow_up = FollowUp { reply: String::new(), feedback, words: WordsAllowed::Untold, number: 1 };
        Some(self.with_feedback(self.constrained(&wanted, Some(1)), &follow_up))
    }

    fn without_closed_tools(&self, reply: &str) -> Plan {
        let (tools, output) = (self.offer.callable(Strictness::Shape), self.offer.output.as_ref());
        let (wanted, feedback) = match output {
            Some(output) if tools.tools.is_empty() => {
                (WantedReply::Value(Callable::only("", output, Strictness::Shape)), NO_TOOLS)
            }
            _ => {
                let feedback = if tools.tools.is_empty() { NO_TOOLS } else { CLOSED_TOOL };
                (WantedReply::Calls { tools, at_most: usize::MAX, or_text: true }, feedback)
            }
        };
        let follow_up = FollowUp {
            reply: reply.to_owned(),
            feedback: feedback.to_owned(),
            words: WordsAllowed::AsLastResort,
            number: 1,
        };
        let text = if output.is_some() { TextPolicy::Buffer } else { TextPolicy::Stream };
        self.with_feedback(Plan { text, may_restart: false, ..self.constrained(&wanted, Some(1)) }, &follow_up)
    }
}

/// The words of a search. A small model may give them under any key.
fn query_of(call: &Call) -> String {
    match lenient::read(&call.arguments) {
        Ok(Node::Object(members)) => {
            members.iter().filter_map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(" ")
        }
        _ => call.arguments.clone(),
    }
}
