//! Repairs earlier calls whose arguments are no JSON object.
//!
//! Servers refuse such a history, and the client would send it again with every later turn.

use crate::chat::Wire;
use crate::json::{Fields, Node, Pointer, lenient};

/// The key under which arguments that cannot be read are shown to the model as they were.
const UNREADABLE: &str = "unreadable_arguments";

/// The message at `index` with its calls repaired, and where each repaired call is. `None` if it needs no repair.
pub(super) fn repair(index: usize, message: &Fields, wire: Wire) -> Option<(Fields, Vec<Pointer>)> {
    let mut calls: Vec<Fields> = message.peek("tool_calls")?;
    let mut repaired = Vec::new();
    for (position, call) in calls.iter_mut().enumerate() {
        if let Some(function) = call.peek("function").and_then(|function| repair_function(function, wire)) {
            call.set("function", &function);
            repaired.push(Pointer::from_tokens(["messages", &index.to_string(), "tool_calls", &position.to_string()]));
        }
    }
    (!repaired.is_empty()).then(|| (message.clone().with("tool_calls", &calls), repaired))
}

/// `None` if the function needs no repair.
fn repair_function(mut function: Fields, wire: Wire) -> Option<Fields> {
    let is_string = function.raw("arguments").is_some_and(|raw| raw.get().starts_with('"'));
    let written = function.text("arguments").unwrap_or_default();
    let object = match Fields::parse(written.as_bytes()) {
        Ok(_) if is_string == wire.quotes_arguments() => return None,
        Ok(_) => written,
        Err(_) if written.trim().is_empty() => "{}".to_owned(),
        Err(_) => match lenient::read_prefix(&written) {
            Ok((object @ Node::Object(_), length)) if length >= written.trim_end().len() => object.to_string(),
            _ => Node::Object(vec![(UNREADABLE.to_owned(), Node::String(written))]).to_string(),
        },
    };
    if wire.quotes_arguments() {
        function.set("arguments", &object);
    } else {
        function.set("arguments", &Fields::parse(object.as_bytes()).ok()?);
    }
    Some(function)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::backend::ollama;

    fn repaired(arguments: &Value, wire: Wire) -> (Value, usize) {
        let call = json!({"id": "a", "function": {"name": "f", "arguments": arguments}});
        let message = Fields::default().with("role", "assistant").with("tool_calls", &[call]);
        let (message, places) = repair(0, &message, wire).unwrap_or((message, Vec::new()));
        (serde_json::to_value(&message).unwrap()["tool_calls"][0]["function"]["arguments"].take(), places.len())
    }

    #[test]
    fn sound_arguments_are_left_alone() {
        assert_eq!(repaired(&json!("{\"a\":  1}"), Wire::OPENAI), (json!("{\"a\":  1}"), 0));
        assert_eq!(repaired(&json!({"a": 1}), ollama::WIRE), (json!({"a": 1}), 0));
    }

    #[test]
    fn broken_arguments_become_an_object_and_lose_nothing() {
        assert_eq!(repaired(&json!(""), Wire::OPENAI), (json!("{}"), 1));
        assert_eq!(repaired(&json!("{'a': True}"), Wire::OPENAI), (json!(r#"{"a":true}"#), 1));
        assert_eq!(repaired(&json!("{\"a\": \"cu"), ollama::WIRE), (json!({UNREADABLE: "{\"a\": \"cu"}), 1));
        assert_eq!(repaired(&json!("[1]"), ollama::WIRE), (json!({UNREADABLE: "[1]"}), 1));
    }

    #[test]
    fn arguments_take_the_form_of_their_wire() {
        assert_eq!(repaired(&json!({"a": 1}), Wire::OPENAI), (json!(r#"{"a":1}"#), 1));
        assert_eq!(repaired(&json!(r#"{"a":1}"#), ollama::WIRE), (json!({"a": 1}), 1));
    }
}
