//! The chat routes: a request in any protocol becomes a turn, and the turn becomes its reply.

use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use super::relay::{self, Bounds, KeepAlive};
use super::shutdown::{Cutoff, next_events, with_deadline};
use super::stream::{self, Started};
use super::{App, HttpRequest, RouteResult, request_body, respond, tools};
use crate::attach::{AttachHeaders, Turns};
use crate::chat::{self, ApiError, Choice, Reply};
use crate::engine::{Caller, ChatPath};
use crate::protocol::{Exchange, Protocol, ReplyWriter, Stamp};
use crate::upstream::headers;

/// A request that has been read.
struct ParsedChat {
    request: chat::Request,
    caller: Caller,
    attach: AttachHeaders,
    /// For a stream that may be relayed.
    keep_alive: Option<KeepAlive>,
}

/// Answers a chat request. `chat_path` is the path that the server must be asked at, if that is not the usual one.
pub(super) async fn answer(
    app: &Arc<App>,
    protocol: &'static dyn Protocol,
    request: HttpRequest,
    chat_path: Option<ChatPath>,
    id: &str,
) -> RouteResult {
    let (mut cutoff, began) = (app.shutdown.cutoff(app.limits.turn_timeout), Instant::now());
    let (asked, writer) = with_deadline(&mut cutoff, read(app, protocol, request, chat_path, id))
        .await
        .inspect_err(|error| app.engine.monitor.record_refusal(id, protocol.name(), "", error, began.elapsed()))?;
    let streams = asked.request.stream;
    let mut starting = Box::pin(start(app.clone(), protocol, asked, cutoff, began));
    let started = if streams {
        match timeout_at(began + app.keep_alive, &mut starting).await {
            Ok(started) => started?,
            // A model is being loaded, or a tool server started, and the client needs a sign of life.
            Err(_) => return stream::respond(starting, writer, app.keep_alive, began).await,
        }
    } else {
        starting.await?
    };
    match started {
        Started::Relayed(response) => Ok(response),
        started if streams => stream::respond(Box::pin(async { Ok(started) }), writer, app.keep_alive, began).await,
        Started::Checked(mut turns, mut cutoff) => {
            let response = whole(&mut turns, &mut cutoff, writer).await?;
            // Dropping the turn records it, which the reply need not wait for.
            tokio::spawn(async { drop(turns) });
            Ok(response)
        }
    }
}

async fn read(
    app: &App,
    protocol: &dyn Protocol,
    request: HttpRequest,
    chat_path: Option<ChatPath>,
    id: &str,
) -> Result<(ParsedChat, Box<dyn ReplyWriter>), ApiError> {
    let (mut head, body) = request.into_parts();
    let attach = tools::take_attach_headers(&mut head.headers)?;
    let stamp = Stamp { id: id.to_owned(), time: jiff::Timestamp::now() };
    let body = request_body::read(app, &mut head.headers, body).await?;
    let Exchange { request, writer, hosted_tools } =
        request_body::offload_if_large(&body, |body| protocol.read(body, stamp))?;
    app.limits.request.check_tools(&request)?;
    if request.tools.is_empty() && hosted_tools.iter().any(|tool| tool.starts_with("web_search")) {
        // The client would present the model's own inventions as what was found.
        return Err(ApiError::bad_request("the request's only tool is a web search, which only its vendor can run"));
    }
    if !hosted_tools.is_empty() {
        tracing::info!(%id, tools = ?hosted_tools, "left out tools that only their vendor can run");
    }
    let (headers, original) = (headers::for_upstream(head.headers), app.engine.original(&body));
    let caller = Caller { id: id.to_owned(), protocol: protocol.name(), headers, chat_path, original };
    let frame = request.stream.then(|| writer.keep_alive_for_relay()).flatten();
    let keep_alive = frame.map(|frame| KeepAlive { frame: frame.into(), after: app.keep_alive });
    Ok((ParsedChat { request, caller, attach, keep_alive }, writer))
}

/// Sets the turn up. If it has nothing to check, this also waits for the head of the server's response.
async fn start(
    app: Arc<App>,
    protocol: &'static dyn Protocol,
    ParsedChat { mut request, caller, attach, keep_alive }: ParsedChat,
    mut cutoff: Cutoff,
    began: Instant,
) -> Result<Started, ApiError> {
    let (id, model) = (caller.id.clone(), request.model.clone());
    let set_up = async {
        request.model = app.engine.detector.unalias(request.model, &caller.headers).await?;
        Turns::begin(&app.engine, &app.registry, request, caller, attach).await
    };
    let turns = with_deadline(&mut cutoff, set_up)
        .await
        .inspect_err(|error| app.engine.monitor.record_refusal(&id, protocol.name(), &model, error, began.elapsed()))?;
    match turns.into_relayed(protocol.wire()) {
        Ok(mut run) => {
            let response = with_deadline(&mut cutoff, run.relay()).await.inspect_err(|error| run.fail(error))?;
            let Some(response) = response else { return Ok(Started::Checked(run.into(), cutoff)) };
            let bounds = Bounds { size: app.limits.relayed, cutoff, keep_alive };
            Ok(Started::Relayed(relay::within(response, Some(bounds), Some(run))))
        }
        Err(turns) => Ok(Started::Checked(turns, cutoff)),
    }
}

async fn whole(turns: &mut Turns, cutoff: &mut Cutoff, mut writer: Box<dyn ReplyWriter>) -> RouteResult {
    let prefill = writer.omits_prefill().then(|| turns.repeated_prefill()).flatten().map(str::to_owned);
    let mut choices = vec![Choice::default()];
    while let Some(events) = next_events(turns, cutoff).await? {
        for (index, event) in events {
            choices.resize_with(choices.len().max(index + 1), Choice::default);
            choices[index].push(event);
        }
    }
    if let Some(rest) = prefill.and_then(|prefill| choices[0].text.strip_prefix(&prefill).map(str::to_owned)) {
        choices[0].text = rest;
    }
    Ok(respond::json(writer.whole(Reply { choices, summary: turns.summary() })))
}
