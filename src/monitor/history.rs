//! The last turns, for the live page. It is bounded, and it is only in memory. A turn is put in words only when the
//! page asks for it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::recorder::RecordingFile;
use super::{
    AttachedRun, Ending, MAX_MESSAGE_CHARS, MAX_NAME_CHARS, PromptUse, Record, RunningTurn, Story, milliseconds,
};
use crate::review::Change;
use crate::text::excerpt;
use crate::turn::{Excerpt, Outcome, Report};

const MAX_TURNS: usize = 200;
const MAX_BYTES: usize = 8 << 20;
/// So many of the newest turns stay, however little happened in them.
const RECENT_TURNS: usize = 20;
/// The page's own outcome for a turn whose attached call has failed.
const TOOL_FAILED: &str = "tool_failed";
/// Caps the tools that are counted by name, since clients and models can invent any number of names.
const MAX_TOOLS: usize = 512;
const SHOWN_TOOLS: usize = 10;

#[derive(Serialize)]
struct Entry {
    number: u64,
    id: String,
    #[serde(serialize_with = "as_text")]
    time: Timestamp,
    protocol: &'static str,
    model: String,
    outcome: &'static str,
    error: Option<String>,
    status: Option<u16>,
    generations: u32,
    tokens: u64,
    prompt: PromptUse,
    ms: u64,
    attached: Vec<AttachedRun>,
    #[serde(serialize_with = "file_name")]
    recording: Option<Arc<RecordingFile>>,
    #[serde(flatten)]
    account: Account,
    #[serde(skip)]
    gravity: Gravity,
    #[serde(skip)]
    bytes: usize,
}

/// When room is short, the least grave turns go first.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Gravity {
    Uneventful,
    Changed,
    Failed,
}

struct Account {
    report: Report,
    is_observed: bool,
}

#[expect(clippy::ref_option, reason = "serde passes the field")]
fn file_name<S: Serializer>(file: &Option<Arc<RecordingFile>>, serializer: S) -> Result<S::Ok, S::Error> {
    file.as_ref().map(|file| &file.name).serialize(serializer)
}

fn as_text<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

impl Serialize for Account {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Told<'a> {
            edits: &'a [Change],
            drafted: &'a [Excerpt],
            delivered: &'a [Excerpt],
            story: Story<'a>,
            explanation: Option<String>,
        }
        let Self { report, is_observed } = self;
        let mut steps = report.account().map(|(step, _)| step);
        let drafted = steps.find(|step| step.error.is_none()).map_or(&[][..], |step| &step.calls.first);
        let explanation = report.explanation.as_ref().filter(|_| !is_observed).map(|it| excerpt(it, MAX_MESSAGE_CHARS));
        let story = if *is_observed { Story::of(report).observed() } else { Story::of(report) };
        Told { edits: &report.edits, drafted, delivered: &report.delivered.first, story, explanation }
            .serialize(serializer)
    }
}

/// The turns in which a tool's calls had a fault, by the worst that came of it. The order is that of gravity.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd, Serialize)]
struct Faults {
    failed: u64,
    retried: u64,
    repaired: u64,
}

impl Faults {
    /// `None` for a change that is no fault of the tool's calls.
    fn of(change: &Change, is_cut_off: bool) -> Option<Self> {
        let none = Self::default();
        match change.kind {
            "unchecked" => None,
            "failed" | "conflict" | "flagged" => Some(Self { failed: 1, ..none }),
            "call_dropped" => is_cut_off.then_some(Self { failed: 1, ..none }),
            "regenerated" => Some(Self { retried: 1, ..none }),
            _ => Some(Self { repaired: 1, ..none }),
        }
    }

    fn total(self) -> u64 {
        self.failed + self.retried + self.repaired
    }
}

pub(super) struct History {
    /// Tells this run of the proxy from the one before.
    run: u32,
    /// Oldest first. The newest has the number `total`.
    turns: VecDeque<Arc<Entry>>,
    bytes: usize,
    total: u64,
    outcomes: BTreeMap<&'static str, u64>,
    faults: HashMap<String, Faults>,
}

impl Default for History {
    fn default() -> Self {
        let (turns, outcomes, faults) = Default::default();
        Self { run: fastrand::u32(..), turns, bytes: 0, total: 0, outcomes, faults }
    }
}

/// The answer of `/tooljig/turns`.
#[derive(Serialize)]
pub(crate) struct Update {
    run: u32,
    total: u64,
    /// How many of the turns are still kept.
    kept: usize,
    /// Their numbers.
    numbers: Vec<u64>,
    /// Those of them whose recording could not be written, each with the reason.
    unrecorded: BTreeMap<u64, String>,
    outcomes: BTreeMap<&'static str, u64>,
    /// The tools that fail most, each with its turns that had any fault.
    tools: Vec<(String, u64)>,
    /// The same tools, with those turns told apart.
    faults: Vec<(String, Faults)>,
    running: Vec<RunningTurn>,
    #[serde(serialize_with = "each")]
    turns: Vec<Arc<Entry>>,
}

fn each<S: Serializer>(turns: &[Arc<Entry>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(turns.iter().map(Arc::as_ref))
}

impl Update {
    /// About how many bytes its turns have.
    pub(crate) fn size(&self) -> usize {
        self.turns.iter().map(|turn| turn.bytes).sum()
    }
}

impl History {
    pub(super) fn add(&mut self, record: &Record, time: Timestamp, recording: Option<Arc<RecordingFile>>) {
        let Record { report, .. } = record;
        self.total += 1;
        let has_failed_call = record.attached.iter().any(|call| call.error.is_some());
        let (outcome, gravity) = match record.outcome() {
            outcome if record.has_failed() => (outcome, Gravity::Failed),
            _ if has_failed_call => (TOOL_FAILED, Gravity::Failed),
            outcome if record.outcome_of_reply() == Outcome::Unchanged => (outcome, Gravity::Uneventful),
            outcome => (outcome, Gravity::Changed),
        };
        *self.outcomes.entry(outcome).or_default() += 1;
        let mut worst: BTreeMap<&str, Faults> = BTreeMap::new();
        for change in report.account().flat_map(|(_, changes)| changes) {
            if let Some((tool, fault)) = change.tool.as_deref().zip(Faults::of(change, report.is_cut_off)) {
                worst.entry(tool).and_modify(|worst| *worst = fault.max(*worst)).or_insert(fault);
            }
        }
        let failed_calls = record.attached.iter().filter(|call| call.error.is_some());
        worst.extend(failed_calls.map(|call| (call.tool.as_str(), Faults { failed: 1, ..Faults::default() })));
        for (tool, fault) in worst {
            self.count_fault(excerpt(tool, MAX_NAME_CHARS), fault);
        }

        let error = record.error().map(|error| excerpt(&error.message, MAX_MESSAGE_CHARS));
        let errors = record.attached.iter().map(|call| &call.error).chain([&error]).flatten().map(String::len);
        let bytes = size_of::<Entry>() + size_of_val(record.attached) + errors.sum::<usize>() + report.size();
        self.bytes += bytes;
        self.turns.push_back(Arc::new(Entry {
            number: self.total,
            id: record.id.to_owned(),
            time,
            protocol: record.protocol,
            model: excerpt(record.model, MAX_NAME_CHARS),
            outcome,
            error,
            status: record.error().map(|error| error.status.as_u16()),
            generations: report.attempts,
            tokens: record.tokens,
            prompt: record.prompt,
            ms: milliseconds(record.elapsed),
            attached: record.attached.to_vec(),
            recording,
            account: Account {
                report: report.without_feedback(),
                is_observed: matches!(record.ending, Ending::Observed),
            },
            gravity,
            bytes,
        }));
        while self.turns.len() > MAX_TURNS || self.bytes > MAX_BYTES {
            let older = || self.turns.iter().take(self.turns.len().saturating_sub(RECENT_TURNS));
            let oldest_of = |gravity| older().position(|turn| turn.gravity == gravity);
            let index = oldest_of(Gravity::Uneventful).or_else(|| oldest_of(Gravity::Changed)).unwrap_or(0);
            self.bytes -= self.turns.remove(index).map_or(self.bytes, |turn| turn.bytes);
        }
    }

    fn count_fault(&mut self, tool: String, Faults { failed, retried, repaired }: Faults) {
        if self.faults.len() >= MAX_TOOLS && !self.faults.contains_key(&tool) {
            let fewest = self.faults.values().map(|faults| faults.total()).min();
            self.faults.retain(|_, faults| Some(faults.total()) != fewest);
        }
        let sum = self.faults.entry(tool).or_default();
        *sum =
            Faults { failed: sum.failed + failed, retried: sum.retried + retried, repaired: sum.repaired + repaired };
    }

    pub(super) fn links_to(&self, name: &str) -> bool {
        self.turns.iter().any(|turn| turn.recording.as_ref().is_some_and(|file| file.name == name))
    }

    pub(super) fn since(&self, after: u64, running: Vec<RunningTurn>) -> Update {
        let mut faults: Vec<(&String, &Faults)> = self.faults.iter().collect();
        faults.sort_by_key(|&(tool, faults)| (Reverse(faults), tool));
        faults.truncate(SHOWN_TOOLS);
        let unrecorded = |turn: &Arc<Entry>| Some((turn.number, turn.recording.as_ref()?.failure.get()?.clone()));
        Update {
            run: self.run,
            total: self.total,
            kept: self.turns.len(),
            numbers: self.turns.iter().map(|turn| turn.number).collect(),
            unrecorded: self.turns.iter().filter_map(unrecorded).collect(),
            outcomes: self.outcomes.clone(),
            tools: faults.iter().map(|(tool, faults)| ((*tool).clone(), faults.total())).collect(),
            faults: faults.into_iter().map(|(tool, faults)| (tool.clone(), *faults)).collect(),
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

    #[test]
    fn old_turns_go_and_the_totals_stay() {
        let (mut history, report) = (History::default(), Report::default());
        let record = Record::bare("a", "chat", "m", Ending::Relayed, &report);
        for _ in 0..MAX_TURNS + 5 {
            history.add(&record, Timestamp::UNIX_EPOCH, None);
        }
        let since = |after| json!(history.since(after, Vec::new()));
        assert_eq!((&since(0)["turns"][0]["number"], &since(0)["outcomes"]), (&json!(6), &json!({"relayed": 205})));
        assert_eq!(since(204)["turns"].as_array().unwrap().len(), 1);
        assert_eq!(since(999)["turns"], json!([]));
    }

    #[test]
    fn a_failed_turn_outlasts_uneventful_ones_but_does_not_keep_new_ones_out() {
        let (mut history, report, error) = (History::default(), Report::default(), ApiError::bad_request("no"));
        let mut add = |ending, times| {
            let record = Record::bare("a", "chat", "m", ending, &report);
            (0..times).for_each(|_| history.add(&record, Timestamp::UNIX_EPOCH, None));
            history.since(0, Vec::new()).numbers
        };
        add(Ending::Refused(&error), 1);
        assert_eq!(add(Ending::Relayed, 299)[..2], [1, 102]);
        add(Ending::Refused(&error), 300);
        assert!(add(Ending::Relayed, 30).into_iter().rev().take(RECENT_TURNS).eq((611..=630).rev()));
    }

    #[test]
    fn a_flood_of_names_does_not_push_out_the_tool_that_fails_most() {
        let mut history = History::default();
        for name in ["edit".to_owned(), "edit".to_owned()].into_iter().chain((0..5000).map(|number| number.to_string()))
        {
            history.count_fault(name, Faults { failed: 1, ..Faults::default() });
        }
        assert!(history.faults.len() <= MAX_TOOLS);
        assert_eq!(history.faults["edit"].failed, 2);
    }
}
