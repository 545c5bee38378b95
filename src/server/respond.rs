//! Whole bodies, in and out.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;

use crate::chat::{ApiError, ErrorKind};
use crate::protocol::Protocol;
use crate::upstream::{Body, full};

/// Room for a long history with many images.
const MAX_BODY_BYTES: usize = 128 << 20;

pub(super) async fn read_body(body: Incoming) -> Result<Bytes, ApiError> {
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            let message = format!("the request is longer than {MAX_BODY_BYTES} bytes");
            Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorKind::Request, message))
        }
        Err(error) => Err(ApiError::bad_request(format!("the request's body cannot be read: {error}"))),
    }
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
