//! What one client may take of the proxy.

use std::time::Duration;

use http::StatusCode;

use crate::chat::{ApiError, ErrorKind, Limit, RequestLimits};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) request: RequestLimits,
    /// For a chat reply that is relayed unread.
    pub(crate) relayed: Limit,
    pub(crate) connections: usize,
    /// For a request's head, for a body that we read, and for any pause in an upload or in taking a reply.
    pub(crate) client_timeout: Duration,
    pub(crate) turn_timeout: Duration,
}

impl Limits {
    pub(super) fn client_too_slow(&self) -> ApiError {
        let limit = self.client_timeout;
        let message = format!("the request did not arrive within {limit:?}, the limit of --client-timeout");
        ApiError::new(StatusCode::REQUEST_TIMEOUT, ErrorKind::Request, message)
    }

    pub(super) fn too_many_connections(&self) -> ApiError {
        let message = format!("tooljig has {} connections open, the limit of --max-connections", self.connections);
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, ErrorKind::Request, message)
    }
}
