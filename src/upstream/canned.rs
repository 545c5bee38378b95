//! Responses from memory, with which `replay` stands in for a model server.

use http::{HeaderValue, Response, StatusCode, header};

use super::{HttpBody, streamed};
use crate::chat::ApiError;

/// Stands in for a model server.
pub(crate) trait Responder: Send + Sync {
    /// `body` is empty for a `GET`.
    fn respond(&self, path: &str, body: &[u8]) -> Result<Canned, ApiError>;
}

pub(crate) struct Canned {
    pub(crate) status: StatusCode,
    pub(crate) content_type: String,
    /// Each arrives by itself.
    pub(crate) pieces: Vec<String>,
    /// Otherwise the body breaks off after them.
    pub(crate) is_whole: bool,
}

impl Canned {
    pub(super) fn into_response(self) -> Response<HttpBody> {
        let breaking = (!self.is_whole).then_some(Err("the recording has no more of it"));
        let pieces = self.pieces.into_iter().map(|piece| Ok(piece.into())).chain(breaking);
        let mut response = Response::new(streamed(futures_util::stream::iter(pieces)));
        *response.status_mut() = self.status;
        if let Ok(content_type) = HeaderValue::try_from(self.content_type) {
            response.headers_mut().insert(header::CONTENT_TYPE, content_type);
        }
        response
    }
}
