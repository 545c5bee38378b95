//! What follows the tables: the server's errors, what was won and lost, the flags that would help, and the verdict.

use super::errors::ErrorCount;
use super::summary::{BenchSummary, Ids};
use super::{advice, counted};

const MAX_ERRORS: usize = 5;
/// The results file has them all.
const MAX_IDS: usize = 150;
const WIDTH: usize = 100;

/// Paragraphs, each followed by an empty line, and then the verdict. `proxies` are the names of those routes. Text from
/// files and servers is in the lines as it came.
pub(crate) fn lines(summary: &BenchSummary, proxies: &[&str], max_tokens: u32) -> Vec<String> {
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
    paragraphs.push(("Flags that would help".to_owned(), advice::flags(summary, proxies, max_tokens)));

    let mut lines = Vec::new();
    for (heading, body) in paragraphs.into_iter().filter(|(_, body)| !body.is_empty()) {
        lines.push(heading);
        lines.extend(body.iter().map(|line| format!("  {line}")));
        lines.push(String::new());
    }
    lines.extend(summary.verdict.as_ref().map(|verdict| verdict.sentence.clone()));
    lines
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
    let mut rows: Vec<String> = Vec::new();
    for item in items {
        match rows.last_mut() {
            Some(row) if row.len() + item.len() < WIDTH => row.extend([", ", &item]),
            Some(row) => {
                row.push(',');
                rows.push(format!("{:13}{item}", ""));
            }
            None => rows.push(format!("{:13}{item}", format!("{label}:"))),
        }
    }
    if rows.is_empty() { vec![format!("{:13}none", format!("{label}:"))] } else { rows }
}
