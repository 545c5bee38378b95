//! The figures of a run.

mod estimate;
mod tasks;

use std::collections::BTreeMap;

use serde::Serialize;

pub(super) use estimate::{Estimate, Share, gain};
use estimate::{count, mean};
pub(super) use tasks::{TaskFigures, TaskSummary};

use super::DIRECT;
use super::errors::{self, ErrorCount};
use super::reply::BenchReply;
use super::results::{CaseRow, CaseTrial, TaskRow};
use super::route::BenchRoute;
use super::score::ScoredFault;
use super::verdict::BenchVerdict;

#[derive(Debug, Serialize)]
pub(crate) struct BenchSummary {
    pub(crate) cases: u32,
    /// The figures of the cases.
    #[serde(rename = "arms")]
    pub(crate) routes: Vec<CaseFigures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tasks: Option<TaskSummary>,
    pub(super) errors: Vec<ErrorCount>,
    /// On the first proxy.
    pub(super) verdict: Option<BenchVerdict>,
}

#[derive(Debug, Serialize)]
pub(crate) struct CaseFigures {
    pub(crate) name: String,
    pub(crate) right: Share,
    /// Of the cases that want a call.
    pub(super) right_calls: Share,
    /// Of the cases that want no call.
    pub(super) right_refusals: Share,
    /// Of the replies that have a call.
    pub(super) valid: Share,
    /// The cases in which a valid call was delivered for a request that none can express.
    #[serde(rename = "bent")]
    pub(super) changed_to_fit: u32,
    /// The cases that want a call, and in which the proxy gave up for lack of a valid one.
    pub(super) failed_turns: u32,
    #[serde(flatten)]
    pub(crate) against_direct: Comparison,
    /// In how many cases each occurs.
    pub(super) faults: BTreeMap<ScoredFault, u32>,
    pub(super) categories: BTreeMap<String, Share>,
    #[serde(flatten)]
    pub(super) costs: Costs,
}

#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    pub(super) won: u32,
    pub(super) lost: u32,
    /// Points above direct.
    pub(crate) gain: Estimate,
    pub(super) ids: Ids,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Ids {
    pub(super) won: Vec<String>,
    pub(super) lost: Vec<String>,
    pub(super) still_wrong: Vec<String>,
}

/// The means for one case or task. Errors are left out, since they do not say what they cost.
#[derive(Debug, Serialize)]
pub(super) struct Costs {
    /// Whether there was anything but errors.
    #[serde(skip)]
    pub(super) are_known: bool,
    pub(super) generations: Estimate,
    pub(super) prompt_tokens: Estimate,
    pub(super) completion_tokens: Estimate,
    pub(super) seconds: Estimate,
}

impl BenchSummary {
    /// Each row has a trial for each of `routes`.
    pub(super) fn of(cases: &[&CaseRow], tasks: &[&TaskRow], routes: &[BenchRoute]) -> Self {
        let names: Vec<&str> = routes.iter().map(|route| route.name.as_str()).collect();
        let replies = names.iter().flat_map(|&route| {
            let to_cases = cases.iter().filter_map(move |row| Some(&row.trials.get(route)?.reply));
            let to_tasks = tasks.iter().filter_map(move |row| Some(&row.trials.get(route)?.reply));
            to_cases.chain(to_tasks).map(move |reply| (route, reply))
        });
        let mut summary = Self {
            cases: count(cases),
            routes: names.iter().map(|route| CaseFigures::of(cases, route)).collect(),
            tasks: (!tasks.is_empty()).then(|| TaskSummary::of(tasks, &names)),
            errors: errors::distinct(replies),
            verdict: None,
        };
        summary.verdict =
            routes.iter().find(|route| route.is_proxy()).map(|proxy| BenchVerdict::of(&summary, &proxy.name));
        summary
    }

    pub(crate) fn task_count(&self) -> u32 {
        self.tasks.as_ref().map_or(0, |tasks| tasks.count)
    }

    /// `None` if no case was run.
    pub(crate) fn of_cases(&self, route: &str) -> Option<&CaseFigures> {
        self.routes.iter().find(|figures| figures.name == route).filter(|_| self.cases > 0)
    }

    /// `None` if no task was run.
    pub(crate) fn of_tasks(&self, route: &str) -> Option<&TaskFigures> {
        self.tasks.as_ref()?.routes.iter().find(|figures| figures.name == route)
    }

    /// Over cases and tasks together.
    pub(super) fn won_and_lost(&self, route: &str) -> (u32, u32) {
        let both =
            [self.of_cases(route).map(|it| &it.against_direct), self.of_tasks(route).map(|it| &it.against_direct)];
        both.into_iter().flatten().fold((0, 0), |(won, lost), it| (won + it.won, lost + it.lost))
    }
}

impl CaseFigures {
    fn of(rows: &[&CaseRow], route: &str) -> Self {
        let trials: Vec<(&CaseRow, &CaseTrial)> =
            rows.iter().filter_map(|row| Some((*row, row.trials.get(route)?))).collect();
        let right_among = |keep: &dyn Fn(&CaseRow) -> bool| {
            Share::of(trials.iter().filter(|(row, _)| keep(row)).map(|(_, trial)| trial.score.right))
        };
        let was_right = |row: &CaseRow| row.trials.get(DIRECT).is_some_and(|direct| direct.score.right);
        let pairs = trials.iter().map(|(row, trial)| (row.id.as_str(), was_right(row), trial.score.right));

        let (mut faults, mut categories) = (BTreeMap::new(), BTreeMap::new());
        for (CaseRow { category, .. }, trial) in &trials {
            for fault in &trial.score.faults {
                *faults.entry(*fault).or_default() += 1;
            }
            categories.entry(category.clone()).or_insert_with(|| right_among(&|row| row.category == *category));
        }
        Self {
            name: route.to_owned(),
            right: right_among(&|_| true),
            right_calls: right_among(&|row| row.wants_call),
            right_refusals: right_among(&|row| !row.wants_call),
            valid: Share::of(trials.iter().filter(|(_, it)| !it.reply.calls.is_empty()).map(|(_, it)| it.score.valid)),
            changed_to_fit: faults.get(&ScoredFault::ChangedToFit).copied().unwrap_or(0),
            failed_turns: trials.iter().map(|(row, it)| u32::from(row.wants_call && it.reply.is_failed_turn())).sum(),
            against_direct: Comparison::of(route, pairs),
            faults,
            categories,
            costs: Costs::of(trials.iter().map(|(_, trial)| &trial.reply)),
        }
    }
}

impl Comparison {
    /// Each of `pairs` is an id, whether direct was right, and whether `route` was.
    fn of<'a>(route: &str, pairs: impl Iterator<Item = (&'a str, bool, bool)>) -> Self {
        let (mut ids, mut all) = (Ids::default(), 0);
        for (id, was_right, is_right) in pairs {
            all += 1;
            match (was_right, is_right) {
                (false, true) => ids.won.push(id.to_owned()),
                (true, false) => ids.lost.push(id.to_owned()),
                (false, false) => ids.still_wrong.push(id.to_owned()),
                (true, true) => {}
            }
        }
        let (won, lost) = (count(&ids.won), count(&ids.lost));
        Self { won, lost, gain: if route == DIRECT { Estimate::default() } else { gain(won, lost, all) }, ids }
    }
}

impl Costs {
    fn of<'a>(replies: impl Iterator<Item = &'a BenchReply>) -> Self {
        let replies: Vec<&BenchReply> = replies.filter(|reply| reply.error.is_none()).collect();
        let mean = |cost: fn(&BenchReply) -> f64| mean(&replies.iter().copied().map(cost).collect::<Vec<_>>());
        Self {
            are_known: !replies.is_empty(),
            generations: mean(|reply| reply.generations.into()),
            prompt_tokens: mean(|reply| reply.prompt_tokens.into()),
            completion_tokens: mean(|reply| reply.completion_tokens.into()),
            seconds: mean(|reply| reply.seconds),
        }
    }
}
