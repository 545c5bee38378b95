//! `--observe`: a chat request and its reply cross byte for byte, and a copy of the reply is checked on the side.

use std::time::Instant;

use bytes::Bytes;
use http::{StatusCode, header};

use super::relay::Watcher;
use super::{App, HttpRequest, RouteResult, forward, relay, request_body, respond};
use crate::backend;
use crate::chat::{ApiError, ReplyLimits, Wire};
use crate::engine::{Caller, TurnDriver};
use crate::generation::{GenerationError, Output};
use crate::protocol::{FRAMINGS, Protocol, Stamp, observed};
use crate::upstream::{full, headers};

pub(super) async fn answer(app: &App, protocol: &dyn Protocol, request: HttpRequest, id: &str) -> RouteResult {
    let (engine, started) = (&app.engine, Instant::now());
    let (mut head, body) = request.into_parts();
    let (path, body) = (forward::path(&head.uri)?, request_body::read(app, &mut head.headers, body).await?);
    let mut headers = headers::for_upstream(head.headers.clone());
    // A compressed reply could not be read.
    headers.remove(header::ACCEPT_ENCODING);

    let stamp = Stamp { id: id.to_owned(), time: jiff::Timestamp::now() };
    let original = engine.original(&body);
    let caller =
        Caller { id: id.to_owned(), protocol: protocol.name(), headers: headers.clone(), chat_path: None, original };
    let mut model = String::new();
    let run = async {
        let request = request_body::offload_if_large(&body, |body| protocol.read(body, stamp))?.request;
        model.clone_from(&request.model);
        app.limits.request.check_tools(&request)?;
        engine.begin(request, caller).await
    };
    let run =
        run.await.inspect_err(|error| tracing::info!(%id, status = error.status.as_u16(), "cannot check this request"));

    let sent = async {
        let address = engine.detector.address(&headers).await?;
        engine.client.send(&address, head.method.clone(), path, headers, full(body.clone())).await
    };
    let sent = sent.await.inspect_err(|error| engine.detector.lose(error));
    let Ok(mut run) = run else {
        let refuse =
            |error: &ApiError| engine.monitor.record_refusal(id, protocol.name(), &model, error, started.elapsed());
        return sent.inspect_err(refuse).map(forward::relay);
    };
    // A query may hold a key.
    run.see_forwarded(head.uri.path(), &body, &sent);
    let response = sent?;
    let streamed = FRAMINGS.iter().any(|framing| respond::has_type(&response, framing.content_type));
    let (status, wire, limits) = (response.status(), protocol.wire(), engine.backend_config().limits);
    let copy = ReplyCopy { status, wire, streamed, bytes: Some(Vec::new()), limits };
    Ok(relay::within(response, None, Some(Box::new(Observer(Some((run, copy)))))))
}

/// Copies a reply, and checks the copy when it is dropped, so that the client never waits for that.
struct Observer(Option<(TurnDriver, ReplyCopy)>);

struct ReplyCopy {
    status: StatusCode,
    wire: Option<Wire>,
    streamed: bool,
    /// `None` once the reply has outgrown the limit on a reply, or has broken off.
    bytes: Option<Vec<u8>>,
    limits: ReplyLimits,
}

impl ReplyCopy {
    /// The server's error, or its reply if that can be read.
    fn read(self) -> Result<Option<Vec<Output>>, ApiError> {
        let Some(bytes) = self.bytes else { return Ok(None) };
        if !self.status.is_success() {
            // The client got the server's own status.
            return Err(ApiError {
                status: self.status,
                ..GenerationError::read(Some(self.status), &bytes).into_error()
            });
        }
        let Some(wire) = self.wire else { return Ok(observed::read_reply(self.streamed, &bytes)) };
        let (mut reader, mut outputs) = (backend::reader(wire, self.streamed, self.limits), Vec::new());
        reader.push(&bytes, &mut outputs).map_err(GenerationError::into_error)?;
        Ok(reader.end(&mut outputs).ok().map(|()| outputs))
    }
}

impl Watcher for Observer {
    fn see(&mut self, more: &Bytes) {
        let Some((run, copy)) = &mut self.0 else { return };
        run.see(more);
        copy.bytes.take_if(|bytes| bytes.len() + more.len() > copy.limits.total.bytes);
        if let Some(bytes) = &mut copy.bytes {
            bytes.extend_from_slice(more);
        }
    }

    fn end(&mut self, result: Result<(), &ApiError>) {
        let Some((run, copy)) = &mut self.0 else { return };
        run.end(result);
        copy.bytes.take_if(|_| result.is_err());
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        // There is no runtime only while the process exits.
        let (Some((mut run, copy)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        runtime.spawn_blocking(move || match copy.read() {
            Ok(Some(outputs)) => run.observe(outputs),
            Ok(None) => {}
            Err(error) => run.fail(&error),
        });
    }
}
