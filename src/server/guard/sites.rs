//! Which hosts and origins are the user's own. The rule is Ollama's (0.24), whose guard we would otherwise remove.

use std::net::IpAddr;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};
use http::uri::Authority;

/// Private domains, which no public name server resolves.
const LOCAL_SUFFIXES: [&str; 3] = [".localhost", ".local", ".internal"];
const LOCAL_PAGES: [&str; 4] = ["localhost", "127.0.0.1", "0.0.0.0", "[::1]"];
/// Editors and desktop apps. No web page can have such an origin.
const APP_SCHEMES: [&str; 5] = ["app", "file", "tauri", "vscode-webview", "vscode-file"];

/// A host or an origin, in which `*` stands for anything.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(GlobMatcher);

impl FromStr for Pattern {
    type Err = globset::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The brackets of an IPv6 address are no character class.
        let pieces: Vec<String> = text.trim().trim_end_matches('/').split('*').map(globset::escape).collect();
        Ok(Self(GlobBuilder::new(&pieces.join("*")).case_insensitive(true).build()?.compile_matcher()))
    }
}

pub(crate) struct Sites {
    machine: String,
    checks_host: bool,
    hosts: Vec<Pattern>,
    origins: Vec<Pattern>,
}

impl Sites {
    /// Beyond loopback we cannot know our own names, such as a container's, so there only `hosts` turns the check on.
    pub(crate) fn new(on_loopback: bool, machine: &str, hosts: Vec<Pattern>, origins: Vec<Pattern>) -> Self {
        Self { machine: machine.to_ascii_lowercase(), checks_host: on_loopback || !hosts.is_empty(), hosts, origins }
    }

    /// `host` is in lower case, and may have a port.
    pub(super) fn admits_host(&self, host: &str) -> bool {
        !self.checks_host || host.is_empty() || self.is_ours(host)
    }

    /// `origin` is in lower case.
    pub(super) fn admits_origin(&self, origin: &str, host: Option<&str>) -> bool {
        let is_usual = match origin.split_once("://") {
            Some(("http" | "https", site)) => {
                // A page that we served. Under a name that is not ours, it may be a stranger's, rebound to us by DNS.
                (host == Some(site) && self.is_ours(site))
                    || name_of(site).is_some_and(|name| LOCAL_PAGES.contains(&&*name))
            }
            Some((scheme, _)) => APP_SCHEMES.contains(&scheme),
            None => false,
        };
        is_usual || self.origins.iter().any(|pattern| pattern.0.is_match(origin))
    }

    pub(super) fn is_ours(&self, host: &str) -> bool {
        let Some(name) = name_of(host) else { return false };
        let is_usual = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => is_local(address.to_canonical()),
            Err(_) => {
                name == "localhost"
                    || name == self.machine
                    || LOCAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            }
        };
        is_usual || self.hosts.iter().any(|pattern| pattern.0.is_match(&name) || pattern.0.is_match(host))
    }
}

/// `site` without its port, or the dot that can end a name.
fn name_of(site: &str) -> Option<String> {
    let authority: Authority = site.parse().ok()?;
    let is_plain = !site.contains('@') && (authority.port().is_some() || authority.host() == site);
    is_plain.then(|| authority.host().trim_end_matches('.').to_owned())
}

fn is_local(address: IpAddr) -> bool {
    let is_private = match address {
        IpAddr::V4(address) => address.is_private() || address.is_link_local(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
    };
    is_private || address.is_loopback() || address.is_unspecified()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sites(on_loopback: bool, hosts: &[&str], origins: &[&str]) -> Sites {
        let patterns = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        Sites::new(on_loopback, "Desk", patterns(hosts), patterns(origins))
    }

    #[test]
    fn a_host_must_be_one_that_no_stranger_can_own() {
        let sites = sites(true, &["*.Team.test", "[2001:db8::1]"], &[]);
        let ours = "localhost localhost.:1 desk:11480 127.0.0.2 [::1]:80 [::ffff:10.0.0.1] 192.168.1.9:1 0.0.0.0 \
                    host.docker.internal:11480 a.localhost mac.local llm.team.test:443 [2001:db8::1]:80";
        for host in ours.split(' ') {
            assert!(sites.admits_host(host), "{host}");
        }
        let foreign = "foreign.test localhost.foreign.test 127.0.0.1.foreign.test notlocalhost 203.0.113.7 \
                       foreign.test@localhost localhost:x team.test.foreign.test foreign.test/.local";
        for host in foreign.split(' ') {
            assert!(!sites.admits_host(host), "{host}");
        }
    }

    #[test]
    fn beyond_loopback_hosts_are_checked_once_some_are_named() {
        assert!(sites(false, &[], &[]).admits_host("tooljig:11480"));
        assert!(!sites(false, &["llm.test"], &[]).admits_host("tooljig:11480"));
    }

    #[test]
    fn an_origin_must_be_local_an_app_or_named() {
        let sites = sites(true, &[], &["https://chat.test/", "chrome-extension://*"]);
        let ours = "http://localhost:3000 https://127.0.0.1 http://[::1]:1 vscode-webview://1a2b file:// app://obsidian.md \
                    https://chat.test chrome-extension://abc";
        for origin in ours.split(' ') {
            assert!(sites.admits_origin(origin, Some("localhost")), "{origin}");
        }
        let foreign = "null https://foreign.test http://localhost.foreign.test http://localhost:1.foreign.test \
                       http://192.168.1.9 http://chat.test https://chat.test.foreign.test";
        for origin in foreign.split(' ') {
            assert!(!sites.admits_origin(origin, Some("localhost")), "{origin}");
        }
    }

    #[test]
    fn a_page_is_our_own_only_under_a_name_of_ours() {
        let sites = sites(false, &[], &[]);
        assert!(sites.admits_origin("http://192.168.1.9:11480", Some("192.168.1.9:11480")));
        assert!(!sites.admits_origin("http://rebound.test:11480", Some("rebound.test:11480")));
    }
}
