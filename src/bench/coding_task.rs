//! A task for a coding agent whose files are in memory, and how tasks are read from TOML and JSON.

mod agent;
mod goal;
mod style;
#[cfg(test)]
mod tests;
mod workspace;

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(super) use agent::{TaskOutcome, TaskTrial, run};
use goal::{Goal, WantedChange};
use style::AgentName;

use super::CaseName;
use super::case::{Validators, validators};
use super::files::{for_each_object, read_text, typed};
use crate::json::FieldError;

const BUILT_IN: &str = include_str!("../../suite/tasks.toml");
const DEFAULT_REPLIES: u32 = 6;
const MAX_REPLIES: u32 = 100;
const MAX_FILE_BYTES: usize = 1 << 20;

/// The text of each file, by its path.
type FileTexts = IndexMap<String, String>;

pub(crate) struct CodingTask {
    pub(crate) name: CaseName,
    agent: AgentName,
    ask: String,
    files: FileTexts,
    /// What the agent has read before the model's first reply.
    read: Vec<String>,
    max_replies: u32,
    goal: Goal,
    validators: Validators,
}

/// A task as a file gives it.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct WrittenTask {
    id: String,
    #[serde(default)]
    category: String,
    #[serde(default)]
    agent: AgentName,
    ask: String,
    #[serde(default)]
    files: FileTexts,
    #[serde(default)]
    read: Vec<String>,
    #[serde(default)]
    changes: Vec<WantedChange>,
    answer: Option<Accepted>,
    max_replies: Option<u32>,
}

/// The texts that are right in one place.
#[derive(Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum Accepted {
    One(String),
    Any(Vec<String>),
}

impl Accepted {
    fn into_texts(self) -> Vec<String> {
        match self {
            Self::One(text) => vec![text],
            Self::Any(texts) => texts,
        }
    }
}

impl CodingTask {
    pub(crate) fn built_in() -> Result<Vec<Self>, String> {
        let mut tasks = Vec::new();
        add_toml(BUILT_IN, &mut tasks).map_err(|cause| format!("suite: {cause}"))?;
        Ok(tasks)
    }

    /// Each of `files` is TOML if it is named so, and otherwise JSON.
    pub(crate) fn read_all(files: &[PathBuf]) -> Result<Vec<Self>, String> {
        let mut tasks = Vec::new();
        for file in files {
            let (earlier, fault) = (tasks.len(), |cause: String| format!("{}: {cause}", file.display()));
            let is_toml = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
            let add = if is_toml { add_toml } else { add_json };
            read_text(file).and_then(|text| add(&text, &mut tasks)).map_err(fault)?;
            if tasks.len() == earlier {
                return Err(fault("has no tasks".to_owned()));
            }
        }
        Ok(tasks)
    }

    fn new(written: WrittenTask, earlier: &[Self]) -> Result<Self, FieldError> {
        let tools = written.agent.style().tools();
        let name = CaseName::new(written.id.clone(), written.category.clone(), &(&written, &tools, agent::INSTRUCTION));
        let WrittenTask { id, agent, ask, files, read, changes, answer, max_replies, .. } = written;
        if earlier.iter().any(|task| task.name.id == id) {
            return Err(FieldError::new("id", format!("an earlier task is also called `{id}`")));
        }
        if let Some((path, _)) = files.iter().find(|(_, text)| text.len() > MAX_FILE_BYTES) {
            return Err(FieldError::new("files", format!("`{path}` is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        if let Some(path) = read.iter().find(|path| !files.contains_key(*path)) {
            return Err(FieldError::new("read", format!("`{path}` is not among the task's files")));
        }
        let max_replies = max_replies.unwrap_or(DEFAULT_REPLIES);
        if !(1..=MAX_REPLIES).contains(&max_replies) {
            return Err(FieldError::new("max_replies", format!("expected 1 to {MAX_REPLIES}")));
        }
        let goal = Goal::new(&files, changes, answer.map(Accepted::into_texts).unwrap_or_default())?;
        Ok(Self { name, agent, ask, files, read, max_replies, goal, validators: validators(&tools)? })
    }

    pub(super) fn wants_change(&self) -> bool {
        self.goal.wants_change()
    }
}

fn add_toml(text: &str, tasks: &mut Vec<CodingTask>) -> Result<(), String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct TaskFile {
        #[serde(default)]
        task: Vec<toml::Spanned<WrittenTask>>,
    }
    // The files in a task must not depend on how an editor saved its line breaks.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let fault = |offset: usize, cause: &dyn std::fmt::Display| {
        format!("line {}: {cause}", text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1)
    };
    let document: TaskFile =
        toml::from_str(&text).map_err(|error| fault(error.span().unwrap_or_default().start, &error.message()))?;
    for written in document.task {
        let start = written.span().start;
        tasks.push(CodingTask::new(written.into_inner(), tasks).map_err(|error| fault(start, &error))?);
    }
    Ok(())
}

fn add_json(text: &str, tasks: &mut Vec<CodingTask>) -> Result<(), String> {
    for_each_object(text, |fields| {
        tasks.push(CodingTask::new(typed(&fields, "task")?, tasks)?);
        Ok(())
    })
}
