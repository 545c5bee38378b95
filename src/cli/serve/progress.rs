//! Shows the turns that are running: on a terminal as lines beneath the log, and otherwise as a log line now and then.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::cli::terminal;
use crate::monitor::{Monitor, RunningTurn};

const REDRAW: Duration = Duration::from_millis(250);
const LOOK: Duration = Duration::from_secs(1);
/// A turn that ends sooner would only flicker.
const FIRST_SHOWN_MS: u64 = 500;
const MAX_LINES: usize = 8;
/// A turn is logged after this long, and again each time that its age has tripled.
const FIRST_LOGGED_MS: u64 = 3000;

/// Standard error, and on a terminal the lines at its foot. The log is written through it, above those lines.
#[derive(Clone)]
pub(super) struct Board(Option<MultiProgress>);

impl Write for Board {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = || io::stderr().write_all(bytes).map(|()| bytes.len());
        self.0.as_ref().map_or_else(write, |lines| lines.suspend(write))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

impl Board {
    pub(super) fn new(is_terminal: bool) -> Self {
        Self(is_terminal.then(MultiProgress::new).filter(|lines| !lines.is_hidden()))
    }

    /// On a thread of its own, since a terminal that is paused blocks whoever draws on it.
    pub(super) fn show(self, monitor: Arc<Monitor>) -> io::Result<()> {
        let show = move || match self.0 {
            Some(lines) => draw(&lines, &monitor),
            None => log(&monitor),
        };
        std::thread::Builder::new().spawn(show).map(drop)
    }
}

fn draw(lines: &MultiProgress, monitor: &Monitor) {
    let style = ProgressStyle::with_template("{wide_msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    let mut bars: Vec<ProgressBar> = Vec::new();
    loop {
        sleep(REDRAW);
        let texts = texts(&monitor.running());
        for ended in bars.drain(texts.len().min(bars.len())..) {
            ended.finish_and_clear();
            lines.remove(&ended);
        }
        bars.resize_with(texts.len(), || lines.add(ProgressBar::no_length().with_style(style.clone())));
        bars.iter().zip(texts).for_each(|(bar, text)| bar.set_message(text));
    }
}

fn texts(turns: &[RunningTurn]) -> Vec<String> {
    let mut shown = turns.iter().filter(|turn| turn.ms >= FIRST_SHOWN_MS);
    let mut texts: Vec<String> = shown.by_ref().take(MAX_LINES).map(text).collect();
    let more = shown.count();
    texts.extend((more > 0).then(|| format!("and {more} more turns")));
    texts
}

fn text(RunningTurn { model, retry, tokens, tool, runs_tool, prompt, ms, .. }: &RunningTurn) -> String {
    let doing = match (tool, tokens) {
        (Some(tool), _) if *runs_tool => format!("is waiting for {tool}"),
        (Some(tool), _) => format!("is writing a call to {tool}, {tokens} tokens"),
        (None, 0) if let Some(read) = prompt.read => format!("has read {read} of {} tokens", prompt.tokens),
        (None, 0) => "has sent nothing yet".to_owned(),
        (None, _) => format!("is writing, {tokens} tokens"),
    };
    let model = if model.is_empty() { "The model" } else { model };
    let retry = if *retry > 0 { format!("retry {retry}, ") } else { String::new() };
    terminal::line(format_args!("{model} {doing} ({retry}{} s)", ms / 1000))
}

fn log(monitor: &Monitor) {
    let stage = |ms: u64| (ms / FIRST_LOGGED_MS).checked_ilog(3);
    let mut before: Vec<RunningTurn> = Vec::new();
    loop {
        sleep(LOOK);
        let mut now = monitor.running();
        for RunningTurn { id, model, retry, tokens, tool, ms, .. } in &now {
            let earlier =
                before.binary_search_by(|turn| turn.id.cmp(id)).ok().and_then(|index| stage(before[index].ms));
            if stage(*ms) > earlier {
                tracing::info!(%id, model, tool, retry, tokens, ms, "running");
            }
        }
        now.sort_unstable_by(|one, other| one.id.cmp(&other.id));
        before = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_model_the_tool_the_tokens_the_retry_and_the_time() {
        let turn = |ms| {
            let (model, tool) = ("m\x1b[2J".to_owned(), Some("write".to_owned()));
            RunningTurn { model, retry: 2, tokens: 412, tool, ms, ..RunningTurn::default() }
        };
        let line = r"m\u001b[2J is writing a call to write, 412 tokens (retry 2, 14 s)";
        assert_eq!(texts(&[turn(14_200), turn(20)]), [line]);
        assert_eq!(texts(&[900; 11].map(turn))[MAX_LINES..], ["and 3 more turns"]);
    }
}
