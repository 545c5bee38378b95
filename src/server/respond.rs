//! Builds simple responses.

use http::{HeaderValue, Response, header};

use crate::chat::ApiError;
use crate::protocol::Protocol;
use crate::upstream::{HttpBody, full};

pub(super) fn has_type<B>(response: &Response<B>, content_type: &str) -> bool {
    response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|given| given.as_bytes().starts_with(content_type.as_bytes()))
}

pub(super) fn with_type(content_type: &'static str, body: HttpBody) -> Response<HttpBody> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn json(body: Vec<u8>) -> Response<HttpBody> {
    with_type("application/json", full(body))
}

pub(super) fn error(protocol: &dyn Protocol, error: &ApiError) -> Response<HttpBody> {
    let mut response = json(protocol.error(error));
    *response.status_mut() = error.status;
    response.headers_mut().extend(error.headers.as_deref().cloned().unwrap_or_default());
    response
}

pub(super) fn query_parameter<B>(request: &http::Request<B>, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(request.uri().query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
