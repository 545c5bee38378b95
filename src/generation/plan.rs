//! All that is decided about one generation: what the model is shown, what holds its reply, and how that is read.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Offer, OwnGrammar, StrictTools, Thinking};
use crate::chat::{ApiError, History, Message, Request, Role, Wire};
use crate::compile::Constraint;
use crate::format::Format;
use crate::json::{Fields, Raw};

/// Made only by the [`Planner`](super::Planner).
#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct Plan {
    /// For the model's name and the client's settings.
    pub(crate) request: Arc<Request>,
    pub(crate) offer: Arc<Offer>,
    /// The history as the model is shown it.
    pub(crate) history: Arc<History>,
    /// Plain messages that follow the history.
    pub(super) appended: Vec<Raw>,
    /// The start of the model's reply, which we write for it. The reader is given this text too.
    pub(crate) prefill: Option<String>,
    /// The tools that are sent with their limits restated in their descriptions. `None` if the history has the tools.
    pub(super) limits_as_text: Option<OwnGrammar>,
    pub(crate) format: Format,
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

impl Plan {
    pub(crate) fn messages(&self, wire: Wire) -> Result<Cow<'_, [Raw]>, ApiError> {
        let history = self.history.in_wire(wire)?;
        let prefill = Vec::from_iter(self.prefill.as_ref().map(|text| Message::plain(&Role::Assistant, text)));
        let is_unchanged = self.appended.is_empty() && prefill.is_empty();
        Ok(if is_unchanged { history.into() } else { [history, &self.appended, &prefill].concat().into() })
    }

    /// What a retry tells the model.
    pub(crate) fn feedback(&self) -> Option<String> {
        Fields::of(self.appended.last()?)?.peek("content")
    }

    /// The tools that the server is sent. Unless they are made strict, they stay the same through a turn, so that the
    /// server's cache is reused.
    pub(crate) fn functions(&self) -> Vec<Fields> {
        let mut functions = self.limits_as_text.map_or_else(Vec::new, |own_grammar| self.offer.functions(own_grammar));
        if let Some(strict) = &self.strict_tools {
            for function in &mut functions {
                strict.apply(function);
            }
        }
        functions
    }
}
