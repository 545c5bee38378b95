//! A service's response, as a tool's result.

use http::Response;
use http::header::{CONTENT_TYPE, HeaderName, LOCATION};

use super::media::{self, Media};
use super::secrets::Configured;
use super::urls;
use crate::attach::outcome::{Outcome, text_block};
use crate::json::{Fields, Raw, to_raw};
use crate::text::encoding;

/// As much of a body as was read.
pub(super) struct Received {
    pub(super) bytes: Vec<u8>,
    pub(super) cut: bool,
}

/// The body stays as it came, so numbers keep their digits. Structured content is always an object.
pub(super) fn of(response: &Response<Received>, wraps_result: bool, configured: &Configured) -> Outcome {
    let (media_type, body) = (header(response, &CONTENT_TYPE), response.body());
    let is_error = !response.status().is_success();
    let content = text(body, media_type);
    let cut = body.cut && content.is_some();
    let text = match content {
        Some(content) if content.trim().is_empty() => status_line(response),
        Some(content) if is_error => format!("{}\n{content}", status_line(response)),
        Some(content) => content,
        None => {
            let size = format!("{}{}", if body.cut { "over " } else { "" }, body.bytes.len());
            let kind = if media_type.is_empty() { "data" } else { media_type };
            format!("{}\n[{size} bytes of {kind}, which is not text]", status_line(response))
        }
    };
    let text = configured.redact(text, cut);
    let is_json = !is_error && !cut && Media::of(media_type) == Some(Media::Json);
    let value = is_json.then(|| serde_json::from_str::<Raw>(&text).ok()).flatten();
    let structured = if wraps_result {
        value.map(|it| to_raw(&Fields::default().with("result", &it)))
    } else {
        value.filter(|it| it.get().starts_with('{'))
    };
    Outcome { content: vec![text_block(text)], structured, is_error, is_cut: cut }
}

pub(super) fn status_line<B>(response: &Response<B>) -> String {
    let status = response.status();
    let line = format!("HTTP {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    // A signed URL has its key in the query.
    let location = urls::for_display(header(response, &LOCATION).split('?').next().unwrap_or_default());
    match location.as_str() {
        "" => line.trim_end().to_owned(),
        _ if status.is_redirection() => format!("{line}, to {location}; this redirect is not followed"),
        _ => format!("{line}, at {location}"),
    }
}

fn header<'a, B>(response: &'a Response<B>, name: &HeaderName) -> &'a str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// `None` for a body that is not text.
fn text(body: &Received, media_type: &str) -> Option<String> {
    let decoded = encoding::decode(&body.bytes, Some(media::charset(media_type).unwrap_or("utf-8")));
    let (mut text, is_malformed) = decoded.map_or_else(|error| (error.lossy, true), |text| (text, false));
    // The cut may have split the last character.
    if body.cut && text.ends_with(char::REPLACEMENT_CHARACTER) {
        text.pop();
    }
    let is_binary = text.contains('\0') || (is_malformed && text.contains(char::REPLACEMENT_CHARACTER));
    (!is_binary || matches!(Media::of(media_type), Some(Media::Json | Media::Text))).then_some(text)
}
