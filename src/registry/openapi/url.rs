//! Where a document and its service are.

use http::Uri;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use super::document::{items, text_of};

/// What can stand nowhere in a URL.
pub(super) const ILLEGAL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum UrlError {
    #[error("is not a URL such as http://localhost:8000")]
    Malformed,
    #[error("must start with http:// or https://")]
    Scheme,
    #[error("must not hold a user or a password; give them in an Authorization header")]
    User,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum ServerError {
    #[error("the document does not say which host the service is on")]
    Relative,
    #[error("the server variable {0} has no default")]
    Variable(String),
    #[error("the server's URL {0}")]
    Url(#[from] UrlError),
}

/// An absolute HTTP URL.
pub(super) struct Url {
    /// The scheme, the host and the port.
    pub(super) origin: String,
    path: String,
    /// As it is sent. It may hold a key.
    pub(super) query: String,
}

impl Url {
    pub(super) fn parse(text: &str) -> Result<Self, UrlError> {
        let text = utf8_percent_encode(text.trim(), ILLEGAL).to_string();
        let text = if text.contains("://") { text } else { format!("http://{text}") };
        let uri: Uri = text.parse().map_err(|_| UrlError::Malformed)?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(UrlError::Scheme);
        };
        if authority.as_str().contains('@') {
            return Err(UrlError::User);
        }
        if authority.host().is_empty() || (authority.port().is_none() && authority.as_str() != authority.host()) {
            return Err(UrlError::Malformed);
        }
        let origin = format!("{scheme}://{}", authority.as_str().to_ascii_lowercase());
        Ok(Self { origin, path: uri.path().to_owned(), query: uri.query().unwrap_or_default().to_owned() })
    }

    pub(super) fn whole(&self) -> String {
        let mark = if self.query.is_empty() { "" } else { "?" };
        format!("{}{}{mark}{}", self.origin, self.path, self.query)
    }

    /// Without the query and the last slash, ready for a path to follow.
    pub(super) fn root(&self) -> String {
        format!("{}{}", self.origin, self.path.trim_end_matches('/'))
    }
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
        return Ok(Url::parse(url)?.root());
    }
    let Url { origin, path, .. } = location.ok_or(ServerError::Relative)?;
    let relative = utf8_percent_encode(url, ILLEGAL).to_string();
    let resolved = referencing::uri::from_str(&format!("{origin}{path}"))
        .and_then(|location| referencing::uri::resolve_against(&location.borrow(), &relative));
    Ok(Url::parse(resolved.map_err(|_| UrlError::Malformed)?.as_str())?.root())
}

/// A file name as it is, or a URL without its user, password and query.
pub(super) fn for_display(source: &str) -> String {
    let Some((scheme, rest)) = source.split_once("://") else { return source.to_owned() };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let authority_end = rest.find('/').unwrap_or(rest.len());
    let host = rest[..authority_end].rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}
