//! Media types, by how their content is written.

use serde_json::Value;

use super::document::members;

/// In the order of preference.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Media {
    Json,
    Form,
    Multipart,
    Text,
    /// Bytes of no stated kind, which text is too.
    Bytes,
}

impl Media {
    /// `None` for images, archives and the like.
    pub(super) fn of(media_type: &str) -> Option<Self> {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let (kind, subtype) = essence.split_once('/')?;
        Some(match (kind, subtype.rsplit('+').next().unwrap_or_default()) {
            (_, "json") | ("*" | "application", "*") => Self::Json,
            ("application", "x-www-form-urlencoded") => Self::Form,
            ("multipart", "form-data") => Self::Multipart,
            ("text", _) | (_, "xml" | "yaml" | "x-yaml" | "toml" | "graphql" | "sql" | "x-ndjson" | "jsonl") => {
                Self::Text
            }
            ("application", "octet-stream") => Self::Bytes,
            _ => return None,
        })
    }

    /// The entry of `holder`'s `content` that suits a model best, with its media type.
    pub(super) fn best(holder: &Value) -> Option<(Self, &str, &Value)> {
        let known = members(&holder["content"]).filter_map(|(name, entry)| Some((Self::of(name)?, name, entry)));
        known.min_by_key(|(media, name, _)| (*media, *name != "application/json"))
    }
}

pub(super) fn charset(media_type: &str) -> Option<&str> {
    let mut parameters = media_type.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(label.trim().trim_matches('"'))
}
