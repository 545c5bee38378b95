//! Ollama's routes by which editors learn about models. Ollama answers them itself, and we answer for other servers.

use http::{HeaderMap, Method, StatusCode};
use serde_json::Value;

use super::models::{model_name, with_tools};
use super::{App, HttpRequest, RouteResult, forward, request_body, respond};
use crate::backend::{ModelInfo, ServerKind, listed_models, ollama};
use crate::chat::{ApiError, ErrorKind};
use crate::generation::GenerationError;
use crate::protocol::ollama_catalog;
use crate::upstream::{ModelServer, headers};

#[derive(Clone, Copy)]
pub(super) enum CatalogRoute {
    Version,
    Tags,
    Running,
    Show,
}

impl CatalogRoute {
    pub(super) fn of(method: &Method, path: &[&str]) -> Option<Self> {
        match (method, path) {
            (&Method::GET, ["api", "version"]) => Some(Self::Version),
            (&Method::GET, ["api", "tags"]) => Some(Self::Tags),
            (&Method::GET, ["api", "ps"]) => Some(Self::Running),
            (&Method::POST, ["api", "show"]) => Some(Self::Show),
            _ => None,
        }
    }
}

pub(super) async fn answer(app: &App, route: CatalogRoute, request: HttpRequest) -> RouteResult {
    let headers = headers::for_upstream(request.headers().clone());
    let server = app.engine.detector.server(&headers).await?;
    let reply = match (route, server.kind) {
        (CatalogRoute::Version | CatalogRoute::Running, ServerKind::Ollama) => {
            return forward::pass_through(app, request).await;
        }
        (_, ServerKind::Ollama) => return with_tools(app, request, ollama::advertise_tools).await,
        (CatalogRoute::Version, _) => ollama_catalog::version(),
        (CatalogRoute::Tags, _) => ollama_catalog::tags(&list_models(app, &server, &headers).await?),
        (CatalogRoute::Running, _) => ollama_catalog::running(&list_models(app, &server, &headers).await?),
        (CatalogRoute::Show, _) => {
            let (mut head, body) = request.into_parts();
            let name = model_name(&request_body::read(app, &mut head.headers, body).await?);
            let name = app.engine.detector.unalias(name, &headers).await?;
            ollama_catalog::show(&find_model(app, &server, &headers, &name).await?)
        }
    };
    Ok(respond::json(reply.to_string().into_bytes()))
}

async fn list_models(app: &App, server: &ModelServer, headers: &HeaderMap) -> Result<Vec<ModelInfo>, ApiError> {
    let (head, listing) = app.engine.client.ask_json(&server.address, "/v1/models", headers, None).await?.into_parts();
    if head.status.is_success() {
        return Ok(listed_models(&listing));
    }
    let body = if listing.is_null() { String::new() } else { listing.to_string() };
    Err(GenerationError::read(Some(head.status), body.as_bytes()).into_error())
}

async fn find_model(app: &App, server: &ModelServer, headers: &HeaderMap, name: &str) -> Result<ModelInfo, ApiError> {
    let is_meant = |info: &ModelInfo| info.name == name || Some(info.name.as_str()) == name.strip_suffix(":latest");
    let unknown =
        || ApiError::new(StatusCode::NOT_FOUND, ErrorKind::Request, format!("model {} not found", Value::from(name)));
    let mut info = list_models(app, server, headers).await?.into_iter().find(is_meant).ok_or_else(unknown)?;
    server.kind.complete_info(&app.engine.detector.probe(&server.address, headers), &mut info).await?;
    info.tools |= app.engine.prompts_for_tools(name);
    Ok(info)
}
