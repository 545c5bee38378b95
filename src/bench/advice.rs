//! The flags that would help, from what went wrong in a run.

use super::score::ScoredFault;
use super::summary::{BenchSummary, CaseFigures};
use super::{amount, counted};

/// One line for each flag. `proxies` are the names of those routes: the main one, and then those of `--with`.
pub(super) fn flags(summary: &BenchSummary, proxies: &[&str], max_tokens: u32) -> Vec<String> {
    let Some((proxy, others)) = proxies.split_first() else { return Vec::new() };
    let measured = others.iter().filter_map(|other| does_better(summary, other, proxy));
    let unmeasured = remedies(summary, proxy).filter(|(flags, _)| !others.iter().any(|other| other.contains(flags)));
    let unmeasured = unmeasured.map(|(flags, reason)| format!("{flags}: {reason}. Measure it with --with='{flags}'."));
    more_tokens(summary, max_tokens).into_iter().chain(measured).chain(unmeasured).collect()
}

fn cases_with(fault: ScoredFault, figures: &CaseFigures) -> u32 {
    figures.faults.get(&fault).copied().unwrap_or(0)
}

fn more_tokens(summary: &BenchSummary, max_tokens: u32) -> Option<String> {
    let cases = summary.routes.iter().map(|route| cases_with(ScoredFault::CutOff, route)).max().unwrap_or(0);
    let tasks = summary.tasks.iter().flat_map(|tasks| &tasks.routes).map(|route| route.cut_off).max().unwrap_or(0);
    let (more, amount) = (max_tokens.saturating_mul(4), amount(cases as usize, tasks as usize));
    (cases + tasks > 0).then(|| format!("bench --max-tokens {more}: the limit of {max_tokens} cut off {amount}."))
}

fn does_better(summary: &BenchSummary, other: &str, proxy: &str) -> Option<String> {
    let net = |route| {
        let (won, lost) = summary.won_and_lost(route);
        i64::from(won) - i64::from(lost)
    };
    let damaged = |route| summary.of_tasks(route).map_or(0, |figures| i64::from(figures.damaged.count));
    let (ahead, more_damaged) = (net(other) - net(proxy), (damaged(other) - damaged(proxy)).max(0));
    let cost = if more_damaged > 0 { format!(", but damaged {more_damaged} more") } else { String::new() };
    (ahead > more_damaged).then(|| format!("{other}: it got {ahead} more right than {proxy}{cost}."))
}

/// Flags of `serve` that aim at a fault which the proxy still has, each with that fault.
fn remedies(summary: &BenchSummary, proxy: &str) -> impl Iterator<Item = (&'static str, String)> {
    let mut remedies = Vec::new();
    if let Some(figures) = summary.of_cases(proxy) {
        let (silent, wanted) = (cases_with(ScoredFault::NoCall, figures), figures.right_calls.of);
        if silent > wanted / 2 {
            remedies
                .push(("--tool-mode prompt", format!("the model made no call in {silent} of {wanted} that want one")));
        }
        if figures.failed_turns > 0 {
            let cases = counted(figures.failed_turns as usize, "case");
            remedies.push(("--max-retries 4", format!("no retry gave a valid call in {cases}")));
        }
    }
    if let Some(figures) = summary.of_tasks(proxy).filter(|figures| figures.untouched > 0) {
        remedies
            .push(("--careful", format!("{} ended with no file changed", counted(figures.untouched as usize, "task"))));
    }
    remedies.into_iter()
}
