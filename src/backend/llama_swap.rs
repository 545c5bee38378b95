//! llama-swap, which starts a server for each model. A turn is planned for the server that is behind it.
//!
//! In its build of August 2026, `/props?model=` and `/upstream/MODEL/` reach that server, and start it if need be.

use std::time::Duration;

use http::{Response, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::probe::{LOAD_TIMEOUT, named_by};
use super::{Probe, ServedModel, ServerKind, llama_cpp};
use crate::chat::ApiError;

pub(super) const OWNER: &str = "llama-swap";

/// Dots and slashes are escaped, so that a model's name stays one segment of a path.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// A probe that passes through llama-swap to one model's own server.
pub(super) struct SwappedModelProbe<'a, P> {
    pub(super) probe: &'a P,
    pub(super) model: &'a str,
}

impl<P: Probe> Probe for SwappedModelProbe<'_, P> {
    async fn ask(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<Option<Response<Value>>, ApiError> {
        let path = format!("/upstream/{}{path}", utf8_percent_encode(self.model, SEGMENT));
        self.probe.ask(&path, body, timeout).await
    }
}

pub(super) async fn describe(probe: &impl Probe, name: &str) -> Result<Option<ServedModel>, ApiError> {
    let Some(props) = probe.ask(&llama_cpp::props_path(name), None, LOAD_TIMEOUT).await? else { return Ok(None) };
    if props.status().is_success() && props.body()["chat_template"].is_string() {
        return Ok(Some(ServedModel::LlamaCpp(llama_cpp::read_props(props.body()))));
    }
    // A model that has failed to start would be started again by a second request.
    if !(props.status().is_success() || props.status() == StatusCode::NOT_FOUND) {
        return Ok(None);
    }
    let listing = SwappedModelProbe { probe, model: name }.ask("/v1/models", None, LOAD_TIMEOUT).await?;
    Ok(listing.map(|listing| ServedModel::unknown(named_by(&listing).unwrap_or(ServerKind::Generic))))
}

/// The progress report that llama-swap can stream as reasoning while a model loads. It is none of the model's output.
#[derive(Default)]
pub(super) enum LoadingNotice {
    #[default]
    Possible,
    Open,
    Over,
}

impl LoadingNotice {
    /// Takes each frame of a stream in turn. The notice comes first, opens with a rule, and has frames with no `id`.
    pub(super) fn includes(&mut self, frame: &[u8]) -> bool {
        let text = frame.strip_prefix(br#"{"choices":[{"delta":{"reasoning_content":""#);
        let is_notice = text.is_some_and(|text| match self {
            Self::Possible => text.starts_with("━".as_bytes()),
            Self::Open => text.ends_with(br#""}}]}"#),
            Self::Over => false,
        });
        *self = if is_notice { Self::Open } else { Self::Over };
        is_notice
    }
}
