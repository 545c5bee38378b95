//! Decides whether the proxy is worth keeping on for this model, or how many cases it would take to tell.

use serde::Serialize;

use super::statistics::{Estimate, count, gain};
use super::summary::BenchSummary;
use super::{DIRECT, amount};

/// A gain of fewer points than this is as good as none.
const SMALL_GAIN: f64 = 5.0;
/// Where the proxy is not ahead at all, it is enough to rule out this many points.
const LARGE_GAIN: f64 = 10.0;
/// Fewer wins fail the exact sign test even with no loss. The interval alone would take three of three.
const MIN_WINS: f64 = 6.0;
/// Four runs in five are luckier than one that is this many standard deviations off.
const BAD_LUCK: f64 = 0.8416;

#[derive(Debug, Serialize)]
pub(super) struct BenchVerdict {
    kind: VerdictKind,
    /// With too few cases, how many in all would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    cases_needed: Option<u32>,
    pub(super) sentence: String,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum VerdictKind {
    KeepItOn,
    NoGain,
    TooFewCases,
    /// The verdict depends on cases in which the routes differ, and that have no label yet.
    TooFewLabels,
}

impl BenchVerdict {
    /// The verdict on the route `proxy`, over cases and tasks together.
    pub(super) fn of(summary: &BenchSummary, proxy: &str) -> Self {
        // A case with no label is a tie where the routes agree. Where they differ, it may go either way.
        let (all, open) = (summary.scored() + summary.unlabelled.count, count(&summary.unlabelled.differing));
        let (won, lost) = summary.won_and_lost(proxy);
        let damaged = |route| summary.of_tasks(route).map_or(0, |figures| figures.damaged.count);
        let (damaged, damaged_direct) = (damaged(proxy), damaged(DIRECT));
        // Damage is worse than an unfinished task, so each task more that is damaged counts as a further loss.
        let harmed = (lost + damaged.saturating_sub(damaged_direct)).min(all - open - won);
        let [at_best, at_worst] = [(won + open, harmed), (won, harmed + open)]
            .map(|(won, harmed)| VerdictKind::of(won.into(), harmed.into(), all.into()));
        let kind = if at_best == at_worst { at_best } else { VerdictKind::TooFewLabels };
        let cases_needed = (kind == VerdictKind::TooFewCases).then(|| cases_needed(won, harmed, all));

        let ruling = match kind {
            VerdictKind::KeepItOn => "keep it on",
            VerdictKind::NoGain => "no gain for this model",
            VerdictKind::TooFewCases => "too few cases to tell",
            VerdictKind::TooFewLabels => "too few labels to tell",
        };
        let amount = amount((summary.cases + summary.unlabelled.count) as usize, summary.task_count() as usize);
        let damage = match summary.task_count() {
            0 => String::new(),
            _ => format!(", and damaged {damaged} against {damaged_direct} direct"),
        };
        let needed = cases_needed.map(|count| format!(" At these rates, about {count} would do.")).unwrap_or_default();
        let sentence = format!("Verdict: {ruling}, as {proxy} won {won} and lost {lost} of {amount}{damage}.{needed}");
        Self { kind, cases_needed, sentence }
    }
}

impl VerdictKind {
    fn of(won: f64, lost: f64, cases: f64) -> Self {
        let Estimate { value, low, high } = gain(won, lost, cases);
        if low > 0.0 && won >= MIN_WINS {
            Self::KeepItOn
        } else if high < if value > 0.0 { SMALL_GAIN } else { LARGE_GAIN } {
            Self::NoGain
        } else {
            Self::TooFewCases
        }
    }
}

/// The size of a run, in tens, that ends in a verdict four times in five if cases are won and lost at these rates.
fn cases_needed(won: u32, lost: u32, cases: u32) -> u32 {
    /// No rates need as many: the worst take about 13,000.
    const MAX_CASES: u32 = 100_000;
    let [win_rate, loss_rate] = [won, lost].map(|count| f64::from(count) / f64::from(cases));
    let net_rate = win_rate - loss_rate;
    let deviation = (win_rate + loss_rate - net_rate * net_rate).sqrt().max(f64::EPSILON);
    // The verdict on a typical run of `size` whose wins less losses are `luck` standard deviations above their mean.
    let verdict = |size: f64, luck: f64| {
        let shift = luck * size.sqrt() / deviation;
        let [won, lost] = [win_rate * (size + shift * (1.0 - net_rate)), loss_rate * (size - shift * (1.0 + net_rate))];
        VerdictKind::of(won.max(0.0), lost.max(0.0), size)
    };
    let is_enough = |size: &u32| {
        let size = f64::from(*size);
        verdict(size, -BAD_LUCK) == VerdictKind::KeepItOn || verdict(size, BAD_LUCK) == VerdictKind::NoGain
    };
    ((cases + 1).next_multiple_of(10)..MAX_CASES).step_by(10).find(is_enough).unwrap_or(MAX_CASES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(won: u32, lost: u32, cases: u32) -> VerdictKind {
        VerdictKind::of(won.into(), lost.into(), cases.into())
    }

    #[test]
    fn the_verdict_follows_the_interval_of_the_gain() {
        for (won, lost, cases, verdict) in [
            (1, 0, 3, VerdictKind::TooFewCases),
            (5, 0, 5, VerdictKind::TooFewCases),
            (0, 0, 10, VerdictKind::TooFewCases),
            (10, 5, 124, VerdictKind::TooFewCases),
            (6, 0, 6, VerdictKind::KeepItOn),
            (8, 0, 20, VerdictKind::KeepItOn),
            (12, 2, 124, VerdictKind::KeepItOn),
            (0, 0, 20, VerdictKind::NoGain),
            (3, 2, 124, VerdictKind::NoGain),
            (0, 6, 10, VerdictKind::NoGain),
        ] {
            assert_eq!(kind(won, lost, cases), verdict, "won {won} and lost {lost} of {cases}");
        }
    }

    /// Of 2,000 runs of `size` cases, drawn at the rates of a first run, how many in 100 end in a verdict.
    fn percent_decided((won, lost, cases): (u32, u32, u32), size: u32) -> usize {
        let mut random = fastrand::Rng::with_seed(1);
        let is_decided = |_: &u32| {
            let draws = (0..size).map(|_| random.u32(..cases));
            let (wins, changes) = draws.fold((0, 0), |(wins, changes), draw| {
                (wins + u32::from(draw < won), changes + u32::from(draw < won + lost))
            });
            kind(wins, changes - wins, size) != VerdictKind::TooFewCases
        };
        (0..2000).filter(is_decided).count() / 20
    }

    #[test]
    fn the_cases_needed_give_a_verdict_in_most_runs_and_half_as_many_do_not() {
        for run in [(1, 0, 3), (0, 0, 10), (2, 0, 20), (3, 1, 20), (0, 1, 10), (2, 2, 20), (10, 5, 124), (2, 1, 3)] {
            let needed = cases_needed(run.0, run.1, run.2);
            let [at_half, at_all] = [needed / 2, needed].map(|size| percent_decided(run, size));
            assert!(needed > run.2 && at_half < 75 && at_all >= 75, "{run:?} needs {needed}: {at_half}%, {at_all}%");
        }
        assert_eq!(cases_needed(3, 0, 3), 10);
    }
}
