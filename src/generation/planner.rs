//! The one place that decides how a model is asked for a call, and so how its reply is read.

use std::sync::Arc;

use super::{Enforcement, Offer, OwnGrammar, Plan, Profiles, Sampling, StrictTools, TextPolicy};
use crate::chat::{ApiError, History, Message, Request, Role};
use crate::compile::{Start, Strictness};
use crate::format::{Callable, Envelope, Format, Template, prompted};
use crate::json::Node;

/// How much the lowest temperature rises with each retry after the first. At 0 a model repeats its mistake.
const TEMPERATURE_STEP: f64 = 0.3;
/// Stands for a reply with no text, since strict templates want user and assistant to alternate.
const SILENT_REPLY: &str = "One moment.";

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
}

/// What a generation after the draft must give.
pub(crate) enum Wanted<'a> {
    Calls { tools: Callable<'a>, at_most: usize, or_text: bool },
    Value(Callable<'a>),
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
        Self {
            request,
            offer,
            profiles,
            constrains_drafts,
            prompted: None,
            may_constrain: profiles.server.enforcement != Enforcement::Nothing,
            may_prefill: true,
            may_be_native: true,
        }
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

    /// The server has refused `plan`. Later plans have no strict tools, no prefill, or else no constraint, so that validation alone keeps
    /// the promise. Returns whether that is a change.
    pub(crate) fn note_refused(&mut self, plan: &Plan) -> bool {
        if plan.strict_tools.is_some() {
            return self.drop_strict_tools();
        }
        std::mem::take(if plan.prefill.is_some() { &mut self.may_prefill } else { &mut self.may_constrain })
    }

    /// After a reply to `plan` that could not be read, later plans do without its native form and its prefill.
    pub(crate) fn note_reply(&mut self, plan: &Plan, is_readable: bool, has_calls: bool) {
        self.may_be_native &= is_readable || !plan.format.is_native();
        self.may_prefill &= is_readable || plan.prefill.is_none();
        // Some call parsers have no grammar, and their server then ignores strict tools.
        if plan.strict_tools.as_ref().is_some_and(|strict| !is_readable || !(has_calls || strict.allows_text)) {
            self.drop_strict_tools();
        }
    }

    /// From now on the envelope takes the place of strict tools. Returns whether that is a change.
    fn drop_strict_tools(&mut self) -> bool {
        std::mem::replace(&mut self.profiles.server.enforcement, Enforcement::Constraint) == Enforcement::StrictTools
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

    /// The draft again, for one choice and with this seed.
    pub(crate) fn sample(&self, seed: u32) -> Plan {
        Plan { sampling: Sampling::Seeded(seed), text: TextPolicy::Buffer, is_draft: false, ..self.draft() }
    }

    /// The history alone, under a constraint from the first token.
    pub(crate) fn constrained(&self, wanted: &Wanted) -> Plan {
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

    /// The history and then feedback, under a constraint from the first token.
    pub(crate) fn retry(&self, wanted: &Wanted, follow_up: &FollowUp, text: TextPolicy) -> Plan {
        let Profiles { server, model } = self.profiles;
        let plan = match wanted {
            // The server's grammar holds neither the limits nor a named choice, so it gets one try.
            Wanted::Calls { or_text, .. }
                if model.template.needs_servers_grammar()
                    && server.target.takes_grammar()
                    && self.prompted.is_none()
                    && follow_up.number <= u32::from(*or_text) =>
            {
                Plan { server_forces_call: !or_text, ..self.plan(Format::ServerParsed, &Callable::NONE) }
            }
            _ => self.hold(wanted, Some(follow_up.number)),
        };
        self.with_feedback(Plan { text, ..plan }, follow_up)
    }

    /// A retry in which the model writes only the arguments of `rest`, after those that are `kept` for it.
    /// `None` where the server or the model's family allows no such prefill.
    pub(crate) fn continuation(&self, kept: &[(String, Node)], rest: &Callable, follow_up: &FollowUp) -> Option<Plan> {
        let native = self.template(false).native.filter(|_| self.can_prefill() && self.prompted.is_none())?;
        let prefill = Some(native.write_start(rest.tools.first()?.0, kept)?);
        let start = if kept.is_empty() { Start::AfterOpening } else { Start::AfterMember };
        let plan = Plan { prefill, ..self.plan(Format::Continued(native, start), rest) };
        plan.constraint.is_some().then(|| self.with_feedback(plan, follow_up))
    }

    fn with_feedback(&self, plan: Plan, follow_up: &FollowUp) -> Plan {
        let instruction = match plan.format {
            Format::Envelope(envelope) if !follow_up.mentions_text => Format::Envelope(envelope.allow_text(false)),
            format => format,
        }
        .instruction();
        let reply = Some(follow_up.reply.trim()).filter(|reply| !reply.is_empty()).unwrap_or(SILENT_REPLY);
        let reply = (!plan.history.ends_in_prefill()).then(|| Message::plain(&Role::Assistant, reply));
        let feedback = Message::plain(
            &Role::User,
            &self.profiles.model.template.wrap_feedback(format!("{}{instruction}", follow_up.feedback)),
        );
        let sampling = match follow_up.number {
            0 | 1 => Sampling::Given,
            number => Sampling::MinTemperature((TEMPERATURE_STEP * f64::from(number - 1)).min(1.0)),
        };
        // A model that writes freely may apologise before its call, and the client must not see that.
        let text = if matches!(plan.format, Format::ServerParsed) { TextPolicy::Buffer } else { plan.text };
        Plan { appended: reply.into_iter().chain([feedback]).collect(), text, sampling, ..plan }
    }

    fn plan(&self, format: Format, tools: &Callable) -> Plan {
        let (server, (format, strict_tools)) = (self.profiles.server, self.left_to_server(format, tools));
        let own_grammar = if self.replaces_servers_grammar() { OwnGrammar::Never } else { server.own_grammar };
        Plan {
            request: self.request.clone(),
            offer: self.offer.clone(),
            history: self.prompted.as_ref().unwrap_or(&self.request.history).clone(),
            appended: Vec::new(),
            prefill: None,
            server_forces_call: false,
            limits_as_text: self.prompted.is_none().then_some(own_grammar),
            format,
            constraint: self.may_constrain.then(|| format.constraint(server.target, tools)).flatten(),
            strict_tools,
            text: TextPolicy::Buffer,
            sampling: Sampling::Given,
            is_draft: false,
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
