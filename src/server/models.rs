//! The routes that tell about models and generate nothing.

use http::{Method, Response, header};
use serde_json::json;

use super::{App, HttpRequest, RouteResult, forward, request_body, respond};
use crate::engine::Caller;
use crate::json::Fields;
use crate::protocol::{Anthropic, Protocol};
use crate::upstream::{self, headers};

/// `GET /tooljig/models`: the server and its models, or with `?name=` one model. `tooljig launch` sets agents up by it.
pub(super) async fn list(app: &App, request: HttpRequest) -> RouteResult {
    let headers = headers::for_upstream(request.headers().clone());
    let reply = if let Some(name) = respond::query_parameter(&request, "name") {
        let info = app.engine.detector.model_info(name, app.engine.backend_config().max_context, &headers).await?;
        json!({"name": info.name, "context": info.context, "vision": info.vision})
    } else {
        let server = app.engine.detector.server(&headers).await?;
        json!({"server": server.kind.name(), "models": server.models})
    };
    Ok(respond::json(reply.to_string().into_bytes()))
}

/// Anthropic's `POST /v1/messages/count_tokens`.
pub(super) async fn count_tokens(app: &App, request: HttpRequest, id: &str) -> RouteResult {
    let (mut head, body) = request.into_parts();
    let mut request = request_body::offload_if_large(
        &request_body::read(app, &mut head.headers, body).await?,
        Anthropic::read_count,
    )?;
    app.limits.request.check_tools(&request)?;
    let headers = headers::for_upstream(head.headers);
    let caller = Caller { id: id.to_owned(), protocol: Anthropic.name(), headers, chat_path: None, original: None };
    request.model = app.engine.detector.unalias(request.model, &caller.headers).await?;
    let tokens = app.engine.count_tokens(request, &caller, app.tokenizer.as_ref()).await?;
    Ok(respond::json(Anthropic::count_reply(tokens)))
}

/// The server's own description of a model, with the tools that `advertise` adds if we can give it tools. Editors hide
/// their agent mode for a model that is listed without them.
pub(super) async fn with_tools(app: &App, request: HttpRequest, advertise: fn(Fields) -> Fields) -> RouteResult {
    let headers = &headers::for_upstream(request.headers().clone());
    let server = app.engine.detector.server(headers).await?;
    let (mut head, body) = request.into_parts();
    let body = request_body::read(app, &mut head.headers, body).await?;
    let (asked, path) = (model_name(&body), forward::path(&head.uri)?);
    let (name, sent) = if head.method == Method::POST {
        let name = app.engine.detector.unalias(asked.clone(), headers).await?;
        let renamed = Fields::parse(&body).ok().filter(|_| name != asked).map(|it| it.with("model", &name).to_bytes());
        (name, Some(renamed.unwrap_or_else(|| body.to_vec())))
    } else {
        (asked, None)
    };
    let response = app.engine.client.ask(&server.address, path, headers, sent).await?;
    if !response.status().is_success() || !app.engine.prompts_for_tools(&name) {
        return Ok(forward::relay(response));
    }
    let (mut head, body) = response.into_parts();
    let body = upstream::read_document(&server.address, body).await?;
    let body = Fields::parse(&body).map_or(body, |reply| advertise(reply).to_bytes().into());
    headers::strip_hop_by_hop(&mut head.headers);
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(head, upstream::full(body)))
}

/// The model that a request asks about. The editor Continue still sends the older key, `name`.
pub(super) fn model_name(body: &[u8]) -> String {
    let fields = Fields::parse(body).unwrap_or_default();
    fields.peek("model").or_else(|| fields.peek("name")).unwrap_or_default()
}
