//! Whole bodies, in and out.

use bytes::Bytes;
use http::{HeaderValue, Response, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};

use super::App;
use crate::chat::ApiError;
use crate::protocol::Protocol;
use crate::upstream::{Body, full};

/// A request's JSON, within the limits on its size, its nesting and the time that it takes to arrive.
pub(super) async fn read_body(app: &App, body: Incoming) -> Result<Bytes, ApiError> {
    let limits = &app.limits.request;
    if body.size_hint().lower() > limits.body.bytes as u64 {
        return Err(limits.body_too_long());
    }
    let collected = tokio::time::timeout(app.limits.client_timeout, Limited::new(body, limits.body.bytes).collect());
    let body = match collected.await.map_err(|_| app.limits.client_too_slow())? {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(limits.body_too_long()),
        Err(error) => return Err(ApiError::bad_request(format!("the request's body cannot be read: {error}"))),
    };
    offload_if_large(&body, |body| limits.check_depth(body))?;
    Ok(body)
}

/// Runs `work`, which takes time in proportion to `body`, without holding other clients up.
pub(super) fn offload_if_large<T>(body: &[u8], work: impl FnOnce(&[u8]) -> T) -> T {
    crate::engine::offload_if_large(Some(body.len()), || work(body))
}

pub(super) fn has_type<B>(response: &Response<B>, content_type: &str) -> bool {
    response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|given| given.as_bytes().starts_with(content_type.as_bytes()))
}

pub(super) fn with_type(content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn json(body: Vec<u8>) -> Response<Body> {
    with_type("application/json", full(body))
}

pub(super) fn error(protocol: &dyn Protocol, error: &ApiError) -> Response<Body> {
    let mut response = json(protocol.error(error));
    *response.status_mut() = error.status;
    response
}

pub(super) fn query_parameter<B>(request: &http::Request<B>, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(request.uri().query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
