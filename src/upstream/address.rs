//! Where a model server is, read as leniently as users write it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

use http::HeaderValue;
use url::{Host, Position, Url};

use super::http_url::{self, UrlError};
use crate::backend::{CHAT_PATHS, USUAL_PORTS};

/// The root of a model server: a scheme, a host and perhaps a path, with no `/v1` and no slash at the end.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Address {
    pub(super) root: String,
    /// Whether the root stands in the place of `/v1`, as `/v3` and `/api/v0` do.
    replaces_v1: bool,
    /// The server's key is part of its address, so that it goes there with every request, and nowhere else.
    pub(super) authorization: Option<HeaderValue>,
}

#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub(crate) enum AddressError {
    #[error("it is not a URL such as http://localhost:11434")]
    Malformed,
    #[error("the scheme must be http or https")]
    Scheme,
    #[error("it must not hold a user, a password or a query: errors and logs name this URL")]
    Secret,
}

impl Address {
    fn new(root: String) -> Self {
        Self { root, replaces_v1: false, authorization: None }
    }

    /// The URL of `path`, which is given as a server with the usual routes has it.
    pub(super) fn url(&self, path: &str) -> String {
        let own = path.strip_prefix("/v1").filter(|rest| self.replaces_v1 && rest.starts_with('/'));
        [&self.root, own.unwrap_or(path)].concat()
    }

    pub(crate) fn authorize(&mut self, mut authorization: HeaderValue) {
        authorization.set_sensitive(true);
        self.authorization = Some(authorization);
    }

    /// This address with no key, for a port at which anything may be listening.
    pub(crate) fn without_key(&self) -> Self {
        Self { authorization: None, ..self.clone() }
    }

    /// Where model servers listen by default.
    pub(crate) fn usual() -> Vec<Self> {
        USUAL_PORTS.map(|port| Self::new(format!("http://127.0.0.1:{port}"))).into()
    }

    pub(crate) fn is_https(&self) -> bool {
        self.root.starts_with("https:")
    }

    /// Whether a request to this address would arrive at a listener on `socket`.
    pub(crate) fn leads_to(&self, socket: SocketAddr) -> bool {
        let Ok(url) = Url::parse(&self.root) else { return false };
        let ip: IpAddr = match url.host() {
            Some(Host::Ipv4(ip)) => ip.into(),
            Some(Host::Ipv6(ip)) => ip.into(),
            Some(Host::Domain("localhost")) => Ipv4Addr::UNSPECIFIED.into(),
            _ => return false,
        };
        let own = socket.ip();
        let is_same_host = if ip.is_unspecified() {
            own.is_loopback() || own.is_unspecified()
        } else {
            ip == own || (ip.is_loopback() && own.is_unspecified())
        };
        is_same_host && url.port_or_known_default() == Some(socket.port())
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let port_alone = text.trim().trim_start_matches(':').parse::<u16>().map(|port| format!("127.0.0.1:{port}"));
        let url = http_url::parse(port_alone.as_deref().unwrap_or(text)).map_err(|error| match error {
            UrlError::Malformed => AddressError::Malformed,
            UrlError::Scheme => AddressError::Scheme,
            UrlError::User => AddressError::Secret,
        })?;
        if url.query().is_some() {
            return Err(AddressError::Secret);
        }
        let path = url.path().trim_end_matches('/');
        let usual = CHAT_PATHS.into_iter().chain(["/v1"]).find_map(|endpoint| path.strip_suffix(endpoint));
        let is_version =
            |segment: &str| segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        let is_versioned = path.trim_end_matches("/openai").rsplit('/').next().is_some_and(is_version);
        let other = path.strip_suffix("/chat/completions").or(is_versioned.then_some(path)).filter(|_| usual.is_none());
        let root = format!("{}{}", &url[..Position::BeforePath], usual.or(other).unwrap_or(path));
        Ok(Self { replaces_v1: other.is_some(), ..Self::new(root) })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_root() {
        for (text, root) in [
            ("localhost:11434", "http://localhost:11434"),
            ("http://localhost:8080/v1/", "http://localhost:8080"),
            ("HTTPS://llm.test/team/v1", "https://llm.test/team"),
            ("[::1]:8080/v1/chat/completions", "http://[::1]:8080"),
            ("Bücher.test:80/più", "http://xn--bcher-kva.test/pi%C3%B9"),
            (":8080", "http://127.0.0.1:8080"),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), root);
        }
    }

    #[test]
    fn an_api_may_stand_under_another_version() {
        for (text, chat) in [
            ("llm.test/v3/chat/completions", "/v3/chat/completions"),
            ("llm.test/api/v0/", "/api/v0/chat/completions"),
            ("llm.test/v1beta/openai", "/v1beta/openai/chat/completions"),
            ("llm.test/api/chat/completions", "/api/chat/completions"),
            ("llm.test/vllm", "/vllm/v1/chat/completions"),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().url("/v1/chat/completions"), format!("http://llm.test{chat}"));
        }
    }

    #[test]
    fn what_cannot_work_is_refused() {
        for (text, error) in [
            ("", AddressError::Malformed),
            ("localhost:99999", AddressError::Malformed),
            ("localhost:/v1", AddressError::Malformed),
            ("http:///v1", AddressError::Malformed),
            ("http://{host}:8080", AddressError::Malformed),
            ("llm.test?key=secret", AddressError::Secret),
            ("ftp://llm.test", AddressError::Scheme),
            ("http://me:secret@llm.test", AddressError::Secret),
        ] {
            assert_eq!(text.parse::<Address>(), Err(error), "{text}");
        }
    }

    #[test]
    fn an_address_that_is_our_own_is_recognised() {
        let leads = |text: &str, socket: &str| text.parse::<Address>().unwrap().leads_to(socket.parse().unwrap());
        assert!(leads("localhost:11434", "127.0.0.1:11434"));
        assert!(leads("127.0.0.1:11434", "0.0.0.0:11434"));
        assert!(leads("http://[::1]", "[::1]:80"));
        assert!(!leads("localhost:11434", "127.0.0.1:11480"));
        assert!(!leads("llm.test:11434", "0.0.0.0:11434"));
    }
}
