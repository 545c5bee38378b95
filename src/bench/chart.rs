//! The shares of right cases and finished tasks as an SVG bar chart, with a bar for each route.

use super::amount;
use super::results::RunSetup;
use super::statistics::{Estimate, Share};
use super::summary::BenchSummary;
use crate::text::excerpt;

const WIDTH: u32 = 760;
const TOP: u32 = 72;
const ROW_HEIGHT: u32 = 36;
const BARS_START: f64 = 220.0;
const PIXELS_PER_POINT: f64 = 3.8;
const MAX_NAME_CHARS: usize = 30;

struct Bar<'a> {
    route: &'a str,
    share: Share,
    /// What follows the percentage.
    note: String,
}

/// The whole SVG document. The routes named in `proxies` stand out.
pub(crate) fn svg(setup: &RunSetup, summary: &BenchSummary, proxies: &[&str]) -> String {
    let subject = if summary.cases > 0 || summary.tasks.is_none() { "Right tool calls" } else { "Finished tasks" };
    let title = text(&format!("{subject}: {} on {}", excerpt(&setup.model, MAX_NAME_CHARS), setup.server));
    let of_cases = summary.routes.iter().filter(|_| summary.cases > 0).map(|route| Bar {
        route: &route.name,
        share: route.right,
        note: format!("{} invalid", route.valid.of - route.valid.count),
    });
    let of_tasks = summary.tasks.iter().flat_map(|tasks| &tasks.routes).map(|route| Bar {
        route: &route.name,
        share: route.finished,
        note: format!("{} damaged", route.damaged.count),
    });
    let mut bottom = TOP;
    let mut bars = Vec::new();
    for (index, next) in of_cases.chain(of_tasks).enumerate() {
        if index == summary.routes.len() {
            bars.push(format!(r#"<text x="16" y="{}" font-weight="600">Finished tasks</text>"#, bottom + 22));
            bottom += ROW_HEIGHT;
        }
        bars.push(bar(&next, bottom, if proxies.contains(&next.route) { "#1a7f64" } else { "#9aa4af" }));
        bottom += ROW_HEIGHT;
    }
    let grid = [0.0, 25.0, 50.0, 75.0, 100.0].map(|percent| {
        let (x, top, label) = (x(percent), TOP - 6, bottom + 14);
        format!(
            r##"<path d="M{x} {top}V{bottom}" stroke="#e1e4e8"/><text x="{x}" y="{label}" text-anchor="middle" font-size="12" fill="#59636e">{percent}%</text>"##
        )
    });
    let amount = amount(summary.cases as usize, summary.task_count() as usize);
    let subtitle = match summary.scored() {
        0 => "Nothing was scored, as no case has a label.".to_owned(),
        _ => format!("The same {amount} by each route. Lines are 95% confidence intervals."),
    };
    let (height, grid, bars) = (bottom + 30, grid.join("\n"), bars.join("\n"));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">
<title>{title}</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="16" y="28" font-size="17" font-weight="600">{title}</text>
<text x="16" y="48" font-size="12" fill="#59636e">{subtitle}</text>
{grid}
{bars}
</svg>
"##
    )
}

fn bar(Bar { route, share, note }: &Bar, top: u32, colour: &str) -> String {
    let Estimate { value, low, high } = share.percent;
    let name = text(&excerpt(route, MAX_NAME_CHARS));
    let (middle, baseline, length) = (top + 12, top + 17, value * PIXELS_PER_POINT);
    let (name_end, low, high, figures) = (BARS_START - 10.0, x(low), x(high), x(100.0) + 12.0);
    format!(
        r##"<text x="{name_end}" y="{baseline}" text-anchor="end">{name}</text>
<rect x="{BARS_START}" y="{top}" width="{length:.1}" height="24" fill="{colour}"/>
<path d="M{low:.1} {middle}v-4v8v-4H{high:.1}v-4v8" fill="none" stroke="#1f2328"/>
<text x="{figures}" y="{baseline}"><tspan font-weight="600">{value:.1}%</tspan>, {note}</text>"##
    )
}

fn x(percent: f64) -> f64 {
    BARS_START + percent * PIXELS_PER_POINT
}

/// Escapes `text` for XML. Control characters become spaces, since XML cannot write most of them.
fn text(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}'), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
