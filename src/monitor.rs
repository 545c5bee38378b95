//! Takes each turn's record to the log, the metrics, the page's history and the folder of recordings.

mod history;
mod log;
mod metrics;
mod recorder;
mod running;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub(crate) use history::PageUpdate;
use history::PastTurns;
pub(crate) use log::log_steps;
use metrics::Metrics;
pub(crate) use recorder::Recorder;
use running::RunningTurns;
pub(crate) use running::{PROGRESS_SETTING, RunningTurn, TurnProgress};

use crate::chat::ApiError;
use crate::record::{Record, TurnEnding, TurnOutcome};
use crate::recording::{Folder, RecordedSettings, Recording};

pub(crate) struct Monitor {
    metrics: Metrics,
    running: Mutex<RunningTurns>,
    history: Option<Mutex<PastTurns>>,
    recorder: Option<Recorder>,
}

impl Monitor {
    pub(crate) fn new(keeps_history: bool) -> Self {
        let history = keeps_history.then(|| PastTurns::new().into());
        Self { metrics: Metrics::new(), running: Mutex::default(), history, recorder: None }
    }

    pub(crate) fn with_recorder(self, recorder: Option<Recorder>) -> Self {
        Self { recorder, ..self }
    }

    /// Lists a turn as running, until the result is dropped.
    pub(crate) fn begin(&self, id: &str, model: &str, started: Instant) -> TurnProgress {
        locked(&self.running).add(id, model, started)
    }

    pub(crate) fn running(&self) -> Vec<RunningTurn> {
        locked(&self.running).now()
    }

    /// Takes the record of a turn that has ended. `recording` is called only if the turn is to be written to a file.
    pub(crate) fn add(&self, mut record: Record, recording: impl FnOnce(&Record) -> Option<Recording>) {
        self.metrics.count(&record);
        let time = jiff::Timestamp::now();
        let is_wanted = |recorder: &&Recorder| {
            recorder.takes_all || record.outcome().is_failure() || record.reply_outcome() != TurnOutcome::Unchanged
        };
        let file = self.recorder.as_ref().filter(is_wanted).and_then(|recorder| {
            let name = Folder::file_name(time, record.outcome().as_str(), &record.id);
            Some(recorder.add(name, Recording { time: time.to_string(), ..recording(&record)? }))
        });
        record.trim();
        let record = Arc::new(record);
        if let Some(history) = &self.history {
            locked(history).add(record.clone(), time, file);
        }
        log::log_turn(&record);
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
        let mut record = Record::new(id, protocol, model, TurnEnding::Refused(error.clone()));
        record.elapsed = elapsed;
        self.add(record, |_| None);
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
    pub(crate) fn recorded_settings(&self) -> Arc<RecordedSettings> {
        self.recorder.as_ref().map(|recorder| locked(&recorder.settings).clone()).unwrap_or_default()
    }

    pub(crate) fn set_recorded_settings(&self, settings: RecordedSettings) {
        if let Some(recorder) = &self.recorder {
            *locked(&recorder.settings) = settings.into();
        }
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        self.recorder.as_ref()?.folder.as_ref()
    }

    /// Whether a turn on the page links to the recording with this file name.
    pub(crate) fn links_to(&self, name: &str) -> bool {
        self.history.as_ref().is_some_and(|history| locked(history).links_to(name))
    }

    /// The turns that came after the one numbered `after`, those that are running, and the totals.
    pub(crate) fn history(&self, after: u64) -> Option<PageUpdate> {
        let running = self.running();
        Some(locked(self.history.as_ref()?).since(after, running))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
