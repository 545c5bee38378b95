//! The two values that a plan is made from: what the server can do, and how the model writes.

use crate::chat::{Request, ToolChoice};
use crate::compile::Target;
use crate::format::ChatTemplate;
use crate::prompt::{Requirements, UnlistedCalls};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Profiles {
    pub(crate) server: ServerProfile,
    pub(crate) model: ModelProfile,
}

impl Profiles {
    /// Puts what `request` asks for in the terms that suit this server, before its tools are compiled.
    pub(crate) fn adapt(&self, request: &mut Request) {
        if !self.server.takes_json_mode {
            request.lift_json_mode();
        }
        // Without the tools, the server would read the whole conversation again, and again in the next turn.
        let keeps_tools = self.server.unlisted_calls == UnlistedCalls::AsText && !request.wants_several_choices();
        if request.tool_choice == ToolChoice::None && keeps_tools {
            request.tools.iter_mut().for_each(|tool| tool.is_closed = true);
        }
    }
}

#[derive(Clone, Copy, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct ServerProfile {
    /// Which constraints the server takes.
    pub(crate) target: Target,
    pub(crate) own_grammar: OwnGrammar,
    /// Whether the server's call parser reads a reply that has no constraint of ours.
    pub(crate) parses_calls: bool,
    /// Whether the server continues a prefill under a grammar that describes only the rest.
    pub(crate) continues_prefill: bool,
    /// Whether the server may put the keys of a constraint's objects in alphabetical order.
    pub(crate) sorts_keys: bool,
    /// Whether the server can end a thought at a budget that the request gives.
    pub(crate) takes_thinking_budget: bool,
    pub(crate) enforcement: CallEnforcement,
    pub(crate) unlisted_calls: UnlistedCalls,
    /// Whether the server takes a request for any JSON object, with no schema.
    pub(crate) takes_json_mode: bool,
}

/// What makes a forced call or a retry fit its schema.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum CallEnforcement {
    /// A constraint that we write.
    Constraint,
    /// The server's own grammar, which it builds from strict tools in the model's syntax.
    StrictTools,
    /// Only validation, since the server ignores every constraint.
    Nothing,
}

/// For which tools a server builds a grammar by itself. Such a grammar forces wrong values to fit, as ours would.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum OwnGrammar {
    Never,
    StrictTools,
    AllTools,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ModelProfile {
    /// Whether the model's template shows it the tools.
    pub(crate) template_has_tools: bool,
    /// Whether the model is known to think before it answers, unless told not to.
    pub(crate) thinks: bool,
    pub(crate) template: ChatTemplate,
    /// The tokens that one request may take, if the server says.
    pub(crate) context: Option<u64>,
    /// What the model is known to require of a history. A refusal may show more.
    pub(crate) requirements: Requirements,
}

/// A model that the server says nothing about.
impl Default for ModelProfile {
    fn default() -> Self {
        Self {
            template_has_tools: true,
            thinks: false,
            template: ChatTemplate::default(),
            context: None,
            requirements: Requirements::empty(),
        }
    }
}
