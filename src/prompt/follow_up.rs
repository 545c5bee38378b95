//! The messages with which we speak to the model after the history, without costing the server its cache.

use crate::chat::{Call, History, Message, PastCall, Role, short_call_id};
use crate::format::ChatTemplate;

/// Stands for a reply with no text, since strict templates want user and assistant to alternate.
const SILENT_REPLY: &str = "One moment.";
/// The tool of the call that our words answer. That is never the faulty call, which a model would copy.
const REVIEW_TOOL: &str = "review_reply";

/// The model's `reply` so far, and then our `words`.
///
/// Many templates drop a task's thoughts at the user's next message, and the server then reads the whole task again.
/// So in a task that has thoughts, the words come as a tool's result.
pub(crate) fn follow_up(history: &History, template: ChatTemplate, reply: &str, words: String) -> Vec<Message> {
    let reply = Some(reply.trim()).filter(|reply| !reply.is_empty()).unwrap_or(SILENT_REPLY);
    let reply = (!history.ends_in_prefill()).then(|| Message::new(Role::Assistant, reply));
    let words = match reply {
        _ if template.keeps_thoughts_before_response => format!("<tool_response>\n{words}\n</tool_response>"),
        Some(reply) if task_has_thoughts(history) => {
            let (id, name) = (Some(short_call_id("review", 1)), REVIEW_TOOL);
            let calls = vec![PastCall { id: id.clone(), call: Call::new(name, "{}") }];
            let result = Message { call_id: id, tool_name: Some(name.to_owned()), ..Message::new(Role::Tool, words) };
            return vec![Message { calls, ..reply }, result];
        }
        _ => words,
    };
    reply.into_iter().chain([Message::new(Role::User, words)]).collect()
}

fn task_has_thoughts(history: &History) -> bool {
    let mut task = history.messages().iter().rev().take_while(|message| message.role != Role::User);
    task.any(|message| message.reasoning.as_ref().is_some_and(|thought| !thought.trim().is_empty()))
}
