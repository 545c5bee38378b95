//! Whether a request gets the attached tools, who runs them, and what the model is told of those that are missing.

use crate::attach::{Globs, Runner};
use crate::chat::{Request, ToolChoice};

/// What a request asks for in its headers.
#[derive(Debug, Default)]
pub(crate) struct AttachHeaders {
    pub(crate) tools: Option<Globs>,
    pub(crate) runner: Option<Runner>,
}

/// The user's setting is for clients with tools, since any other could do nothing with a call.
pub(super) fn runner(request: &Request, asked: Option<Runner>, configured: Runner) -> Runner {
    asked.unwrap_or_else(|| {
        let has_tools = !request.tools.is_empty() || request.history.uses_tools();
        if has_tools { configured } else { Runner::Proxy }
    })
}

/// Why the request is better served as it came.
pub(super) fn reason_to_skip(request: &Request, runner: Runner) -> Option<&'static str> {
    match () {
        () if request.tool_choice == ToolChoice::None => Some("`tool_choice` is \"none\""),
        // That is how Ollama's clients load a model.
        () if request.history.raw().is_empty() => Some("there are no messages"),
        () if request.has_own_constraint() && request.tools.is_empty() => {
            Some("the request's own constraint leaves no room for a call")
        }
        () if request.wants_several_choices() && runner == Runner::Proxy => {
            Some("each of several choices would run its own calls")
        }
        () => None,
    }
}

pub(super) fn warn_of_unavailable(request: &mut Request, servers: &[String]) {
    if !servers.is_empty() {
        let servers = servers.join(", ");
        let note = format!(
            "These tool servers are not running, so their tools are missing: {servers}. Say so if you need one."
        );
        request.history = request.history.with_system_note(&note).into();
    }
}
