//! Gives each delivered call an id that the conversation does not have yet, and that the model's template takes.

use std::collections::HashSet;

use crate::chat::{History, SHORT_ID_BYTES, is_short_call_id};

pub(super) struct CallIds {
    request_id: String,
    short: bool,
    given: HashSet<String>,
}

impl CallIds {
    pub(super) fn new(request_id: &str, short: bool) -> Self {
        Self { request_id: request_id.to_owned(), short, given: HashSet::new() }
    }

    /// The server's own id if it will do, since some templates read meaning into it, and otherwise ours.
    pub(super) fn next(&mut self, own: Option<String>, history: &History) -> String {
        let is_usable = |id: &String| {
            // An id that is shorter still is a counter, which the server's next reply will repeat.
            (if self.short { is_short_call_id(id) } else { id.len() >= SHORT_ID_BYTES })
                && !self.given.contains(id)
                && !history.contains(id)
        };
        let id = own.filter(is_usable).unwrap_or_else(|| {
            let (request, count) = (&self.request_id, self.given.len());
            if self.short { format!("{request:0<6.6}{count:03x}") } else { format!("call_{request}{count}") }
        });
        self.given.insert(id.clone());
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_id_is_kept_only_where_it_is_unique() {
        let history = History::of_json(&[serde_json::json!({"tool_call_id": "functions.f:0"})]);
        let mut ids = CallIds::new("Req", false);
        let given = [Some("call_0"), Some("functions.f:0"), Some("functions.f:1"), Some("functions.f:1"), None]
            .map(|own| ids.next(own.map(str::to_owned), &history));
        assert_eq!(given, ["call_Req0", "call_Req1", "functions.f:1", "call_Req3", "call_Req4"]);
    }

    #[test]
    fn mistral_gets_nine_letters_and_digits() {
        let mut ids = CallIds::new("AbCdEfGhIjKl", true);
        let given = [None, Some("x7Kp2mQ9vR4tY6wZ1aB3cD5eF8gH0jLn"), Some("call_1234"), Some("x7Kp2mQ9v")]
            .map(|own| ids.next(own.map(str::to_owned), &History::default()));
        assert_eq!(given, ["AbCdEf000", "AbCdEf001", "AbCdEf002", "x7Kp2mQ9v"]);
    }
}
