//! The Streamable HTTP transport.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use http_body_util::{BodyExt, Limited};
use reqwest::redirect::{Action, Attempt, Policy};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
    StreamableHttpResponseLimits,
};
use sse_stream::{Sse, SseStream};

use super::verbatim;
use crate::upstream::http_url;

const MAX_REDIRECTS: usize = 4;
/// How much of an error page is quoted in a warning.
const QUOTED_BYTES: usize = 200;
/// Generous, since a call that hangs holds a slot until its timeout, and must not hold up the others.
const MAX_CONCURRENT_REQUESTS: usize = 256;

type Headers = HashMap<HeaderName, HeaderValue>;
type Sent<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// The SDK's client, but for calls, whose messages we write and read [`verbatim`].
#[derive(Clone)]
pub(super) struct McpHttpClient {
    http: reqwest::Client,
    limits: StreamableHttpResponseLimits,
}

pub(super) fn transport(
    url: &str,
    headers: &HeaderMap,
    max_bytes: usize,
) -> Result<StreamableHttpClientTransport<McpHttpClient>, String> {
    // reqwest takes its TLS provider only from the process-wide default. Installing fails only if one is set already.
    let _ = crate::upstream::cryptography().install_default();
    let mut http = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).redirect(Policy::custom(redirect));
    if url::Url::parse(url).map_err(|error| format!("its URL cannot be read: {error}"))?.scheme() == "http" {
        // A bare container has no root certificates to load.
        http = http.tls_certs_only([]);
    }
    let http = http.build().map_err(|error| super::transport_reason(&error))?;
    let mut limits = StreamableHttpResponseLimits::default();
    (limits.max_sse_event_size, limits.max_json_response_size) = (max_bytes, max_bytes);
    limits.max_error_response_size = QUOTED_BYTES;
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        .max_concurrent_requests(MAX_CONCURRENT_REQUESTS);
    Ok(StreamableHttpClientTransport::with_client(McpHttpClient { http, limits }, config))
}

/// Servers often send `/mcp` on to `/mcp/`. The user's headers never follow out of the URL's folder.
fn redirect(attempt: Attempt<'_>) -> Action {
    let keeps_body = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let folder = attempt.previous().first().and_then(|first| first.join(".").ok());
    let stays = folder.is_some_and(|folder| http_url::is_within(attempt.url().as_str(), folder.as_str()));
    if keeps_body && stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
}

impl McpHttpClient {
    async fn post_call(
        &self,
        uri: &str,
        call: &ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> Sent<StreamableHttpPostResponse> {
        let mut request = self.http.post(uri).headers(headers.into_iter().collect());
        request =
            request.header(ACCEPT, "text/event-stream, application/json").header(CONTENT_TYPE, "application/json");
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let response = request.body(verbatim::outgoing(&serde_json::to_vec(call)?).into_owned()).send().await?;
        let (head, body) = http::Response::<reqwest::Body>::from(response).into_parts();
        let (status, max_size) = (head.status, self.limits.max_json_response_size);
        let body = Limited::new(body, max_size);
        let is_stream =
            head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        match status {
            StatusCode::ACCEPTED | StatusCode::NO_CONTENT => return Ok(StreamableHttpPostResponse::Accepted),
            StatusCode::NOT_FOUND if session.is_some() => return Err(StreamableHttpError::SessionExpired),
            _ if is_stream && status.is_success() => {
                let events = SseStream::new(body.map_err(std::io::Error::other));
                return Ok(StreamableHttpPostResponse::Sse(events.map_ok(incoming).boxed(), None));
            }
            _ => {}
        }
        let body = body.collect().await.map_err(|error| match error.downcast::<reqwest::Error>() {
            Ok(error) => StreamableHttpError::Client(*error),
            Err(_) => StreamableHttpError::ResponseBodyTooLarge { max_size },
        });
        let body = body?.to_bytes();
        // An error's message may have no id, and then the call would wait for its timeout.
        match serde_json::from_slice(&verbatim::incoming(&body)) {
            Ok(message) if status.is_success() => Ok(StreamableHttpPostResponse::Json(message, None)),
            _ => {
                let start = String::from_utf8_lossy(&body[..body.len().min(QUOTED_BYTES)]);
                Err(StreamableHttpError::UnexpectedServerResponse(format!("HTTP {status}: {start}").into()))
            }
        }
    }
}

fn incoming(event: Sse) -> Sse {
    let data = event.data.map(|data| String::from_utf8_lossy(&verbatim::incoming(data.as_bytes())).into_owned());
    Sse { data, ..event }
}

impl StreamableHttpClient for McpHttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<StreamableHttpPostResponse> {
        if matches!(&message, JsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::CallToolRequest(_))) {
            return self.post_call(&uri, &message, session, headers).await;
        }
        self.http.post_message_with_response_limits(uri, message, session, token, headers, self.limits).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<()> {
        self.http.delete_session(uri, session, token, headers).await
    }

    /// A call's result comes this way if its own stream has broken off.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<BoxedSseResponse> {
        let max_bytes = self.limits.max_sse_event_size;
        let events = self.http.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, max_bytes);
        Ok(events.await?.map_ok(incoming).boxed())
    }
}

/// The SDK does not give reqwest's error as its own error's source.
pub(super) fn client_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        StreamableHttpError::Client(error) => Some(error),
        _ => None,
    }
}
