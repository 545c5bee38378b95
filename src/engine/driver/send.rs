//! Sends a generation's request to the model server, and deals with a refusal.

use std::time::Instant;

use http::{Response, StatusCode, header};

use super::TurnDriver;
use crate::backend::ServerGeneration;
use crate::chat::ApiError;
use crate::engine::{ChatPath, offload_if_large};
use crate::generation::GenerationError;
use crate::recording::ResponseEnd;
use crate::upstream::{self, HttpBody};

impl TurnDriver {
    /// Sends the generation's requests until the server takes one.
    pub(super) async fn open(
        &mut self,
        generation: &mut dyn ServerGeneration,
    ) -> Result<Response<HttpBody>, GenerationError> {
        let server = self.server.clone();
        let address = &server.address;
        loop {
            let post = generation.request();
            self.traffic.send(post.path, &post.body, generation.is_preparing());
            let asked = Instant::now();
            let sent = self.post(post.path, post.body).await;
            self.note_wait(asked);
            self.traffic.receive_head(&sent);
            let response =
                sent.inspect_err(|error| self.engine.detector.lose(error)).map_err(GenerationError::Other)?;
            let (status, is_preparing) = (response.status(), generation.is_preparing());
            if status.is_success() && !is_preparing {
                generation.accepted();
                if response
                    .headers()
                    .get(header::CONTENT_TYPE)
                    .is_none_or(|it| !it.as_bytes().starts_with(b"text/html"))
                {
                    self.engine.detector.tracker.note_generating();
                }
                return Ok(response);
            }
            if !is_preparing {
                self.engine.detector.expire();
            }
            if status.is_redirection() && !is_preparing {
                return Err(GenerationError::Other(upstream::redirected(address, response.headers())));
            }
            let advice = upstream::headers::on_retrying(response.headers());
            let body = upstream::read_document(address, response.into_body()).await;
            let body = body.inspect_err(|error| self.traffic.break_off(error)).map_err(GenerationError::Other)?;
            self.traffic.receive(&body);
            self.traffic.end(ResponseEnd::Whole);
            if is_preparing {
                offload_if_large(Some(body.len()), || generation.prepare(&body));
            } else {
                let refused = generation.refused(status, &body);
                refused.map_err(|failure| match server.with_choices(self.turn.model_name(), failure) {
                    GenerationError::Other(error) => {
                        self.engine.detector.tracker.note_refusal(&error);
                        GenerationError::Other(ApiError { headers: advice, ..error })
                    }
                    failure => failure,
                })?;
            }
        }
    }

    /// Sends `body` to `path`, or for Chat Completions to the caller's own route there.
    async fn post(&mut self, path: &str, body: Vec<u8>) -> Result<Response<HttpBody>, ApiError> {
        let (client, address, headers) = (&self.engine.client, &self.server.address, &self.caller.headers);
        let mut path = path;
        match self.caller.chat_path.as_ref().filter(|_| path == "/v1/chat/completions") {
            Some(ChatPath::Asked(own)) => path = own,
            Some(ChatPath::Guessed(guess)) => {
                // Boxed, or every turn's future would hold two requests.
                let response = Box::pin(client.ask(address, guess, headers, Some(body.clone()))).await?;
                if !matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
                    return Ok(response);
                }
            }
            None => {}
        }
        client.ask(address, path, headers, Some(body)).await
    }
}
