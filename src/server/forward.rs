//! Every route that is not ours goes to the model server as it came, and streams both ways.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::uri::PathAndQuery;
use http::{HeaderValue, Response, Uri};
use http_body_util::BodyExt;
use hyper::body::{Frame, Incoming, SizeHint};

use super::{App, HttpRequest, RouteResult, relay};
use crate::chat::ApiError;
use crate::upstream::{BoxError, HttpBody, IdleTimer, headers, http_url};

pub(super) async fn pass_through(app: &App, request: HttpRequest) -> RouteResult {
    let (head, body) = request.into_parts();
    let (path, headers) = (path(&head.uri)?, headers::for_upstream(head.headers.clone()));
    let address = app.engine.detector.address(&headers).await?;

    let stalled = Arc::new(AtomicBool::new(false));
    let upload = Upload { body, timer: IdleTimer::new(app.limits.client_timeout), stalled: stalled.clone() };
    let sent = app.engine.client.send(&address, head.method.clone(), path, headers, upload.boxed()).await;
    sent.map(relay).map_err(|error| if stalled.load(Ordering::Relaxed) { app.limits.client_too_slow() } else { error })
}

/// Passes a chat through, and says so in the log and in a header.
pub(super) async fn unchecked_chat(app: &App, request: HttpRequest, id: &str) -> RouteResult {
    tracing::warn!(%id, path = ?request.uri().path(), "a chat on this route is passed through, and its calls are not checked");
    let mut response = pass_through(app, request).await?;
    response.headers_mut().insert("x-tooljig", HeaderValue::from_static("unchecked"));
    Ok(response)
}

/// The request's path and query. Anything else, such as the `*` of `OPTIONS *`, would join the server's host name.
pub(super) fn path(uri: &Uri) -> Result<&str, ApiError> {
    if http_url::climbs(uri.path()) {
        return Err(ApiError::bad_request("a path with `..` in it is not passed on to the model server"));
    }
    let path = uri.path_and_query().map(PathAndQuery::as_str).filter(|path| path.starts_with('/'));
    path.ok_or_else(|| ApiError::bad_request("the request names no path"))
}

/// The server's response, as the client's.
pub(super) fn relay(response: Response<HttpBody>) -> Response<HttpBody> {
    relay::within(response, None, None)
}

/// A body of any length, such as a model file, that must keep coming.
struct Upload {
    body: Incoming,
    timer: IdleTimer,
    /// Tells that a failure to send was the client's fault, and not the server's.
    stalled: Arc<AtomicBool>,
}

impl hyper::body::Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let poll = Pin::new(&mut self.body).poll_frame(context);
        Poll::Ready(match ready!(self.timer.watch(context, poll)) {
            Ok(frame) => frame.map(|frame| frame.map_err(Into::into)),
            Err(stalled) => {
                self.stalled.store(true, Ordering::Relaxed);
                Some(Err(stalled.into()))
            }
        })
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
