//! The key that clients must show.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, header};
use subtle::ConstantTimeEq;

const X_API_KEY: &str = "x-api-key";

/// It has no `Debug`, so that it cannot end up in a log.
pub(crate) struct Key(Vec<u8>);

impl Key {
    pub(crate) fn new(secret: &str) -> Self {
        Self(secret.into())
    }

    /// Whether `headers` held one of `keys`. Every header that could hold one is removed.
    pub(super) fn take_any(keys: &[Self], headers: &mut HeaderMap) -> bool {
        let plain = headers.get_all(X_API_KEY).iter().map(|value| value.as_bytes().to_vec());
        let schemed = headers.get_all(header::AUTHORIZATION).iter().filter_map(|value| secret_of(value.as_bytes()));
        let found = plain.chain(schemed).any(|shown| keys.iter().any(|key| shown.ct_eq(&key.0).into()));
        // Azure's clients send their key in `api-key` as well.
        for name in [header::AUTHORIZATION.as_str(), X_API_KEY, "api-key"] {
            headers.remove(name);
        }
        found
    }
}

/// A bearer token, or the password of Basic authentication, which is all that a browser can ask its user for.
fn secret_of(authorization: &[u8]) -> Option<Vec<u8>> {
    let (scheme, credentials) = split_once(authorization, b' ')?;
    match &*scheme.to_ascii_lowercase() {
        b"bearer" => Some(credentials.trim_ascii().to_vec()),
        b"basic" => Some(split_once(&STANDARD.decode(credentials.trim_ascii()).ok()?, b':')?.1.to_vec()),
        _ => None,
    }
}

fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let mut parts = bytes.splitn(2, |byte| *byte == separator);
    parts.next().zip(parts.next())
}
