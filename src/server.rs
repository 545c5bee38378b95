//! The proxy's HTTP side: it accepts connections, and hands each request past the guards to its route.

mod chat;
mod completion;
mod connection;
mod forward;
mod guard;
mod models;
mod observe;
mod ollama_catalog;
mod own_routes;
mod relay;
mod request_body;
mod respond;
mod route;
mod shutdown;
mod stream;
mod tools;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, Response, StatusCode};
use hyper::body::Incoming;

use completion::CompletionRoute;
use connection::Admission;
pub(crate) use connection::serve;
pub(crate) use guard::{AccessGuard, ApiKey, Pattern, Sites};
use ollama_catalog::CatalogRoute;
use route::{ChatRoute, RequestPath};
pub(crate) use shutdown::{Shutdown, ShutdownPhase};

use crate::attach::Registry;
use crate::backend::llama_cpp;
use crate::chat::{ApiError, ErrorKind, Limit, RequestLimits};
use crate::engine::{ChatPath, Engine};
use crate::protocol::Protocol;
use crate::upstream::HttpBody;
use crate::upstream::tokenizer::Tokenizer;

const ID_CHARS: usize = 20;
/// The route that needs no key, since a load balancer sends none.
const HEALTH: [&str; 2] = ["tooljig", "health"];

/// A client's request, whose body is still to be read.
type HttpRequest = http::Request<Incoming>;
/// What a route gives. [`handle`] writes an error in the client's protocol.
type RouteResult = Result<Response<HttpBody>, ApiError>;

pub(crate) struct App {
    pub(crate) engine: Arc<Engine>,
    pub(crate) registry: Arc<Registry>,
    /// How long a stream may be silent before it gets a keep-alive.
    pub(crate) keep_alive: Duration,
    /// For token counts, where the server has no tokenizer to ask.
    pub(crate) tokenizer: Option<Tokenizer>,
    /// Whether chat is only watched, and never changed.
    pub(crate) observes: bool,
    pub(crate) guard: AccessGuard,
    pub(crate) limits: Limits,
    pub(crate) shutdown: Shutdown,
}

/// What one client may take of the proxy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) request: RequestLimits,
    /// For a chat reply that is relayed unread.
    pub(crate) relayed: Limit,
    pub(crate) connections: usize,
    /// For a request's head, for a body that we read, and for any pause in an upload or in taking a reply.
    pub(crate) client_timeout: Duration,
    pub(crate) turn_timeout: Duration,
}

impl Limits {
    fn client_too_slow(&self) -> ApiError {
        let limit = self.client_timeout;
        let message = format!("the request did not arrive within {limit:?}, the limit of --client-timeout");
        ApiError::new(StatusCode::REQUEST_TIMEOUT, ErrorKind::Request, message)
    }

    fn too_many_connections(&self) -> ApiError {
        let message = format!("tooljig has {} connections open, the limit of --max-connections", self.connections);
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, ErrorKind::Request, message)
    }
}

async fn handle(app: &Arc<App>, mut request: HttpRequest, peer: IpAddr, admission: Admission) -> Response<HttpBody> {
    let id: String = std::iter::repeat_with(fastrand::alphanumeric).take(ID_CHARS).collect();
    let path = RequestPath::of(request.uri().path());
    let segments = path.segments();
    let protocol = route::protocol(&segments);
    let refuse = |error: ApiError| {
        tracing::warn!(%id, status = error.status.as_u16(), reason = ?error.message, "refused a request");
        respond::error(protocol, &error)
    };

    let (origin, mut response) = match app.guard.admit_site(&mut request, &segments) {
        Err(error) => (None, refuse(error)),
        Ok(origin) if admission == Admission::Refused => (origin, refuse(app.limits.too_many_connections())),
        Ok(origin) => {
            let response = if let Some(preflight) = guard::preflight(&request) {
                preflight
            } else if let Err(error) = app.guard.admit_key(request.headers_mut())
                && segments != HEALTH
            {
                own_routes::challenge(refuse(error), &segments, request.headers())
            } else if own_routes::is_of_page(&segments)
                && let Err(error) = app.guard.admit_to_page(peer, request.headers())
            {
                refuse(error)
            } else {
                let answered = dispatch(app, protocol, &segments, request, &id).await;
                answered.unwrap_or_else(|error| respond::error(protocol, &error))
            };
            (origin, response)
        }
    };
    guard::set_cors_headers(response.headers_mut(), origin);
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert("x-request-id", id);
    }
    response
}

/// The table of routes. `id` is letters and digits, unique to this request.
async fn dispatch(
    app: &Arc<App>,
    protocol: &'static dyn Protocol,
    segments: &[&str],
    request: HttpRequest,
    id: &str,
) -> RouteResult {
    match route::chat(segments).filter(|_| request.method() == Method::POST) {
        Some(ChatRoute::Unknown) => return forward::unchecked_chat(app, request, id).await,
        Some(_) if app.observes => return observe::answer(app, protocol, request, id).await,
        Some(ChatRoute::Usual) => return chat::answer(app, protocol, request, None, id).await,
        Some(ChatRoute::Prefixed) => {
            let path = ChatPath::Asked(forward::path(request.uri())?.to_owned());
            return chat::answer(app, protocol, request, Some(path), id).await;
        }
        Some(ChatRoute::Translated) => {
            let path = ChatPath::Guessed(route::completions_beside(forward::path(request.uri())?));
            return chat::answer(app, protocol, request, Some(path), id).await;
        }
        None => {}
    }
    match (request.method(), segments) {
        (&Method::GET, ["tools", "list"]) => tools::list(app, request).await,
        (&Method::POST, ["tools", "call"]) => tools::call(app, request).await,
        (&Method::GET, ["tooljig", "models"]) => models::list(app, request).await,
        // No `/tooljig` path is forwarded to the server, since some of them need no key.
        (_, ["tooljig", path @ ..]) => own_routes::answer(app, path, request).await,
        _ if app.observes => forward::pass_through(app, request).await,
        (&Method::POST, ["messages", "count_tokens"]) => models::count_tokens(app, request, id).await,
        (&Method::POST, ["api", "generate"]) => completion::answer(app, CompletionRoute::Generate, request, id).await,
        (&Method::POST, ["completions"]) => completion::answer(app, CompletionRoute::OpenAi, request, id).await,
        (&Method::GET, ["props"]) => models::with_tools(app, request, llama_cpp::advertise_tools).await,
        (method, path) if let Some(route) = CatalogRoute::of(method, path) => {
            ollama_catalog::answer(app, route, request).await
        }
        _ => forward::pass_through(app, request).await,
    }
}
