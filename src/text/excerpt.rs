//! Shortens text for a message or a report, and makes it harmless for a terminal.

use std::fmt::Write as _;

/// The start of `text`, with a mark if there is more.
pub(crate) fn excerpt(text: &str, max_chars: usize) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

/// Control characters, and the marks that reorder or break a line.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// `text` with a JSON escape for each character that could steer a terminal.
pub(crate) fn escape(text: &str, keep_newlines: bool) -> String {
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
