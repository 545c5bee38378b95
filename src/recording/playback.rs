//! A recording in the place of the model server. It answers each generation with the next one that was recorded.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use http::StatusCode;
use serde_json::Value;

use super::{RecordedExchange, Recording, ResponseEnd};
use crate::backend::{CONTEXT_OPTION, ProbeAnswer};
use crate::chat::ApiError;
use crate::json::Fields;
use crate::upstream::{Canned, Responder};

const RAN_OUT: &str = "the turn asks for more than the recording holds; with --upstream a real model answers";

pub(crate) struct Playback {
    answers: Vec<ProbeAnswer>,
    state: Mutex<PlaybackState>,
}

#[derive(Default)]
struct PlaybackState {
    generations: VecDeque<RecordedExchange>,
    served: usize,
    /// How the last generation that was served ends.
    end: Option<ResponseEnd>,
    remarks: Vec<String>,
    has_run_out: bool,
}

impl Playback {
    pub(crate) fn new(recording: &Recording) -> Self {
        let state = PlaybackState { generations: recording.generations.clone().into(), ..PlaybackState::default() };
        Self { answers: recording.server.answers.clone(), state: Mutex::new(state) }
    }

    /// Names each request that differed from the recorded one. The model might have answered that one otherwise.
    pub(crate) fn remarks(&self) -> Vec<String> {
        self.state().remarks.clone()
    }

    /// Why the recording could not serve the turn to its end, if it could not.
    pub(crate) fn shortfall(&self) -> Option<&'static str> {
        self.state().has_run_out.then_some(RAN_OUT)
    }

    /// Why the last body broke off: by the recorded error, or because the recording has no more of it.
    pub(crate) fn cause_of_break(&self) -> Option<ApiError> {
        let mut state = self.state();
        match state.end.take()? {
            ResponseEnd::Whole => None,
            ResponseEnd::Broken(error) => Some((&error).into()),
            ResponseEnd::Closed => Some(state.run_out()),
        }
    }

    fn state(&self) -> MutexGuard<'_, PlaybackState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PlaybackState {
    fn run_out(&mut self) -> ApiError {
        self.has_run_out = true;
        ApiError::bad_gateway(RAN_OUT)
    }

    fn generate(&mut self, path: &str, asked: &Fields) -> Result<Canned, ApiError> {
        let keys_of = |generation: &RecordedExchange| Fields::of(&generation.sent).unwrap_or_default();
        // A request that only renders the prompt has keys of its own, and its response must not answer a generation.
        let fits = |next: &mut RecordedExchange| {
            next.path == path && (!next.prepares || keys_of(next).iter().all(|(key, _)| asked.has(key)))
        };
        self.end = None;
        let Some(generation) = self.generations.pop_front_if(fits) else { return Err(self.run_out()) };
        self.served += 1;
        let keys = differing_keys(&keys_of(&generation), asked);
        if !keys.is_empty() {
            let (number, keys) = (self.served, keys.join(", "));
            self.remarks.push(format!(
                "Request {number} to the server differs from the recorded one in: {keys}. It got the recorded reply."
            ));
        }
        let RecordedExchange { status, content_type, received, end, .. } = generation;
        let Some(status) = status.and_then(|status| StatusCode::from_u16(status).ok()) else {
            return Err(if let ResponseEnd::Broken(error) = &end { error.into() } else { self.run_out() });
        };
        let is_whole = matches!(end, ResponseEnd::Whole);
        self.end = Some(end);
        Ok(Canned { status, content_type, pieces: received, is_whole })
    }
}

fn differing_keys(one: &Fields, other: &Fields) -> Vec<String> {
    let value = |fields: &Fields, key: &str| {
        let mut value: Value = fields.peek(key).unwrap_or_default();
        let is_empty =
            value.as_object_mut().is_some_and(|it| it.shift_remove(CONTEXT_OPTION).is_some() && it.is_empty());
        if is_empty { Value::Null } else { value }
    };
    let keys: BTreeSet<&str> = one.iter().chain(other.iter()).map(|(key, _)| key).collect();
    // These change how a reply arrives, and not what it says.
    let keys = keys.into_iter().filter(|key| !["stream", "return_progress"].contains(key));
    keys.filter(|key| value(one, key) != value(other, key)).map(str::to_owned).collect()
}

impl Responder for Playback {
    fn respond(&self, path: &str, body: &[u8]) -> Result<Canned, ApiError> {
        let whole = |status, body: &str| {
            let (content_type, pieces) = ("application/json".to_owned(), vec![body.to_owned()]);
            Ok(Canned { status, content_type, pieces, is_whole: true })
        };
        let asked = Fields::parse(body).unwrap_or_default();
        if let Some(answer) = self.answers.iter().find(|answer| answer.path == path) {
            whole(StatusCode::from_u16(answer.status).unwrap_or(StatusCode::NOT_FOUND), answer.body.get())
        } else if asked.has("messages") || asked.has("prompt") {
            self.state().generate(path, &asked)
        } else {
            whole(StatusCode::NOT_FOUND, "{}")
        }
    }
}
