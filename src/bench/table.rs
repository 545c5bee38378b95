//! The figures as a table, with a column for each route.

use std::collections::BTreeSet;

use super::DIRECT;
use super::score::ScoredFault;
use super::statistics::{Estimate, Share};
use super::summary::{BenchSummary, CaseFigures, Comparison, Costs, TaskFigures};

type Cells = Vec<String>;

/// The lines of the table: the cases, and then the tasks. The caller must escape them.
pub(crate) fn lines(summary: &BenchSummary) -> Vec<String> {
    let cases = (summary.cases > 0).then(|| of_cases(&summary.routes));
    let tasks = summary.tasks.as_ref().map(|tasks| of_tasks(&tasks.routes));
    align(&cases.into_iter().chain(tasks).collect::<Vec<_>>().join(&Cells::new()))
}

fn row<T>(label: &str, columns: &[T], cell: impl Fn(&T) -> String) -> Cells {
    [label.to_owned()].into_iter().chain(columns.iter().map(cell)).collect()
}

fn of_cases(routes: &[CaseFigures]) -> Vec<Cells> {
    let row = |label: &str, cell: &dyn Fn(&CaseFigures) -> String| row(label, routes, cell);
    let mut rows = vec![
        row("", &|route| route.name.clone()),
        row("Right", &|route| share(route.right)),
        row("  calls", &|route| share(route.right_calls)),
        row("  refusals to call", &|route| share(route.right_refusals)),
    ];
    rows.extend(comparison(routes.iter().map(|route| (route.name != DIRECT).then_some(&route.against_direct))));
    rows.push(row("Valid, of replies with calls", &|route| share(route.valid)));
    rows.push(row("Value changed to fit the schema", &|route| route.changed_to_fit.to_string()));

    let faults: BTreeSet<_> =
        routes.iter().flat_map(|route| route.faults.keys()).filter(|it| **it != ScoredFault::ChangedToFit).collect();
    rows.extend((!faults.is_empty()).then(|| vec!["Cases with a fault".to_owned()]));
    for fault in faults {
        rows.push(row(&format!("  {}", fault.label()), &|route| route.faults.get(fault).unwrap_or(&0).to_string()));
    }

    if let Some(CaseFigures { categories, .. }) = routes.first().filter(|route| route.categories.len() > 1) {
        rows.push(vec!["Right by category".to_owned()]);
        for category in categories.keys() {
            let cell = |route: &CaseFigures| route.categories.get(category).map(|it| format!("{}/{}", it.count, it.of));
            rows.push(row(&format!("  {category}"), &|route| cell(route).unwrap_or_default()));
        }
    }

    rows.extend(costs("Mean cost of a case", routes.iter().map(|route| &route.costs)));
    rows
}

fn of_tasks(routes: &[TaskFigures]) -> Vec<Cells> {
    let mut rows = vec![
        row("Coding tasks", routes, |route| route.name.clone()),
        row("Finished", routes, |route| share(route.finished)),
        row("  changes", routes, |route| share(route.finished_changes)),
        row("  questions", routes, |route| share(route.finished_questions)),
        row("Damaged", routes, |route| share(route.damaged)),
    ];
    rows.extend(comparison(routes.iter().map(|route| (route.name != DIRECT).then_some(&route.against_direct))));
    rows.push(row("Changes never begun", routes, |route| route.untouched.to_string()));
    rows.push(row("Calls that the agent refused", routes, |route| route.failed_calls.to_string()));
    rows.extend(costs("Mean cost of a task", routes.iter().map(|route| &route.costs)));
    rows
}

/// The rows that compare each route with direct, whose own column is `None`.
fn comparison<'a>(columns: impl Iterator<Item = Option<&'a Comparison>>) -> [Cells; 2] {
    let columns: Vec<_> = columns.collect();
    let row = |label, cell: fn(&Comparison) -> String| row(label, &columns, |it| it.map(cell).unwrap_or_default());
    [
        row("Won, lost", |it| format!("{}, {}", it.won, it.lost)),
        row("Gain in points", |it| format!("{:+.1} ({:+.1} to {:+.1})", it.gain.value, it.gain.low, it.gain.high)),
    ]
}

fn costs<'a>(heading: &str, columns: impl Iterator<Item = &'a Costs>) -> [Cells; 5] {
    let columns: Vec<_> = columns.collect();
    let row = |label, decimals, cost: fn(&Costs) -> Estimate| {
        row(label, &columns, |costs| if costs.are_known { mean(cost(costs), decimals) } else { "-".to_owned() })
    };
    [
        vec![heading.to_owned()],
        row("  generations", 2, |costs| costs.generations),
        row("  prompt tokens", 0, |costs| costs.prompt_tokens),
        row("  generated tokens", 0, |costs| costs.completion_tokens),
        row("  seconds", 2, |costs| costs.seconds),
    ]
}

fn share(Share { count, of, percent: Estimate { value, low, high } }: Share) -> String {
    if of == 0 { "-".to_owned() } else { format!("{count}/{of} {value:.0}% ({low:.0}-{high:.0})") }
}

fn mean(Estimate { value, high, .. }: Estimate, decimals: usize) -> String {
    format!("{value:.decimals$} ±{:.decimals$}", high - value)
}

fn align(rows: &[Cells]) -> Vec<String> {
    /// A longer cell spills over, and does not widen every row.
    const MAX_WIDTH: usize = 60;
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let pad = |(column, cell): (usize, &String)| format!("{cell:<0$}", width(column).min(MAX_WIDTH));
    let lines = rows.iter().map(|row| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("   "));
    lines.map(|line| line.trim_end().to_owned()).collect()
}
