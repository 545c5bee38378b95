//! The last turns, for the live page. It is bounded, and it is only in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use jiff::Timestamp;
use serde::Serialize;

use super::{Record, milliseconds};
use crate::excerpt::excerpt;
use crate::json::{Fields, Raw, to_raw};
use crate::turn::{Change, Excerpt};

const MAX_TURNS: usize = 200;
const MAX_BYTES: usize = 8 << 20;
/// Caps the tools that are counted by name, since clients and models can invent any number of names.
const MAX_TOOLS: usize = 512;
const MAX_NAME_CHARS: usize = 128;
const MAX_MESSAGE_CHARS: usize = 2000;
const SHOWN_TOOLS: usize = 10;

#[derive(Serialize)]
struct Entry<'a> {
    number: u64,
    id: &'a str,
    time: String,
    protocol: &'a str,
    model: String,
    outcome: &'a str,
    error: Option<String>,
    generations: u32,
    tokens: u64,
    ms: u64,
    edits: &'a [Change],
    drafted: &'a [Excerpt],
    delivered: &'a [Excerpt],
}

#[derive(Default)]
pub(super) struct History {
    /// Oldest first. The newest has the number `total`.
    turns: VecDeque<Raw>,
    bytes: usize,
    total: u64,
    outcomes: BTreeMap<&'static str, u64>,
    /// For each tool, the turns in which a call to it had a fault.
    faults: HashMap<String, u64>,
}

impl History {
    pub(super) fn add(&mut self, record: &Record, time: Timestamp) {
        self.total += 1;
        *self.outcomes.entry(record.outcome()).or_default() += 1;
        let faulty: BTreeSet<&str> = record.report.edits.iter().filter_map(|change| change.tool.as_deref()).collect();
        for tool in faulty {
            self.count_fault(excerpt(tool, MAX_NAME_CHARS));
        }

        let turn = to_raw(&Entry {
            number: self.total,
            id: record.id,
            time: time.to_string(),
            protocol: record.protocol,
            model: excerpt(record.model, MAX_NAME_CHARS),
            outcome: record.outcome(),
            error: record.error().map(|error| excerpt(&error.message, MAX_MESSAGE_CHARS)),
            generations: record.report.attempts,
            tokens: record.tokens,
            ms: milliseconds(record.elapsed),
            edits: &record.report.edits,
            drafted: &record.report.drafted.first,
            delivered: &record.report.delivered.first,
        });
        self.bytes += turn.get().len();
        self.turns.push_back(turn);
        while self.turns.len() > MAX_TURNS || self.bytes > MAX_BYTES {
            self.bytes -= self.turns.pop_front().map_or(self.bytes, |oldest| oldest.get().len());
        }
    }

    fn count_fault(&mut self, tool: String) {
        if self.faults.len() >= MAX_TOOLS && !self.faults.contains_key(&tool) {
            let fewest = self.faults.values().copied().min();
            self.faults.retain(|_, count| Some(*count) != fewest);
        }
        *self.faults.entry(tool).or_default() += 1;
    }

    pub(super) fn since(&self, after: u64) -> Vec<u8> {
        let new = usize::try_from(self.total.saturating_sub(after)).unwrap_or(usize::MAX);
        let turns: Vec<&Raw> = self.turns.iter().skip(self.turns.len().saturating_sub(new)).collect();
        let mut tools: Vec<(&String, &u64)> = self.faults.iter().collect();
        tools.sort_by_key(|&(tool, count)| (std::cmp::Reverse(count), tool));
        tools.truncate(SHOWN_TOOLS);
        let totals = Fields::default().with("total", &self.total).with("outcomes", &self.outcomes);
        totals.with("tools", &tools).with("turns", &turns).to_bytes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;
    use crate::monitor::Ending;
    use crate::turn::Report;

    #[test]
    fn old_turns_go_and_the_totals_stay() {
        let (mut history, report) = (History::default(), Report::default());
        let record = Record {
            id: "a",
            protocol: "chat",
            model: "m",
            ending: Ending::Relayed,
            report: &report,
            tokens: 0,
            elapsed: Duration::ZERO,
            added: None,
        };
        for _ in 0..MAX_TURNS + 5 {
            history.add(&record, Timestamp::UNIX_EPOCH);
        }
        let since = |after| serde_json::from_slice::<Value>(&history.since(after)).unwrap();
        assert_eq!((&since(0)["turns"][0]["number"], &since(0)["outcomes"]), (&json!(6), &json!({"relayed": 205})));
        assert_eq!(since(204)["turns"].as_array().unwrap().len(), 1);
        assert_eq!(since(999)["turns"], json!([]));
    }

    #[test]
    fn a_flood_of_names_does_not_push_out_the_tool_that_fails_most() {
        let mut history = History::default();
        for name in ["edit".to_owned(), "edit".to_owned()].into_iter().chain((0..5000).map(|number| number.to_string()))
        {
            history.count_fault(name);
        }
        assert!(history.faults.len() <= MAX_TOOLS);
        assert_eq!(history.faults["edit"], 2);
    }
}
