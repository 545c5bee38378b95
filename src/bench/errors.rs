//! The messages of a run's error replies, each once.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::reply::BenchReply;

#[derive(Debug, Serialize)]
pub(super) struct ErrorCount {
    pub(super) status: String,
    pub(super) message: String,
    /// How often each route got it.
    #[serde(rename = "arms")]
    pub(super) routes: IndexMap<String, usize>,
}

/// The most frequent first. Messages that differ only in numbers, such as the length of the prompt, count as one.
/// The proxy's own explanations of failed turns are left out.
pub(super) fn distinct<'a>(replies: impl Iterator<Item = (&'a str, &'a BenchReply)>) -> Vec<ErrorCount> {
    let mut errors: IndexMap<String, ErrorCount> = IndexMap::new();
    for (route, reply) in replies.filter(|(_, reply)| !reply.is_failed_turn()) {
        let Some(error) = &reply.error else { continue };
        let (status, body) = error.split_once(' ').unwrap_or((error, ""));
        let message = message(body);
        let error = errors.entry(message.replace(|it: char| it.is_ascii_digit(), ""));
        let error = error.or_insert_with(|| ErrorCount { status: status.to_owned(), message, routes: IndexMap::new() });
        *error.routes.entry(route.to_owned()).or_default() += 1;
    }
    let mut errors: Vec<ErrorCount> = errors.into_values().collect();
    errors.sort_by_key(|error| Reverse(error.routes.values().sum::<usize>()));
    errors
}

fn message(body: &str) -> String {
    let document: Value = serde_json::from_str(body).unwrap_or_default();
    let places = ["/error/message", "/error", "/message", "/detail"];
    places.into_iter().find_map(|place| document.pointer(place)?.as_str()).unwrap_or(body).to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_is_found_in_each_shape_and_counted_once() {
        let replies = [
            ("direct", "502 <html>Bad gateway"),
            ("direct", r#"400 {"error": "9000 tokens are too many"}"#),
            ("tooljig", r#"400 {"error": {"message": "812 tokens are too many"}}"#),
            ("tooljig", r#"400 {"error": {"message": "no valid call", "code": "tool_call_invalid"}}"#),
        ];
        let replies = replies
            .map(|(route, error)| (route, BenchReply { error: Some(error.to_owned()), ..BenchReply::default() }));
        assert_eq!(
            json!(distinct(replies.iter().map(|(route, reply)| (*route, reply)))),
            json!([
                {"status": "400", "message": "9000 tokens are too many", "arms": {"direct": 1, "tooljig": 1}},
                {"status": "502", "message": "<html>Bad gateway", "arms": {"direct": 1}},
            ])
        );
    }
}
