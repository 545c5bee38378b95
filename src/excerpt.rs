//! Shortens text for a message or a report.

/// The start of `text`, with a mark if there is more.
pub(crate) fn excerpt(text: &str, max_chars: usize) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() { start + "..." } else { start }
}
