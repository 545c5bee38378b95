//! The records of the last turns, kept in memory for the live page, and the totals of all turns.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::RunningTurn;
use super::recorder::RecordingFile;
use crate::record::{Action, MAX_NAME_CHARS, Record, TurnOutcome};
use crate::text::excerpt;

const MAX_TURNS: usize = 200;
const MAX_BYTES: usize = 8 << 20;
/// So many of the newest turns stay, however little happened in them.
const RECENT_TURNS: usize = 20;
/// Caps the tools that are counted by name, since clients and models can invent any number of names.
const MAX_TOOLS: usize = 512;
const SHOWN_TOOLS: usize = 10;

#[derive(Clone)]
struct PastTurn {
    number: u64,
    time: Timestamp,
    record: Arc<Record>,
    recording: Option<Arc<RecordingFile>>,
    gravity: Gravity,
    bytes: usize,
}

/// When room is short, the least grave turns go first.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Gravity {
    Uneventful,
    Changed,
    Failed,
}

impl Serialize for PastTurn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut turn = self.record.for_page();
        turn["number"] = self.number.into();
        turn["time"] = self.time.to_string().into();
        turn["recording"] = self.recording.as_ref().map(|file| file.name.as_str()).into();
        turn.serialize(serializer)
    }
}

/// The turns in which a tool's calls had a fault, by the worst that came of it. The fields are in order of gravity.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd, Serialize)]
struct FaultCounts {
    failed: u64,
    retried: u64,
    repaired: u64,
}

impl FaultCounts {
    const FAILED: Self = Self { failed: 1, retried: 0, repaired: 0 };

    /// `None` for a change that is no fault of the tool's calls.
    fn of(action: Action, is_cut_off: bool) -> Option<Self> {
        match action {
            Action::Unchecked => None,
            Action::Failed | Action::Conflict | Action::Flagged => Some(Self::FAILED),
            Action::CallDropped => is_cut_off.then_some(Self::FAILED),
            Action::Retried => Some(Self { retried: 1, ..Self::default() }),
            _ => Some(Self { repaired: 1, ..Self::default() }),
        }
    }

    fn total(self) -> u64 {
        self.failed + self.retried + self.repaired
    }
}

#[derive(Default)]
pub(super) struct PastTurns {
    /// Tells this run of the proxy from the one before.
    run: u32,
    /// Oldest first. The newest has the number `total`.
    turns: VecDeque<PastTurn>,
    bytes: usize,
    total: u64,
    outcomes: BTreeMap<TurnOutcome, u64>,
    faults: HashMap<String, FaultCounts>,
}

/// The answer of `/tooljig/turns`. Its turns are put into words only when it is serialized.
#[derive(Serialize)]
pub(crate) struct PageUpdate {
    run: u32,
    total: u64,
    /// The numbers of the turns that are still kept.
    numbers: Vec<u64>,
    /// Those of them whose recording could not be written, each with the reason.
    unrecorded: BTreeMap<u64, String>,
    outcomes: BTreeMap<TurnOutcome, u64>,
    /// The tools that fail most.
    faults: Vec<(String, FaultCounts)>,
    running: Vec<RunningTurn>,
    turns: Vec<PastTurn>,
}

impl PageUpdate {
    /// About how many bytes its turns have.
    pub(crate) fn size(&self) -> usize {
        self.turns.iter().map(|turn| turn.bytes).sum()
    }
}

impl PastTurns {
    pub(super) fn new() -> Self {
        Self { run: fastrand::u32(..), ..Self::default() }
    }

    pub(super) fn add(&mut self, record: Arc<Record>, time: Timestamp, recording: Option<Arc<RecordingFile>>) {
        let (outcome, bytes) = (record.page_outcome(), record.size());
        let gravity = match record.reply_outcome() {
            _ if outcome.is_failure() || outcome == TurnOutcome::ToolFailed => Gravity::Failed,
            TurnOutcome::Unchanged => Gravity::Uneventful,
            _ => Gravity::Changed,
        };
        self.total += 1;
        self.bytes += bytes;
        *self.outcomes.entry(outcome).or_default() += 1;
        self.count_faults(&record);
        self.turns.push_back(PastTurn { number: self.total, time, record, recording, gravity, bytes });
        while self.turns.len() > MAX_TURNS || self.bytes > MAX_BYTES {
            let older = || self.turns.iter().take(self.turns.len().saturating_sub(RECENT_TURNS));
            let oldest_of = |gravity| older().position(|turn| turn.gravity == gravity);
            let index = oldest_of(Gravity::Uneventful).or_else(|| oldest_of(Gravity::Changed)).unwrap_or(0);
            self.bytes -= self.turns.remove(index).map_or(self.bytes, |turn| turn.bytes);
        }
    }

    fn count_faults(&mut self, record: &Record) {
        let mut worst: BTreeMap<&str, FaultCounts> = BTreeMap::new();
        for change in record.reply_changes() {
            if let Some((tool, fault)) = change.tool.as_deref().zip(FaultCounts::of(change.kind, record.is_cut_off)) {
                worst.entry(tool).and_modify(|worst| *worst = fault.max(*worst)).or_insert(fault);
            }
        }
        let failed_calls = record.attached_calls.iter().filter(|call| call.error.is_some());
        worst.extend(failed_calls.map(|call| (call.tool.as_str(), FaultCounts::FAILED)));
        for (tool, fault) in worst {
            self.count_fault(excerpt(tool, MAX_NAME_CHARS), fault);
        }
    }

    fn count_fault(&mut self, tool: String, fault: FaultCounts) {
        if self.faults.len() >= MAX_TOOLS && !self.faults.contains_key(&tool) {
            let fewest = self.faults.values().map(|faults| faults.total()).min();
            self.faults.retain(|_, faults| Some(faults.total()) != fewest);
        }
        let sum = self.faults.entry(tool).or_default();
        sum.failed += fault.failed;
        sum.retried += fault.retried;
        sum.repaired += fault.repaired;
    }

    pub(super) fn links_to(&self, name: &str) -> bool {
        self.turns.iter().any(|turn| turn.recording.as_ref().is_some_and(|file| file.name == name))
    }

    pub(super) fn since(&self, after: u64, running: Vec<RunningTurn>) -> PageUpdate {
        let mut faults: Vec<(&String, &FaultCounts)> = self.faults.iter().collect();
        faults.sort_by_key(|&(tool, faults)| (Reverse(faults), tool));
        let unrecorded = |turn: &PastTurn| Some((turn.number, turn.recording.as_ref()?.failure.get()?.clone()));
        PageUpdate {
            run: self.run,
            total: self.total,
            numbers: self.turns.iter().map(|turn| turn.number).collect(),
            unrecorded: self.turns.iter().filter_map(unrecorded).collect(),
            outcomes: self.outcomes.clone(),
            faults: faults.into_iter().take(SHOWN_TOOLS).map(|(tool, faults)| (tool.clone(), *faults)).collect(),
            running,
            turns: self.turns.iter().filter(|turn| turn.number > after).cloned().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::ApiError;
    use crate::record::TurnEnding;

    /// Returns the numbers of the turns that are then kept.
    fn add(history: &mut PastTurns, ending: TurnEnding, times: usize) -> Vec<u64> {
        let record = Arc::new(Record::new("a", "chat", "m", ending));
        (0..times).for_each(|_| history.add(record.clone(), Timestamp::UNIX_EPOCH, None));
        history.since(0, Vec::new()).numbers
    }

    #[test]
    fn old_turns_go_and_the_totals_stay() {
        let mut history = PastTurns::new();
        add(&mut history, TurnEnding::Relayed, MAX_TURNS + 5);
        let since = |after| json!(history.since(after, Vec::new()));
        assert_eq!((&since(0)["turns"][0]["number"], &since(0)["outcomes"]), (&json!(6), &json!({"relayed": 205})));
        assert_eq!(since(204)["turns"].as_array().unwrap().len(), 1);
        assert_eq!(since(999)["turns"], json!([]));
    }

    #[test]
    fn a_failed_turn_outlasts_uneventful_ones_but_does_not_keep_new_ones_out() {
        let (history, refused) = (&mut PastTurns::new(), || TurnEnding::Refused(ApiError::bad_request("no")));
        add(history, refused(), 1);
        assert_eq!(add(history, TurnEnding::Relayed, 299)[..2], [1, 102]);
        add(history, refused(), 300);
        assert!(add(history, TurnEnding::Relayed, 30).into_iter().rev().take(RECENT_TURNS).eq((611..=630).rev()));
    }

    #[test]
    fn a_flood_of_names_does_not_push_out_the_tool_that_fails_most() {
        let mut history = PastTurns::new();
        for name in ["edit".to_owned(), "edit".to_owned()].into_iter().chain((0..5000).map(|number| number.to_string()))
        {
            history.count_fault(name, FaultCounts::FAILED);
        }
        assert!(history.faults.len() <= MAX_TOOLS);
        assert_eq!(history.faults["edit"].failed, 2);
    }
}
