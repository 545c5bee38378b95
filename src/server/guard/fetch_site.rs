//! What the model server is told about a page of another origin that we have admitted.
//!
//! llama.cpp 1.0 can run commands on `/tools`, and then refuses other sites on every route. With no `Origin` it goes by
//! `Sec-Fetch-Site`. An admitted page may use the model, and on any other route the server's own guard decides.

use http::{HeaderValue, Method, Request};

const SEC_FETCH_SITE: &str = "sec-fetch-site";
const MODEL_ROUTES: [&str; 11] = [
    "messages",
    "responses",
    "completion",
    "completions",
    "infill",
    "embedding",
    "embeddings",
    "rerank",
    "reranking",
    "tokenize",
    "detokenize",
];

pub(super) fn set_for_other_origin<B>(request: &mut Request<B>, route: &[&str]) {
    if only_uses_model(request.method(), route) {
        request.headers_mut().remove(SEC_FETCH_SITE);
    } else {
        // Browsers leave this header out over plain HTTP, except to loopback.
        request.headers_mut().insert(SEC_FETCH_SITE, HeaderValue::from_static("cross-site"));
    }
}

/// Lists the harmless routes, so that a route which a server adds later is guarded.
fn only_uses_model(method: &Method, route: &[&str]) -> bool {
    match route {
        ["models" | "props" | "health"] | ["api", "version" | "tags" | "ps"] => method == Method::GET,
        ["chat", "completions"] | ["messages", "count_tokens"] | ["api", "chat" | "generate" | "show" | "embed"] => {
            method == Method::POST
        }
        [name] => method == Method::POST && MODEL_ROUTES.contains(name),
        _ => false,
    }
}
