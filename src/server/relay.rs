//! A server's response on its way to the client, unread. If it breaks off, the client is told why where it can be.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{Response, header};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, SizeHint};

use super::respond;
use super::shutdown::Cutoff;
use crate::chat::{ApiError, Limit};
use crate::engine::TurnDriver;
use crate::protocol::{FRAMINGS, StreamFraming};
use crate::upstream::{self, BoxError, HttpBody, IdleTimer, headers};

/// The bounds of a chat reply. Other routes have none: a download or a feed of events may go on for ever.
pub(super) struct Bounds {
    pub(super) size: Limit,
    pub(super) cutoff: Cutoff,
    pub(super) keep_alive: Option<KeepAlive>,
}

/// A frame of ours for a stream that has been silent for so long.
pub(super) struct KeepAlive {
    pub(super) frame: Bytes,
    pub(super) after: Duration,
}

/// Is told of a reply that goes out unread.
pub(super) trait Watcher: Send + Sync {
    fn see(&mut self, bytes: &Bytes);

    /// The reply has come whole, or has broken off. One that is dropped without this was left by its client.
    fn end(&mut self, result: Result<(), &ApiError>);
}

impl Watcher for TurnDriver {
    fn see(&mut self, bytes: &Bytes) {
        self.see_relayed(bytes);
    }

    fn end(&mut self, result: Result<(), &ApiError>) {
        match result {
            Ok(()) => self.end_relay(),
            Err(error) => self.fail(error),
        }
    }
}

/// Makes the server's `response` the client's, within `bounds` and in sight of `watcher`.
pub(super) fn within(
    mut response: Response<HttpBody>,
    mut bounds: Option<Bounds>,
    mut watcher: Option<Box<dyn Watcher>>,
) -> Response<HttpBody> {
    headers::strip_hop_by_hop(response.headers_mut());
    // The server's HTTP version describes its own connection, and must not reach the client's.
    *response.version_mut() = http::Version::default();
    let is_closed =
        [header::CONTENT_LENGTH, header::CONTENT_ENCODING].iter().any(|name| response.headers().contains_key(name));
    let framing = FRAMINGS.iter().find(|framing| !is_closed && respond::has_type(&response, framing.content_type));
    let length = response.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if let Some(watcher) = watcher.as_mut().filter(|_| response.body().is_end_stream() || length == Some(0)) {
        watcher.end(Ok(()));
    }
    let keep_alive = bounds.as_mut().and_then(|bounds| bounds.keep_alive.take()).filter(|_| framing.is_some());
    let keep_alive = keep_alive.map(|KeepAlive { frame, after }| (frame, IdleTimer::new(after)));
    response.map(|body| {
        Relayed { body: Some(body), framing, bounds, keep_alive, watcher, length, bytes: 0, line_ends: 2 }.boxed()
    })
}

struct Relayed {
    /// `None` after a failure.
    body: Option<HttpBody>,
    /// `None` if an error cannot be appended. The connection is then cut, so that a part never passes for the whole.
    framing: Option<&'static StreamFraming>,
    bounds: Option<Bounds>,
    watcher: Option<Box<dyn Watcher>>,
    keep_alive: Option<(Bytes, IdleTimer)>,
    /// As the server announced it.
    length: Option<usize>,
    bytes: usize,
    /// How many line breaks the bytes so far end in.
    line_ends: usize,
}

impl Relayed {
    fn poll_keeping_alive(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Frame<Bytes>>, ApiError>> {
        let poll = self.poll_server(context);
        let frame_end = self.framing.map_or(1, |framing| framing.line_ends);
        let Some((frame, timer)) = &mut self.keep_alive else { return poll };
        match ready!(timer.watch(context, poll)) {
            Ok(read) => Poll::Ready(read),
            Err(_) if self.line_ends >= frame_end => {
                timer.renew();
                Poll::Ready(Ok(Some(Frame::data(frame.clone()))))
            }
            Err(_) => Poll::Pending,
        }
    }

    fn poll_server(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Frame<Bytes>>, ApiError>> {
        let Some(body) = &mut self.body else { return Poll::Ready(Ok(None)) };
        if let Some(Poll::Ready(error)) = self.bounds.as_mut().map(|bounds| bounds.cutoff.as_mut().poll(context)) {
            return Poll::Ready(Err(error));
        }
        let frame = ready!(Pin::new(&mut *body).poll_frame(context)).transpose();
        let frame = frame.map_err(|error| upstream::failure("the reply of the model server broke off", &*error))?;
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref) {
            self.bytes = self.bytes.saturating_add(data.len());
            self.bounds.as_ref().map_or(Ok(()), |bounds| bounds.size.check(self.bytes, "the model server's reply"))?;
            let breaks = data.iter().rev().take_while(|byte| matches!(byte, b'\n' | b'\r'));
            let before = if breaks.clone().count() == data.len() { self.line_ends } else { 0 };
            self.line_ends = before + breaks.filter(|byte| **byte == b'\n').count();
        }
        if let Some(watcher) = &mut self.watcher {
            let data = frame.as_ref().and_then(Frame::data_ref).inspect(|data| watcher.see(data));
            // A client may leave as soon as it has the last event, and a body of known length is not polled again.
            let is_last = |data: &Bytes| (self.framing.unwrap_or(&FRAMINGS[0]).is_last)(data);
            if frame.is_none() || body.is_end_stream() || self.length == Some(self.bytes) || data.is_some_and(is_last) {
                watcher.end(Ok(()));
            }
        }
        Poll::Ready(Ok(frame))
    }
}

impl hyper::body::Body for Relayed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let error = match ready!(self.poll_keeping_alive(context)) {
            Ok(frame) => return Poll::Ready(frame.map(Ok)),
            Err(error) => error,
        };
        self.body = None;
        self.watcher.iter_mut().for_each(|watcher| watcher.end(Err(&error)));
        tracing::warn!(reason = %error, "a relayed reply broke off");
        let Some(framing) = self.framing else { return Poll::Ready(Some(Err(error.into()))) };
        // The break may have come in the middle of a line, which is ended first.
        let line_end: &[u8] = if self.line_ends == 0 { b"\n" } else { b"" };
        Poll::Ready(Some(Ok(Frame::data([line_end, &(framing.error_frame)(&error)].concat().into()))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(HttpBody::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(HttpBody::size_hint).unwrap_or_default()
    }
}
