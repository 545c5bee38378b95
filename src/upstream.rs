//! The model server as we reach it: the HTTP client, and finding out where the server is, what it is and how it is.

mod address;
mod canned;
mod detect;
mod fetch;
pub(crate) mod headers;
mod health;
pub(crate) mod http_url;
mod masking;
mod models;
mod timeout;
pub(crate) mod tokenizer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Collected, Full, Limited, StreamBody};
use hyper::body::Frame;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use serde_json::Value;

pub(crate) use address::Address;
pub(crate) use canned::{Canned, Responder};
pub(crate) use detect::{DescribedModel, Detector, ModelServer, ServerLocation};
pub(crate) use health::{Condition, Presence};
use masking::KeyMask;
pub(crate) use models::Alias;
use timeout::{Connector, Stalled};
pub(crate) use timeout::{IdleTimer, TimeoutIo};

use crate::chat::{ApiError, ErrorKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Short, since an idle connection occupies one of llama.cpp's few HTTP threads. llama.cpp closes one after 5 s.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// For replies that describe the server or an error. Ollama's `/api/show` is the largest.
const MAX_DOCUMENT_BYTES: usize = 32 << 20;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type HttpBody = BoxBody<Bytes, BoxError>;
type Http = hyper_util::client::legacy::Client<HttpsConnector<Connector>, HttpBody>;

pub(crate) fn full(bytes: impl Into<Bytes>) -> HttpBody {
    boxed(Full::new(bytes.into()))
}

pub(crate) fn streamed<E: Into<BoxError> + 'static>(
    chunks: impl Stream<Item = Result<Bytes, E>> + Send + Sync + 'static,
) -> HttpBody {
    boxed(StreamBody::new(chunks.map_ok(Frame::data)))
}

fn boxed(body: impl hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + Sync + 'static) -> HttpBody {
    body.map_err(Into::into).boxed()
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
pub(crate) fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug, thiserror::Error)]
#[error("cannot set up TLS: {0}")]
pub(crate) struct TlsError(BoxError);

#[derive(Clone)]
pub(crate) struct HttpClient {
    pooled: Http,
    /// Opens a connection for each request, so it never meets one that the server has closed.
    unpooled: Http,
    /// Answers in the place of any model server.
    responder: Option<Arc<dyn Responder>>,
}

impl HttpClient {
    /// The system's root certificates are loaded only `with_roots`, since a bare container may have none.
    pub(crate) fn new(with_roots: bool) -> Result<Self, TlsError> {
        Self::with_silence_limit(with_roots, None)
    }

    /// A request fails once its server has been silent for `limit`.
    pub(crate) fn with_silence_limit(with_roots: bool, limit: Option<Duration>) -> Result<Self, TlsError> {
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(cryptography()))
            .with_safe_default_protocol_versions()
            .map_err(|error| TlsError(error.into()))?;
        let tls = if with_roots {
            tls.with_native_roots().map_err(|error| TlsError(error.into()))?
        } else {
            tls.with_root_certificates(rustls::RootCertStore::empty())
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth()).https_or_http().enable_http1();
        let connector = connector.wrap_connector(Connector { tcp, limit });
        let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
        let pooled = builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).build(connector.clone());
        Ok(Self { pooled, unpooled: builder.pool_max_idle_per_host(0).build(connector), responder: None })
    }

    /// A client whose [`ask`](Self::ask) reaches `responder`, and no server.
    pub(crate) fn answered_by(responder: Arc<dyn Responder>) -> Result<Self, TlsError> {
        Ok(Self { responder: Some(responder), ..Self::new(false)? })
    }

    /// Passes a client's request on, and its response back undecoded.
    ///
    /// Dropping the future, or the response, closes the connection. That is what cancels a generation.
    pub(crate) async fn send(
        &self,
        address: &Address,
        method: Method,
        path: &str,
        mut headers: HeaderMap,
        body: HttpBody,
    ) -> Result<Response<HttpBody>, ApiError> {
        if address.authorization.is_some() {
            // Our key could not be masked in a compressed error.
            headers.remove(header::ACCEPT_ENCODING);
        }
        let request = request(address, method, path, headers, body)?;
        let key = KeyMask::of(request.headers(), address);
        // The body streams, so it could not be sent a second time.
        let response = self.unpooled.request(request).await.map_err(|error| unreachable(address, &error))?;
        masking::masked(response.map(boxed), key).await.map_err(|error| broken_off(address, &*error))
    }

    /// Sends to the request's own URL, and follows redirects within `root`. The error names no URL, since a query may
    /// hold a key.
    pub(crate) async fn exchange(&self, request: Request<Bytes>, root: &str) -> Result<Response<HttpBody>, String> {
        // A service's operation must not run twice.
        fetch::fetch(&self.unpooled, request, root).await.map_err(|error| root_cause(&*error))
    }

    /// A request of our own making, with a JSON `body` if it is a `POST`. The response is decoded.
    pub(crate) async fn ask(
        &self,
        address: &Address,
        path: &str,
        headers: &HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response<HttpBody>, ApiError> {
        if let Some(responder) = &self.responder {
            return Ok(responder.respond(path, &body.unwrap_or_default())?.into_response());
        }
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let body = Bytes::from(body.unwrap_or_default());
        let request =
            || request(address, method.clone(), path, headers::for_own_request(headers, &method), body.clone());
        let (first, sent) = (request()?, Instant::now());
        let key = KeyMask::of(first.headers(), address);
        let response = match fetch::fetch(&self.pooled, first, &address.root).await {
            // Some servers close a connection after each stream, and do not say so. Generating twice does no harm.
            Err(error) if fetch::was_closed(&*error) && sent.elapsed() < IDLE_TIMEOUT => {
                // Boxed, or the future of every request would be larger.
                Box::pin(fetch::fetch(&self.unpooled, request()?, &address.root)).await
            }
            response => response,
        };
        let response = response.map_err(|error| unreachable(address, &*error))?;
        masking::masked(response, key).await.map_err(|error| broken_off(address, &*error))
    }

    /// Like [`ask`](Self::ask), for a small reply. A body that is not JSON reads as null.
    pub(crate) async fn ask_json(
        &self,
        address: &Address,
        path: &str,
        headers: &HeaderMap,
        body: Option<&Value>,
    ) -> Result<Response<Value>, ApiError> {
        let response = self.ask(address, path, headers, body.map(|body| body.to_string().into_bytes())).await?;
        let (head, body) = response.into_parts();
        let body = read_document(address, body).await?;
        Ok(Response::from_parts(head, serde_json::from_slice(&body).unwrap_or_default()))
    }
}

fn request<B>(
    address: &Address,
    method: Method,
    path: &str,
    mut headers: HeaderMap,
    body: B,
) -> Result<Request<B>, ApiError> {
    let request = Request::builder().method(method).uri(address.url(path)).body(body);
    let mut request =
        request.map_err(|error| ApiError::bad_request(format!("the path cannot be forwarded: {error}")))?;
    if let Some(authorization) = &address.authorization {
        headers.remove("x-api-key");
        headers.insert(header::AUTHORIZATION, authorization.clone());
    }
    *request.headers_mut() = headers;
    Ok(request)
}

/// The error for a redirect that was not followed.
pub(crate) fn redirected(address: &Address, headers: &HeaderMap) -> ApiError {
    let location = headers.get(header::LOCATION).map(|location| String::from_utf8_lossy(location.as_bytes()));
    // A signed URL has its key in the query.
    let location = location.as_deref().and_then(|location| location.split('?').next()).unwrap_or("nowhere");
    ApiError::bad_gateway(format!(
        "the model server at {address} redirects to {location}; if that is the server, name it with --upstream"
    ))
}

fn unreachable(address: &Address, error: &(dyn std::error::Error + 'static)) -> ApiError {
    failure(&format!("cannot reach the model server at {address}"), error)
}

pub(crate) async fn read_document(address: &Address, body: HttpBody) -> Result<Bytes, ApiError> {
    collect(body).await.map(Collected::to_bytes).map_err(|error| broken_off(address, &*error))
}

/// Not an `async fn`, since rustc cannot tell that one is `Send` when it holds a future with a boxed error.
fn collect(body: HttpBody) -> impl Future<Output = Result<Collected<Bytes>, BoxError>> + Send {
    Limited::new(body, MAX_DOCUMENT_BYTES).collect()
}

pub(crate) fn broken_off(address: &Address, error: &(dyn std::error::Error + 'static)) -> ApiError {
    failure(&format!("the reply of the model server at {address} broke off"), error)
}

pub(crate) fn failure(what: &str, error: &(dyn std::error::Error + 'static)) -> ApiError {
    match Stalled::behind(error) {
        Some(Stalled(limit)) => {
            let message = format!("{what}: it was silent for {limit:?}, the limit of --upstream-timeout");
            ApiError::new(StatusCode::GATEWAY_TIMEOUT, ErrorKind::Upstream, message)
        }
        None => ApiError::bad_gateway(format!("{what}: {}", root_cause(error))),
    }
}

/// The innermost error's message, since hyper's own messages name only the phase that failed.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
