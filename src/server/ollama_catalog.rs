//! Ollama's routes by which editors learn about models. Ollama answers them itself, and we answer for other servers.

use http::{HeaderMap, Method, StatusCode};
use serde_json::Value;

use super::models::{model_name, with_tools};
use super::{Answer, App, Request, forward, respond};
use crate::backend::{Kind, ModelCard, listed_models, ollama};
use crate::chat::{ApiError, ErrorKind};
use crate::generation::Failure;
use crate::protocol::ollama_catalog;
use crate::upstream::{Server, headers};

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

pub(super) async fn answer(app: &App, route: CatalogRoute, request: Request) -> Answer {
    let headers = headers::for_upstream(request.headers().clone());
    let server = app.engine.detector.server(&headers).await?;
    let reply = match (route, server.kind) {
        (CatalogRoute::Version | CatalogRoute::Running, Kind::Ollama) => {
            return forward::pass_through(app, request).await;
        }
        (_, Kind::Ollama) => return with_tools(app, request, ollama::advertise_tools).await,
        (CatalogRoute::Version, _) => ollama_catalog::version(),
        (CatalogRoute::Tags, _) => ollama_catalog::tags(&cards(app, &server, &headers).await?),
        (CatalogRoute::Running, _) => ollama_catalog::running(&cards(app, &server, &headers).await?),
        (CatalogRoute::Show, _) => {
            let (mut head, body) = request.into_parts();
            let name = model_name(&respond::read_body(app, &mut head.headers, body).await?);
            let name = app.engine.detector.unalias(name, &headers).await?;
            ollama_catalog::show(&card(app, &server, &headers, &name).await?)
        }
    };
    Ok(respond::json(reply.to_string().into_bytes()))
}

async fn cards(app: &App, server: &Server, headers: &HeaderMap) -> Result<Vec<ModelCard>, ApiError> {
    let (head, listing) = app.engine.client.ask_json(&server.address, "/v1/models", headers, None).await?.into_parts();
    if head.status.is_success() {
        return Ok(listed_models(&listing));
    }
    let body = if listing.is_null() { String::new() } else { listing.to_string() };
    Err(Failure::read(Some(head.status), body.as_bytes()).into_error())
}

async fn card(app: &App, server: &Server, headers: &HeaderMap, name: &str) -> Result<ModelCard, ApiError> {
    let is_meant = |card: &ModelCard| card.name == name || Some(card.name.as_str()) == name.strip_suffix(":latest");
    let unknown =
        || ApiError::new(StatusCode::NOT_FOUND, ErrorKind::Request, format!("model {} not found", Value::from(name)));
    let mut card = cards(app, server, headers).await?.into_iter().find(is_meant).ok_or_else(unknown)?;
    server.kind.complete_card(&app.engine.detector.probe(&server.address, headers), &mut card).await?;
    card.tools |= app.engine.prompts_for_tools(name);
    Ok(card)
}
