//! The figures of a run's tasks.

use serde::Serialize;

use super::{Comparison, Costs, Share, count};
use crate::bench::DIRECT;
use crate::bench::results::TaskRow;
use crate::bench::task::{TaskOutcome, TaskTrial};

#[derive(Debug, Serialize)]
pub(crate) struct TaskSummary {
    pub(crate) count: u32,
    #[serde(rename = "arms")]
    pub(crate) routes: Vec<TaskFigures>,
}

#[derive(Debug, Serialize)]
pub(crate) struct TaskFigures {
    pub(crate) name: String,
    pub(crate) finished: Share,
    /// Of the tasks that want a change.
    pub(in crate::bench) finished_changes: Share,
    /// Of the tasks that only ask.
    pub(in crate::bench) finished_questions: Share,
    pub(in crate::bench) damaged: Share,
    pub(in crate::bench) damaged_ids: Vec<String>,
    /// The tasks that want a change, and in which no file changed.
    pub(in crate::bench) untouched: u32,
    /// The unfinished or damaged tasks in which a reply was cut off.
    pub(in crate::bench) cut_off: u32,
    pub(in crate::bench) failed_calls: u32,
    #[serde(flatten)]
    pub(crate) against_direct: Comparison,
    #[serde(flatten)]
    pub(in crate::bench) costs: Costs,
}

impl TaskSummary {
    /// Each of `rows` has a trial for each of `routes`.
    pub(super) fn of(rows: &[&TaskRow], routes: &[&str]) -> Self {
        Self { count: count(rows), routes: routes.iter().map(|route| TaskFigures::of(rows, route)).collect() }
    }
}

impl TaskFigures {
    fn of(rows: &[&TaskRow], route: &str) -> Self {
        let all: Vec<(&TaskRow, &TaskTrial)> =
            rows.iter().filter_map(|row| Some((*row, row.trials.get(route)?))).collect();
        let trials = || all.iter().map(|(_, trial)| *trial);
        let is_finished = |trial: &TaskTrial| trial.outcome == TaskOutcome::Finished;
        let is_damaged = |trial: &TaskTrial| trial.outcome == TaskOutcome::Damaged;
        let finished_among = |wants_change: bool| {
            Share::of(all.iter().filter(|(row, _)| row.wants_change == wants_change).map(|(_, it)| is_finished(it)))
        };
        let pairs = all
            .iter()
            .map(|(row, trial)| (row.id.as_str(), row.trials.get(DIRECT).is_some_and(is_finished), is_finished(trial)));
        Self {
            name: route.to_owned(),
            finished: Share::of(trials().map(is_finished)),
            finished_changes: finished_among(true),
            finished_questions: finished_among(false),
            damaged: Share::of(trials().map(is_damaged)),
            damaged_ids: all.iter().filter(|(_, it)| is_damaged(it)).map(|(row, _)| row.id.clone()).collect(),
            untouched: all.iter().map(|(row, it)| u32::from(row.wants_change && it.changed.is_empty())).sum(),
            cut_off: trials().map(|it| u32::from(it.reply.cut_off && !is_finished(it))).sum(),
            failed_calls: trials().map(|it| it.failed_calls).fold(0, u32::saturating_add),
            against_direct: Comparison::of(route, pairs),
            costs: Costs::of(trials().map(|it| &it.reply)),
        }
    }
}
