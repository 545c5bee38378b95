//! Which headers cross the proxy.

use http::{HeaderMap, HeaderName, HeaderValue, Method, header};

const HOP_BY_HOP: [HeaderName; 8] = [
    header::CONNECTION,
    HeaderName::from_static("keep-alive"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// Removes what describes one connection only.
pub(crate) fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let named = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<HeaderName> =
        named.flat_map(|list| list.split(',')).filter_map(|name| name.trim().parse().ok()).collect();
    for name in named.iter().chain(&HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// A client's headers, as the model server should get them.
pub(crate) fn for_upstream(mut headers: HeaderMap) -> HeaderMap {
    strip_hop_by_hop(&mut headers);
    headers.remove(header::HOST);
    headers.remove(header::EXPECT);
    headers
}

/// Removes the header with which llama.cpp 1.0 would replay a generation's unchecked output on `/v1/stream`, and go on
/// generating after the connection has closed.
pub(crate) fn forbid_replay(headers: &mut HeaderMap) {
    headers.remove("x-conversation-id");
}

/// A client's headers, for a request whose body we write and whose reply we read.
pub(super) fn for_own_request(client: &HeaderMap, method: &Method) -> HeaderMap {
    let mut headers = client.clone();
    for name in [header::CONTENT_LENGTH, header::CONTENT_TYPE, header::CONTENT_ENCODING, header::ACCEPT] {
        headers.remove(name);
    }
    // A gateway that compresses a stream holds its tokens back.
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    if method == Method::POST {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    // Turns the `x-api-key` of Anthropic's clients into a bearer token, since the server's routes that we use read only
    // that.
    let bearer = client.get("x-api-key").map(|key| HeaderValue::from_bytes(&[b"Bearer ", key.as_bytes()].concat()));
    if let Some(Ok(bearer)) = bearer {
        headers.entry(header::AUTHORIZATION).or_insert(bearer);
    }
    headers
}

/// The headers with which a server's error tells a client when to come back.
pub(crate) fn on_retrying(response: &HeaderMap) -> Option<Box<HeaderMap>> {
    let advises = |name: &str| name.contains("retry") || name.contains("ratelimit");
    let advice = response.iter().filter(|(name, _)| advises(name.as_str()));
    Some(Box::new(advice.map(|(name, value)| (name.clone(), value.clone())).collect::<HeaderMap>()))
        .filter(|advice| !advice.is_empty())
}
