//! Shows the unlabelled cases in which the routes differ, and at a terminal asks the user which was right.

use std::io::{self, IsTerminal as _};

use crate::bench::labels::{NEITHER, NO_CALL};
use crate::bench::{BenchRoute, Labels, SideBySide};
use crate::cli::{Failure, terminal};

/// Longer lines are hard to read, however wide the terminal is.
const MAX_WIDTH: usize = 140;

pub(super) fn show(case: &SideBySide) -> io::Result<()> {
    terminal::print(&case.text(textwrap::termwidth().min(MAX_WIDTH)))
}

/// Shows `cases`, and asks about each. Every answer is saved at once, so this may be cancelled at any time.
pub(super) async fn label(cases: &[SideBySide<'_>], routes: &[BenchRoute], labels: &mut Labels) -> Result<(), Failure> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(cases.iter().try_for_each(show)?);
    }
    let numbered = routes.iter().zip(1..).map(|(route, number)| (format!("{number}"), route.name.as_str()));
    let answers: Vec<(String, &str)> = numbered.chain([("n".to_owned(), NO_CALL), ("x".to_owned(), NEITHER)]).collect();
    let menu: Vec<String> = answers.iter().map(|(key, answer)| format!("[{key}] {answer}")).collect();
    let menu = terminal::line(menu.join("  "));
    for (case, number) in cases.iter().zip(1..) {
        show(case)?;
        let answer = loop {
            terminal::print(&format!(
                "Which is right? ({number} of {})\n{menu}  [Enter] skip  [q] stop\n> ",
                cases.len()
            ))?;
            match read_line().await?.as_deref() {
                None | Some("q") => return Ok(()),
                Some("") => break None,
                Some(typed) => {
                    let is_meant = |(key, answer): &&(String, &str)| typed == key || typed == *answer;
                    if let Some((_, answer)) = answers.iter().find(is_meant) {
                        break Some(*answer);
                    }
                }
            }
        };
        labels.save(std::slice::from_ref(case), answer)?;
        terminal::print("\n")?;
    }
    Ok(())
}

/// The next line of input, trimmed and in lower case. `None` at the end of input.
async fn read_line() -> Result<Option<String>, Failure> {
    let (sender, line) = tokio::sync::oneshot::channel();
    // The runtime would wait for one of its own threads to finish reading, even after Ctrl-C.
    std::thread::spawn(|| sender.send(io::stdin().lines().next()));
    Ok(line.await?.transpose()?.map(|line| line.trim().to_lowercase()))
}
