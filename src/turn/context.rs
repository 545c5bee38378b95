//! What the choices of a turn share, and the first generation, which is for all of them.

use std::sync::{Arc, OnceLock};

use super::call_ids::CallIds;
use super::collector::{Manner, Reading, TextPolicy};
use super::offer::{Offer, Offered};
use super::{Constrain, Policy, Report};
use crate::backend::{Job, Kind, Model, Sampling};
use crate::chat::{ApiError, Event, Message, Request, Role, Wire};
use crate::compile::Strictness;
use crate::format::{Envelope, prompted};
use crate::intent::Sources;
use crate::json::{Fields, Raw};

pub(super) struct Context {
    pub(super) request: Arc<Request>,
    /// The request before any tools were described in its history.
    pub(super) original: Arc<Request>,
    pub(super) sources: OnceLock<Sources>,
    /// Whether the history shows a client that asks again after each failure.
    pub(super) failures: super::explanation::Streak,
    pub(super) offer: Offer,
    /// The request's `tools`. Empty when they are described in the prompt.
    pub(super) definitions: Arc<[Raw]>,
    /// See [`Job::whole_tools`].
    pub(super) whole_tools: Arc<[Fields]>,
    /// Whether we describe the tools, since the server does not.
    pub(super) prompted: bool,
    /// Under `--careful`, what [`starts_task`](super::vote::starts_task) says of the history as the client sent it.
    pub(super) starts_task: bool,
    pub(super) model: Arc<Model>,
    pub(super) policy: Policy,
    pub(super) ids: CallIds,
    pub(super) report: Report,
    pub(super) events: Vec<(usize, Event)>,
}

impl Context {
    /// Read on first use, so that a turn with no fault never parses its history.
    pub(super) fn sources(&self) -> &Sources {
        let Request { messages, wire, not_from_user, .. } = &*self.original;
        self.sources.get_or_init(|| Sources::new(&Message::read_each(messages, *wire), not_from_user))
    }

    /// The request's `tools`. A server that would build a grammar from a tool gets that tool's limits in words.
    pub(super) fn tool_definitions(&self) -> Arc<[Raw]> {
        let builds_grammar = self.model.builds_grammar && (self.thinks_first() || !self.holds_drafts());
        self.offer.definitions(|Offered { spec, prepared }| {
            let is_strict = self.model.server == Kind::Generic && spec.extra.peek("strict") == Some(true);
            if builds_grammar || is_strict { &prepared.worded } else { &prepared.prompt_schema }
        })
    }

    fn thinks_first(&self) -> bool {
        self.model.thinks && self.request.thinking != Some(false)
    }

    pub(super) fn envelope(&self) -> Envelope {
        let envelope = Envelope::new(self.model.server.target(), self.model.template, self.prompted);
        // A named choice asks for one call, as on OpenAI's own API.
        if self.offer.parallel && self.offer.forced_tool().is_none() { envelope } else { envelope.at_most(1) }
    }

    /// The request as the client made it, with no constraint.
    pub(super) fn draft(&self) -> Job {
        Job {
            request: self.request.clone(),
            tools: self.definitions.clone(),
            whole_tools: self.whole_tools.clone(),
            appended: Vec::new(),
            constraint: None,
            is_draft: false,
            about_tools: !self.offer.tools.is_empty(),
            single_choice: false,
            sampling: Sampling::Given,
            stream: self.request.stream,
        }
    }

    /// The first generation. Its words are constrained only where a free draft would be of no use.
    pub(super) fn first(&self) -> (Job, Manner) {
        let Offer { tools, output, .. } = &self.offer;
        let (forced, only_output) = (self.offer.is_forced(), output.as_ref().filter(|_| tools.is_empty()));
        let reading = match (tools.is_empty(), self.prompted) {
            (true, _) => Reading::Plain,
            (false, true) => Reading::Envelope,
            (false, false) => Reading::Native,
        };
        let words = if forced || output.is_some() { TextPolicy::Buffer } else { TextPolicy::Stream };
        let draft = self.draft();

        // A constraint leaves no room for thought, so a thinking model drafts freely until it starts on words.
        if self.thinks_first() {
            let ends_at_words =
                (forced || only_output.is_some()) && self.request.settings.peek::<u64>("n").is_none_or(|n| n <= 1);
            let words = if ends_at_words { TextPolicy::StopAtFirst } else { words };
            return (Job { stream: draft.stream || ends_at_words, ..draft }, Manner { reading, words });
        }
        if let Some(output) = only_output {
            (
                Job { constraint: Some(self.envelope().bare(output.constraint(Strictness::Shape))), ..draft },
                Manner { reading, words },
            )
        } else if forced || reading == Reading::Envelope {
            let constraint = self.envelope().or_words(!forced).around(&self.offer.callable(Strictness::Shape));
            (Job { constraint: Some(constraint), ..draft }, Manner { reading: Reading::Envelope, words })
        } else {
            let constraint = self
                .holds_drafts()
                .then(|| self.envelope().within_draft(&self.offer.callable(Strictness::Shape)))
                .flatten();
            (Job { is_draft: constraint.is_some(), constraint, ..draft }, Manner { reading, words })
        }
    }

    fn holds_drafts(&self) -> bool {
        let has_own_constraint = ["grammar", "json_schema"].iter().any(|key| self.request.settings.has(key));
        // The grammar starts at the first token, which after a prefill may be in the middle of a call.
        self.policy.constrain == Constrain::Always
            && self.model.template.has_call_tags()
            && !self.offer.tools.is_empty()
            && !has_own_constraint
            && !self.ends_in_prefill()
    }

    pub(super) fn ends_in_prefill(&self) -> bool {
        self.request.messages.last().and_then(Role::of) == Some(Role::Assistant)
    }

    /// Ollama's clients load and unload a model with a chat of no messages. Other servers would refuse that.
    pub(super) fn answer_to_load_request(&self) -> Option<&'static str> {
        let Request { wire, messages, settings, .. } = &*self.request;
        let unloads = settings.text("keep_alive").is_some_and(|time| matches!(time.as_str(), "0" | "0s"));
        let is_ours = *wire == Wire::Ollama && messages.is_empty() && self.model.server != Kind::Ollama;
        is_ours.then_some(if unloads { "unload" } else { "load" })
    }

    /// Describes the tools in the history, and writes its calls and results as plain messages.
    pub(super) fn prompt_for_tools(&mut self) -> Result<(), ApiError> {
        let functions: Vec<_> = self.offer.functions(|tool| &tool.prepared.prompt_schema).collect();
        let request = Arc::make_mut(&mut self.request);
        if !functions.is_empty() || request.messages.iter().any(|message| message.get().contains("\"tool")) {
            let messages = prompted::rewrite(Message::read_all(&request.messages, request.wire)?, &functions);
            request.messages = Message::write_all(&messages, request.wire)?;
        }
        (self.prompted, self.definitions, self.whole_tools) = (true, Arc::default(), Arc::default());
        Ok(())
    }
}
