//! The proxy's own routes, under `/tooljig/`. None of them is forwarded to the model server.

use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use serde::Serialize;
use serde_json::{Value, json};

use super::{App, HttpRequest, RouteResult, respond};
use crate::chat::{ApiError, ErrorKind};
use crate::engine::offload_if_large;
use crate::monitor::PageUpdate;
use crate::upstream::{Condition, HttpBody, full};

/// Forbids inline scripts and outside loads, in case text from a model ever becomes markup on the page.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                           base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// The page's script sends this header.
pub(super) const FROM_PAGE: &str = "x-tooljig-page";
const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The page's files, each with its name and its type.
const FILES: [(&str, &str, &str); 7] = [
    ("page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("page.js", SCRIPT, include_str!("page/page.js")),
    ("calls.js", SCRIPT, include_str!("page/calls.js")),
    ("cards.js", SCRIPT, include_str!("page/cards.js")),
    ("diff.js", SCRIPT, include_str!("page/diff.js")),
    ("dom.js", SCRIPT, include_str!("page/dom.js")),
    ("panels.js", SCRIPT, include_str!("page/panels.js")),
];

/// Whether the route is the page or some of its data.
pub(super) fn is_of_page(segments: &[&str]) -> bool {
    matches!(segments, ["tooljig", rest @ ..] if !matches!(rest, ["health" | "metrics" | "models"]))
}

/// `path` is what follows `/tooljig`.
pub(super) async fn answer(app: &App, path: &[&str], request: HttpRequest) -> RouteResult {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, ErrorKind::Request, "/tooljig/ takes only GET"));
    }
    let monitor = &app.engine.monitor;
    let response = match path {
        ["health"] => health(app),
        ["metrics"] => {
            respond::with_type("application/openmetrics-text; version=1.0.0; charset=utf-8", full(monitor.metrics()))
        }
        _ if !monitor.keeps_history() => return Err(not_found("--no-page has turned the page off")),
        // The page's links are relative, so that it also works under a gateway's prefix.
        [] if !request.uri().path().ends_with('/') => {
            let mut redirect = Response::new(full(""));
            *redirect.status_mut() = StatusCode::TEMPORARY_REDIRECT;
            redirect.headers_mut().insert(header::LOCATION, HeaderValue::from_static("tooljig/"));
            redirect
        }
        [] => respond::with_type(HTML, full(include_str!("page/index.html"))),
        [name] if let Some((_, content_type, text)) = FILES.iter().find(|file| file.0 == *name) => {
            respond::with_type(content_type, full(*text))
        }
        ["turns"] => {
            let after = respond::query_parameter(&request, "after").and_then(|after| after.parse().ok());
            let update = monitor.history(after.unwrap_or(0));
            let size = update.as_ref().map(PageUpdate::size);
            let update = update.map(|update| WithProxy { update, proxy: proxy(app) });
            respond::json(offload_if_large(size, || serde_json::to_vec(&update)).unwrap_or_default())
        }
        // Boxed, or every request's future would have this one's size.
        ["server"] => Box::pin(server(app)).await,
        ["recordings", name] => recording(app, name)?,
        _ => return Err(not_found("no such route; there are /tooljig/, /tooljig/health and /tooljig/metrics")),
    };
    Ok(with_page_headers(response))
}

/// Adds to the refusal of a request that lacks our key how to send one. A browser then asks its user for it.
pub(super) fn challenge(mut response: Response<HttpBody>, segments: &[&str], asked: &HeaderMap) -> Response<HttpBody> {
    // The open page says what is wrong by itself, where a dialog would come back with every poll.
    let is_visit = segments.first() == Some(&"tooljig") && !asked.contains_key(FROM_PAGE);
    let accepted = asked.get(header::ACCEPT).and_then(|accepted| accepted.to_str().ok()).unwrap_or_default();
    if is_visit && accepted.contains("text/html") {
        response = with_page_headers(respond::with_type(HTML, full(include_str!("page/locked.html"))));
        *response.status_mut() = StatusCode::UNAUTHORIZED;
    }
    let scheme = if is_visit { "Basic realm=\"tooljig\"" } else { "Bearer" };
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
    response
}

fn with_page_headers(mut response: Response<HttpBody>) -> Response<HttpBody> {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(PAGE_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

fn not_found(message: impl Into<String>) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, ErrorKind::Request, message)
}

/// This route needs no key, so it asks the server nothing and tells little.
fn health(app: &App) -> Response<HttpBody> {
    let state = app.engine.detector.presence().borrow().condition().name();
    let server = if matches!(state, "up" | "unknown") { state } else { "down" };
    let health = json!({"status": "ok", "version": env!("CARGO_PKG_VERSION"), "server": server, "state": state});
    respond::json(health.to_string().into())
}

/// The model server as it is now.
async fn server(app: &App) -> Response<HttpBody> {
    let presence = app.engine.detector.look().await;
    let (condition, server) = (presence.condition(), presence.server.as_ref());
    let state = json!({
        "state": condition.name(), "error": (*condition != Condition::Up).then(|| condition.to_string()),
        "kind": server.map(|it| it.kind.name()), "address": server.map(|it| it.address.to_string()),
        "version": presence.version(), "models": server.map(|it| &it.models),
    });
    respond::json(state.to_string().into())
}

/// The answer of `/tooljig/turns`, which never waits for the model server.
#[derive(Serialize)]
struct WithProxy {
    #[serde(flatten)]
    update: PageUpdate,
    proxy: Value,
}

fn proxy(app: &App) -> Value {
    json!({
        "version": env!("CARGO_PKG_VERSION"), "observes": app.observes, "has_key": !app.guard.keys.is_empty(),
        "records_to": app.engine.monitor.folder().map(|folder| folder.path().to_string_lossy()),
        "is_stopping": app.shutdown.has_begun(),
    })
}

/// Serves only a file that this run has written, for a turn that is still on the page.
fn recording(app: &App, name: &str) -> RouteResult {
    let monitor = &app.engine.monitor;
    let folder = monitor.folder().filter(|_| monitor.links_to(name));
    let path = folder.ok_or_else(|| not_found("no turn on the page has this recording"))?.path().join(name);
    let read = offload_if_large(None, || std::fs::read(path));
    let gone = |error| not_found(format!("the recording was not written, or has made room for newer ones: {error}"));
    read.map(respond::json).map_err(gone)
}
