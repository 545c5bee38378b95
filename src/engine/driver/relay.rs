//! A turn whose reply goes to the client unread: one with nothing to check, or one under `--observe`.

use std::time::Instant;

use bytes::Bytes;
use http::Response;

use super::{DriverState, TurnDriver};
use crate::chat::{ApiError, Wire};
use crate::generation::Output;
use crate::record::TurnEnding;
use crate::recording::ResponseEnd;
use crate::upstream::HttpBody;

impl TurnDriver {
    /// Whether the server's own response is all that a client of `wire` needs.
    pub(crate) fn can_relay(&self, wire: Option<Wire>) -> bool {
        self.turn.is_plain() && wire == Some(self.server.kind.wire())
    }

    /// The server's response to the draft, unread. `None` if it has refused the request in a way that the turn can
    /// repair. The client must be told of that, so the turn then goes on as any other.
    pub(crate) async fn relay(&mut self) -> Result<Option<Response<HttpBody>>, ApiError> {
        let began = Instant::now();
        let opened = match self.generation() {
            Ok(Some(mut generation)) => match self.open(&mut *generation).await {
                Ok(response) => Ok(Some(response)),
                Err(failure) => self.conclude(Err(failure)).map(|_| None),
            },
            Ok(None) => Err(ApiError::bad_request("there is nothing to generate")),
            Err(error) => Err(error),
        };
        self.busy += began.elapsed();
        self.state = match &opened {
            Ok(Some(_)) => DriverState::Relaying,
            Ok(None) => DriverState::Idle,
            Err(error) => DriverState::failed(error.clone()),
        };
        opened
    }

    /// `--observe` has sent the client's own `body` to `path`, in the place of a draft of ours.
    pub(crate) fn see_forwarded<B>(&mut self, path: &str, body: &[u8], sent: &Result<Response<B>, ApiError>) {
        self.traffic.send(path, body, false);
        self.traffic.receive_head(sent);
        self.state = sent.as_ref().map_or_else(|error| DriverState::failed(error.clone()), |_| DriverState::Relaying);
    }

    /// A piece of the response has gone out. In a stream, each is about a token.
    pub(crate) fn see_relayed(&mut self, bytes: &Bytes) {
        self.progress.add_token();
        self.traffic.receive(bytes);
    }

    pub(crate) fn end_relay(&mut self) {
        self.traffic.end(ResponseEnd::Whole);
        self.state = DriverState::Ended(TurnEnding::Relayed);
    }

    /// Checks a reply that the client already has.
    pub(crate) fn observe(&mut self, outputs: Vec<Output>) {
        // A failure is in the record, and there is no client to tell.
        let _ = self.turn.observe(outputs);
        self.state = DriverState::Ended(TurnEnding::Observed);
    }
}
