//! Every route that is not ours goes to the model server as it came, and streams both ways.

use http::uri::PathAndQuery;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::App;
use crate::chat::ApiError;
use crate::upstream::{Body, headers};

pub(super) async fn pass_through(app: &App, request: Request<Incoming>) -> Result<Response<Body>, ApiError> {
    let (head, body) = request.into_parts();
    let headers = headers::for_upstream(head.headers.clone());
    let address = app.engine.detector.address(&headers).await?;
    app.engine
        .client
        .send(&address, head.method.clone(), path(&head)?, headers, body.map_err(Into::into).boxed())
        .await
        .map(relay)
}

/// The request's path and query. Anything else, such as the `*` of `OPTIONS *`, would join the server's host name.
pub(super) fn path(head: &http::request::Parts) -> Result<&str, ApiError> {
    let path = head.uri.path_and_query().map(PathAndQuery::as_str).filter(|path| path.starts_with('/'));
    path.ok_or_else(|| ApiError::bad_request("the request names no path"))
}

pub(super) fn relay(mut response: Response<Incoming>) -> Response<Body> {
    headers::strip_hop_by_hop(response.headers_mut());
    // The version describes the server's connection, not the client's.
    *response.version_mut() = http::Version::default();
    response.map(|body| body.map_err(Into::into).boxed())
}
