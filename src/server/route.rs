//! What a request's path means. Servers accept several spellings of one, and none may lead a call around the checks.

use percent_encoding::percent_decode_str;

use crate::protocol::{Anthropic, OllamaChat, OpenAiChat, Protocol, Responses};

/// A path in lower case, decoded, without empty and dot segments, and without `/v1` at its start.
pub(super) struct RequestPath(Vec<String>);

pub(super) enum ChatRoute {
    Usual,
    /// Chat Completions under a prefix, such as LM Studio's `/api/v0` or llama-swap's `/upstream/MODEL/v1`.
    Prefixed,
    /// Another of our protocols under a prefix.
    Translated,
    /// A protocol that we don't speak. It can only be passed through.
    Unknown,
}

impl RequestPath {
    pub(super) fn of(path: &str) -> Self {
        let mut segments: Vec<String> = Vec::new();
        // Tomcat ends a segment at `;`.
        for segment in
            percent_decode_str(path).decode_utf8_lossy().split('/').filter_map(|segment| segment.split(';').next())
        {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                // Our own pages name their files in both cases.
                _ if segments.first().is_some_and(|first| first == "tooljig") => segments.push(segment.to_owned()),
                _ if segments.is_empty() && segment.eq_ignore_ascii_case("v1") => {}
                _ => segments.push(segment.to_ascii_lowercase()),
            }
        }
        Self(segments)
    }

    pub(super) fn segments(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }
}

/// The protocol in which a client of this route gets its errors.
pub(super) fn protocol(segments: &[&str]) -> &'static dyn Protocol {
    match segments {
        [.., "chat", "completions"] => &OpenAiChat,
        [.., "messages"] | ["messages", ..] => &Anthropic,
        [.., "responses"] | ["responses", ..] => &Responses,
        [.., "api", "chat"] | ["api", ..] => &OllamaChat,
        _ => &OpenAiChat,
    }
}

/// The kind of chat that a `POST` to this route is, if any.
pub(super) fn chat(segments: &[&str]) -> Option<ChatRoute> {
    match segments {
        ["chat", "completions"] | ["api", "chat"] | ["messages" | "responses"] => Some(ChatRoute::Usual),
        // The second adds a message to a thread of OpenAI's Assistants API, and generates nothing.
        ["tooljig", ..] | [.., "threads", _, "messages"] => None,
        [.., "chat", "completions"] => Some(ChatRoute::Prefixed),
        [.., "api", "chat"] | [.., "messages" | "responses"] => Some(ChatRoute::Translated),
        [.., "chat" | "invocations"] => Some(ChatRoute::Unknown),
        [.., last] if last.ends_with("generatecontent") => Some(ChatRoute::Unknown),
        _ => None,
    }
}

/// Chat Completions under the prefix of `path`, which is a [`ChatRoute::Translated`].
pub(super) fn completions_beside(path: &str) -> String {
    fn parent(path: &str) -> (&str, &str) {
        path.trim_end_matches('/').rsplit_once('/').unwrap_or_default()
    }
    match parent(path.split('?').next().unwrap_or_default()) {
        (api, last) if last.eq_ignore_ascii_case("chat") => format!("{}/v1/chat/completions", parent(api).0),
        (prefix, _) => format!("{prefix}/chat/completions"),
    }
}
