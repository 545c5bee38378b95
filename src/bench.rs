//! The benchmark: the same cases and tasks by several routes to one model, scored from outside.
//!
//! It is a client like any other. It reaches the proxy over HTTP, and its scorer shares no code with repair.

mod advice;
mod case;
pub(crate) mod chart;
pub(crate) mod conclusion;
mod errors;
pub(crate) mod order;
mod reply;
mod results;
mod route;
mod score;
mod summary;
pub(crate) mod table;
mod task;
mod verdict;

pub(crate) use case::Case;
pub(crate) use results::{Results, RunSetup};
pub(crate) use route::{BenchRoute, ModelClient, RouteKind};
pub(crate) use summary::BenchSummary;
pub(crate) use task::CodingTask;

use crate::chat::ApiError;

/// The route that every other is compared with.
pub(crate) const DIRECT: &str = "direct";

/// What a run measures. A case is one reply, and a task is a whole run of a coding agent.
pub(crate) struct Suite {
    pub(crate) cases: Vec<Case>,
    pub(crate) tasks: Vec<CodingTask>,
}

/// Runs `case` by those of `routes` that `results` lacks, in their order, and returns whether there were any.
pub(crate) async fn run_case(
    client: &ModelClient,
    mut routes: Vec<&BenchRoute>,
    case: &Case,
    results: &mut Results,
) -> Result<bool, ApiError> {
    routes.retain(|route| results.reply(case, &route.name).is_none());
    for route in &routes {
        let reply = client.ask(&route.kind, case, results.reply(case, DIRECT)).await?;
        results.add(case, &route.name, reply);
    }
    Ok(!routes.is_empty())
}

/// Like [`run_case`], for a task.
pub(crate) async fn run_task(
    client: &ModelClient,
    mut routes: Vec<&BenchRoute>,
    task: &CodingTask,
    results: &mut Results,
) -> Result<bool, ApiError> {
    routes.retain(|route| results.task_trial(task, &route.name).is_none());
    for route in &routes {
        let trial = match (&route.kind, results.task_trial(task, DIRECT)) {
            // The agent already feeds errors back on the direct route.
            (RouteKind::Feedback, Some(direct)) => direct.clone(),
            (route, _) => task::run(client, route, task).await?,
        };
        results.add_task_trial(task, &route.name, trial);
    }
    Ok(!routes.is_empty())
}

/// As in "3 cases and 1 task". A kind of which there are none is left out.
pub(crate) fn amount(cases: usize, tasks: usize) -> String {
    let kinds = [(cases, "case"), (tasks, "task")].into_iter().filter(|(count, _)| *count > 0);
    kinds.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(" and ")
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
