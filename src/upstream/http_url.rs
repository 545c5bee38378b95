//! HTTP URLs as users write them, for model servers and for attached services.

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
