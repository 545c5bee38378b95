//! The proxy's own routes, under `/tooljig/`. None of them goes to the model server.

use http::{HeaderValue, Method, Response, StatusCode, header};
use serde_json::json;

use super::{Answer, App, Request, respond};
use crate::chat::{ApiError, ErrorKind};
use crate::upstream::full;

/// Forbids inline scripts and outside loads, in case text from a model ever becomes markup on the page.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                           base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// `path` is what follows `/tooljig`.
pub(super) fn answer(app: &App, path: &[&str], request: &Request) -> Answer {
    let not_found = |message: &str| ApiError::new(StatusCode::NOT_FOUND, ErrorKind::Request, message);
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, ErrorKind::Request, "/tooljig/ takes only GET"));
    }
    let monitor = &app.engine.monitor;
    let mut response = match path {
        ["health"] => {
            respond::json(json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}).to_string().into_bytes())
        }
        ["metrics"] => {
            respond::with_type("application/openmetrics-text; version=1.0.0; charset=utf-8", full(monitor.metrics()))
        }
        [] | ["page.js" | "page.css" | "turns"] if !monitor.keeps_history() => {
            return Err(not_found("--no-page has turned the page off"));
        }
        // The page's links are relative, so that it also works under a gateway's prefix.
        [] if !request.uri().path().ends_with('/') => {
            let mut redirect = Response::new(full(""));
            *redirect.status_mut() = StatusCode::TEMPORARY_REDIRECT;
            redirect.headers_mut().insert(header::LOCATION, HeaderValue::from_static("tooljig/"));
            redirect
        }
        [] => respond::with_type("text/html; charset=utf-8", full(include_str!("page/index.html"))),
        ["page.js"] => respond::with_type("text/javascript; charset=utf-8", full(include_str!("page/page.js"))),
        ["page.css"] => respond::with_type("text/css; charset=utf-8", full(include_str!("page/page.css"))),
        ["turns"] => {
            let after = respond::query_parameter(request, "after").and_then(|after| after.parse().ok());
            respond::json(monitor.history(after.unwrap_or(0)).unwrap_or_default())
        }
        _ => return Err(not_found("no such route; there are /tooljig/, /tooljig/health and /tooljig/metrics")),
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(PAGE_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}
