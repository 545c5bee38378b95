//! The flags that say which cases and tasks are run.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::bench::{Case, CodingTask, Suite};
use crate::cli::Failure;
use crate::schema::listing;

#[derive(clap::Args)]
pub(super) struct SelectionFlags {
    /// Run cases of one reply each: from files in tooljig's format or BFCL's, from recordings or a folder of them, or
    /// else the built-in ones
    #[arg(long, value_name = "FILE", num_args = 0..)]
    cases: Option<Vec<PathBuf>>,

    /// Run coding tasks of several steps: from TOML or JSON files, or else the built-in ones. With neither flag, all
    /// built-in cases and tasks are run
    #[arg(long, value_name = "FILE", num_args = 0..)]
    tasks: Option<Vec<PathBuf>>,

    /// Only the cases and tasks of these categories
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    category: Vec<String>,

    /// Only the first so many. Cases come before tasks, and the built-in ones take turns by category
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
}

impl SelectionFlags {
    pub(super) fn suite(&self) -> Result<Suite, Failure> {
        let mut cases = match (self.cases.as_deref(), &self.tasks) {
            (Some([]), _) | (None, None) => Case::built_in()?,
            (files, _) => Case::read_all(files.unwrap_or_default())?,
        };
        let mut tasks = match (self.tasks.as_deref(), &self.cases) {
            (Some([]), _) | (None, None) => CodingTask::built_in()?,
            (files, _) => CodingTask::read_all(files.unwrap_or_default())?,
        };
        let known: BTreeSet<&String> =
            cases.iter().map(|case| &case.name.category).chain(tasks.iter().map(|task| &task.name.category)).collect();
        if let Some(unknown) = self.category.iter().find(|name| !known.contains(name)) {
            return Err(format!("no case has the category `{unknown}`; there are {}", listing(known)).into());
        }
        let is_wanted = |category: &String| self.category.is_empty() || self.category.contains(category);
        cases.retain(|case| is_wanted(&case.name.category));
        tasks.retain(|task| is_wanted(&task.name.category));

        let limit = self.limit.map_or(usize::MAX, NonZeroUsize::get);
        cases.truncate(limit);
        tasks.truncate(limit - cases.len());
        Ok(Suite { cases, tasks })
    }
}
