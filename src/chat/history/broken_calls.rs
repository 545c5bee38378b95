//! Repairs earlier calls whose arguments are no JSON object.
//!
//! Servers refuse such a history, and the client would send it again with every later turn.

use serde_json::value::RawValue;

use crate::chat::Wire;
use crate::chat::past_call::CallEntry;
use crate::json::{Fields, Node, Pointer, Raw, is_string, lenient, text_of, to_raw};

/// The key under which arguments that cannot be read are shown to the model as they were.
const UNREADABLE: &str = "unreadable_arguments";

/// The message at `index` with its calls repaired, and where each repaired call is. `None` if it needs no repair.
pub(super) fn repair(index: usize, message: &Fields, wire: Wire) -> Option<(Fields, Vec<Pointer>)> {
    let entries = CallEntry::all_of(message).ok()?.into_iter().enumerate();
    let mut repairs = entries
        .filter_map(|(position, entry)| Some((position, repair_arguments(entry.function?.arguments, wire)?)))
        .peekable();
    repairs.peek()?;
    let (mut calls, mut places) = (message.peek::<Vec<Fields>>("tool_calls")?, Vec::new());
    for (position, arguments) in repairs {
        let function = calls[position].peek::<Fields>("function")?.with("arguments", &arguments);
        calls[position].set("function", &function);
        places.push(Pointer::from_tokens(["messages", &index.to_string(), "tool_calls", &position.to_string()]));
    }
    Some((message.clone().with("tool_calls", &calls), places))
}

/// `None` if the arguments need no repair.
fn repair_arguments(arguments: Option<&RawValue>, wire: Wire) -> Option<Raw> {
    let written = arguments.map(text_of).unwrap_or_default();
    let object = match Fields::parse(written.as_bytes()) {
        Ok(_) if arguments.is_some_and(is_string) == wire.quotes_arguments() => return None,
        Ok(_) => written,
        Err(_) if written.trim().is_empty() => "{}".to_owned(),
        Err(_) => match lenient::read_prefix(&written) {
            Ok((object @ Node::Object(_), length)) if length >= written.trim_end().len() => object.to_string(),
            _ => Node::Object(vec![(UNREADABLE.to_owned(), Node::String(written))]).to_string(),
        },
    };
    Some(if wire.quotes_arguments() { to_raw(&object) } else { to_raw(&Fields::parse(object.as_bytes()).ok()?) })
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
