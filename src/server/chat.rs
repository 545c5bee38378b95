//! The chat routes: a request in any protocol becomes a turn, and the turn becomes its reply.

use http::{Request, Response};
use hyper::body::Incoming;

use super::{App, forward, respond, stream};
use crate::chat::{ApiError, Choice, Reply};
use crate::engine::{Caller, Run};
use crate::protocol::{Exchange, Protocol, Stamp, Writer};
use crate::upstream::{Body, headers};

const ID_CHARS: usize = 20;

pub(super) fn stamp() -> Stamp {
    Stamp { id: std::iter::repeat_with(fastrand::alphanumeric).take(ID_CHARS).collect(), time: jiff::Timestamp::now() }
}

pub(super) async fn answer(
    app: &App,
    protocol: &dyn Protocol,
    request: Request<Incoming>,
) -> Result<Response<Body>, ApiError> {
    let stamp = stamp();
    let id = stamp.id.clone();
    let (run, writer, streams) = begin(app, protocol, request, stamp).await.inspect_err(|error| {
        let status = error.status.as_u16();
        // Only our own word on an unreachable server is sure not to quote the request.
        let reason = error.status.is_server_error().then_some(error.message.as_str());
        tracing::info!(%id, protocol = %protocol.name(), outcome = %"refused", status, reason, "turn");
    })?;
    if run.can_relay(protocol.native_wire()) {
        run.relay().await.map(forward::relay)
    } else if streams {
        stream::respond(run, writer, app.keep_alive).await
    } else {
        whole(run, writer).await
    }
}

/// The turn, the writer of its reply, and whether that is a stream.
async fn begin(
    app: &App,
    protocol: &dyn Protocol,
    request: Request<Incoming>,
    stamp: Stamp,
) -> Result<(Run, Box<dyn Writer>, bool), ApiError> {
    let (head, body) = request.into_parts();
    let id = stamp.id.clone();
    let Exchange { request, writer, hosted_tools } = protocol.read(&respond::read_body(body).await?, stamp)?;
    if !hosted_tools.is_empty() {
        tracing::info!(%id, tools = ?hosted_tools, "left out tools that only their vendor can run");
    }
    let streams = request.stream;
    let caller = Caller { id, protocol: protocol.name(), headers: headers::for_upstream(head.headers) };
    Ok((app.engine.begin(request, caller).await?, writer, streams))
}

async fn whole(mut run: Run, mut writer: Box<dyn Writer>) -> Result<Response<Body>, ApiError> {
    let mut choices = vec![Choice::default()];
    while let Some(events) = run.next().await? {
        for (index, event) in events {
            choices.resize_with(choices.len().max(index + 1), Choice::default);
            choices[index].push(event);
        }
    }
    Ok(respond::json(writer.whole(Reply { choices, summary: run.summary() })))
}
