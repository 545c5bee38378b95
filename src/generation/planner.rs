//! The one place that decides how a model is asked for a call, and so how its reply is read.

use std::sync::Arc;

use super::{Offer, OwnGrammar, Plan, Profiles, Sampling, TextPolicy};
use crate::chat::{ApiError, History, Message, Request, Role};
use crate::compile::{Constraint, Strictness};
use crate::format::{Callable, Envelope, Format, prompted};

/// How much the lowest temperature rises with each retry after the first. At 0 a model repeats its mistake.
const TEMPERATURE_STEP: f64 = 0.3;
/// Stands for a reply with no text, since strict templates want user and assistant to alternate.
const SILENT_REPLY: &str = "One moment.";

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
}

/// What a generation after the draft must give.
pub(crate) enum Wanted<'a> {
    Calls { tools: &'a Callable<'a>, at_most: usize, or_text: bool },
    Value(&'a Constraint),
}

/// What the model is shown after the history, when it is asked again.
pub(crate) struct FollowUp {
    /// The model's reply so far, reasoning included so that the model need not think again.
    pub(crate) reply: String,
    pub(crate) feedback: String,
    /// Whether the model is told that it may answer with text, where it may.
    pub(crate) mentions_text: bool,
    /// Which retry this is.
    pub(crate) number: u32,
}

impl Planner {
    pub(crate) fn new(request: Arc<Request>, offer: Arc<Offer>, profiles: Profiles, constrains_drafts: bool) -> Self {
        Self { request, offer, profiles, constrains_drafts, prompted: None, may_constrain: true }
    }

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

    /// From now on no plan has a constraint, and validation alone keeps the promise. Returns whether that is a change.
    pub(crate) fn drop_constraints(&mut self) -> bool {
        std::mem::take(&mut self.may_constrain)
    }

    /// The request as the client made it, with no constraint and with the server's own parser.
    pub(crate) fn unconstrained(&self) -> Plan {
        let format = if self.offer.tools.is_empty() { Format::Text } else { Format::ServerParsed };
        Plan { is_draft: true, ..self.plan(format, &[]) }
    }

    /// The first generation. Its text is constrained only where a free draft would be of no use.
    pub(crate) fn draft(&self) -> Plan {
        let (forced, is_free) = (self.offer.is_forced(), !self.offer.is_forced() && self.offer.output.is_none());
        let only_output = self.offer.output.as_ref().filter(|_| self.offer.tools.is_empty());
        let tools = self.offer.callable(Strictness::Shape);
        let envelope = Format::Envelope(self.envelope().allow_text(!forced));
        let format = match self.own_tags() {
            _ if self.offer.tools.is_empty() => Format::Text,
            _ if self.prompted.is_some() || (forced && !self.thinks_first()) => envelope,
            Some(tagged) => tagged,
            None => Format::ServerParsed,
        };
        let text = if is_free { TextPolicy::Stream } else { TextPolicy::Buffer };

        // A constraint leaves no room for thought, so a thinking model drafts freely until its text begins.
        if self.thinks_first() {
            let stops = (forced || only_output.is_some()) && !self.request.wants_several_choices();
            let text = if stops { TextPolicy::StopAtFirst } else { text };
            return Plan { format, text, stream: self.request.stream || stops, ..self.unconstrained() };
        }
        let plan = match only_output {
            Some(output) => self.constrained(&Wanted::Value(output.constraint(Strictness::Shape))),
            None => self.plan(format, &tools),
        };
        Plan { text, is_draft: true, ..plan }
    }

    /// The draft again, for one choice and with this seed.
    pub(crate) fn sample(&self, seed: u32) -> Plan {
        Plan { sampling: Sampling::Seeded(seed), text: TextPolicy::Buffer, is_draft: false, ..self.draft() }
    }

    /// The history alone, under a constraint from the first token.
    pub(crate) fn constrained(&self, wanted: &Wanted) -> Plan {
        match *wanted {
            Wanted::Calls { tools, at_most, or_text } => {
                self.plan(Format::Envelope(self.envelope().at_most(at_most).allow_text(or_text)), tools)
            }
            Wanted::Value(value) => self.plan(Format::Value(self.profiles.model.template), &[("", value)]),
        }
    }

    /// The history and then feedback, under a constraint from the first token.
    pub(crate) fn retry(&self, wanted: &Wanted, follow_up: &FollowUp, text: TextPolicy) -> Plan {
        let plan = self.constrained(wanted);
        let instruction = match plan.format {
            Format::Envelope(envelope) if !follow_up.mentions_text => Format::Envelope(envelope.allow_text(false)),
            format => format,
        }
        .instruction();
        let reply = Some(follow_up.reply.trim()).filter(|reply| !reply.is_empty()).unwrap_or(SILENT_REPLY);
        let reply = (!plan.history.ends_in_prefill()).then(|| Message::plain(&Role::Assistant, reply));
        let feedback = Message::plain(&Role::User, &format!("{}{instruction}", follow_up.feedback));
        let sampling = match follow_up.number {
            0 | 1 => Sampling::Given,
            number => Sampling::MinTemperature((TEMPERATURE_STEP * f64::from(number - 1)).min(1.0)),
        };
        Plan { appended: reply.into_iter().chain([feedback]).collect(), text, sampling, ..plan }
    }

    fn plan(&self, format: Format, tools: &Callable) -> Plan {
        let server = self.profiles.server;
        let own_grammar = if self.replaces_servers_grammar() { OwnGrammar::Never } else { server.own_grammar };
        Plan {
            request: self.request.clone(),
            offer: self.offer.clone(),
            history: self.prompted.as_ref().unwrap_or(&self.request.history).clone(),
            appended: Vec::new(),
            limits_as_text: self.prompted.is_none().then_some(own_grammar),
            format,
            constraint: self.may_constrain.then(|| format.constraint(server.target, tools)).flatten(),
            text: TextPolicy::Buffer,
            sampling: Sampling::Given,
            is_draft: false,
            stream: self.request.stream,
        }
    }

    fn envelope(&self) -> Envelope {
        let Profiles { server, model } = self.profiles;
        let envelope = Envelope::new(server.target, model.template, self.prompted.is_some());
        // A named choice asks for one call, as on OpenAI's own API.
        if self.offer.parallel && self.offer.forced_tool().is_none() { envelope } else { envelope.at_most(1) }
    }

    /// The format of a free draft whose calls no parser of the server's will read.
    fn own_tags(&self) -> Option<Format> {
        let is_unparsed = !self.profiles.server.parses_calls || self.replaces_servers_grammar();
        self.profiles.model.template.tags.filter(|_| is_unparsed).map(Format::Tagged)
    }

    fn replaces_servers_grammar(&self) -> bool {
        self.constrains_drafts
            && self.may_constrain
            && self.profiles.server.target.takes_grammar()
            && self.profiles.model.template.tags.is_some()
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
