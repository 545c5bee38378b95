//! The one place that decides how a model is asked for a call, and so how its reply is read.

mod fallback;
mod follow_up;
mod restart;
mod thinking_cap;

use std::sync::Arc;

pub(crate) use follow_up::{FollowUp, WordsAllowed};
pub(crate) use restart::GeneratedReply;
use restart::Restart;

use super::{
    CallEnforcement, Offer, OwnGrammar, Plan, Prepare, Profiles, Sampling, ShownPrompt, StrictTools, TextPolicy,
    Thinking,
};
use crate::chat::{ApiError, Message, Request};
use crate::compile::{Start, Strictness};
use crate::format::{Callable, ChatTemplate, Envelope, ReplyFormat};
use crate::json::Pointer;
use crate::prompt::{Conditions, Requirements, UnlistedCalls};

#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct Planner {
    request: Arc<Request>,
    offer: Arc<Offer>,
    profiles: Profiles,
    /// Whether the user wants our grammar in a draft, in place of the server's own.
    constrains_drafts: bool,
    prepare: Prepare,
    conditions: Conditions,
    /// The prompt that the request and the conditions make.
    shown: Arc<ShownPrompt>,
    /// The requirements that the history has been repaired for.
    repaired: Requirements,
    /// The changes that the turn has not recorded yet.
    amendments: Vec<Amendment>,
    /// Why the draft last had to start again, if it has.
    restart: Option<Restart>,
    /// False once the server has refused a constraint.
    may_constrain: bool,
    /// False once the server has refused a prefill, or the reply to one could not be read.
    may_prefill: bool,
    /// False once a reply in the form of the model's family could not be read.
    may_use_family_syntax: bool,
    /// The cap on a thought's tokens.
    max_thinking: Option<u32>,
    /// The messages that follow the history once we have ended a thought: that thought, and a request for the reply.
    ended_thought: Vec<Message>,
}

/// A change to the client's request, on its way to the model.
#[derive(Debug)]
pub(crate) enum Amendment {
    /// Not all tools are listed whole. It has a summary.
    ToolsShortened(String),
    /// The model has named this tool, or with `None` has searched, and is shown what it asked for.
    ToolShown(Option<String>),
    /// A call to this closed tool was left out, and the model is asked again.
    CallDeclined(String),
    /// The history was repaired. It has the first message at fault, and the template's requirement.
    HistoryRepaired(Pointer, &'static str),
    /// The setting with this key was left out.
    SettingDropped(String),
}

/// The user's settings for planning.
#[derive(Clone, Copy)]
pub(crate) struct Preferences {
    pub(crate) constrains_drafts: bool,
    /// Whether we describe the tools in the history, in place of the model's template.
    pub(crate) prompts_for_tools: bool,
    pub(crate) max_tool_tokens: Option<u64>,
}

/// What a generation after the draft must give.
pub(crate) enum WantedReply<'a> {
    Calls { tools: Callable<'a>, at_most: usize, or_text: bool },
    Value(Callable<'a>),
}

impl Planner {
    pub(crate) fn new(
        request: Arc<Request>,
        offer: Arc<Offer>,
        profiles: Profiles,
        Preferences { constrains_drafts, prompts_for_tools, max_tool_tokens }: Preferences,
        prepare: Prepare,
    ) -> Result<Self, ApiError> {
        let conditions = Conditions {
            context: profiles.model.context,
            max_tool_tokens,
            unlisted_calls: if prompts_for_tools { UnlistedCalls::Read } else { unlisted_calls(&profiles) },
            requirements: profiles.model.requirements,
            is_prompted: prompts_for_tools,
            searches: Vec::new(),
        };
        let (shown, repaired) = ShownPrompt::new(&request, &offer, &conditions, &prepare)?;
        let mut planner = Self {
            request,
            offer,
            profiles,
            constrains_drafts,
            prepare,
            conditions,
            shown: shown.into(),
            repaired: Requirements::empty(),
            amendments: Vec::new(),
            restart: None,
            may_constrain: profiles.server.enforcement != CallEnforcement::Nothing,
            may_prefill: true,
            may_use_family_syntax: true,
            max_thinking: None,
            ended_thought: Vec::new(),
        };
        planner.note_shortlist();
        planner.note_repaired(repaired);
        Ok(planner)
    }

    /// Composes the prompt anew, after a change to the conditions. Returns whether that repairs the history further.
    fn recompose(&mut self) -> Result<bool, ApiError> {
        let (shown, repaired) = ShownPrompt::new(&self.request, &self.offer, &self.conditions, &self.prepare)?;
        if std::mem::replace(&mut self.shown, shown.into()).shortlist().is_none() {
            self.note_shortlist();
        }
        Ok(self.note_repaired(repaired))
    }

    fn note_shortlist(&mut self) {
        let summary = self.shown.shortlist().map(|shortlist| shortlist.summary(&self.offer.definitions()));
        self.amendments.extend(summary.map(Amendment::ToolsShortened));
    }

    /// Returns whether any of these is new.
    fn note_repaired(&mut self, repaired: Vec<(Requirements, Pointer)>) -> bool {
        let known = self.repaired;
        for (requirement, place) in repaired.into_iter().filter(|(requirement, _)| !known.contains(*requirement)) {
            self.repaired |= requirement;
            self.amendments.push(Amendment::HistoryRepaired(place, requirement.reason()));
        }
        self.repaired != known
    }

    pub(crate) fn take_amendments(&mut self) -> Vec<Amendment> {
        std::mem::take(&mut self.amendments)
    }

    pub(crate) fn shown(&self) -> &ShownPrompt {
        &self.shown
    }

    pub(crate) fn context(&self) -> Option<u64> {
        self.conditions.context
    }

    pub(crate) fn prompts_for_tools(&self) -> bool {
        self.conditions.is_prompted
    }

    /// The request as the client made it, with no constraint and with the server's own parser.
    pub(crate) fn unconstrained(&self) -> Plan {
        let format = if self.offer.shows_tools() { ReplyFormat::ServerParsed } else { ReplyFormat::Text };
        Plan { is_draft: true, ..self.plan(format, &Callable::NONE) }
    }

    /// Stands for the client's own request under `--observe`, whose prompt nothing can be added to.
    pub(crate) fn observed(&self) -> Plan {
        Plan { may_restart: false, ..self.unconstrained() }
    }

    /// The first generation, or the one that takes its place after a restart.
    pub(crate) fn draft(&self) -> Plan {
        let plan = self.restart.as_ref().map_or_else(|| self.first_draft(), |restart| self.draft_after(restart));
        // Only a stream can be stopped at a tool's name.
        Plan { stream: plan.stream || self.shown.shortlist().is_some(), ..plan }
    }

    /// The draft before any restart. Its text is constrained only where a free draft would be of no use.
    fn first_draft(&self) -> Plan {
        let (forced, is_free) = (self.offer.is_forced(), !self.offer.is_forced() && self.offer.output.is_none());
        let only_output = self.offer.output.as_ref().filter(|_| self.offer.tools.is_empty());
        let tools = self.shown.nameable(self.may_search());
        let text = if is_free { TextPolicy::Stream } else { TextPolicy::Buffer };

        // A constraint leaves no room for thought, so a thinking model drafts freely until its text begins.
        if self.thinks_first() {
            let free = self.unconstrained();
            let format = match free.format {
                ReplyFormat::Text => ReplyFormat::Text,
                _ if self.prompts_for_tools() => ReplyFormat::Envelope(self.envelope(false)),
                parsed => self.unparsed().unwrap_or(parsed),
            };
            let stops = (forced || only_output.is_some()) && !self.request.wants_several_choices();
            let text = if stops { TextPolicy::StopAtFirst } else { text };
            return Plan { format, text, stream: self.request.stream || stops, ..free };
        }
        let plan = match only_output {
            // A grammar starts at the first token, which after the client's prefill is in the middle of the value.
            Some(output) if !self.shown.history.ends_in_prefill() || !self.profiles.server.continues_prefill => {
                self.constrained(&WantedReply::Value(Callable::only("", output, Strictness::Shape)), None)
            }
            _ if !self.offer.shows_tools() => self.unconstrained(),
            _ if forced || self.prompts_for_tools() => {
                self.constrained(&WantedReply::Calls { tools, at_most: usize::MAX, or_text: !forced }, None)
            }
            _ => match self.own_tags() {
                Some(tagged) => self.plan(tagged, &tools),
                None => Plan { format: self.unparsed().unwrap_or(ReplyFormat::ServerParsed), ..self.unconstrained() },
            },
        };
        Plan { text, is_draft: true, ..plan }
    }

    /// A plan that is constrained from the first token. `retry` is its number, if feedback is to follow the history.
    fn constrained(&self, wanted: &WantedReply, retry: Option<u32>) -> Plan {
        let ends_in_request = retry.is_some() || !self.shown.history.ends_in_prefill();
        let template = self.profiles.model.template;
        // Given a prefill, the server writes whatever header the template wants before it.
        let opens = template.is_foreign && !self.prompts_for_tools() && ends_in_request && self.can_prefill();
        let opened = |format, tools| {
            let plan = opens.then(|| Plan { prefill: Some("{".to_owned()), ..self.plan(format, tools) });
            plan.filter(|plan| plan.constraint.is_some())
        };
        match wanted {
            WantedReply::Calls { tools, at_most, or_text } => {
                let envelope = self.envelope(retry > Some(1)).at_most(*at_most).allow_text(*or_text);
                let envelope = if tools.tools.is_empty() && *or_text { envelope.without_calls() } else { envelope };
                let plan = opened(ReplyFormat::Envelope(envelope.opened()), tools);
                let plan = plan.unwrap_or_else(|| self.plan(ReplyFormat::Envelope(envelope), tools));
                Plan { server_forces_call: plan.constraint.is_none() && !or_text, ..plan }
            }
            WantedReply::Value(value) => opened(ReplyFormat::Value(template, Start::AfterOpening), value)
                .unwrap_or_else(|| self.plan(ReplyFormat::Value(template, Start::Whole), value)),
        }
    }

    fn plan(&self, format: ReplyFormat, tools: &Callable) -> Plan {
        let (server, (format, strict_tools)) = (self.profiles.server, self.left_to_server(format, tools));
        let own_grammar = if self.replaces_servers_grammar() { OwnGrammar::Never } else { server.own_grammar };
        Plan {
            request: self.request.clone(),
            offer: self.offer.clone(),
            shown: self.shown.clone(),
            appended: self.ended_thought.clone(),
            prefill: None,
            server_forces_call: false,
            limits_as_text: (!self.prompts_for_tools()).then_some(own_grammar),
            lists_seen: self.conditions.unlisted_calls == UnlistedCalls::Lost,
            may_restart: self.may_search(),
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

    /// Replaces an envelope by the model's own syntax, where the server enforces that or would ignore the envelope.
    fn left_to_server(&self, format: ReplyFormat, tools: &Callable) -> (ReplyFormat, Option<StrictTools>) {
        match (format, self.profiles.server.enforcement) {
            _ if self.prompts_for_tools() => (format, None),
            (ReplyFormat::Envelope(envelope), CallEnforcement::StrictTools)
                if self.may_constrain && !tools.tools.is_empty() =>
            {
                (ReplyFormat::ServerParsed, Some(StrictTools::new(envelope, tools)))
            }
            (ReplyFormat::Envelope(_), CallEnforcement::Nothing) => (ReplyFormat::ServerParsed, None),
            _ => (format, None),
        }
    }

    /// The template, with its family's call syntax only while that is worth asking for. A syntax with no `tags` needs
    /// our grammar, and enforces fewer limits than the envelope, so a `late` retry does without it.
    fn template(&self, late: bool) -> ChatTemplate {
        let mut template = self.profiles.model.template;
        template.call_syntax.take_if(|call_syntax| {
            !self.may_use_family_syntax || (call_syntax.tags.is_none() && (late || !self.may_constrain))
        });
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
            Envelope::new(server.target, self.template(late), self.prompts_for_tools()).sorted(server.sorts_keys);
        // A named choice asks for one call, as on OpenAI's own API.
        if self.offer.parallel && self.offer.forced_tool().is_none() { envelope } else { envelope.at_most(1) }
    }

    /// The format of a free draft whose calls no parser of the server's will read.
    fn own_tags(&self) -> Option<ReplyFormat> {
        let is_unparsed = !self.profiles.server.parses_calls || self.replaces_servers_grammar();
        self.profiles.model.template.tags().filter(|_| is_unparsed).map(ReplyFormat::Tagged)
    }

    /// The format of a free draft for which the server's parser is switched off, with nothing in its place. That
    /// parser knows only the listed tools, and is of no use where none may be called.
    fn unparsed(&self) -> Option<ReplyFormat> {
        let template = self.profiles.model.template;
        let is_wanted = match self.conditions.unlisted_calls {
            _ if self.offer.tools.is_empty() => !template.needs_servers_grammar(),
            UnlistedCalls::Read | UnlistedCalls::AsText => self.shown.has_unlisted_tools(),
            UnlistedCalls::Parsed | UnlistedCalls::Lost => false,
        };
        let can_switch_off = self.profiles.server.unlisted_calls == UnlistedCalls::AsText;
        (is_wanted && can_switch_off).then(|| template.tags().map_or(ReplyFormat::Unparsed, ReplyFormat::Tagged))
    }

    fn replaces_servers_grammar(&self) -> bool {
        self.constrains_drafts
            && self.may_constrain
            && self.profiles.server.target.takes_grammar()
            && self.profiles.model.template.tags().is_some()
            && self.offer.shows_tools()
            && !self.thinks_first()
            && !self.request.has_own_constraint()
            // The grammar starts at the first token, which after a prefill may be in the middle of a call.
            && !self.shown.history.ends_in_prefill()
    }

    fn thinks_first(&self) -> bool {
        self.profiles.model.thinks && self.request.thinking != Some(false)
    }
}

/// What becomes of this model's calls to unlisted tools on this server. It must not depend on the turn, or the list of
/// tools would change.
fn unlisted_calls(Profiles { server, model }: &Profiles) -> UnlistedCalls {
    let has_tags = model.template.tags().is_some();
    match server.unlisted_calls {
        _ if has_tags && !server.parses_calls => UnlistedCalls::Read,
        UnlistedCalls::AsText if has_tags => UnlistedCalls::Read,
        UnlistedCalls::AsText if model.template.call_syntax.is_none() => UnlistedCalls::Lost,
        other => other,
    }
}
