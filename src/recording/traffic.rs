//! Gathers the bodies that cross the proxy in one turn, for its recording and for `-vv`.

use std::sync::Arc;

use bytes::Bytes;
use http::{Response, header};
use tracing::Level;

use super::{
    FORMAT, RecordedExchange, RecordedReply, RecordedRound, RecordedServer, RecordedSettings, Recording, ResponseEnd,
};
use crate::chat::{ApiError, Choice, Event};
use crate::json::{Fields, Raw, to_raw};
use crate::record::{Record, TurnEnding};
use crate::text::escape;

/// A turn that sends and receives more than this is not recorded.
const MAX_BYTES: usize = 256 << 20;

/// The default is for a turn whose bodies nobody wants: it keeps nothing, and costs nothing.
#[derive(Default)]
pub(crate) struct Traffic {
    id: String,
    request: Bytes,
    /// `None` if nothing is kept.
    settings: Option<Arc<RecordedSettings>>,
    pub(crate) round: Option<RecordedRound>,
    generations: Vec<RecordedExchange>,
    /// Whether the last generation's response is still coming.
    is_open: bool,
    /// The start of a character whose end is in the next piece.
    split: Vec<u8>,
    choices: Vec<Choice>,
    bytes: usize,
}

impl Traffic {
    /// `request` is the client's body.
    pub(crate) fn new(id: &str, request: Bytes, settings: Arc<RecordedSettings>) -> Self {
        log(id, || format!("The client sent: {}", String::from_utf8_lossy(&request)));
        Self { id: id.to_owned(), request, settings: Some(settings), ..Self::default() }
    }

    pub(crate) fn send(&mut self, path: &str, body: &[u8], prepares: bool) {
        self.end(ResponseEnd::Closed);
        log(&self.id, || format!("The server's {path} is sent: {}", String::from_utf8_lossy(body)));
        if self.has_room(body.len()) {
            let (path, sent, content_type) = (path.to_owned(), json_or_text(body), String::new());
            let (received, end) = (Vec::new(), ResponseEnd::Closed);
            self.generations.push(RecordedExchange { path, prepares, sent, status: None, content_type, received, end });
            self.is_open = true;
        }
    }

    pub(crate) fn receive_head<B>(&mut self, response: &Result<Response<B>, ApiError>) {
        match (response, self.open()) {
            (Ok(response), Some(generation)) => {
                let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
                generation.status = Some(response.status().as_u16());
                content_type.unwrap_or_default().clone_into(&mut generation.content_type);
            }
            (Ok(_), None) => {}
            (Err(error), _) => self.break_off(error),
        }
    }

    pub(crate) fn receive(&mut self, bytes: &[u8]) {
        if !self.has_room(bytes.len()) {
            return;
        }
        self.split.extend_from_slice(bytes);
        let unfinished = self.split.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let rest = self.split.split_off(self.split.len() - unfinished);
        let piece = String::from_utf8_lossy(&std::mem::replace(&mut self.split, rest)).into_owned();
        if let Some(generation) = self.open().filter(|_| !piece.is_empty()) {
            generation.received.push(piece);
        }
    }

    /// Ends the generation under way, if there is one.
    pub(crate) fn end(&mut self, end: ResponseEnd) {
        let rest = std::mem::take(&mut self.split);
        let Some(generation) = self.generations.last_mut().filter(|_| self.is_open) else { return };
        generation.received.extend((!rest.is_empty()).then(|| String::from_utf8_lossy(&rest).into_owned()));
        generation.end = end;
        self.is_open = false;
        if let Some(status) = generation.status {
            log(&self.id, || format!("The server answered {status}: {}", generation.received.concat()));
        }
    }

    pub(crate) fn break_off(&mut self, error: &ApiError) {
        self.end(ResponseEnd::Broken(error.into()));
    }

    /// `events` go to the client.
    pub(crate) fn deliver(&mut self, events: &[(usize, Event)]) {
        let is_kept = self.settings.is_some();
        for (index, event) in events.iter().filter(|(_, event)| is_kept && !matches!(event, Event::Extra(..))) {
            self.choices.resize_with(self.choices.len().max(index + 1), Choice::default);
            self.choices[*index].push(event.clone());
        }
    }

    /// The recording has no time yet, which the monitor sets.
    pub(crate) fn into_recording(self, record: &Record, server: RecordedServer) -> Option<Recording> {
        let settings = Arc::unwrap_or_clone(self.settings?);
        if self.bytes > MAX_BYTES {
            tracing::warn!(id = %self.id, reason = "it is too large", "a turn was not recorded");
            return None;
        }
        let has_reply = matches!(record.ending, TurnEnding::Finished | TurnEnding::Failed(_));
        Some(Recording {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            id: self.id,
            time: String::new(),
            outcome: record.outcome(),
            protocol: record.protocol.to_owned(),
            model: record.model.clone(),
            settings,
            steps: record.lines(0),
            edits: record.changes.iter().filter_map(|change| Fields::of(&to_raw(change))).collect(),
            reply: has_reply.then(|| RecordedReply::new(self.choices, record.error())),
            request: json_or_text(&self.request),
            round: self.round,
            server,
            generations: self.generations,
        })
    }

    fn open(&mut self) -> Option<&mut RecordedExchange> {
        self.generations.last_mut().filter(|_| self.is_open)
    }

    fn has_room(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        self.settings.is_some() && self.bytes <= MAX_BYTES
    }
}

/// Logs a line of `-vv`.
fn log(id: &str, line: impl FnOnce() -> String) {
    if tracing::enabled!(Level::TRACE) {
        tracing::trace!(%id, "{}", escape(&line().trim_end().replace('\n', "\\n"), false));
    }
}

fn json_or_text(body: &[u8]) -> Raw {
    serde_json::from_slice(body).unwrap_or_else(|_| to_raw(&String::from_utf8_lossy(body)))
}
