//! Anthropic's `POST /v1/messages/count_tokens`.

use super::{Answer, App, Request, respond};
use crate::engine::Caller;
use crate::protocol::{Anthropic, Protocol};
use crate::upstream::headers;

pub(super) async fn answer(app: &App, request: Request, id: &str) -> Answer {
    let (mut head, body) = request.into_parts();
    let mut request =
        respond::offload_if_large(&respond::read_body(app, &mut head.headers, body).await?, Anthropic::read_count)?;
    app.limits.request.check_tools(&request)?;
    let headers = headers::for_upstream(head.headers);
    let caller = Caller { id: id.to_owned(), protocol: Anthropic.name(), headers, chat_path: None, original: None };
    request.model = app.engine.detector.unalias(request.model, &caller.headers).await?;
    let tokens = app.engine.count_tokens(request, &caller, app.tokenizer.as_ref()).await?;
    Ok(respond::json(Anthropic::count_reply(tokens)))
}
