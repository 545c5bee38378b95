//! Output for a person or a pipe. Names and text from a file or a server must not steer the terminal.

use std::fmt::Display;
use std::io::{self, Write as _};

use serde_json::Value;

use crate::text::escape;

/// `text` as one harmless line.
pub(super) fn line(text: impl Display) -> String {
    escape(&text.to_string(), false)
}

/// Indented JSON. The escapes are JSON's own, so it reads back as the same value.
pub(super) fn json(value: &Value) -> String {
    json_text(&format!("{value:#}"))
}

/// Like [`json`], for text that is JSON already.
pub(super) fn json_text(text: &str) -> String {
    // Outside a string these are only layout, and there an escape would not be JSON.
    escape(&text.replace(['\r', '\t'], " "), true) + "\n"
}

/// Writes one line to standard error. Unlike `eprintln!`, it survives a closed pipe.
pub(super) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", line(text));
}

/// Writes a command's result to standard output. A reader that has seen enough, as `head` does, is no fault.
pub(super) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
