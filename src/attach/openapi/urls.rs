//! Where a document and its service are.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;
use url::{Position, Url};

use super::document::{items, text_of};
use crate::upstream::http_url::{self, UrlError};

/// Characters that strict servers refuse anywhere in a URL. `Url` would leave some of them as they are.
pub(super) const ILLEGAL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum ServerError {
    #[error("the document does not say which host the service is on")]
    Relative,
    #[error("only the document names {0}, which therefore does not get your headers")]
    Elsewhere(String),
    #[error("the server variable {0} has no default")]
    Variable(String),
    #[error("the server's URL {0}")]
    Url(#[from] UrlError),
}

pub(super) fn parse(text: &str) -> Result<Url, UrlError> {
    http_url::parse(&utf8_percent_encode(text.trim(), ILLEGAL).to_string())
}

/// `url` without its query and its last slash, ready for a path to follow.
pub(super) fn root(url: &Url) -> String {
    url[..Position::AfterPath].trim_end_matches('/').to_owned()
}

/// The scheme, host and port of a URL that has been parsed before.
pub(super) fn origin(url: &str) -> String {
    Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// The root URL of the first usable entry in `holder`'s `servers`. A relative one starts from the document's `location`.
pub(super) fn server(holder: &Value, location: Option<&Url>) -> Result<String, ServerError> {
    let mut roots = items(&holder["servers"]).iter().map(|server| absolute(&with_defaults(server)?, location));
    match roots.next() {
        None => absolute("/", location),
        Some(first) => first.or_else(|error| roots.find_map(Result::ok).ok_or(error)),
    }
}

fn with_defaults(server: &Value) -> Result<String, ServerError> {
    let mut rest = server["url"].as_str().or(server.as_str()).ok_or(UrlError::Malformed)?.trim();
    let mut url = String::new();
    while let Some((before, after)) = rest.split_once('{') {
        let (name, after) = after.split_once('}').ok_or(UrlError::Malformed)?;
        let variable = &server["variables"][name];
        let value = text_of(&variable["default"]).or_else(|| text_of(&variable["enum"][0]));
        url.extend([before, &value.ok_or_else(|| ServerError::Variable(name.to_owned()))?]);
        if url.len() > usize::from(u16::MAX) {
            return Err(UrlError::Malformed.into());
        }
        rest = after;
    }
    Ok(url + rest)
}

fn absolute(url: &str, location: Option<&Url>) -> Result<String, ServerError> {
    if url.contains("://") {
        return Ok(root(&parse(url)?));
    }
    let joined = location.ok_or(ServerError::Relative)?.join(&utf8_percent_encode(url, ILLEGAL).to_string());
    Ok(root(&parse(joined.map_err(|_| UrlError::Malformed)?.as_str())?))
}

/// A file name as it is, or a URL without its user, password and query.
pub(super) fn for_display(source: &str) -> String {
    let Some((scheme, _)) = source.split_once("://") else { return source.to_owned() };
    // In a malformed URL, any part may be the secret.
    let Ok(url) = Url::parse(source) else { return format!("{scheme}://...") };
    let end = if url.path() == "/" { Position::BeforePath } else { Position::AfterPath };
    format!("{scheme}://{}", &url[Position::BeforeHost..end])
}
