//! The results file. It is whole after every case, so a run can be stopped at any time and resumed.

use std::io;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::reply::Reply;
use super::score::Score;
use super::summary::Summary;
use crate::json::Fields;

const FORMAT: &str = "tooljig-bench";
/// Raise it only together with a migration in [`Results::read`].
const VERSION: u32 = 1;

/// What must stay the same for replies to be comparable.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct Setup {
    pub(crate) server: String,
    pub(crate) model: String,
    pub(crate) max_tokens: u32,
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Results {
    /// The release that began the run.
    tooljig: String,
    #[serde(flatten)]
    pub(crate) setup: Setup,
    pub(crate) finished: bool,
    cases: Vec<Row>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Row {
    id: String,
    pub(super) category: String,
    digest: String,
    pub(super) wants_call: bool,
    /// By the name of the arm.
    pub(super) trials: IndexMap<String, Trial>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Trial {
    #[serde(flatten)]
    pub(super) score: Score,
    #[serde(flatten)]
    pub(super) reply: Reply,
}

impl Row {
    fn is_of(&self, case: &Case) -> bool {
        self.id == case.id && self.digest == case.digest
    }
}

impl Results {
    pub(crate) fn new(setup: Setup) -> Self {
        Self { tooljig: env!("CARGO_PKG_VERSION").to_owned(), setup, finished: false, cases: Vec::new() }
    }

    /// `None` if there is nothing at `path` yet.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, String> {
        let bytes = match std::fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            // Saving would put a file in the place of a device.
            Ok(metadata) if !metadata.is_file() => return Err("is not a plain file".to_owned()),
            _ => std::fs::read(path).map_err(|error| error.to_string())?,
        };
        let text = crate::encoding::decode(&bytes, None).map_err(|error| error.to_string())?;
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

    pub(crate) fn save(&self, summary: &Summary, path: &Path) -> io::Result<()> {
        #[derive(Serialize)]
        struct File<'a> {
            format: &'static str,
            version: u32,
            summary: &'a Summary,
            #[serde(flatten)]
            results: &'a Results,
        }
        let text = serde_json::to_string_pretty(&File { format: FORMAT, version: VERSION, summary, results: self })?;
        let partial = path.with_added_extension("partial");
        std::fs::write(&partial, text + "\n")?;
        std::fs::rename(partial, path)
    }

    pub(super) fn reply(&self, case: &Case, arm: &str) -> Option<&Reply> {
        Some(&self.cases.iter().find(|row| row.is_of(case))?.trials.get(arm)?.reply)
    }

    pub(super) fn add(&mut self, case: &Case, arm: &str, reply: Reply) {
        let trial = (arm.to_owned(), Trial { score: Score::of(case, &reply), reply });
        match self.cases.iter_mut().find(|row| row.is_of(case)) {
            Some(row) => row.trials.extend([trial]),
            None => self.cases.push(Row {
                id: case.id.clone(),
                category: case.category.clone(),
                digest: case.digest.clone(),
                wants_call: case.wants_call(),
                trials: [trial].into(),
            }),
        }
    }

    /// Over those of `cases` that every one of `arms` has run, so that all figures are paired.
    pub(crate) fn summarise(&self, cases: &[Case], arms: &[&str]) -> Summary {
        let digests: IndexMap<&str, &str> = cases.iter().map(|case| (case.id.as_str(), case.digest.as_str())).collect();
        let rows = self.cases.iter().filter(|row| digests.get(row.id.as_str()) == Some(&row.digest.as_str()));
        let rows: Vec<&Row> = rows.filter(|row| arms.iter().all(|arm| row.trials.contains_key(*arm))).collect();
        Summary::of(&rows, arms)
    }
}
