//! What the user configured for every request. A model can neither set it nor read it.

use std::collections::HashSet;

use http::HeaderMap;
use http::header::COOKIE;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::form_urlencoded;

use super::document::{Document, members};
use super::style::Location;

const MASK: &str = "[redacted]";
/// Shorter values are not masked, since they turn up in a response by chance.
const MIN_SECRET_BYTES: usize = 6;
/// A header such as `API-Version` is no secret, and masking its value would damage responses.
const SECRET_WORDS: [&str; 9] = ["auth", "cookie", "credential", "key", "pass", "secret", "session", "sig", "token"];

pub(super) struct Configured {
    pub(super) headers: HeaderMap,
    /// As it is sent.
    pub(super) query: String,
    query_names: HashSet<String>,
    cookie_names: HashSet<String>,
    /// The longest first, since one may hold another.
    secrets: Vec<String>,
}

impl Configured {
    pub(super) fn new(mut headers: HeaderMap, query: &str, document: &Document) -> Self {
        headers.values_mut().for_each(|value| value.set_sensitive(true));
        let schemes = members(&document.root()["components"]["securitySchemes"]);
        let keys: Vec<_> = schemes.filter_map(|(_, scheme)| scheme.get("name").and_then(Value::as_str)).collect();
        let is_secret = |name: &str| {
            let name = name.to_ascii_lowercase();
            SECRET_WORDS.iter().any(|word| name.contains(word))
                || keys.iter().any(|key| key.eq_ignore_ascii_case(&name))
        };

        let (mut query_names, mut cookie_names, mut secrets) = (HashSet::new(), HashSet::new(), Vec::new());
        for ((name, value), (_, as_sent)) in form_urlencoded::parse(query.as_bytes()).zip(pairs(query, '&')) {
            // A service may quote a key as it was sent, or decoded, with `+` read as a space or not.
            if is_secret(&name) {
                secrets.extend([as_sent.to_owned(), decoded(as_sent), value.into_owned()]);
            }
            query_names.insert(name.into_owned());
        }
        for (name, value) in headers.iter().filter(|(name, _)| is_secret(name.as_str())) {
            let value = String::from_utf8_lossy(value.as_bytes());
            if name == COOKIE {
                for (name, value) in pairs(&value, ';') {
                    cookie_names.insert(name.to_owned());
                    secrets.push(value.to_owned());
                }
            } else {
                // Without its scheme, such as `Bearer`.
                secrets.push(value.trim().split_once(' ').map_or(value.trim(), |(_, token)| token.trim()).to_owned());
            }
        }
        // PHP escapes slashes in JSON.
        let mut secrets: Vec<_> = secrets.into_iter().flat_map(|it| [it.replace('/', "\\/"), it]).collect();
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.dedup();
        Self { headers, query: query.to_owned(), query_names, cookie_names, secrets }
    }

    pub(super) fn supplies(&self, location: Location, name: &str) -> bool {
        match location {
            Location::Path => false,
            Location::Query => self.query_names.contains(name),
            Location::Header => self.headers.contains_key(name),
            Location::Cookie => self.cookie_names.contains(name),
        }
    }

    /// Masks each secret, since services quote keys in errors. Text that `is_cut` also loses a partial one at its end.
    pub(super) fn redact(&self, mut text: String, is_cut: bool) -> String {
        for secret in &self.secrets {
            if text.contains(secret) {
                text = text.replace(secret, MASK);
            }
        }
        let starts = self.secrets.iter().flat_map(|secret| secret.char_indices().map(|(end, _)| &secret[..end]));
        let partial = starts.filter(|start| is_cut && text.ends_with(start)).map(str::len).max();
        text.truncate(text.len() - partial.unwrap_or(0));
        text
    }
}

fn pairs(text: &str, separator: char) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.split(separator).map(str::trim).filter(|pair| !pair.is_empty());
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")))
}

pub(super) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_in_the_query_is_masked_however_it_is_quoted() {
        let document = Document::from_json("{}").unwrap();
        let configured = Configured::new(HeaderMap::new(), "v=2024-01-01&&api%5Fkey=abc+de%2Ff", &document);
        let quoted = configured.redact("abc+de%2Ff, abc+de/f, abc de/f, 2024-01-01".to_owned(), false);
        assert_eq!(quoted, "[redacted], [redacted], [redacted], 2024-01-01");
        assert!(configured.supplies(Location::Query, "api_key"));
    }
}
