//! The headers that let a page of an allowed origin call the proxy, and those that tell the model server of that page.

use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};

use crate::upstream::{HttpBody, full};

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

/// The answer to a preflight. Browsers send those without a key.
pub(in crate::server) fn preflight<B>(request: &Request<B>) -> Option<Response<HttpBody>> {
    let asked = request.headers();
    let method = asked.get(header::ACCESS_CONTROL_REQUEST_METHOD).filter(|_| request.method() == Method::OPTIONS)?;
    let mut response = Response::new(full(""));
    *response.status_mut() = StatusCode::NO_CONTENT;
    let granted = response.headers_mut();
    granted.insert(header::ACCESS_CONTROL_ALLOW_METHODS, method.clone());
    granted.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
    for names in asked.get_all(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        granted.append(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    // Chromium asks this for a public page that calls a local address.
    if asked.contains_key("access-control-request-private-network") {
        granted.insert("access-control-allow-private-network", HeaderValue::from_static("true"));
    }
    Some(response)
}

/// Lets only `origin` read a reply. The server's CORS headers are removed, since llama.cpp's allow anyone.
pub(in crate::server) fn set_cors_headers(headers: &mut HeaderMap, origin: Option<HeaderValue>) {
    const THE_SERVERS: [HeaderName; 3] = [
        header::ACCESS_CONTROL_ALLOW_ORIGIN,
        header::ACCESS_CONTROL_ALLOW_CREDENTIALS,
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
    ];
    for name in THE_SERVERS {
        headers.remove(name);
    }
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    }
}

/// Tells the model server of a page of another origin that we have admitted. Such a page may use the model, and on any
/// other route the server's own guard decides.
///
/// llama.cpp 1.0 can run commands on `/tools`, and then refuses other sites on every route. With no `Origin` it goes by
/// `Sec-Fetch-Site`.
pub(super) fn set_fetch_site<B>(request: &mut Request<B>, route: &[&str]) {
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
