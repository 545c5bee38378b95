//! All that is decided about one generation: what the model is shown, what constrains its reply, and how that is read.

use std::sync::Arc;

use super::{Offer, OwnGrammar, ShownPrompt};
use crate::chat::{ApiError, Message, Request, Role, Wire};
use crate::compile::{Constraint, without_silent_keywords};
use crate::format::{Callable, Envelope, ReplyFormat, ReplyReader, WithoutEcho};
use crate::json::{Fields, Raw, to_raw};
use crate::prompt::{EXAMPLE_ANSWERS, PromptTool};

/// One generation, as the [`Planner`](super::Planner) has decided it.
#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct Plan {
    /// For the model's name and the client's settings.
    pub(crate) request: Arc<Request>,
    pub(crate) offer: Arc<Offer>,
    /// The history and the tools as the model is shown them.
    pub(crate) shown: Arc<ShownPrompt>,
    /// Our messages after that history.
    pub(super) appended: Vec<Message>,
    /// The start of the model's reply, which we write for it. The reader is given this text too.
    pub(crate) prefill: Option<String>,
    /// Which tools are sent with their limits restated in their descriptions. `None` if the history has the tools.
    pub(super) limits_as_text: Option<OwnGrammar>,
    /// Whether the tools that only the history shows are listed too, since the server knows only listed ones.
    pub(super) lists_seen: bool,
    /// Whether a call to a tool that is closed, or that the model has not seen whole, restarts the step.
    pub(super) may_restart: bool,
    pub(crate) format: ReplyFormat,
    /// `None` where the format needs none, or the server has refused one.
    pub(crate) constraint: Option<Constraint>,
    /// Whether the server is asked to force a call, because no constraint of ours does.
    pub(crate) server_forces_call: bool,
    /// Set where the server's own grammar takes the place of a constraint.
    pub(crate) strict_tools: Option<StrictTools>,
    pub(crate) text: TextPolicy,
    pub(crate) sampling: Sampling,
    pub(crate) thinking: Thinking,
    /// Whether this is the turn's first generation. Each later one is for one choice only.
    pub(crate) is_draft: bool,
    /// Whether the reply is a Yes or a No for the review, and nothing of it is for the client.
    pub(crate) is_question: bool,
    pub(crate) stream: bool,
}

/// What becomes of the text that is not a call.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum TextPolicy {
    Stream,
    /// The text waits for the end of the generation, since it may have to be checked or left out.
    Buffer,
    /// The first text ends the generation, which ran only so that the model could think.
    StopAtFirst,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sampling {
    /// As the client asked.
    Given,
    /// With at least this temperature, so that a retry can come out differently.
    MinTemperature(f64),
}

impl Sampling {
    /// Raises the temperature in `settings`, and moves a fixed seed on, which would give the same reply again.
    pub(crate) fn apply(self, settings: &mut Fields) {
        let Self::MinTemperature(floor) = self else { return };
        // No temperature means the server's own, which is above any floor of ours.
        if settings.peek::<f64>("temperature").is_some_and(|temperature| temperature < floor) {
            settings.set("temperature", &floor);
        }
        let next_seed = settings.peek::<u32>("seed").and_then(|seed| seed.checked_add(1));
        settings.set_some("seed", next_seed);
    }
}

/// How long the model may think in one generation.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Thinking {
    /// As long as the client and the server allow.
    Free,
    /// Up to `tokens`. With `by_server`, the server is asked to end the thought there and go on to the reply.
    Capped { tokens: u32, by_server: bool },
    /// As little as the model can, since we have ended its thought in an earlier generation.
    Ended,
}

impl Thinking {
    /// What a server that can do so writes at the end of a thought that it cuts. Without such words, a model often
    /// goes on thinking in its reply.
    pub(crate) const LAST_WORDS: &str = "... I have thought enough, and will now respond.";

    pub(crate) fn servers_budget(self) -> Option<u32> {
        if let Self::Capped { tokens, by_server: true } = self { Some(tokens) } else { None }
    }
}

/// Tools whose calls the server constrains by a grammar of its own, and then parses. They stand in for an [`Envelope`].
#[derive(Clone, Debug)]
pub(crate) struct StrictTools {
    /// The schema of each tool that may be called. It is both the constraint and what the model is shown.
    schemas: Vec<(String, Raw)>,
    pub(crate) allows_text: bool,
    pub(crate) allows_several: bool,
}

impl StrictTools {
    pub(super) fn new(envelope: Envelope, tools: &Callable) -> Self {
        let schemas = tools.schemas().map(|(name, schema)| (name.to_owned(), to_raw(schema)));
        let (max_calls, allows_text) = envelope.bounds();
        Self { schemas: schemas.collect(), allows_text, allows_several: max_calls > 1 }
    }

    /// The tool that the reply must call exactly once, if there is one.
    pub(crate) fn only_call(&self) -> Option<&str> {
        match &self.schemas[..] {
            [(name, _)] if !self.allows_text && !self.allows_several => Some(name),
            _ => None,
        }
    }

    /// Makes a tool's `function` object strict, if that tool may be called.
    fn apply(&self, function: &mut Fields) {
        let name = function.peek::<String>("name");
        if let Some((_, schema)) = self.schemas.iter().find(|(callable, _)| Some(callable) == name.as_ref()) {
            function.set_raw("parameters", schema.clone());
            function.set("strict", &true);
        }
    }
}

impl Plan {
    pub(crate) fn messages(&self, wire: Wire) -> Result<Arc<[Fields]>, ApiError> {
        let (history, appended) = (self.shown.history.in_wire(wire)?, Message::write_all(&self.appended, wire)?);
        let prefill = Vec::from_iter(self.prefill.as_ref().map(|text| Message::plain(&Role::Assistant, text)));
        let is_unchanged = appended.is_empty() && prefill.is_empty();
        Ok(if is_unchanged { history } else { [&*history, &appended, &prefill].concat().into() })
    }

    /// What a retry tells the model.
    pub(crate) fn feedback(&self) -> Option<String> {
        self.appended.last().map(|message| message.text.to_string())
    }

    /// The tools that the server is sent. Unless they are made strict, they stay the same through a turn, so that the
    /// server's cache is reused. Where it would build a grammar from a tool, the limits are restated as text.
    pub(crate) fn functions(&self) -> Vec<Fields> {
        let Some(own_grammar) = self.limits_as_text else { return Vec::new() };
        let whole = |tool: &PromptTool| {
            let PromptTool { spec, prepared, .. } = tool;
            let gets_grammar = match own_grammar {
                OwnGrammar::Never => false,
                OwnGrammar::StrictTools => spec.extra.peek("strict") == Some(true),
                OwnGrammar::AllTools => true,
            };
            let mut function =
                tool.function(if gets_grammar { &prepared.described_schema } else { &prepared.prompt_schema }.clone());
            function.extend(spec.extra.clone());
            self.strict_tools.iter().for_each(|strict| strict.apply(&mut function));
            function
        };
        self.shown.functions(self.lists_seen || self.strict_tools.is_some(), whole)
    }

    /// The same tools, with the client's own schemas and only the fields that templates show.
    pub(crate) fn declared_functions(&self) -> Vec<Fields> {
        let schema = |tool: &PromptTool| to_raw(&without_silent_keywords(tool.prepared.schema.document().clone()));
        self.shown.functions(self.lists_seen, |tool| tool.function(schema(tool)))
    }

    pub(crate) fn reader(&self, max_held_bytes: usize) -> Box<dyn ReplyReader> {
        let reader = self.format.reader(self.shown.toolset.clone(), max_held_bytes);
        if self.shows_example() { Box::new(WithoutEcho::new(reader, &EXAMPLE_ANSWERS)) } else { reader }
    }

    /// Whether the reply is in the form of the example answer with which prompted tools open.
    pub(super) fn shows_example(&self) -> bool {
        self.limits_as_text.is_none() && self.offer.shows_tools() && matches!(self.format, ReplyFormat::Envelope(_))
    }

    /// Whether a call to this tool will not be used, so that its arguments are not worth waiting for.
    pub(crate) fn restarts_at(&self, tool: &str) -> bool {
        self.may_restart && (self.shown.is_unseen(tool) || (self.is_draft && self.offer.closed.contains_key(tool)))
    }
}
