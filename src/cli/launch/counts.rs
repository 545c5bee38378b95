//! What the proxy did while the agent ran, from the difference of its metrics.

use std::fmt;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TurnCounts {
    calls: u64,
    /// The rest count turns, each by the most that it needed.
    repairs: u64,
    retries: u64,
    conflicts: u64,
    pub(super) failures: u64,
}

impl TurnCounts {
    /// From the text of `/tooljig/metrics` at two times.
    pub(super) fn between(before: &str, after: &str) -> Self {
        let rise = |series: &str| sum(after, series).saturating_sub(sum(before, series));
        let turns = |outcome: &str| rise(&format!("outcome=\"{outcome}\""));
        Self {
            calls: rise("tooljig_calls_total"),
            repairs: turns("repaired"),
            retries: turns("regenerated"),
            conflicts: turns("conflict"),
            failures: ["failed", "refused", "upstream_error"].into_iter().map(turns).sum(),
        }
    }
}

/// Of the samples whose name and labels contain `part`.
fn sum(metrics: &str, part: &str) -> u64 {
    let samples = metrics.lines().filter_map(|line| line.rsplit_once(' ')).filter(|(series, _)| series.contains(part));
    samples.filter_map(|(_, count)| count.parse().ok()).fold(0, u64::saturating_add)
}

impl fmt::Display for TurnCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.calls, "call", "calls"),
            (self.repairs, "repair", "repairs"),
            (self.retries, "retry", "retries"),
            (self.conflicts, "conflict", "conflicts"),
        ];
        let counts = counts.into_iter().chain((self.failures > 0).then_some((self.failures, "failure", "failures")));
        let words = counts.map(|(count, one, many)| format!("{count} {}", if count == 1 { one } else { many }));
        f.write_str(&words.collect::<Vec<_>>().join(", "))
    }
}
