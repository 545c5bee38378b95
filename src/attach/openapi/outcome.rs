//! A service's response, as a tool's result.

use encoding_rs::{Encoding, UTF_8};
use http::Response;
use http::header::{CONTENT_TYPE, HeaderName, LOCATION};

use super::media::{self, Media};
use super::secrets::Configured;
use super::urls;
use crate::attach::outcome::{Outcome, text_block};
use crate::json::{Fields, Raw, to_raw};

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
    let labelled = media::charset(media_type).and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let (text, _, is_malformed) = labelled.unwrap_or(UTF_8).decode(&body.bytes);
    let mut text = text.into_owned();
    // The cut may have split the last character.
    if body.cut && text.ends_with(char::REPLACEMENT_CHARACTER) {
        text.pop();
    }
    let is_binary = text.contains('\0') || (is_malformed && text.contains(char::REPLACEMENT_CHARACTER));
    (!is_binary || matches!(Media::of(media_type), Some(Media::Json | Media::Text))).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_beats_a_label_which_beats_utf8() {
        for (bytes, label, expected) in [
            (&b"\x93\xFA\x96\x7B"[..], "Shift_JIS", "日本"),
            (b"\x80 caf\xE9", "windows-1252", "€ café"),
            (b"\xEF\xBB\xBFcaf\xC3\xA9", "iso-8859-1", "café"),
            (b"caf\xC3\xA9", "no-such-charset", "café"),
            (b"a\0", "utf-8", "a\0"),
        ] {
            let body = Received { bytes: bytes.to_vec(), cut: false };
            assert_eq!(text(&body, &format!("text/plain; charset={label}")).unwrap(), expected, "{label}");
        }
    }
}
