//! Who may use the proxy: the `Host` and `Origin` checks, which keep web pages out, and the key.

mod cors;
mod fetch_site;
mod key;
mod sites;

use std::net::IpAddr;

use http::{HeaderMap, HeaderValue, Request, StatusCode, header};

pub(super) use cors::{preflight, set_cors_headers};
pub(crate) use key::Key;
pub(crate) use sites::{Pattern, Sites};

use crate::chat::{ApiError, ErrorKind};

pub(crate) struct Guard {
    pub(crate) sites: Sites,
    /// A client must show one of these, unless there are none.
    pub(crate) keys: Vec<Key>,
}

impl Guard {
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
            fetch_site::set_for_other_origin(request, route);
        }
        Ok(request.headers_mut().remove(header::ORIGIN))
    }

    /// Refuses a request that lacks our key, if we have one, and keeps that key from going any further.
    pub(super) fn admit_key(&self, headers: &mut HeaderMap) -> Result<(), ApiError> {
        if self.keys.is_empty() || Key::take_any(&self.keys, headers) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_key_only_this_machine_gets_the_page() {
        let admits = |keys, peer: &str, host| {
            let guard = Guard { sites: Sites::new(false, "desk", Vec::new(), Vec::new()), keys };
            let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
            guard.admit_to_page(peer.parse().unwrap(), &headers).is_ok()
        };
        assert!(admits(Vec::new(), "127.0.0.1", "localhost:11480"));
        assert!(admits(Vec::new(), "::ffff:127.0.0.1", "Desk:11480"));
        assert!(!admits(Vec::new(), "192.0.2.7", "localhost:11480"));
        assert!(!admits(Vec::new(), "127.0.0.1", "rebound.test:11480"));
        assert!(admits(vec![Key::new("k")], "192.0.2.7", "llm.test"));
    }
}
