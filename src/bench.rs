//! The benchmark: it sends the same cases and tasks to one model by several routes, and scores the replies.
//!
//! It is a client like any other. It reaches the proxy over HTTP, its scorer shares no code with repair, and nothing
//! that the proxy decided counts as a label.

mod case;
pub(crate) mod chart;
mod coding_task;
pub(crate) mod conclusion;
mod files;
pub(crate) mod labels;
mod reply;
mod results;
pub(crate) mod route;
mod score;
mod side_by_side;
mod statistics;
mod summary;
pub(crate) mod table;
mod verdict;

use serde::{Deserialize, Serialize};

pub(crate) use case::Case;
pub(crate) use coding_task::CodingTask;
pub(crate) use labels::Labels;
pub(crate) use results::{Results, RunSetup};
pub(crate) use route::{BenchRoute, ModelClient, RouteKind};
pub(crate) use side_by_side::SideBySide;
pub(crate) use summary::BenchSummary;

use crate::chat::ApiError;

/// The route that every other is compared with.
pub(crate) const DIRECT: &str = "direct";

/// What a run measures. A case is one reply, and a task is a whole run of a coding agent.
pub(crate) struct Suite {
    pub(crate) cases: Vec<Case>,
    pub(crate) tasks: Vec<CodingTask>,
}

/// The name of a case or a task, under which its results are stored.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct CaseName {
    id: String,
    pub(crate) category: String,
    /// A hash of its content, so that an edited case is not given the results of the old one.
    digest: String,
}

impl CaseName {
    fn new(id: String, category: String, content: &impl Serialize) -> Self {
        let digest = ring::digest::digest(&ring::digest::SHA256, &serde_json::to_vec(content).unwrap_or_default());
        let digest = digest.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes);
        Self { id, category, digest: format!("{digest:016x}") }
    }

    /// Equal for the same case, whatever its category.
    fn key(&self) -> (&str, &str) {
        (&self.id, &self.digest)
    }
}

/// Runs `case` by those of `routes` that `results` lacks, in their order, and returns whether there were any.
pub(crate) async fn run_case(
    client: &ModelClient,
    mut routes: Vec<&BenchRoute>,
    case: &Case,
    results: &mut Results,
) -> Result<bool, ApiError> {
    routes.retain(|route| results.cases.trial(&case.name, &route.name).is_none());
    for route in &routes {
        let reply = match (&route.kind, results.cases.trial(&case.name, DIRECT)) {
            (RouteKind::Feedback, Some(direct)) => client.feed_back(case, &direct.reply).await?,
            (kind, _) => client.reply(kind, &case.messages, &case.tools).await?,
        };
        results.cases.add(&case.name, &route.name, results::CaseTrial { score: None, reply: reply.abridged() });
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
    routes.retain(|route| results.tasks.trial(&task.name, &route.name).is_none());
    for route in &routes {
        let trial = match (&route.kind, results.tasks.trial(&task.name, DIRECT)) {
            // The agent already feeds errors back on the direct route.
            (RouteKind::Feedback, Some(direct)) => direct.clone(),
            (kind, _) => coding_task::run(client, kind, task).await?,
        };
        results.tasks.add(&task.name, &route.name, trial).wants_change = Some(task.wants_change());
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
