//! Gives tools to a model whose template has none.
//!
//! They are described in the system prompt, and the history's calls and results become plain messages, in the form
//! that the model is asked to write.

use serde_json::Value;

use crate::chat::own_words;
use crate::chat::{Call, Message, Role};
use crate::json::{Fields, spaced, to_raw};
use crate::text::lexicon::files;
use crate::text::lexicon::tools::is_agents_tool;
use crate::workspace::asks_for_change;

const INSTRUCTIONS: &str = r#"You can use tools. Reply with one JSON object, in one of these forms.
To call a tool: {"name": "<tool>", "arguments": {<arguments>}}
To call several at once: {"tool_calls": [<call>, <call>]}
To answer in words, when no tool does what is asked or a tool's result is already there: {"answer": "<reply>"}"#;

/// The user's words that open the conversation, for a history with no calls and for one that has some.
///
/// Told only in the system prompt that it may answer in words, SmolLM2-360M never does. It copies a history's calls
/// too, and answers only after a real example. With no calls there, that example would make it answer half of all
/// requests with text.
const OPENINGS: [&str; 2] = [
    "If one of the tools does what I ask, call it.",
    "If one of the tools does what I ask, call it. First, who painted The Night Watch?",
];
/// The answer to each of the [`OPENINGS`]. A model may give one again as its own, so a reply's reader looks out for
/// them.
pub(crate) const EXAMPLE_ANSWERS: [&str; 2] = ["I will.", "Rembrandt painted it."];

/// Follows a tool's results. Without it, a small model makes the same call again.
const AFTER_RESULTS: &str = "\n\nUnless you need another tool, now give me your answer in words.";

/// Follows them where the user has asked for a change. Told to answer after a read, SmolLM3-3B never makes the edit.
/// Told this after a question, it edits unasked.
const AFTER_RESULTS_FOR_CHANGE: &str =
    "\n\nIf what I asked is not done yet, call the next tool. Otherwise answer in words.";

/// `functions` are the tools' definitions. With none, only the history's calls and results are rewritten.
pub(super) fn rewrite(history: impl Iterator<Item = Message>, functions: &[Fields]) -> Vec<Message> {
    let has_tools = !functions.is_empty();
    let (can_edit, mut after_results) = (functions.iter().any(edits_files), AFTER_RESULTS);
    let mut messages: Vec<Message> = Vec::new();
    let (mut history, mut has_calls) = (history.peekable(), false);
    while let Some(message) = history.next() {
        has_calls |= !message.calls.is_empty();
        if can_edit && message.role == Role::User {
            let is_order = asks_for_change(&own_words(&message, &[]));
            after_results = if is_order { AFTER_RESULTS_FOR_CHANGE } else { AFTER_RESULTS };
        }
        let ends_results = message.role == Role::Tool && history.peek().is_none_or(|next| next.role == Role::Assistant);
        let mut message = as_plain(message, has_tools);
        if has_tools && ends_results {
            message.text.push_str(after_results);
        }
        // Strict templates want user and assistant to alternate, and results come as the user.
        match messages.last_mut().filter(|last| last.role == message.role) {
            Some(last) => last.append(message),
            None => messages.push(message),
        }
    }
    if has_tools {
        let tools: Vec<String> = functions.iter().map(|function| spaced(to_raw(function).get())).collect();
        let guide = format!("Tools:\n{}\n\n{INSTRUCTIONS}", tools.join("\n"));
        match messages.first_mut().filter(|first| first.role == Role::System) {
            Some(system) => system.text.push_str(&format!("\n\n{guide}")),
            None => messages.insert(0, Message::new(Role::System, guide)),
        }
        if messages.get(1).is_some_and(|first| first.role == Role::User) {
            let [opening, answer] = [OPENINGS, EXAMPLE_ANSWERS].map(|texts| texts[usize::from(has_calls)]);
            let example = as_plain(Message::new(Role::Assistant, answer), true);
            messages.splice(1..1, [Message::new(Role::User, opening), example]);
        }
    }
    messages
}

fn edits_files(function: &Fields) -> bool {
    function.peek::<String>("name").is_some_and(|name| files::EDITS.occurs_in(&name) && is_agents_tool(&name))
}

fn as_plain(message: Message, has_tools: bool) -> Message {
    let calls: Vec<String> = message.calls.iter().map(|past| write_call(&past.call)).collect();
    let (role, text) = match (message.role, calls.as_slice()) {
        (Role::Tool, _) => {
            let tool = message.tool_name.as_deref().unwrap_or("the tool");
            (Role::User, format!("Result of {tool}:\n{}", message.text))
        }
        (Role::Assistant, []) if has_tools => {
            (Role::Assistant, format!("{{\"answer\": {}}}", Value::from(&*message.text)))
        }
        (role, []) => (role, message.text.to_string()),
        (role, [call]) => (role, format!("{}\n{call}", message.text).trim_start().to_owned()),
        (role, calls) => {
            (role, format!("{}\n{{\"tool_calls\": [{}]}}", message.text, calls.join(", ")).trim_start().to_owned())
        }
    };
    Message { attachments: message.attachments, ..Message::new(role, text) }
}

fn write_call(call: &Call) -> String {
    format!("{{\"name\": {}, \"arguments\": {}}}", Value::from(call.name.as_str()), spaced(&call.arguments))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::History;

    fn rewritten(functions: &[Fields]) -> Vec<(Role, String)> {
        let call = |id: &str| json!({"id": id, "function": {"name": "add", "arguments": "{\"a\":\"x:\\\",y\"}"}});
        let history = [
            json!({"role": "system", "content": "Be brief."}),
            json!({"role": "user", "content": "Add."}),
            json!({"role": "assistant", "tool_calls": [call("1"), call("2")]}),
            json!({"role": "tool", "tool_call_id": "1", "content": "3"}),
            json!({"role": "tool", "tool_call_id": "2", "content": "4"}),
            json!({"role": "assistant", "content": "3 and \"4\"."}),
        ];
        let history = History::of_json(&history);
        rewrite(history.messages().iter().cloned(), functions)
            .into_iter()
            .map(|message| (message.role, message.text.to_string()))
            .collect()
    }

    #[test]
    fn calls_results_and_answers_become_alternating_plain_messages() {
        let messages = rewritten(&[Fields::default().with("name", "add")]);
        assert!(messages[0].1.starts_with("Be brief.\n\nTools:\n{\"name\": \"add\"}\n"));
        let call = r#"{"name": "add", "arguments": {"a": "x:\",y"}}"#;
        let expected = [
            (Role::Assistant, format!(r#"{{"tool_calls": [{call}, {call}]}}"#)),
            (Role::User, format!("Result of add:\n3\n\nResult of add:\n4{AFTER_RESULTS}")),
            (Role::Assistant, r#"{"answer": "3 and \"4\"."}"#.to_owned()),
        ];
        assert_eq!(messages[messages.len() - 3..], expected);
    }

    #[test]
    fn only_an_agent_that_is_asked_for_a_change_is_told_to_go_on() {
        for (tool, request, ending) in [
            ("edit", "Set the port to 81.", AFTER_RESULTS_FOR_CHANGE),
            ("apply_patch", "Fix the test.", AFTER_RESULTS_FOR_CHANGE),
            ("edit", "Which port is it?", AFTER_RESULTS),
            ("edit_profile", "Set my age to 31.", AFTER_RESULTS),
        ] {
            let history = [Message::new(Role::User, request), Message::new(Role::Tool, "port = 80")];
            let messages = rewrite(history.into_iter(), &[Fields::default().with("name", tool)]);
            assert!(messages.last().unwrap().text.ends_with(ending), "{tool}: {request}");
        }
    }

    #[test]
    fn with_no_tools_on_offer_words_stay_words() {
        let messages = rewritten(&[]);
        assert_eq!((messages[0].1.as_str(), messages[4].1.as_str()), ("Be brief.", "3 and \"4\"."));
    }
}
