//! `--observe`: a chat request and its reply cross byte for byte, and a copy of the reply is checked on the side.

use http::header;
use http_body_util::BodyExt;

use super::{Answer, App, Request, forward, respond};
use crate::backend;
use crate::chat::{ReplyLimits, Wire};
use crate::engine::{Caller, Run};
use crate::protocol::{Protocol, Stamp, observed};
use crate::upstream::{full, headers};

pub(super) async fn answer(app: &App, protocol: &dyn Protocol, request: Request, id: &str) -> Answer {
    let (head, body) = request.into_parts();
    let body = respond::read_body(app, body).await?;
    let mut headers = headers::for_upstream(head.headers.clone());
    // A compressed reply could not be read.
    headers.remove(header::ACCEPT_ENCODING);

    let stamp = Stamp { id: id.to_owned(), time: jiff::Timestamp::now() };
    let caller = Caller { id: id.to_owned(), protocol: protocol.name(), headers: headers.clone() };
    let run = async {
        let request = respond::offload_if_large(&body, |body| protocol.read(body, stamp))?.request;
        app.limits.request.check_tools(&request)?;
        app.engine.begin(request, caller).await
    };
    let run =
        run.await.inspect_err(|error| tracing::info!(%id, status = error.status.as_u16(), "cannot check this request"));

    let address = app.engine.detector.address(&headers).await?;
    let response =
        app.engine.client.send(&address, head.method.clone(), forward::path(&head)?, headers, full(body)).await?;
    let streamed = ["text/event-stream", "application/x-ndjson"].iter().any(|kind| respond::has_type(&response, kind));
    let limits = app.engine.tuning().limits;
    let mut copy = ReplyCopy { run: run.ok(), wire: protocol.native_wire(), streamed, bytes: Some(Vec::new()), limits };
    Ok(forward::relay(response).map(|body| body.inspect_frame(move |frame| copy.add(frame.data_ref())).boxed()))
}

/// The copy of a reply. It is judged when it is dropped, so that the client never waits for that.
struct ReplyCopy {
    run: Option<Run>,
    wire: Option<Wire>,
    streamed: bool,
    /// `None` once the reply has outgrown the limit on a reply.
    bytes: Option<Vec<u8>>,
    limits: ReplyLimits,
}

impl ReplyCopy {
    fn add(&mut self, more: Option<&bytes::Bytes>) {
        let Some(more) = more else { return };
        self.bytes.take_if(|bytes| bytes.len() + more.len() > self.limits.total.bytes);
        if let Some(bytes) = &mut self.bytes {
            bytes.extend_from_slice(more);
        }
    }
}

impl Drop for ReplyCopy {
    fn drop(&mut self) {
        // There is no runtime only while the process exits.
        let (Some(run), Ok(runtime)) = (self.run.take(), tokio::runtime::Handle::try_current()) else { return };
        let (bytes, wire, streamed, limits) = (self.bytes.take(), self.wire, self.streamed, self.limits);
        runtime.spawn_blocking(move || {
            run.observe(bytes.and_then(|bytes| match wire {
                Some(wire) => {
                    let (mut reader, mut outputs) = (backend::reader(wire, streamed, limits), Vec::new());
                    reader.push(&bytes, &mut outputs).and_then(|()| reader.end(&mut outputs)).ok().map(|()| outputs)
                }
                None => observed::read_reply(streamed, &bytes),
            }));
        });
    }
}
