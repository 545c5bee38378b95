//! The Streamable HTTP transport.

use std::error::Error;

use http::{HeaderMap, StatusCode};
use reqwest::redirect::{Action, Attempt, Policy};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};

const MAX_REDIRECTS: usize = 4;
/// How much of an error page is quoted in a warning.
const QUOTED_BYTES: usize = 200;
/// Generous, since a call that hangs holds a slot until its timeout, and must not hold up the others.
const MAX_CONCURRENT_REQUESTS: usize = 256;

pub(super) fn transport(
    url: &str,
    headers: &HeaderMap,
    max_bytes: usize,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    // reqwest takes its TLS provider only from the process-wide default. Installing fails only if one is set already.
    let _ = crate::upstream::cryptography().install_default();
    let mut client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).redirect(Policy::custom(redirect));
    if url::Url::parse(url).map_err(|error| format!("its URL cannot be read: {error}"))?.scheme() == "http" {
        // A bare container has no root certificates to load.
        client = client.tls_certs_only([]);
    }
    let client = client.build().map_err(|error| super::transport_reason(&error))?;
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        .max_concurrent_requests(MAX_CONCURRENT_REQUESTS)
        .max_sse_event_size(max_bytes)
        .max_json_response_size(max_bytes)
        .max_error_response_size(QUOTED_BYTES);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// Servers often send `/mcp` on to `/mcp/`. The user's headers never follow to another origin.
fn redirect(attempt: Attempt<'_>) -> Action {
    let keeps_body = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
    if keeps_body && stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
}

/// The SDK does not give reqwest's error as its own error's source.
pub(super) fn client_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        StreamableHttpError::Client(error) => Some(error),
        _ => None,
    }
}
