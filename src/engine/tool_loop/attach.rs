//! Whether a request gets the attached tools, who runs them, and what the model is told of those that are missing.

use serde_json::json;

use crate::chat::{Message, Request, Role, ToolChoice};
use crate::json::{Fields, Raw, to_raw};
use crate::registry::{Globs, Runner};

/// What a request asks for in its headers.
#[derive(Debug, Default)]
pub(crate) struct AttachHeaders {
    pub(crate) tools: Option<Globs>,
    pub(crate) runner: Option<Runner>,
}

/// The user's setting is for clients with tools, since any other could do nothing with a call.
pub(super) fn runner(request: &Request, asked: Option<Runner>, configured: Runner) -> Runner {
    let holds_calls = |message: &Raw| {
        let calls = || Fields::of(message)?.peek::<Vec<Raw>>("tool_calls");
        message.get().contains("\"tool_calls\"") && calls().is_some_and(|calls| !calls.is_empty())
    };
    asked.unwrap_or_else(|| {
        let has_tools = !request.tools.is_empty() || request.messages.iter().any(holds_calls);
        if has_tools { configured } else { Runner::Proxy }
    })
}

/// Why the request is better served as it came.
pub(super) fn reason_to_skip(request: &Request, runner: Runner) -> Option<&'static str> {
    let settings = &request.settings;
    let is_set = |key: &str| settings.text(key).is_some_and(|value| !value.is_empty());
    let format = settings.peek::<Fields>("response_format").and_then(|format| format.peek::<String>("type"));
    let is_constrained =
        ["format", "grammar", "json_schema"].into_iter().any(is_set) || format.is_some_and(|it| it != "text");
    let wants_several = ["n", "n_cmpl"].into_iter().any(|key| settings.peek::<u64>(key).is_some_and(|n| n > 1));
    match () {
        () if request.tool_choice == ToolChoice::None => Some("`tool_choice` is \"none\""),
        // That is how Ollama's clients load a model.
        () if request.messages.is_empty() => Some("there are no messages"),
        () if is_constrained && request.tools.is_empty() => {
            Some("the request's own constraint leaves no room for a call")
        }
        () if wants_several && runner == Runner::Proxy => Some("each of several choices would run its own calls"),
        () => None,
    }
}

/// Adds to the system prompt, since strict templates take only one, at the start.
pub(super) fn warn_of_unavailable(messages: &mut Vec<Raw>, servers: &[String]) {
    if servers.is_empty() {
        return;
    }
    let servers = servers.join(", ");
    let note =
        format!("These tool servers are not running, so their tools are missing: {servers}. Say so if you need one.");
    let is_system = |first: &Fields| matches!(first.peek::<String>("role").as_deref(), Some("system" | "developer"));
    let Some(mut system) = messages.first().and_then(|first| Fields::of(first)).filter(is_system) else {
        return messages.insert(0, Message::plain(&Role::System, &note));
    };
    if let Some(mut parts) = system.peek::<Vec<Raw>>("content") {
        parts.push(to_raw(&json!({"type": "text", "text": note})));
        system.set("content", &parts);
    } else {
        system.set("content", &format!("{}\n\n{note}", system.peek::<String>("content").unwrap_or_default()));
    }
    messages[0] = to_raw(&system);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warning_joins_a_system_prompt_of_either_form() {
        let warned = |first| {
            let mut messages = vec![to_raw(&first)];
            warn_of_unavailable(&mut messages, &["db".to_owned()]);
            serde_json::to_value(messages).unwrap()
        };
        let note = "These tool servers are not running, so their tools are missing: db. Say so if you need one.";
        let (system, part) =
            (|content| json!({"role": "system", "content": content}), |it| json!({"type": "text", "text": it}));
        assert_eq!(warned(system(json!("Hi."))), json!([system(json!(format!("Hi.\n\n{note}")))]));
        assert_eq!(warned(system(json!([part("Hi.")]))), json!([system(json!([part("Hi."), part(note)]))]));
        assert_eq!(warned(json!({"role": "user"})), json!([system(json!(note)), {"role": "user"}]));
    }
}
