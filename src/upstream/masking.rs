//! Masks a key that a server quotes in an error, before a reply, the log, the page or a recording can show it.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response};
use http_body_util::BodyExt;
use memchr::memmem;

use super::{Address, BoxError, HttpBody, boxed, collect, full};

/// A client that has no key sends a word such as `ollama`, which errors use too.
const MIN_CLIENT_KEY_BYTES: usize = 10;

/// How PHP, .NET and Gson write these signs in JSON.
const ESCAPES: [(char, &str); 3] = [('/', r"\/"), ('+', r"\u002B"), ('=', r"\u003d")];

/// The spellings of the key that a request bears.
pub(super) struct KeyMask(Vec<Vec<u8>>);

impl KeyMask {
    pub(super) fn of(headers: &HeaderMap, address: &Address) -> Option<Self> {
        let value = ["authorization", "x-api-key", "api-key"].into_iter().find_map(|name| headers.get(name))?;
        let key = value.to_str().ok()?.split_whitespace().next_back()?;
        let escaped = ESCAPES.into_iter().filter(|(sign, _)| key.contains(*sign));
        let spellings = escaped.map(|(sign, escape)| key.replace(sign, escape).into()).chain([key.into()]);
        (address.authorization.is_some() || key.len() >= MIN_CLIENT_KEY_BYTES).then(|| Self(spellings.collect()))
    }

    /// The length stays, so that `Content-Length` does too.
    fn mask(&self, mut bytes: Bytes) -> Bytes {
        for key in &self.0 {
            if memmem::find(&bytes, key).is_some() {
                let mut masked = bytes.to_vec();
                memmem::find_iter(&bytes, key).for_each(|at| masked[at..at + key.len()].fill(b'*'));
                bytes = masked.into();
            }
        }
        bytes
    }
}

/// Only errors are masked, those within a stream included. A model may have to write the same key into a file.
pub(super) async fn masked(response: Response<HttpBody>, key: Option<KeyMask>) -> Result<Response<HttpBody>, BoxError> {
    let Some(key) = key else { return Ok(response) };
    let (mut head, body) = response.into_parts();
    let body = if head.status.is_success() {
        let mask = move |data: Bytes| if memmem::find(&data, br#""error""#).is_some() { key.mask(data) } else { data };
        boxed(body.map_frame(move |frame| frame.map_data(&mask)))
    } else {
        for value in head.headers.values_mut() {
            *value = HeaderValue::from_maybe_shared(key.mask(Bytes::copy_from_slice(value.as_bytes())))?;
        }
        full(key.mask(collect(body).await?.to_bytes()))
    };
    Ok(Response::from_parts(head, body))
}
