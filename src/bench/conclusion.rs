//! The text after the table: the server's errors, what was won and lost, the flags that would help, and the verdict.

use std::path::Path;

use super::labels::{NEITHER, NO_CALL};
use super::score::ScoredFault;
use super::summary::{BenchSummary, CaseFigures, ErrorCount, Ids, Unlabelled};
use super::{amount, counted};

const MAX_ERRORS: usize = 5;
/// The most ids that one list shows. The results file has them all.
const MAX_IDS: usize = 150;
const WIDTH: usize = 100;

/// Paragraphs, each followed by an empty line, and then the verdict. `proxies` names the routes through a proxy.
/// The caller must escape the lines, which hold text from files and servers.
pub(crate) fn lines(summary: &BenchSummary, proxies: &[&str], max_tokens: u32, labels: &Path) -> Vec<String> {
    let mut paragraphs = vec![("Error replies".to_owned(), errors(&summary.errors))];
    for proxy in proxies {
        if let Some(figures) = summary.of_cases(proxy) {
            paragraphs.push((format!("Cases, {proxy} against direct"), comparison(&figures.against_direct.ids)));
        }
        if let Some(figures) = summary.of_tasks(proxy) {
            let lists = [comparison(&figures.against_direct.ids), list("damaged", &figures.damaged_ids)];
            paragraphs.push((format!("Tasks, {proxy} against direct"), lists.concat()));
        }
    }
    paragraphs.push(("Flags that would help".to_owned(), helpful_flags(summary, proxies, max_tokens)));

    let mut lines = Vec::new();
    for (heading, body) in paragraphs.into_iter().filter(|(_, body)| !body.is_empty()) {
        lines.push(heading);
        lines.extend(body.iter().map(|line| format!("  {line}")));
        lines.push(String::new());
    }
    lines.extend(unlabelled(&summary.unlabelled, labels));
    lines.push(summary.verdict.as_ref().map_or("No verdict, as no case has a label.", |it| &it.sentence).to_owned());
    lines
}

/// Says how many cases have no score, and how to give them one.
fn unlabelled(Unlabelled { count, differing }: &Unlabelled, labels: &Path) -> Vec<String> {
    let (cases, labels) = (counted(*count as usize, "case"), labels.display());
    match (count, differing.len()) {
        (0, _) => Vec::new(),
        (_, 0) => vec![format!("Not scored: {cases} with no label, in which the routes agree.")],
        (_, differing) => vec![
            format!("Not scored: {cases} with no label. The routes differ in {differing} of them."),
            format!("To label those, run again with --resume at a terminal, or first fill in `right` in {labels}:"),
            format!("the name of the route that was right, \"{NO_CALL}\" or \"{NEITHER}\"."),
        ],
    }
}

fn errors(errors: &[ErrorCount]) -> Vec<String> {
    let line = |ErrorCount { status, message, routes }: &ErrorCount| {
        let routes: Vec<String> =
            routes.iter().map(|(route, count)| format!("{route}: {}", counted(*count, "time"))).collect();
        format!("{status} {message} ({})", routes.join("; "))
    };
    let more = (errors.len() > MAX_ERRORS).then(|| format!("and {} more", errors.len() - MAX_ERRORS));
    errors.iter().take(MAX_ERRORS).map(line).chain(more).collect()
}

fn comparison(Ids { won, lost, still_wrong }: &Ids) -> Vec<String> {
    [list("won", won), list("lost", lost), list("still wrong", still_wrong)].concat()
}

fn list(label: &str, ids: &[String]) -> Vec<String> {
    let mut items: Vec<String> = ids.iter().take(MAX_IDS).cloned().collect();
    items.extend((ids.len() > MAX_IDS).then(|| format!("and {} more", ids.len() - MAX_IDS)));
    let (label, indent) = (format!("{:13}", format!("{label}:")), " ".repeat(13));
    let text = if items.is_empty() { "none".to_owned() } else { items.join(", ") };
    let options = textwrap::Options::new(WIDTH).initial_indent(&label).subsequent_indent(&indent);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&text, options).into_iter().map(String::from).collect()
}

/// One line for each flag that would help. `proxies` names the main proxy, and then those of `--with`.
fn helpful_flags(summary: &BenchSummary, proxies: &[&str], max_tokens: u32) -> Vec<String> {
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
