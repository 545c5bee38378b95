//! A request whose response we read: it follows redirects within a given root, and its body is decompressed.

use std::error::Error;
use std::io;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::Full;
use tower::{ServiceExt, service_fn};
use tower_http::decompression::Decompression;
use tower_http::follow_redirect::FollowRedirect;
use tower_http::follow_redirect::policy::{Action, Attempt, Limited, PolicyExt, clone_body_fn, redirect_fn};

use super::{BoxError, Http, HttpBody, boxed, http_url};

const MAX_REDIRECTS: usize = 4;

type SentBody = Full<Bytes>;
type SendError = hyper_util::client::legacy::Error;

/// Sends `request`. The caller must cap the body that it reads, which also caps what is decompressed.
pub(super) async fn fetch(http: &Http, request: Request<Bytes>, root: &str) -> Result<Response<HttpBody>, BoxError> {
    let is_safe = redirect_fn(|attempt: &Attempt| {
        // After a 301 or a 302, a `POST` would go on as a `GET`, and seem to have been done.
        let keeps = attempt.method() == attempt.previous_method() || attempt.status() == StatusCode::SEE_OTHER;
        Ok(if keeps && http_url::is_within(&attempt.location().to_string(), root) {
            Action::Follow
        } else {
            Action::Stop
        })
    });
    let policy = Limited::new(MAX_REDIRECTS)
        .and::<_, SentBody, SendError>(is_safe)
        .and::<_, SentBody, SendError>(clone_body_fn(|body: &SentBody| Some(body.clone())));
    let send = service_fn(|request: Request<SentBody>| http.request(request.map(boxed)));
    let response = Decompression::new(FollowRedirect::with_policy(send, policy)).oneshot(request.map(Full::new));
    let response = response.await?;
    match response.headers().get(header::CONTENT_ENCODING).map(|name| String::from_utf8_lossy(name.as_bytes())) {
        Some(name) if name != "identity" && !name.is_empty() => {
            Err(format!("it answers in the encoding {name:?}, and tooljig reads only gzip and deflate").into())
        }
        _ => Ok(response.map(boxed)),
    }
}

/// Whether the server closed the connection before it began a response.
pub(super) fn was_closed(error: &(dyn Error + 'static)) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset};
    std::iter::successors(Some(error), |error| (*error).source()).any(|cause| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        cause.downcast_ref().is_some_and(hyper::Error::is_incomplete_message)
            || matches!(kind, Some(BrokenPipe | ConnectionAborted | ConnectionReset))
    })
}
