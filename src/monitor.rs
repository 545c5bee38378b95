//! Where each turn is told: its progress, its log line, the metrics, the history behind the page, and its recording.

mod history;
mod log;
mod metrics;
mod recorder;
mod running;
mod story;
mod words;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;

use history::History;
pub(crate) use history::Update;
pub(crate) use log::log_steps;
use metrics::Metrics;
pub(crate) use recorder::Recorder;
use running::Running;
pub(crate) use running::{Details, Progress, PromptUse, RunningTurn};
pub(crate) use story::Story;

use crate::chat::ApiError;
use crate::recording::{Folder, Recording, Settings};
use crate::text::excerpt;
use crate::turn::{Culprit, Outcome, Report};

/// Of a model's or a tool's name, which clients and models choose.
const MAX_NAME_CHARS: usize = 128;
const MAX_MESSAGE_CHARS: usize = 2000;

/// A call of a turn that the proxy has run itself.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct AttachedRun {
    tool: String,
    error: Option<String>,
    ms: u64,
}

impl AttachedRun {
    pub(crate) fn new(tool: &str, error: Option<&str>, started: Instant) -> Self {
        let error = error.map(|error| excerpt(error, MAX_MESSAGE_CHARS));
        Self { tool: excerpt(tool, MAX_NAME_CHARS), error, ms: milliseconds(started.elapsed()) }
    }
}

/// How a turn ended.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending<'a> {
    Finished,
    /// There was nothing to check, and the server's reply went out unread.
    Relayed,
    /// The reply went out unchanged, and the report says what would have been done.
    Observed,
    /// The client left.
    Cancelled,
    Failed(&'a ApiError),
    /// It never reached the model server.
    Refused(&'a ApiError),
}

#[derive(Debug)]
pub(crate) struct Record<'a> {
    pub(crate) id: &'a str,
    pub(crate) protocol: &'static str,
    pub(crate) model: &'a str,
    pub(crate) ending: Ending<'a>,
    pub(crate) report: &'a Report,
    pub(crate) culprit: Option<&'a Culprit>,
    pub(crate) tokens: u64,
    pub(crate) prompt: PromptUse,
    pub(crate) attached: &'a [AttachedRun],
    pub(crate) elapsed: Duration,
    /// The part of `elapsed` that was not spent waiting for the draft or for the client.
    pub(crate) added: Option<Duration>,
}

impl<'a> Record<'a> {
    /// Of a turn that has cost nothing.
    fn bare(id: &'a str, protocol: &'static str, model: &'a str, ending: Ending<'a>, report: &'a Report) -> Self {
        let (culprit, tokens, prompt, attached, elapsed, added) = Default::default();
        Self { id, protocol, model, ending, report, culprit, tokens, prompt, attached, elapsed, added }
    }

    /// One of a fixed few words, so that it can be a metric's label.
    pub(crate) fn outcome(&self) -> &'static str {
        match (self.ending, self.outcome_of_reply()) {
            (Ending::Finished | Ending::Failed(_), Outcome::Failed) => "failed",
            (Ending::Finished | Ending::Failed(_), Outcome::Conflict) => "conflict",
            (Ending::Finished | Ending::Observed, _) if self.report.is_cut_off => "cut_off",
            (Ending::Finished, Outcome::Unchanged) => "unchanged",
            (Ending::Finished, Outcome::Repaired) => "repaired",
            (Ending::Finished, Outcome::Regenerated) => "regenerated",
            (Ending::Finished, Outcome::Flagged) => "flagged",
            (Ending::Observed, Outcome::Unchanged) => "observed",
            (Ending::Observed, Outcome::Repaired) => "would_repair",
            (Ending::Observed, _) => "would_regenerate",
            (Ending::Failed(_), _) => "upstream_error",
            (Ending::Relayed, _) => "relayed",
            (Ending::Cancelled, _) => "cancelled",
            (Ending::Refused(_), _) => "refused",
        }
    }

    /// A change to the request, such as a mended history, leaves the reply unchanged.
    fn outcome_of_reply(&self) -> Outcome {
        let is_untouched = self.report.edits.len() == self.report.request_changes().len();
        if is_untouched { Outcome::Unchanged } else { self.report.outcome() }
    }

    /// Whether the client did not get what the model was asked for.
    fn has_failed(&self) -> bool {
        matches!(self.outcome(), "failed" | "conflict" | "cut_off" | "upstream_error" | "refused")
    }

    pub(crate) fn error(&self) -> Option<&ApiError> {
        if let Ending::Failed(error) | Ending::Refused(error) = self.ending { Some(error) } else { None }
    }
}

fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

pub(crate) struct Monitor {
    metrics: Metrics,
    running: Running,
    history: Option<Mutex<History>>,
    recorder: Option<Recorder>,
}

impl Monitor {
    pub(crate) fn new(keeps_history: bool) -> Self {
        let history = keeps_history.then(Mutex::default);
        Self { metrics: Metrics::new(), running: Running::default(), history, recorder: None }
    }

    pub(crate) fn with_recorder(self, recorder: Option<Recorder>) -> Self {
        Self { recorder, ..self }
    }

    /// Lists a turn as running, until the result is dropped.
    pub(crate) fn begin(&self, id: &str, model: &str, started: Instant) -> Arc<Progress> {
        self.running.add(id, model, started)
    }

    pub(crate) fn running(&self) -> Vec<RunningTurn> {
        self.running.now()
    }

    /// `recording` is called only for a turn that is to be recorded.
    pub(crate) fn record(&self, record: &Record, recording: impl FnOnce() -> Option<Recording>) {
        self.metrics.count(record);
        let time = jiff::Timestamp::now();
        let is_wanted = |recorder: &&Recorder| {
            recorder.takes_all || record.has_failed() || record.outcome_of_reply() != Outcome::Unchanged
        };
        let file = self.recorder.as_ref().filter(is_wanted).and_then(|recorder| {
            let name = Folder::file_name(time, record.outcome(), record.id);
            Some(recorder.add(name, Recording { time: time.to_string(), ..recording()? }))
        });
        if let Some(mut history) = self.locked_history() {
            history.add(record, time, file);
        }
        log::log_turn(record);
    }

    /// For a request that never became a turn.
    pub(crate) fn record_refusal(
        &self,
        id: &str,
        protocol: &'static str,
        model: &str,
        error: &ApiError,
        elapsed: Duration,
    ) {
        let report = Report::default();
        self.record(&Record { elapsed, ..Record::bare(id, protocol, model, Ending::Refused(error), &report) }, || None);
    }

    pub(crate) fn count_cache_lookup(&self, hit: bool) {
        self.metrics.count_cache_lookup(hit);
    }

    /// In the `OpenMetrics` text format.
    pub(crate) fn metrics(&self) -> String {
        self.metrics.encode()
    }

    pub(crate) fn keeps_history(&self) -> bool {
        self.history.is_some()
    }

    pub(crate) fn records(&self) -> bool {
        self.recorder.is_some()
    }

    /// For the recording of a turn that starts now.
    pub(crate) fn recorded_settings(&self) -> Arc<Settings> {
        let current = |recorder: &Recorder| recorder.settings.lock().unwrap_or_else(PoisonError::into_inner).clone();
        self.recorder.as_ref().map(current).unwrap_or_default()
    }

    pub(crate) fn set_recorded_settings(&self, settings: Settings) {
        if let Some(recorder) = &self.recorder {
            *recorder.settings.lock().unwrap_or_else(PoisonError::into_inner) = settings.into();
        }
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        self.recorder.as_ref()?.folder.as_ref()
    }

    /// Whether a turn on the page links to the recording with this file name.
    pub(crate) fn links_to(&self, name: &str) -> bool {
        self.locked_history().is_some_and(|history| history.links_to(name))
    }

    /// The turns that came after the one numbered `after`, those that are running, and the totals.
    pub(crate) fn history(&self, after: u64) -> Option<Update> {
        let running = self.running();
        Some(self.locked_history()?.since(after, running))
    }

    fn locked_history(&self) -> Option<MutexGuard<'_, History>> {
        Some(self.history.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
