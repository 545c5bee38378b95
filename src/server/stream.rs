//! A streamed reply. Its status line waits for the first bytes, so that an early error keeps its status.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderValue, Response, header};
use http_body_util::BodyExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::shutdown::{Cutoff, next_events};
use super::{RouteResult, respond};
use crate::attach::Turns;
use crate::chat::{ApiError, CallPart, Event};
use crate::protocol::ReplyWriter;
use crate::upstream::{self, HttpBody};

/// A client that reads slowly slows the turn down, rather than filling memory.
const QUEUED_CHUNKS: usize = 8;

/// How much longer the first keep-alive waits in a turn that may have to end a client's loop with a status.
const REFUSAL_WINDOW: Duration = Duration::from_mins(1);

/// A piece of the reply. An error comes only in place of the first piece, while the status can still be set.
type Chunk = Result<Bytes, ApiError>;

/// A turn that has been set up.
pub(super) enum Started {
    Checked(Turns, Cutoff),
    /// The server's own response.
    Relayed(Response<HttpBody>),
}

type Starting = Pin<Box<dyn Future<Output = Result<Started, ApiError>> + Send>>;

/// Streams a turn to its client, which has had nothing since the request `began`.
pub(super) async fn respond(
    starting: Starting,
    writer: Box<dyn ReplyWriter>,
    keep_alive: Duration,
    began: Instant,
) -> RouteResult {
    let content_type = writer.stream_content_type();
    let (sender, mut rest) = mpsc::channel(QUEUED_CHUNKS);
    tokio::spawn(async move {
        let pump = StreamSender {
            writer,
            sender: sender.clone(),
            keep_alive,
            last_sent: began,
            has_begun: false,
            cancellation: None,
        };
        // A client that leaves drops the receiver, which cancels the turn.
        let _turns = tokio::select! {
            turns = pump.run(starting) => turns,
            () = sender.closed() => return,
        };
        drop(sender);
        // Dropping the turn records it, which the last bytes need not wait for.
        tokio::task::yield_now().await;
    });

    let first = rest.recv().await.transpose()?;
    let chunks = stream::iter(first.map(Ok)).chain(stream::poll_fn(move |context| rest.poll_recv(context)));
    let mut response = respond::with_type(content_type, upstream::streamed(chunks));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    // nginx holds a stream back unless it is told not to.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    Ok(response)
}

struct StreamSender {
    writer: Box<dyn ReplyWriter>,
    sender: mpsc::Sender<Chunk>,
    keep_alive: Duration,
    last_sent: Instant,
    has_begun: bool,
    /// While a streamed call is open, the text that keeps a client from running it.
    cancellation: Option<Arc<str>>,
}

impl StreamSender {
    async fn run(mut self, starting: Starting) -> Option<Turns> {
        let mut out = Vec::new();
        let (result, turns) = match self.keeping_alive(starting, |writer, out| writer.early_keep_alive(out)).await {
            Ok(Started::Checked(mut turns, cutoff)) => {
                (self.write_all(&mut turns, cutoff, &mut out).await, Some(turns))
            }
            Ok(Started::Relayed(response)) => (self.relay(response).await, None),
            Err(error) => (Err(error), None),
        };
        match result {
            Ok(()) => {}
            Err(error) if self.has_begun => self.fail(&error, &mut out),
            Err(error) => drop(self.sender.send(Err(error)).await),
        }
        self.send(out).await;
        turns
    }

    /// Sends the turn's events, and leaves the reply's end in `out`.
    async fn write_all(&mut self, turns: &mut Turns, mut cutoff: Cutoff, out: &mut Vec<u8>) -> Result<(), ApiError> {
        if turns.may_refuse() && !self.has_begun {
            self.last_sent += REFUSAL_WINDOW;
        }
        while let Some(events) =
            self.keeping_alive(next_events(turns, &mut cutoff), |writer, out| writer.keep_alive(out)).await?
        {
            for (choice, event) in events {
                self.write(choice, event, out);
            }
            self.send(std::mem::take(out)).await;
        }
        self.writer.end(&turns.summary(), out);
        Ok(())
    }

    /// Passes the server's own response on. It has keep-alives already, which fall between the server's frames.
    async fn relay(&mut self, response: Response<HttpBody>) -> Result<(), ApiError> {
        if self.writer.stream_content_type() == "text/event-stream" && respond::has_type(&response, "application/json")
        {
            return Err(ApiError::bad_gateway("the model server answered a request for a stream with a whole reply"));
        }
        let mut body = response.into_body();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| ApiError::bad_gateway(error.to_string()))?;
            self.send(frame.into_data().unwrap_or_default().into()).await;
        }
        Ok(())
    }

    fn write(&mut self, choice: usize, event: Event, out: &mut Vec<u8>) {
        match &event {
            Event::CallPart(CallPart::More { cancellation, .. }) => self.cancellation = Some(cancellation.clone()),
            Event::CallPart(_) => self.cancellation = None,
            _ => {}
        }
        self.writer.event(choice, event, out);
    }

    /// Cancels any open call, and writes the error. That may be a deadline or a shutdown, of which the turn never
    /// hears.
    fn fail(&mut self, error: &ApiError, out: &mut Vec<u8>) {
        if let Some(text) = self.cancellation.take() {
            let part = CallPart::More { text: text.to_string(), cancellation: Arc::default() };
            self.writer.event(0, Event::CallPart(part), out);
        }
        self.writer.fail(error, out);
    }

    async fn keeping_alive<T>(
        &mut self,
        work: impl Future<Output = T>,
        write: fn(&mut dyn ReplyWriter, &mut Vec<u8>),
    ) -> T {
        let mut work = pin!(work);
        loop {
            // The keep-alive is polled first, so that a steady flow of events which write nothing cannot starve it.
            tokio::select! {
                biased;
                () = sleep_until(self.last_sent + self.keep_alive) => {
                    let mut out = Vec::new();
                    write(&mut *self.writer, &mut out);
                    self.last_sent = Instant::now();
                    self.send(out).await;
                }
                done = &mut work => return done,
            }
        }
    }

    async fn send(&mut self, bytes: Vec<u8>) {
        if !bytes.is_empty() && self.sender.send(Ok(bytes.into())).await.is_ok() {
            (self.has_begun, self.last_sent) = (true, Instant::now());
        }
    }
}
