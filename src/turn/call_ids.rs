//! Turns a finished call into what the client gets: its own names for the tool, and an id that it has not seen.

use std::collections::HashSet;

use super::Context;
use crate::backend::UncheckedCall;
use crate::chat::{Delivery, Input, InputKind, ToolSpec};
use crate::json::{Fields, Raw};

/// An id shorter than this is a counter, which the server's next reply will use again.
const MIN_ID_BYTES: usize = 9;

pub(super) struct CallIds {
    request_id: String,
    short: bool,
    given: HashSet<String>,
}

impl CallIds {
    pub(super) fn new(request_id: &str, short: bool) -> Self {
        Self { request_id: request_id.to_owned(), short, given: HashSet::new() }
    }

    /// The server's own id if it is unique, since some templates read meaning into it, and otherwise ours.
    fn next(&mut self, own: Option<String>, history: &[Raw]) -> String {
        let is_new = |id: &String| {
            id.len() >= MIN_ID_BYTES
                && !self.given.contains(id)
                && !history.iter().any(|message| message.get().contains(id))
        };
        let id = own.filter(is_new).unwrap_or_else(|| {
            let (request, count) = (&self.request_id, self.given.len());
            if self.short { format!("{request:0<6.6}{count:03x}") } else { format!("call_{request}{count}") }
        });
        self.given.insert(id.clone());
        id
    }
}

pub(super) fn deliver(UncheckedCall { call, id, extra }: UncheckedCall, context: &mut Context) -> Delivery {
    context.report.delivered.add(&call);
    let id = context.ids.next(id, &context.request.messages);
    let spec = context.offer.tools.get(&call.name).map(|tool| &tool.spec);
    let text = spec
        .filter(|spec| spec.input == InputKind::Text)
        .and_then(|_| Fields::parse(call.arguments.as_bytes()).ok()?.peek(ToolSpec::TEXT_KEY));
    Delivery {
        id,
        name: spec.map_or(call.name, |spec| spec.name.clone()),
        namespace: spec.and_then(|spec| spec.namespace.clone()),
        input: text.map_or(Input::Json(call.arguments), Input::Text),
        extra,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::to_raw;

    #[test]
    fn a_servers_id_is_kept_only_where_it_is_unique() {
        let history = [to_raw(&serde_json::json!({"tool_call_id": "functions.f:0"}))];
        let mut ids = CallIds::new("Req", false);
        let given = [Some("call_0"), Some("functions.f:0"), Some("functions.f:1"), Some("functions.f:1"), None]
            .map(|own| ids.next(own.map(str::to_owned), &history));
        assert_eq!(given, ["call_Req0", "call_Req1", "functions.f:1", "call_Req3", "call_Req4"]);
    }

    #[test]
    fn mistral_gets_nine_letters_and_digits() {
        assert_eq!(CallIds::new("AbCdEfGhIjKl", true).next(None, &[]), "AbCdEf000");
    }
}
