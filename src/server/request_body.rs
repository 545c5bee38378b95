//! Reads a request's whole body.

use std::io::Read;

use bytes::Bytes;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};

use super::App;
use crate::chat::{ApiError, ErrorKind};
use crate::engine;

/// A request's JSON, decompressed, within the limits on its size, its nesting and the time that it takes to arrive.
///
/// `headers` lose what described the compressed body.
pub(super) async fn read(app: &App, headers: &mut HeaderMap, body: Incoming) -> Result<Bytes, ApiError> {
    let limits = &app.limits.request;
    if body.size_hint().lower() > limits.body.bytes as u64 {
        return Err(limits.body_too_long());
    }
    let collected = tokio::time::timeout(app.limits.client_timeout, Limited::new(body, limits.body.bytes).collect());
    let mut body = match collected.await.map_err(|_| app.limits.client_too_slow())? {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(limits.body_too_long()),
        Err(error) => return Err(ApiError::bad_request(format!("the request's body cannot be read: {error}"))),
    };
    if let Some(encoding) = headers.remove(header::CONTENT_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
        let encoding = String::from_utf8_lossy(encoding.as_bytes()).to_ascii_lowercase();
        body = engine::offload_if_large(None, || decompress(&body, encoding.trim(), limits.body.bytes + 1))?.into();
        if body.len() > limits.body.bytes {
            return Err(limits.body_too_long());
        }
    }
    offload_if_large(&body, |body| limits.check_structure(body))?;
    Ok(body)
}

/// Stops after `max_bytes`.
fn decompress(body: &[u8], encoding: &str, max_bytes: usize) -> Result<Vec<u8>, ApiError> {
    let decoder: Box<dyn Read> = match encoding {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(body)),
        "deflate" => Box::new(ZlibDecoder::new(body)),
        "identity" | "" => Box::new(body),
        _ => {
            let message = format!("the body is in the encoding {encoding:?}, and tooljig reads only gzip and deflate");
            return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, ErrorKind::Request, message));
        }
    };
    let mut plain = Vec::new();
    let read = decoder.take(max_bytes as u64).read_to_end(&mut plain);
    read.map(|_| plain).map_err(|error| ApiError::bad_request(format!("the body is not valid {encoding}: {error}")))
}

/// Runs `work`, which takes time in proportion to `body`, without holding other clients up.
pub(super) fn offload_if_large<T>(body: &[u8], work: impl FnOnce(&[u8]) -> T) -> T {
    engine::offload_if_large(Some(body.len()), || work(body))
}
