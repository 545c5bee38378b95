//! The figures of a run, as the table shows them and the results file stores them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::DIRECT;
use super::coding_task::{TaskOutcome, TaskTrial};
use super::reply::BenchReply;
use super::results::{CaseRow, CaseTrial, TaskRow};
use super::route::BenchRoute;
use super::score::{Score, ScoredFault};
use super::statistics::{Estimate, Share, count, gain, mean};
use super::verdict::BenchVerdict;

#[derive(Debug, Serialize)]
pub(crate) struct BenchSummary {
    /// How many cases were scored.
    pub(crate) cases: u32,
    pub(crate) unlabelled: Unlabelled,
    /// The figures of the cases.
    #[serde(rename = "arms")]
    pub(crate) routes: Vec<CaseFigures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tasks: Option<TaskSummary>,
    pub(super) errors: Vec<ErrorCount>,
    /// The verdict on the first proxy. There is none if nothing was scored.
    pub(super) verdict: Option<BenchVerdict>,
}

/// The cases that have no expected call and no label, and so count in no figure.
#[derive(Debug, Serialize)]
pub(crate) struct Unlabelled {
    pub(crate) count: u32,
    /// The ids of those in which the routes differ.
    pub(crate) differing: Vec<String>,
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
    pub(super) finished_changes: Share,
    /// Of the tasks that only ask.
    pub(super) finished_questions: Share,
    pub(super) damaged: Share,
    pub(super) damaged_ids: Vec<String>,
    /// The tasks that want a change, and in which no file changed.
    pub(super) untouched: u32,
    /// The unfinished or damaged tasks in which a reply was cut off.
    pub(super) cut_off: u32,
    pub(super) failed_calls: u32,
    #[serde(flatten)]
    pub(crate) against_direct: Comparison,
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

#[derive(Debug, Serialize)]
pub(super) struct ErrorCount {
    pub(super) status: String,
    pub(super) message: String,
    /// How often each route got it.
    #[serde(rename = "arms")]
    pub(super) routes: IndexMap<String, usize>,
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
        let (scored, unlabelled): (Vec<&CaseRow>, Vec<&CaseRow>) = cases.iter().partition(|row| row.is_scored());
        let differing = unlabelled.iter().filter(|row| row.differs(routes)).map(|row| row.name.id.clone());
        let task_figures = names.iter().map(|route| TaskFigures::of(tasks, route));
        let mut summary = Self {
            cases: count(&scored),
            unlabelled: Unlabelled { count: count(&unlabelled), differing: differing.collect() },
            routes: names.iter().map(|route| CaseFigures::of(&scored, route)).collect(),
            tasks: (!tasks.is_empty()).then(|| TaskSummary { count: count(tasks), routes: task_figures.collect() }),
            errors: distinct_errors(replies),
            verdict: None,
        };
        let proxy = routes.iter().find(|route| route.is_proxy()).filter(|_| summary.scored() > 0);
        summary.verdict = proxy.map(|proxy| BenchVerdict::of(&summary, &proxy.name));
        summary
    }

    /// How many cases and tasks were scored.
    pub(crate) fn scored(&self) -> u32 {
        self.cases + self.task_count()
    }

    pub(crate) fn task_count(&self) -> u32 {
        self.tasks.as_ref().map_or(0, |tasks| tasks.count)
    }

    /// `None` if no case was scored.
    pub(crate) fn of_cases(&self, route: &str) -> Option<&CaseFigures> {
        self.routes.iter().find(|figures| figures.name == route).filter(|_| self.cases > 0)
    }

    /// `None` if no task was run.
    pub(crate) fn of_tasks(&self, route: &str) -> Option<&TaskFigures> {
        self.tasks.as_ref()?.routes.iter().find(|figures| figures.name == route)
    }

    /// How many cases and tasks `route` won and lost against direct.
    pub(super) fn won_and_lost(&self, route: &str) -> (u32, u32) {
        let both =
            [self.of_cases(route).map(|it| &it.against_direct), self.of_tasks(route).map(|it| &it.against_direct)];
        both.into_iter().flatten().fold((0, 0), |(won, lost), it| (won + it.won, lost + it.lost))
    }
}

impl CaseFigures {
    fn of(rows: &[&CaseRow], route: &str) -> Self {
        let trials = rows.iter().filter_map(|row| {
            let CaseTrial { score, reply } = row.trials.get(route)?;
            Some((*row, score.as_ref()?, reply))
        });
        let trials: Vec<(&CaseRow, &Score, &BenchReply)> = trials.collect();
        let right_among = |keep: &dyn Fn(&CaseRow) -> bool| {
            Share::of(trials.iter().filter(|(row, ..)| keep(row)).map(|(_, score, _)| score.right))
        };
        let was_right =
            |row: &CaseRow| row.trials.get(DIRECT).and_then(|it| it.score.as_ref()).is_some_and(|it| it.right);
        let pairs = trials.iter().map(|(row, score, _)| (row.name.id.as_str(), was_right(row), score.right));
        let wants_call = |row: &CaseRow| row.wants_call == Some(true);

        let (mut faults, mut categories) = (BTreeMap::new(), BTreeMap::new());
        for (row, score, _) in &trials {
            for fault in &score.faults {
                *faults.entry(*fault).or_default() += 1;
            }
            let category = &row.name.category;
            categories.entry(category.clone()).or_insert_with(|| right_among(&|row| row.name.category == *category));
        }
        Self {
            name: route.to_owned(),
            right: right_among(&|_| true),
            right_calls: right_among(&wants_call),
            right_refusals: right_among(&|row| !wants_call(row)),
            valid: Share::of(trials.iter().filter(|(.., reply)| !reply.calls.is_empty()).map(|(_, it, _)| it.valid)),
            changed_to_fit: faults.get(&ScoredFault::ChangedToFit).copied().unwrap_or(0),
            failed_turns: trials.iter().map(|(row, _, it)| u32::from(wants_call(row) && it.is_failed_turn())).sum(),
            against_direct: Comparison::of(route, pairs),
            faults,
            categories,
            costs: Costs::of(trials.iter().map(|(.., reply)| *reply)),
        }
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
            Share::of(
                all.iter().filter(|(row, _)| row.wants_change == Some(wants_change)).map(|(_, it)| is_finished(it)),
            )
        };
        let pairs = all.iter().map(|(row, trial)| {
            (row.name.id.as_str(), row.trials.get(DIRECT).is_some_and(is_finished), is_finished(trial))
        });
        Self {
            name: route.to_owned(),
            finished: Share::of(trials().map(is_finished)),
            finished_changes: finished_among(true),
            finished_questions: finished_among(false),
            damaged: Share::of(trials().map(is_damaged)),
            damaged_ids: all.iter().filter(|(_, it)| is_damaged(it)).map(|(row, _)| row.name.id.clone()).collect(),
            untouched: all
                .iter()
                .map(|(row, it)| u32::from(row.wants_change == Some(true) && it.changed.is_empty()))
                .sum(),
            cut_off: trials().map(|it| u32::from(it.reply.cut_off && !is_finished(it))).sum(),
            failed_calls: trials().map(|it| it.failed_calls).fold(0, u32::saturating_add),
            against_direct: Comparison::of(route, pairs),
            costs: Costs::of(trials().map(|it| &it.reply)),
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
        Self {
            won,
            lost,
            gain: if route == DIRECT { Estimate::default() } else { gain(won.into(), lost.into(), all.into()) },
            ids,
        }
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

/// The messages of the error replies, the most frequent first, without the proxy's explanations of failed turns.
/// Messages that differ only in numbers, such as the length of the prompt, count as one.
fn distinct_errors<'a>(replies: impl Iterator<Item = (&'a str, &'a BenchReply)>) -> Vec<ErrorCount> {
    let mut errors: IndexMap<String, ErrorCount> = IndexMap::new();
    for (route, reply) in replies.filter(|(_, reply)| !reply.is_failed_turn()) {
        let Some((status, message)) = reply.status_and_message() else { continue };
        let error = errors.entry(message.replace(|it: char| it.is_ascii_digit(), ""));
        let error = error.or_insert_with(|| ErrorCount { status: status.to_owned(), message, routes: IndexMap::new() });
        *error.routes.entry(route.to_owned()).or_default() += 1;
    }
    let mut errors: Vec<ErrorCount> = errors.into_values().collect();
    errors.sort_by_key(|error| Reverse(error.routes.values().sum::<usize>()));
    errors
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_is_found_in_each_shape_and_counted_once() {
        let replies = [
            ("direct", "502 <html>Bad gateway"),
            ("direct", r#"400 {"error": "9000 tokens are too many"}"#),
            ("tooljig", r#"400 {"error": {"message": "812 tokens are too many"}}"#),
            ("tooljig", r#"400 {"error": {"message": "no valid call", "code": "tool_call_invalid"}}"#),
        ];
        let replies = replies
            .map(|(route, error)| (route, BenchReply { error: Some(error.to_owned()), ..BenchReply::default() }));
        assert_eq!(
            json!(distinct_errors(replies.iter().map(|(route, reply)| (*route, reply)))),
            json!([
                {"status": "400", "message": "9000 tokens are too many", "arms": {"direct": 1, "tooljig": 1}},
                {"status": "502", "message": "<html>Bad gateway", "arms": {"direct": 1}},
            ])
        );
    }
}
