//! CORS: the headers that let a page of an allowed origin call the proxy.

use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};

use crate::upstream::{Body, full};

/// The answer to a preflight. Browsers send those without a key.
pub(in crate::server) fn preflight<B>(request: &Request<B>) -> Option<Response<Body>> {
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
