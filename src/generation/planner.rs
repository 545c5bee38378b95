//! The one place that decides how a model is asked for a call, and so how its reply is read.

mod fallback;
mod question;
mod retry;
mod thinking;

use std::sync::Arc;

pub(crate) use retry::{FollowUp, WordsAllowed};

use super::{Enforcement, Offer, OwnGrammar, Plan, Profiles, Sampling, StrictTools, TextPolicy, Thinking};
use crate::chat::{History, Request};
use crate::compile::{Start, Strictness};
use crate::format::{Callable, Envelope, Format, Template};
use crate::json::Raw;

#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct Planner {
    request: Arc<Request>,
    offer: Arc<Offer>,
    profiles: Profiles,
    /// Whether the user wants our grammar in a draft, in place of the server's own.
    constrains_drafts: bool,
    /// The history with the tools described in it, for a model whose template has none.
    prompted: Option<Arc<History>>,
    /// False once the server has refused a constraint.
    may_constrain: bool,
    /// False once the server has refused a prefill, or the reply to one could not be read.
    may_prefill: bool,
    /// False once a reply in the form of the model's family could not be read.
    may_be_native: bool,
    /// The cap on a thought's tokens.
    max_thinking: Option<u32>,
    /// The messages that follow the history once we have ended a thought: that thought, and a request for the reply.
    ended_thought: Vec<Raw>,
}

/// What a generation after the draft must give.
pub(crate) enum Wanted<'a> {
    Calls { tools: Callable<'a>, at_most: usize, or_text: bool },
    Value(Callable<'a>),
}

impl Planner {
    pub(crate) fn new(request: Arc<Request>, offer: Arc<Offer>, profiles: Profiles, constrains_drafts: bool) -> Self {
        Self {
            request,
            offer,
            profiles,
            constrains_drafts,
            prompted: None,
            may_constrain: profiles.server.enforcement != Enforcement::Nothing,
            may_prefill: true,
            may_be_native: true,
            max_thinking: None,
            ended_thought: Vec::new(),
        }
    }

    pub(crate) fn prompts_for_tools(&self) -> bool {
        self.prompted.is_some()
    }

    /// The request as the client made it, with no constraint and with the server's own parser.
    pub(crate) fn unconstrained(&self) -> Plan {
        let format = if self.offer.tools.is_empty() { Format::Text } else { Format::ServerParsed };
        Plan { is_draft: true, ..self.plan(format, &Callable::NONE) }
    }

    /// The first generation. Its text is constrained only where a free draft would be of no use.
    pub(crate) fn draft(&self) -> Plan {
        let (forced, is_free) = (self.offer.is_forced(), !self.offer.is_forced() && self.offer.output.is_none());
        let only_output = self.offer.output.as_ref().filter(|_| self.offer.tools.is_empty());
        let tools = self.offer.callable(Strictness::Shape);
        let text = if is_free { TextPolicy::Stream } else { TextPolicy::Buffer };

        // A constraint leaves no room for thought, so a thinking model drafts freely until its text begins.
        if self.thinks_first() {
            let free = self.unconstrained();
            let is_prompted = self.prompted.is_some() && !self.offer.tools.is_empty();
            let format = if is_prompted { Format::Envelope(self.envelope(false)) } else { free.format };
            let stops = (forced || only_output.is_some()) && !self.request.wants_several_choices();
            let text = if stops { TextPolicy::StopAtFirst } else { text };
            return Plan { format, text, stream: self.request.stream || stops, ..free };
        }
        let plan = match only_output {
            // A grammar starts at the first token, which after the client's prefill is in the middle of the value.
            Some(output) if !self.request.history.ends_in_prefill() || !self.profiles.server.continues_prefill => {
                self.constrained(&Wanted::Value(Callable::only("", output, Strictness::Shape)))
            }
            _ if self.offer.tools.is_empty() => self.unconstrained(),
            _ if forced || self.prompted.is_some() => {
                self.constrained(&Wanted::Calls { tools, at_most: usize::MAX, or_text: !forced })
            }
            _ => self.plan(self.own_tags().unwrap_or(Format::ServerParsed), &tools),
        };
        Plan { text, is_draft: true, ..plan }
    }

    /// The history alone, under a constraint from the first token.
    fn constrained(&self, wanted: &Wanted) -> Plan {
        self.hold(wanted, None)
    }

    /// `retry` is the number of the retry, if feedback is to follow the history.
    fn hold(&self, wanted: &Wanted, retry: Option<u32>) -> Plan {
        let ends_in_request = retry.is_some() || !self.request.history.ends_in_prefill();
        let template = self.profiles.model.template;
        // Given a prefill, the server writes whatever header the template wants before it.
        let opens = template.is_foreign && self.prompted.is_none() && ends_in_request && self.can_prefill();
        let opened = |format, tools| {
            let plan = opens.then(|| Plan { prefill: Some("{".to_owned()), ..self.plan(format, tools) });
            plan.filter(|plan| plan.constraint.is_some())
        };
        match wanted {
            Wanted::Calls { tools, at_most, or_text } => {
                let envelope = self.envelope(retry > Some(1)).at_most(*at_most).allow_text(*or_text);
                let plan = opened(Format::Envelope(envelope.opened()), tools);
                let plan = plan.unwrap_or_else(|| self.plan(Format::Envelope(envelope), tools));
                Plan { server_forces_call: plan.constraint.is_none() && !or_text, ..plan }
            }
            Wanted::Value(value) => opened(Format::Value(template, Start::AfterOpening), value)
                .unwrap_or_else(|| self.plan(Format::Value(template, Start::Whole), value)),
        }
    }

    fn plan(&self, format: Format, tools: &Callable) -> Plan {
        let (server, (format, strict_tools)) = (self.profiles.server, self.left_to_server(format, tools));
        let own_grammar = if self.replaces_servers_grammar() { OwnGrammar::Never } else { server.own_grammar };
        Plan {
            request: self.request.clone(),
            offer: self.offer.clone(),
            history: self.prompted.as_ref().unwrap_or(&self.request.history).clone(),
            appended: self.ended_thought.clone(),
            prefill: None,
            server_forces_call: false,
            limits_as_text: self.prompted.is_none().then_some(own_grammar),
            format,
            constraint: self.may_constrain.then(|| format.constraint(server.target, tools)).flatten(),
            strict_tools,
            text: TextPolicy::Buffer,
            sampling: Sampling::Given,
            thinking: Thinking::Free,
            is_draft: false,
            is_question: false,
            stream: self.request.stream,
        }
    }

    /// Replaces an envelope by the model's own syntax, where the server holds that or would not hold the envelope.
    fn left_to_server(&self, format: Format, tools: &Callable) -> (Format, Option<StrictTools>) {
        match (format, self.profiles.server.enforcement) {
            _ if self.prompted.is_some() => (format, None),
            (Format::Envelope(envelope), Enforcement::StrictTools) if self.may_constrain && !tools.tools.is_empty() => {
                (Format::ServerParsed, Some(StrictTools::new(envelope, tools)))
            }
            (Format::Envelope(_), Enforcement::Nothing) => (Format::ServerParsed, None),
            _ => (format, None),
        }
    }

    /// The template, with its native form only while that is worth asking for. An untried form cannot do without our
    /// grammar, and holds fewer limits than the envelope, so a `late` retry does without it.
    fn template(&self, late: bool) -> Template {
        let mut template = self.profiles.model.template;
        template
            .native
            .take_if(|native| !self.may_be_native || (native.tags.is_none() && (late || !self.may_constrain)));
        template
    }

    fn can_prefill(&self) -> bool {
        self.profiles.server.continues_prefill
            && self.may_constrain
            && self.may_prefill
            && !self.request.wants_several_choices()
    }

    fn envelope(&self, late: bool) -> Envelope {
        let server = self.profiles.server;
        let envelope =
            Envelope::new(server.target, self.template(late), self.prompted.is_some()).sorted(server.sorts_keys);
        // A named choice asks for one call, as on OpenAI's own API.
        if self.offer.parallel && self.offer.forced_tool().is_none() { envelope } else { envelope.at_most(1) }
    }

    /// The format of a free draft whose calls no parser of the server's will read.
    fn own_tags(&self) -> Option<Format> {
        let is_unparsed = !self.profiles.server.parses_calls || self.replaces_servers_grammar();
        self.profiles.model.template.tags().filter(|_| is_unparsed).map(Format::Tagged)
    }

    fn replaces_servers_grammar(&self) -> bool {
        self.constrains_drafts
            && self.may_constrain
            && self.profiles.server.target.takes_grammar()
            && self.profiles.model.template.tags().is_some()
            && !self.offer.tools.is_empty()
            && !self.thinks_first()
            && !self.request.has_own_constraint()
            // The grammar starts at the first token, which after a prefill may be in the middle of a call.
            && !self.request.history.ends_in_prefill()
    }

    fn thinks_first(&self) -> bool {
        self.profiles.model.thinks && self.request.thinking != Some(false)
    }
}
