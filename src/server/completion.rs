//! Plain completion. It is passed through, with the context size of chat where the server takes one from each request.

use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::BodyExt;

use super::{App, HttpRequest, RouteResult, forward, request_body, respond};
use crate::backend::generate::{self, CompletionTranslator};
use crate::chat::ApiError;
use crate::generation::GenerationError;
use crate::json::Fields;
use crate::upstream::{self, BoxError, headers};

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum CompletionRoute {
    /// `/api/generate`
    Generate,
    /// `/v1/completions`
    OpenAi,
}

pub(super) async fn answer(app: &App, route: CompletionRoute, request: HttpRequest, id: &str) -> RouteResult {
    let (engine, headers) = (&app.engine, headers::for_upstream(request.headers().clone()));
    let server = engine.detector.server(&headers).await?;
    if !server.kind.sizes_context_by_request() {
        return forward::pass_through(app, request).await;
    }
    let (mut head, body) = request.into_parts();
    let body = request_body::read(app, &mut head.headers, body).await?;
    // An unreadable body is forwarded, for the server to refuse.
    let fields = Fields::parse(&body).unwrap_or_default();
    let model = engine.detector.model(&server, &fields.peek::<String>("model").unwrap_or_default(), &headers).await?;
    let (config, now) = (engine.backend_config(), jiff::Timestamp::now().as_second());
    let (post, completion) = match route {
        CompletionRoute::Generate => (generate::sized(fields, &model, config), None),
        CompletionRoute::OpenAi => CompletionTranslator::start(fields, &model, config, id, now).unzip(),
    };
    let (path, body) = match post {
        Some(post) => (post.path, post.body),
        None => (forward::path(&head.uri)?, body.into()),
    };
    let response = engine.client.ask(&server.address, path, &headers, Some(body)).await?;
    let Some(mut completion) = completion else { return Ok(forward::relay(response)) };

    let (head, body) = response.into_parts();
    if head.status.is_success() && completion.is_stream() {
        let translate = move |bytes: Result<Bytes, BoxError>| Ok::<_, BoxError>(completion.push(&bytes?)?.into());
        return Ok(respond::with_type("text/event-stream", upstream::streamed(body.into_data_stream().map(translate))));
    }
    let body = upstream::read_document(&server.address, body).await?;
    if !head.status.is_success() {
        let error = GenerationError::read(Some(head.status), &body).into_error();
        return Err(ApiError { headers: headers::on_retrying(&head.headers), ..error });
    }
    Ok(respond::json(completion.push(&[&body[..], b"\n"].concat())?))
}
