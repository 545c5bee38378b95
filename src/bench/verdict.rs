//! Whether the proxy is worth keeping on for this model, in one sentence.

use serde::Serialize;

use super::summary::{BenchSummary, Estimate, gain};
use super::{DIRECT, amount};

/// A gain of fewer points than this is as good as none.
const SMALL_GAIN: f64 = 5.0;
/// Where the proxy is not ahead at all, it is enough to rule out this many points.
const LARGE_GAIN: f64 = 10.0;

#[derive(Debug, Serialize)]
pub(super) struct BenchVerdict {
    kind: VerdictKind,
    pub(super) sentence: String,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum VerdictKind {
    KeepItOn,
    NoGain,
    TooFewCases,
}

impl BenchVerdict {
    /// On the route `proxy`, over cases and tasks together.
    pub(super) fn of(summary: &BenchSummary, proxy: &str) -> Self {
        let (won, lost) = summary.won_and_lost(proxy);
        let damaged = |route| summary.of_tasks(route).map_or(0, |figures| figures.damaged.count);
        let (damaged, damaged_direct) = (damaged(proxy), damaged(DIRECT));
        let all = summary.cases + summary.task_count();
        // Damage is worse than an unfinished task, so each task more that is damaged counts as a further loss.
        let harmed = (lost + damaged.saturating_sub(damaged_direct)).min(all - won);
        let kind = VerdictKind::of(gain(won, harmed, all));

        let ruling = match kind {
            VerdictKind::KeepItOn => "keep it on",
            VerdictKind::NoGain => "no gain for this model",
            VerdictKind::TooFewCases => "too few cases to tell",
        };
        let damage = match summary.task_count() {
            0 => String::new(),
            _ => format!(", and damaged {damaged} against {damaged_direct} direct"),
        };
        let amount = amount(summary.cases as usize, summary.task_count() as usize);
        Self { kind, sentence: format!("Verdict: {ruling}, as {proxy} won {won} and lost {lost} of {amount}{damage}.") }
    }
}

impl VerdictKind {
    fn of(Estimate { value, low, high }: Estimate) -> Self {
        if low > 0.0 {
            Self::KeepItOn
        } else if high < if value > 0.0 { SMALL_GAIN } else { LARGE_GAIN } {
            Self::NoGain
        } else {
            Self::TooFewCases
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_follows_the_interval_of_the_gain() {
        for (won, lost, cases, kind) in [
            (1, 0, 3, VerdictKind::TooFewCases),
            (0, 0, 10, VerdictKind::TooFewCases),
            (10, 5, 124, VerdictKind::TooFewCases),
            (8, 0, 20, VerdictKind::KeepItOn),
            (12, 2, 124, VerdictKind::KeepItOn),
            (0, 0, 20, VerdictKind::NoGain),
            (3, 2, 124, VerdictKind::NoGain),
            (0, 6, 10, VerdictKind::NoGain),
        ] {
            assert_eq!(VerdictKind::of(gain(won, lost, cases)), kind, "won {won} and lost {lost} of {cases}");
        }
    }
}
