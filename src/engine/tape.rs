//! Gathers what crosses the proxy in one turn, for its recording and for `-vv`. With neither, a turn has no tape.

use std::sync::Arc;

use bytes::Bytes;
use http::{Response, header};
use tracing::Level;

use crate::backend::{Kind, ProbeAnswer};
use crate::chat::{Choice, Event, Request};
use crate::json::{Fields, Raw, to_raw};
use crate::monitor::{Ending, Record, Story};
use crate::recording::{self, End, Generation, Recording, Reply, Round, Settings};
use crate::text::escape;

/// A turn that sends and receives more than this is not recorded.
const MAX_BYTES: usize = 256 << 20;

/// A client's request as it came.
#[derive(Clone)]
pub(crate) struct Original {
    pub(crate) body: Bytes,
    /// Whether the tool loop adds to the request.
    pub(crate) has_rounds: bool,
}

impl Original {
    pub(crate) fn new(body: Bytes) -> Self {
        Self { body, has_rounds: false }
    }
}

pub(super) struct Tape {
    id: String,
    settings: Arc<Settings>,
    request: Bytes,
    round: Option<Round>,
    generations: Vec<Generation>,
    /// Whether the last generation's response is still coming.
    is_open: bool,
    /// The start of a character whose end is in the next piece.
    split: Vec<u8>,
    choices: Vec<Choice>,
    bytes: usize,
}

impl Tape {
    pub(super) fn new(id: &str, original: &Original, request: &Request, settings: Arc<Settings>) -> Self {
        let tape = Self {
            id: id.to_owned(),
            settings,
            request: original.body.clone(),
            round: original.has_rounds.then(|| Round::of(request)),
            generations: Vec::new(),
            is_open: false,
            split: Vec::new(),
            choices: Vec::new(),
            bytes: 0,
        };
        tape.log("The client sent", || String::from_utf8_lossy(&original.body).into_owned());
        tape
    }

    pub(super) fn send(&mut self, path: &str, body: &[u8], prepares: bool) {
        self.end(End::Closed);
        self.log(&format!("The server's {path} is sent"), || String::from_utf8_lossy(body).into_owned());
        if self.has_room(body.len()) {
            let (path, sent, content_type) = (path.to_owned(), json_or_text(body), String::new());
            let (received, end) = (Vec::new(), End::Closed);
            self.generations.push(Generation { path, prepares, sent, status: None, content_type, received, end });
            self.is_open = true;
        }
    }

    pub(super) fn answered<B>(&mut self, response: &Response<B>) {
        if let Some(generation) = self.open() {
            let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
            generation.status = Some(response.status().as_u16());
            content_type.unwrap_or_default().clone_into(&mut generation.content_type);
        }
    }

    pub(super) fn receive(&mut self, bytes: &[u8]) {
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
    pub(super) fn end(&mut self, end: End) {
        let rest = String::from_utf8_lossy(&std::mem::take(&mut self.split)).into_owned();
        let Some(generation) = self.open() else { return };
        generation.received.extend((!rest.is_empty()).then_some(rest));
        generation.end = end;
        self.is_open = false;
        if let Some(Generation { status: Some(status), received, .. }) = self.generations.last() {
            self.log(&format!("The server answered {status}"), || received.concat());
        }
    }

    pub(super) fn deliver(&mut self, events: &[(usize, Event)]) {
        for (index, event) in events.iter().filter(|(_, event)| !matches!(event, Event::Extra(..))) {
            self.choices.resize_with(self.choices.len().max(index + 1), Choice::default);
            self.choices[*index].push(event.clone());
        }
    }

    /// Without its time, which the monitor sets.
    pub(super) fn into_recording(self, record: &Record, kind: Kind, answers: &[ProbeAnswer]) -> Option<Recording> {
        if self.bytes > MAX_BYTES {
            tracing::warn!(id = %self.id, reason = "it is too large", "a turn was not recorded");
            return None;
        }
        let has_reply = matches!(record.ending, Ending::Finished | Ending::Failed(_));
        Some(Recording {
            format: recording::FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            id: self.id,
            time: String::new(),
            outcome: record.outcome().to_owned(),
            protocol: record.protocol.to_owned(),
            model: record.model.to_owned(),
            settings: Arc::unwrap_or_clone(self.settings),
            steps: Story::of(record.report).lines(0),
            edits: record.report.edits.iter().filter_map(|change| Fields::of(&to_raw(change))).collect(),
            reply: has_reply.then(|| Reply::new(self.choices, record.error())),
            request: json_or_text(&self.request),
            round: self.round,
            server: recording::Server { kind, answers: answers.to_vec() },
            generations: self.generations,
        })
    }

    fn open(&mut self) -> Option<&mut Generation> {
        self.generations.last_mut().filter(|_| self.is_open)
    }

    fn has_room(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        self.bytes <= MAX_BYTES
    }

    fn log(&self, what: &str, body: impl FnOnce() -> String) {
        if tracing::enabled!(Level::TRACE) {
            let body = body().trim_end().replace('\n', "\\n");
            tracing::trace!(id = %self.id, "{}", escape(&format!("{what}: {body}"), false));
        }
    }
}

fn json_or_text(body: &[u8]) -> Raw {
    serde_json::from_slice(body).unwrap_or_else(|_| to_raw(&String::from_utf8_lossy(body)))
}
