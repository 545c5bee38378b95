//! The results file. It is whole after every case and task, so a run can be stopped at any time and resumed.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Suite;
use super::case::Case;
use super::reply::BenchReply;
use super::route::BenchRoute;
use super::score::Score;
use super::summary::BenchSummary;
use super::task::{CodingTask, TaskTrial};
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
    cases: Vec<CaseRow>,
    /// Kept apart from the cases, whose readers know nothing of tasks.
    #[serde(default)]
    tasks: Vec<TaskRow>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct CaseRow {
    pub(super) id: String,
    pub(super) category: String,
    digest: String,
    pub(super) wants_call: bool,
    /// By the name of the route.
    pub(super) trials: IndexMap<String, CaseTrial>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct CaseTrial {
    #[serde(flatten)]
    pub(super) score: Score,
    #[serde(flatten)]
    pub(super) reply: BenchReply,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct TaskRow {
    pub(super) id: String,
    category: String,
    digest: String,
    pub(super) wants_change: bool,
    /// By the name of the route.
    pub(super) trials: IndexMap<String, TaskTrial>,
}

impl TaskRow {
    fn is_of(&self, task: &CodingTask) -> bool {
        self.id == task.id && self.digest == task.digest
    }
}

impl CaseRow {
    fn is_of(&self, case: &Case) -> bool {
        self.id == case.id && self.digest == case.digest
    }
}

impl Results {
    pub(crate) fn new(setup: RunSetup) -> Self {
        Self {
            tooljig: env!("CARGO_PKG_VERSION").to_owned(),
            setup,
            finished: false,
            cases: Vec::new(),
            tasks: Vec::new(),
        }
    }

    /// `None` if there is nothing at `path` yet.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, String> {
        let bytes = match std::fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            // Saving would put a file in the place of a device.
            Ok(metadata) if !metadata.is_file() => return Err("is not a plain file".to_owned()),
            _ => std::fs::read(path).map_err(|error| error.to_string())?,
        };
        let text = crate::text::encoding::decode(&bytes).map_err(|error| error.to_string())?;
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
        let text =
            serde_json::to_string_pretty(&ResultsFile { format: FORMAT, version: VERSION, summary, results: self })?;
        let partial = path.with_added_extension("partial");
        std::fs::write(&partial, text + "\n")?;
        std::fs::rename(partial, path)
    }

    pub(super) fn reply(&self, case: &Case, route: &str) -> Option<&BenchReply> {
        Some(&self.cases.iter().find(|row| row.is_of(case))?.trials.get(route)?.reply)
    }

    pub(super) fn add(&mut self, case: &Case, route: &str, reply: BenchReply) {
        let trial = (route.to_owned(), CaseTrial { score: Score::of(case, &reply), reply: reply.abridged() });
        match self.cases.iter_mut().find(|row| row.is_of(case)) {
            Some(row) => row.trials.extend([trial]),
            None => self.cases.push(CaseRow {
                id: case.id.clone(),
                category: case.category.clone(),
                digest: case.digest.clone(),
                wants_call: case.wants_call(),
                trials: [trial].into(),
            }),
        }
    }

    /// Scores the stored replies to `cases` again, since an earlier release may have scored them by other rules.
    pub(crate) fn rescore(&mut self, cases: &[Case]) {
        let cases = by_id(cases);
        for row in &mut self.cases {
            if let Some(case) = cases.get(row.id.as_str()).filter(|case| row.is_of(case)) {
                row.trials.values_mut().for_each(|trial| trial.score = Score::of(case, &trial.reply));
            }
        }
    }

    pub(super) fn task_trial(&self, task: &CodingTask, route: &str) -> Option<&TaskTrial> {
        self.tasks.iter().find(|row| row.is_of(task))?.trials.get(route)
    }

    pub(super) fn add_task_trial(&mut self, task: &CodingTask, route: &str, trial: TaskTrial) {
        let trial = (route.to_owned(), trial);
        match self.tasks.iter_mut().find(|row| row.is_of(task)) {
            Some(row) => row.trials.extend([trial]),
            None => self.tasks.push(TaskRow {
                id: task.id.clone(),
                category: task.category.clone(),
                digest: task.digest.clone(),
                wants_change: task.wants_change(),
                trials: [trial].into(),
            }),
        }
    }

    /// Over what every one of `routes` has run of `suite`, so that all figures are paired.
    pub(crate) fn summarise(&self, suite: &Suite, routes: &[BenchRoute]) -> BenchSummary {
        let cases = by_id(&suite.cases);
        let rows = self.cases.iter().filter(|row| cases.get(row.id.as_str()).is_some_and(|case| row.is_of(case)));
        let rows: Vec<&CaseRow> = rows.filter(|row| has_all(&row.trials, routes)).collect();
        let tasks = self.tasks.iter().filter(|row| suite.tasks.iter().any(|task| row.is_of(task)));
        let tasks: Vec<&TaskRow> = tasks.filter(|row| has_all(&row.trials, routes)).collect();
        BenchSummary::of(&rows, &tasks, routes)
    }
}

fn by_id(cases: &[Case]) -> HashMap<&str, &Case> {
    cases.iter().map(|case| (case.id.as_str(), case)).collect()
}

fn has_all<T>(trials: &IndexMap<String, T>, routes: &[BenchRoute]) -> bool {
    routes.iter().all(|route| trials.contains_key(&route.name))
}
