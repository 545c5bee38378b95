//! The results file. It is whole after every case and task, so a run can be stopped at any time and resumed.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::case::{Case, Expect};
use super::coding_task::TaskTrial;
use super::labels::Labels;
use super::reply::{BenchReply, ReplyAction};
use super::route::BenchRoute;
use super::score::Score;
use super::side_by_side::SideBySide;
use super::summary::BenchSummary;
use super::{CaseName, Suite, files};
use crate::json::Fields;

const FORMAT: &str = "tooljig-bench";
/// Raise it only together with a migration in [`Results::read`].
const VERSION: u32 = 1;

/// What must stay the same for replies to be comparable.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct RunSetup {
    pub(crate) server: String,
    pub(crate) model: String,
    pub(crate) max_tokens: u32,
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Results {
    /// The release that began the run.
    tooljig: String,
    #[serde(flatten)]
    pub(crate) setup: RunSetup,
    pub(crate) finished: bool,
    pub(super) cases: ResultRows<CaseTrial>,
    #[serde(default)]
    pub(super) tasks: ResultRows<TaskTrial>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct ResultRows<T>(Vec<ResultRow<T>>);

pub(super) type CaseRow = ResultRow<CaseTrial>;
pub(super) type TaskRow = ResultRow<TaskTrial>;

/// The results of one case or task.
#[derive(Debug, Deserialize, Serialize)]
pub(super) struct ResultRow<T> {
    #[serde(flatten)]
    pub(super) name: CaseName,
    /// Only a scored case has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) wants_call: Option<bool>,
    /// Only a task has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) wants_change: Option<bool>,
    /// By the name of the route.
    pub(super) trials: IndexMap<String, T>,
}

/// One case by one route.
#[derive(Debug, Deserialize, Serialize)]
pub(super) struct CaseTrial {
    /// `None` while the case has no label.
    #[serde(flatten)]
    pub(super) score: Option<Score>,
    #[serde(flatten)]
    pub(super) reply: BenchReply,
}

impl Results {
    pub(crate) fn new(setup: RunSetup) -> Self {
        let tooljig = env!("CARGO_PKG_VERSION").to_owned();
        Self { tooljig, setup, finished: false, cases: ResultRows::default(), tasks: ResultRows::default() }
    }

    /// `None` if there is nothing at `path` yet.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, String> {
        let text = files::read_saved(path)?;
        let head = Fields::parse(text.as_bytes()).unwrap_or_default();
        match (head.text("format").as_deref(), head.peek::<u32>("version")) {
            _ if text.is_empty() => Ok(None),
            (Some(FORMAT), Some(VERSION)) => serde_json::from_str(&text).map(Some).map_err(|error| error.to_string()),
            (Some(FORMAT), Some(other)) => {
                Err(format!("has version {other} of the format, and this tooljig reads {VERSION}"))
            }
            _ => Err("is not a results file of `tooljig bench`".to_owned()),
        }
    }

    pub(crate) fn save(&self, summary: &BenchSummary, path: &Path) -> io::Result<()> {
        #[derive(Serialize)]
        struct ResultsFile<'a> {
            format: &'static str,
            version: u32,
            summary: &'a BenchSummary,
            #[serde(flatten)]
            results: &'a Results,
        }
        let file = ResultsFile { format: FORMAT, version: VERSION, summary, results: self };
        let partial = path.with_added_extension("partial");
        std::fs::write(&partial, serde_json::to_string_pretty(&file)? + "\n")?;
        std::fs::rename(partial, path)
    }

    /// Scores every reply to the cases of `suite`, and sums up what all of `routes` have run, so that all figures are
    /// paired. A stored score is never trusted: labels change, and earlier releases had other rules.
    pub(crate) fn score(&mut self, suite: &Suite, routes: &[BenchRoute], labels: &Labels) -> BenchSummary {
        let cases: HashMap<&str, &Case> = suite.cases.iter().map(|case| (case.name.id.as_str(), case)).collect();
        for row in &mut self.cases.0 {
            let Some(case) = cases.get(row.name.id.as_str()) else { continue };
            let expect = if row.name.key() == case.name.key() {
                case.expect.clone().or_else(|| labels.expectation(&case.name, &row.actions(routes)))
            } else if case.needs_label() {
                // Earlier releases scored a recording by the proxy's own decisions.
                None
            } else {
                continue;
            };
            row.wants_call = expect.as_ref().map(Expect::wants_call);
            for trial in row.trials.values_mut() {
                trial.score = expect.as_ref().map(|expect| Score::of(case, expect, &trial.reply));
            }
        }
        let cases = self.cases.complete(suite.cases.iter().map(|case| &case.name), routes);
        BenchSummary::of(&cases, &self.tasks.complete(suite.tasks.iter().map(|task| &task.name), routes), routes)
    }

    /// The replies to `case`, if all of `routes` have run it and they differ.
    pub(crate) fn difference<'a>(&'a self, case: &'a Case, routes: &'a [BenchRoute]) -> Option<SideBySide<'a>> {
        let row = self.cases.find(&case.name).filter(|row| row.differs(routes))?;
        let trials = routes.iter().map(|route| Some((route.name.as_str(), row.trials.get(&route.name)?)));
        Some(SideBySide { case, trials: trials.collect::<Option<_>>()? })
    }
}

impl<T> Default for ResultRows<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ResultRows<T> {
    fn find(&self, name: &CaseName) -> Option<&ResultRow<T>> {
        self.0.iter().find(|row| row.name.key() == name.key())
    }

    pub(super) fn trial(&self, name: &CaseName, route: &str) -> Option<&T> {
        self.find(name)?.trials.get(route)
    }

    pub(super) fn add(&mut self, name: &CaseName, route: &str, trial: T) -> &mut ResultRow<T> {
        let index = self.0.iter().position(|row| row.name.key() == name.key()).unwrap_or_else(|| {
            self.0.push(ResultRow {
                name: name.clone(),
                wants_call: None,
                wants_change: None,
                trials: IndexMap::new(),
            });
            self.0.len() - 1
        });
        self.0[index].trials.insert(route.to_owned(), trial);
        &mut self.0[index]
    }

    /// The rows of `names` that have a trial for each of `routes`.
    fn complete<'a>(&self, names: impl Iterator<Item = &'a CaseName>, routes: &[BenchRoute]) -> Vec<&ResultRow<T>> {
        let keys: HashSet<_> = names.map(CaseName::key).collect();
        let rows = self.0.iter().filter(|row| keys.contains(&row.name.key()));
        rows.filter(|row| routes.iter().all(|route| row.trials.contains_key(&route.name))).collect()
    }
}

impl CaseRow {
    pub(super) fn is_scored(&self) -> bool {
        self.wants_call.is_some()
    }

    pub(super) fn differs(&self, routes: &[BenchRoute]) -> bool {
        self.actions(routes).array_windows().any(|[one, next]| !one.is_like(next))
    }

    fn actions(&self, routes: &[BenchRoute]) -> Vec<ReplyAction> {
        routes.iter().filter_map(|route| Some(self.trials.get(&route.name)?.reply.action())).collect()
    }
}
