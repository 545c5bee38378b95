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
    // Anything else, such as the `*` of `OPTIONS *`, would become part of the server's host name.
    let path = head.uri.path_and_query().map(PathAndQuery::as_str).filter(|path| path.starts_with('/'));
    let path = path.ok_or_else(|| ApiError::bad_request("the request names no path"))?;
    let headers = headers::for_upstream(head.headers);
    let address = app.engine.detector.address(&headers).await?;
    app.engine.client.send(&address, head.method, path, headers, body.map_err(Into::into).boxed()).await.map(relay)
}

pub(super) fn relay(mut response: Response<Incoming>) -> Response<Body> {
    headers::strip_hop_by_hop(response.headers_mut());
    // The version describes the server's connection, not the client's.
    *response.version_mut() = http::Version::default();
    response.map(|body| body.map_err(Into::into).boxed())
}
