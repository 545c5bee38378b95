//! Who may use the proxy: the `Host` and `Origin` checks, which keep web pages out, and the key.

mod cors;
mod sites;

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use subtle::ConstantTimeEq;

pub(super) use cors::{preflight, set_cors_headers};
pub(crate) use sites::{Pattern, Sites};

use crate::chat::{ApiError, ErrorKind};

const X_API_KEY: &str = "x-api-key";

pub(crate) struct AccessGuard {
    pub(crate) sites: Sites,
    /// A client must show one of these, unless there are none.
    pub(crate) keys: Vec<ApiKey>,
}

impl AccessGuard {
    /// Refuses a request from a foreign page. Otherwise removes and returns its `Origin`, so that the server cannot act
    /// on it. `route` is the segments of the path.
    pub(super) fn admit_site<B>(
        &self,
        request: &mut Request<B>,
        route: &[&str],
    ) -> Result<Option<HeaderValue>, ApiError> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
        let mut hosts: Vec<String> = request.headers().get_all(header::HOST).iter().map(text).collect();
        hosts.extend(request.uri().authority().map(|authority| authority.as_str().to_ascii_lowercase()));
        if let Some(host) = hosts.iter().find(|host| !self.sites.admits_host(host)) {
            return Err(forbidden("host", host, "--allow-host"));
        }
        let origins: Vec<String> = request.headers().get_all(header::ORIGIN).iter().map(text).collect();
        let host = hosts.first().map(String::as_str);
        if let Some(origin) = origins.iter().find(|origin| !self.sites.admits_origin(origin, host)) {
            return Err(forbidden("origin", origin, "--allow-origin"));
        }
        if origins.iter().any(|origin| origin.split_once("://").map(|(_, site)| site) != host) {
            cors::set_fetch_site(request, route);
        }
        Ok(request.headers_mut().remove(header::ORIGIN))
    }

    /// Refuses a request that lacks our key, if we have one, and keeps that key from going any further.
    pub(super) fn admit_key(&self, headers: &mut HeaderMap) -> Result<(), ApiError> {
        if self.keys.is_empty() || ApiKey::take_any(&self.keys, headers) {
            return Ok(());
        }
        let message = "the key is missing or wrong: send tooljig's --api-key as a bearer token or in `x-api-key`";
        Err(ApiError::new(StatusCode::UNAUTHORIZED, ErrorKind::Request, message))
    }

    /// The page shows every client's calls, so without a key only this machine gets it. A web page that DNS has
    /// rebound to us connects from here too, but under a name that is not ours.
    pub(super) fn admit_to_page(&self, peer: IpAddr, headers: &HeaderMap) -> Result<(), ApiError> {
        let mut hosts = headers.get_all(header::HOST).iter().map(|host| host.to_str().unwrap_or_default());
        let is_local =
            peer.to_canonical().is_loopback() && hosts.all(|it| self.sites.is_ours(&it.to_ascii_lowercase()));
        if is_local || !self.keys.is_empty() {
            return Ok(());
        }
        let message =
            "without --api-key, the page and its data are only for a browser on tooljig's machine, at localhost";
        Err(ApiError::new(StatusCode::FORBIDDEN, ErrorKind::Request, message))
    }
}

fn forbidden(what: &str, name: &str, flag: &str) -> ApiError {
    let message = format!("the {what} `{name:.200}` is not allowed; if it is yours, start tooljig with {flag}");
    ApiError::new(StatusCode::FORBIDDEN, ErrorKind::Request, message)
}

/// A key that clients must show. It has no `Debug`, so that it cannot end up in a log.
pub(crate) struct ApiKey(Vec<u8>);

impl ApiKey {
    pub(crate) fn new(secret: &str) -> Self {
        Self(secret.into())
    }

    /// Whether `headers` held one of `keys`. Every header that could hold one is removed.
    fn take_any(keys: &[Self], headers: &mut HeaderMap) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_key_only_this_machine_gets_the_page() {
        let admits = |keys, peer: &str, host| {
            let guard = AccessGuard { sites: Sites::new(false, "desk", Vec::new(), Vec::new()), keys };
            let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
            guard.admit_to_page(peer.parse().unwrap(), &headers).is_ok()
        };
        assert!(admits(Vec::new(), "127.0.0.1", "localhost:11480"));
        assert!(admits(Vec::new(), "::ffff:127.0.0.1", "Desk:11480"));
        assert!(!admits(Vec::new(), "192.0.2.7", "localhost:11480"));
        assert!(!admits(Vec::new(), "127.0.0.1", "rebound.test:11480"));
        assert!(admits(vec![ApiKey::new("k")], "192.0.2.7", "llm.test"));
    }
}
