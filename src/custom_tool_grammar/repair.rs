//! Repairs a custom tool's input. Only what wraps the text and how its lines end may change, and no word is added.

use super::CustomToolGrammar;
use super::matcher::Matcher;

impl CustomToolGrammar {
    /// What was meant by a `text` that does not fit, if that fits.
    pub(crate) fn repair(&self, text: &str) -> Option<String> {
        let steps: [fn(&str) -> Option<String>; 4] = [unescaped, with_line_feeds, unfenced, outside_heredoc];
        let mut text = text.to_owned();
        for step in steps {
            if let Some(changed) = step(&text) {
                if let fitted @ Some(_) = self.with_fitting_ends(&text) {
                    return fitted;
                }
                text = changed;
            }
        }
        self.with_fitting_ends(&text)
    }

    /// Tries the white space around the text, from the least change to the most.
    fn with_fitting_ends(&self, text: &str) -> Option<String> {
        let (lines, trimmed) = (text.trim_matches('\n'), text.trim());
        let forms = [(text, ""), (lines, "\n"), (lines, ""), (trimmed, "\n"), (trimmed, "")];
        let mut forms = forms.into_iter().filter(|_| !trimmed.is_empty());
        forms.find_map(|(text, end)| self.with_blank_lines_padded(&[text, end].concat()))
    }

    /// The text, if it fits once each empty line that the grammar refuses has one space. A diff marks an unchanged
    /// empty line so, and models drop a space at the end of a line.
    fn with_blank_lines_padded(&self, text: &str) -> Option<String> {
        let (mut matcher, mut position) = Matcher::start(&self.rules, text.len()).ok()?;
        let mut padded = String::with_capacity(text.len());
        for c in text.chars() {
            position = match matcher.step(&position, c).ok()? {
                Some(next) => next,
                None if c == '\n' && padded.ends_with('\n') => {
                    padded.push(' ');
                    let after_space = matcher.step(&position, ' ').ok()??;
                    matcher.step(&after_space, c).ok()??
                }
                None => return None,
            };
            padded.push(c);
        }
        matcher.accepts(&position).then_some(padded)
    }
}

/// A text that was escaped for JSON twice is one line, with `\n` in it.
fn unescaped(text: &str) -> Option<String> {
    text.contains("\\n").then(|| serde_json::from_str(&format!("\"{}\"", text.trim())).ok())?
}

/// Only if every line ends in CRLF. Otherwise a carriage return may belong to a line of a file.
fn with_line_feeds(text: &str) -> Option<String> {
    let count = text.matches("\r\n").count();
    (count > 0 && count == text.matches('\n').count()).then(|| text.replace("\r\n", "\n"))
}

fn unfenced(text: &str) -> Option<String> {
    let (first, inner, last) = outer_lines(text)?;
    let is_fence = last.len() >= 3 && (last.bytes().all(|byte| byte == b'`') || last.bytes().all(|byte| byte == b'~'));
    let language = first.strip_prefix(last)?.trim();
    (is_fence && !language.contains(' ')).then(|| inner.to_owned())
}

/// Models that learnt a tool as a shell command write `apply_patch <<'EOF'` around its text.
fn outside_heredoc(text: &str) -> Option<String> {
    let (first, inner, last) = outer_lines(text)?;
    let (command, mark) = first.split_once("<<")?;
    (!command.trim().contains(' ') && mark.trim().trim_matches(['\'', '"']) == last).then(|| inner.to_owned())
}

/// The first line, the lines between, and the last line.
fn outer_lines(text: &str) -> Option<(&str, &str, &str)> {
    let (first, rest) = text.trim().split_once('\n')?;
    let (inner, last) = rest.split_at(rest.rfind('\n')? + 1);
    Some((first, inner, last.trim()))
}
