//! The figures as a table, with a column for each arm.

use std::collections::BTreeSet;

use super::DIRECT;
use super::score::Fault;
use super::summary::{Estimate, Figures, Share, Summary};

/// The lines of the table. Names from case files are in them as they came.
pub(crate) fn lines(Summary { arms, .. }: &Summary) -> Vec<String> {
    let row = |label: &str, cell: &dyn Fn(&Figures) -> String| -> Vec<String> {
        [label.to_owned()].into_iter().chain(arms.iter().map(cell)).collect()
    };
    let beside_direct = |arm: &Figures, cell: String| if arm.name == DIRECT { String::new() } else { cell };
    let mut rows = vec![
        row("", &|arm| arm.name.clone()),
        row("Right", &|arm| share(arm.right)),
        row("  calls", &|arm| share(arm.right_calls)),
        row("  refusals to call", &|arm| share(arm.right_refusals)),
        row("Won, lost", &|arm| beside_direct(arm, format!("{}, {}", arm.won, arm.lost))),
        row("Gain in points", &|arm @ Figures { gain: Estimate { value, low, high }, .. }| {
            beside_direct(arm, format!("{value:+.1} ({low:+.1} to {high:+.1})"))
        }),
        row("Valid, of replies with calls", &|arm| share(arm.valid)),
        row("Bent to fit the schema", &|arm| arm.bent.to_string()),
    ];

    let faults: BTreeSet<_> = arms.iter().flat_map(|arm| arm.faults.keys()).filter(|it| **it != Fault::Bent).collect();
    rows.extend((!faults.is_empty()).then(|| vec!["Cases with a fault".to_owned()]));
    for fault in faults {
        rows.push(row(&format!("  {}", fault.label()), &|arm| arm.faults.get(fault).unwrap_or(&0).to_string()));
    }

    if let Some(Figures { categories, .. }) = arms.first().filter(|arm| arm.categories.len() > 1) {
        rows.push(vec!["Right by category".to_owned()]);
        for category in categories.keys() {
            let cell = |arm: &Figures| arm.categories.get(category).map(|it| format!("{}/{}", it.count, it.of));
            rows.push(row(&format!("  {category}"), &|arm| cell(arm).unwrap_or_default()));
        }
    }

    rows.extend([
        vec!["Mean cost of a case".to_owned()],
        row("  generations", &|arm| mean(arm.generations, 2)),
        row("  prompt tokens", &|arm| mean(arm.prompt_tokens, 0)),
        row("  generated tokens", &|arm| mean(arm.completion_tokens, 0)),
        row("  seconds", &|arm| mean(arm.seconds, 2)),
    ]);
    align(&rows)
}

fn share(Share { count, of, percent: Estimate { value, low, high } }: Share) -> String {
    if of == 0 { "-".to_owned() } else { format!("{count}/{of} {value:.0}% ({low:.0}-{high:.0})") }
}

fn mean(Estimate { value, high, .. }: Estimate, decimals: usize) -> String {
    format!("{value:.decimals$} ±{:.decimals$}", high - value)
}

fn align(rows: &[Vec<String>]) -> Vec<String> {
    /// A longer cell spills over, and does not widen every row.
    const MAX_WIDTH: usize = 60;
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let pad = |(column, cell): (usize, &String)| format!("{cell:<0$}", width(column).min(MAX_WIDTH));
    let lines = rows.iter().map(|row| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("   "));
    lines.map(|line| line.trim_end().to_owned()).collect()
}
