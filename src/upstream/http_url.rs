//! HTTP URLs as users write them, for model servers and for attached services.

use percent_encoding::percent_decode_str;
use url::Url;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum UrlError {
    #[error("is not a URL such as http://localhost:8000")]
    Malformed,
    #[error("must start with http:// or https://")]
    Scheme,
    #[error("must not hold a user or a password; give them in an Authorization header")]
    User,
}

/// Parses an absolute HTTP URL without credentials. The scheme may be left out.
pub(crate) fn parse(text: &str) -> Result<Url, UrlError> {
    let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
    let url = Url::parse(&format!("{scheme}://{rest}")).map_err(|_| UrlError::Malformed)?;
    // The standard forgives an empty host or port, which here comes from a variable that a script left unset.
    let has_gap = rest.split('/').next().is_none_or(|authority| authority.is_empty() || authority.ends_with(':'));
    match url.scheme() {
        "http" | "https" if url.authority().contains('@') => Err(UrlError::User),
        "http" | "https" if has_gap || url.as_str().parse::<http::Uri>().is_err() => Err(UrlError::Malformed),
        "http" | "https" => Ok(url),
        _ => Err(UrlError::Scheme),
    }
}

/// Whether a server or a gateway could read a `..` in `path`, and so leave the upstream's own prefix with its key.
pub(crate) fn climbs(path: &str) -> bool {
    let decoded = |path: &str| percent_decode_str(path).decode_utf8_lossy().into_owned();
    // A gateway and the server behind it each decode once. Tomcat ends a segment at `;`, and Windows at a backslash.
    decoded(&decoded(path)).split(['/', '\\', ';']).any(|segment| segment == "..")
}

/// Whether `url` is at or below `root`. A gateway may serve somebody else under another path of the same origin.
pub(crate) fn is_within(url: &str, root: &str) -> bool {
    let (Ok(url), Ok(root)) = (Url::parse(url), Url::parse(root)) else { return false };
    let rest = url.path().strip_prefix(root.path().trim_end_matches('/'));
    url.origin() == root.origin() && rest.is_some_and(|it| it.is_empty() || (it.starts_with('/') && !climbs(it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_below_a_root_is_within_it() {
        let is_ours = |url: &str| is_within(url, "http://gate.test/team-a");
        assert!(["http://gate.test/team-a", "http://GATE.test:80/team-a/v1/x?y"].into_iter().all(is_ours));
        for path in ["/", "/team-ab", "/team-b/v1", "/team-a/%2e%2e/b", "/team-a/..%2Fb", "/team-a/..;/b", ":81/team-a"]
        {
            assert!(!is_ours(&format!("http://gate.test{path}")), "{path}");
        }
    }
}
