//! Output for a person or a pipe. Names and text from a file or a server must not steer the terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};

use serde_json::Value;

/// Control characters, and the marks that reorder or break a line.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, keep_newlines: bool) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) && !(keep_newlines && c == '\n') {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

/// `text` as one harmless line.
pub(super) fn line(text: impl Display) -> String {
    escape(&text.to_string(), false)
}

/// Indented JSON. The escapes are JSON's own, so it reads back as the same value.
pub(super) fn json(value: &Value) -> String {
    escape(&format!("{value:#}\n"), true)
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
