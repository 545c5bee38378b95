//! `GET /tooljig/models`: the server and its models, or with `?name=` one model. `tooljig launch` sets agents up by it.

use serde_json::json;

use super::{Answer, App, Request, respond};
use crate::upstream::headers;

pub(super) async fn answer(app: &App, request: Request) -> Answer {
    let headers = headers::for_upstream(request.headers().clone());
    let reply = if let Some(name) = respond::query_parameter(&request, "name") {
        let card = app.engine.detector.card(name, app.engine.tuning().max_context, &headers).await?;
        json!({"name": card.name, "context": card.context, "vision": card.vision})
    } else {
        let server = app.engine.detector.server(&headers).await?;
        json!({"server": server.kind.name(), "models": server.models})
    };
    Ok(respond::json(reply.to_string().into_bytes()))
}
