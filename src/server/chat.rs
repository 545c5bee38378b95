//! The chat routes: a request in any protocol becomes a turn, and the turn becomes its reply.

use super::relay::{self, Bounds};
use super::shutdown::with_deadline;
use super::{Answer, App, Request, respond, stream, tools};
use crate::chat::{ApiError, Choice, Reply};
use crate::engine::{Caller, Turns};
use crate::protocol::{Exchange, Protocol, Stamp, Writer};
use crate::upstream::headers;

pub(super) async fn answer(app: &App, protocol: &dyn Protocol, request: Request, id: &str) -> Answer {
    let mut cutoff = app.shutdown.cutoff(app.limits.turn_timeout);
    let (run, writer, streams) =
        with_deadline(&mut cutoff, begin(app, protocol, request, id)).await.inspect_err(|error| {
            app.engine.monitor.record_refusal(id, protocol.name(), error);
        })?;
    if run.can_relay(protocol.native_wire()) {
        let response = with_deadline(&mut cutoff, run.relay()).await?;
        Ok(relay::within(response, Some(Bounds { size: app.limits.relayed, cutoff })))
    } else if streams {
        stream::respond(run, writer, app.keep_alive, cutoff).await
    } else {
        with_deadline(&mut cutoff, whole(run, writer)).await
    }
}

/// The turn, the writer of its reply, and whether that is a stream.
async fn begin(
    app: &App,
    protocol: &dyn Protocol,
    request: Request,
    id: &str,
) -> Result<(Turns, Box<dyn Writer>, bool), ApiError> {
    let (mut head, body) = request.into_parts();
    let attach = tools::take_attach_headers(&mut head.headers)?;
    let stamp = Stamp { id: id.to_owned(), time: jiff::Timestamp::now() };
    let body = respond::read_body(app, body).await?;
    let Exchange { request, writer, hosted_tools } =
        respond::offload_if_large(&body, |body| protocol.read(body, stamp))?;
    drop(body);
    app.limits.request.check_tools(&request)?;
    if !hosted_tools.is_empty() {
        tracing::info!(%id, tools = ?hosted_tools, "left out tools that only their vendor can run");
    }
    let streams = request.stream;
    let caller = Caller { id: id.to_owned(), protocol: protocol.name(), headers: headers::for_upstream(head.headers) };
    Ok((Turns::begin(&app.engine, &app.registry, request, caller, attach).await?, writer, streams))
}

async fn whole(mut run: Turns, mut writer: Box<dyn Writer>) -> Answer {
    let prefill = writer.omits_prefill().then(|| run.repeated_prefill()).flatten().map(str::to_owned);
    let mut choices = vec![Choice::default()];
    while let Some(events) = run.next().await? {
        for (index, event) in events {
            choices.resize_with(choices.len().max(index + 1), Choice::default);
            choices[index].push(event);
        }
    }
    if let Some(rest) = prefill.and_then(|prefill| choices[0].text.strip_prefix(&prefill).map(str::to_owned)) {
        choices[0].text = rest;
    }
    let body = writer.whole(Reply { choices, summary: run.summary() });
    // Dropping the turn records it, which the reply need not wait for.
    tokio::spawn(async { drop(run) });
    Ok(respond::json(body))
}
