//! The routes by which editors learn about models. Each must show tools for every model that we can give tools to.

use http::{HeaderMap, Method, Response, StatusCode, header};
use serde_json::Value;

use super::{Answer, App, Request, forward, respond};
use crate::backend::{Kind, catalog, llama_cpp};
use crate::chat::{ApiError, ErrorKind, ModelCard};
use crate::generation::Failure;
use crate::json::Fields;
use crate::protocol::ollama_catalog;
use crate::upstream::{self, Server, headers};

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Route {
    Version,
    Tags,
    Running,
    Show,
    /// llama.cpp's.
    Props,
}

impl Route {
    pub(super) fn of(method: &Method, path: &[&str]) -> Option<Self> {
        match (method, path) {
            (&Method::GET, ["api", "version"]) => Some(Self::Version),
            (&Method::GET, ["api", "tags"]) => Some(Self::Tags),
            (&Method::GET, ["api", "ps"]) => Some(Self::Running),
            (&Method::POST, ["api", "show"]) => Some(Self::Show),
            (&Method::GET, ["props"]) => Some(Self::Props),
            _ => None,
        }
    }
}

pub(super) async fn answer(app: &App, route: Route, request: Request) -> Answer {
    let headers = headers::for_upstream(request.headers().clone());
    let server = app.engine.detector.server(&headers).await?;
    let reply = match (route, server.kind) {
        (Route::Version | Route::Running, Kind::Ollama) => return forward::pass_through(app, request).await,
        (Route::Props, _) | (_, Kind::Ollama) => return amended(app, &server, &headers, request).await,
        (Route::Version, _) => ollama_catalog::version(),
        (Route::Tags, _) => ollama_catalog::tags(&cards(app, &server, &headers).await?),
        (Route::Running, _) => ollama_catalog::running(&cards(app, &server, &headers).await?),
        (Route::Show, _) => {
            let (mut head, body) = request.into_parts();
            let name = model_name(&respond::read_body(app, &mut head.headers, body).await?);
            let name = app.engine.detector.unalias(name, &headers).await?;
            ollama_catalog::show(&card(app, &server, &headers, &name).await?)
        }
    };
    Ok(respond::json(reply.to_string().into_bytes()))
}

/// The server's own answer, with tools added.
async fn amended(app: &App, server: &Server, headers: &HeaderMap, request: Request) -> Answer {
    let (mut head, body) = request.into_parts();
    let body = respond::read_body(app, &mut head.headers, body).await?;
    let (asked, path) = (model_name(&body), forward::path(&head.uri)?);
    let (name, question) = if head.method == Method::POST {
        let name = app.engine.detector.unalias(asked.clone(), headers).await?;
        let renamed = Fields::parse(&body).ok().filter(|_| name != asked).map(|it| it.with("model", &name).to_bytes());
        (name, Some(renamed.unwrap_or_else(|| body.to_vec())))
    } else {
        (asked, None)
    };
    let response = app.engine.client.ask(&server.address, path, headers, question).await?;
    if !response.status().is_success() || !app.engine.prompts_for_tools(&name) {
        return Ok(forward::relay(response));
    }
    let (mut head, body) = response.into_parts();
    let body = upstream::read_document(&server.address, body).await?;
    let body = Fields::parse(&body).map_or(body, |reply| catalog::advertise_tools(reply).to_bytes().into());
    headers::strip_hop_by_hop(&mut head.headers);
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(head, upstream::full(body)))
}

/// The model that a request asks about. The editor Continue still sends the older key, `name`.
fn model_name(body: &[u8]) -> String {
    let question = Fields::parse(body).unwrap_or_default();
    question.peek("model").or_else(|| question.peek("name")).unwrap_or_default()
}

async fn cards(app: &App, server: &Server, headers: &HeaderMap) -> Result<Vec<ModelCard>, ApiError> {
    let (head, listing) = app.engine.client.ask_json(&server.address, "/v1/models", headers, None).await?.into_parts();
    if head.status.is_success() {
        return Ok(catalog::cards(&listing));
    }
    let body = if listing.is_null() { String::new() } else { listing.to_string() };
    Err(Failure::read(Some(head.status), body.as_bytes()).into_error())
}

async fn card(app: &App, server: &Server, headers: &HeaderMap, name: &str) -> Result<ModelCard, ApiError> {
    let is_meant = |card: &ModelCard| card.name == name || Some(card.name.as_str()) == name.strip_suffix(":latest");
    let unknown =
        || ApiError::new(StatusCode::NOT_FOUND, ErrorKind::Request, format!("model {} not found", Value::from(name)));
    let mut card = cards(app, server, headers).await?.into_iter().find(is_meant).ok_or_else(unknown)?;
    if server.kind == Kind::LlamaCpp && card.loaded {
        llama_cpp::complete_card(&app.engine.detector.probe(&server.address, headers), &mut card).await?;
    }
    card.tools |= app.engine.prompts_for_tools(name);
    Ok(card)
}
