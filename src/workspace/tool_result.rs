//! Reads a tool's result for whether the call succeeded, and compares results.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::lexicon::{WordList, Words, files, regex};

/// Diagnostics and excerpts of the file may follow the agent's own first words.
const MAX_OPENING_BYTES: usize = 400;
/// The lines with which Codex opens the result of a command or a patch.
const HEADER_STARTS: [&str; 3] = ["Chunk ID: ", "Exit code: ", "Wall time: "];
const HEADER_END: &str = "Output:\n";
const CODE_STARTS: [&str; 2] = ["Exit code: ", "Process exited with code "];

/// Durations, dates, times of day, and seconds or milliseconds since 1970.
static TIMES: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?-u)\b(?:(?:[0-9]+(?:[.,][0-9]+)? ?(?:[nmu]?s|secs?|(?:milli)?seconds?|m|mins?|minutes?|h))+\b",
        r"|[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}T?|1[0-9]{9}(?:[0-9]{3}|\.[0-9]+)?\b)|[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?",
        r#"|(?:duration|elapsed|took)[a-z_]*"?[:= ]+[0-9.]+"#,
    ))
});

/// What became of an edit or a write.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum EditOutcome {
    Done,
    /// An old text matched nowhere, or in several places.
    Missed,
    /// It was not carried out for another reason.
    Refused,
    Unclear,
}

impl EditOutcome {
    pub(super) fn of(result: &str) -> Self {
        let (output, has_failed) = output_of(result);
        let mut sentences = opening(output);
        let first = sentences.next().unwrap_or_else(|| Words::of(""));
        if has_failed || has(&first, files::FAILED) || has(&first, files::HINDERED) {
            let is_missed = first.has_any(files::MISSED) || sentences.take(2).any(|next| next.has_any(files::MISSED));
            if is_missed { Self::Missed } else { Self::Refused }
        } else if has(&first, files::SUCCEEDED) {
            Self::Done
        } else {
            Self::Unclear
        }
    }
}

/// Whether a result of any tool says that the call itself was at fault, so that it would fail again.
pub(crate) fn is_failure(result: &str) -> bool {
    let (output, has_failed) = output_of(result);
    let last = output.trim_end().rsplit('\n').next().unwrap_or_default();
    // pi ends the output of a command so, if the code is not 0.
    let has_failed = has_failed || last.starts_with("Command exited with code");
    let sentences: Vec<Words> = opening(output).take(2).collect();
    // Anthropic's `is_error` stands in the history as "The tool failed."
    let says_so = sentences.first().is_some_and(|first| {
        let mut words = first.iter().skip_while(|word| matches!(*word, "the" | "tool" | "validation"));
        words.next().is_some_and(|word| files::ERRORS.has(word)) && !matches!(words.next(), Some("null" | "false"))
    });
    (has_failed || says_so) && !sentences.iter().any(|sentence| has(sentence, files::HINDERED))
}

/// Whether two results differ in nothing but durations and timestamps.
pub(crate) fn are_equal_but_for_times(one: &str, other: &str) -> bool {
    let timeless = |result| -> Cow<str> { TIMES.replace_all(output_of(result).0, "") };
    one == other || timeless(one) == timeless(other)
}

/// A result without Codex's headers, which differ each time, and whether they show a failure. A patch that went through
/// the shell has two.
pub(super) fn output_of(mut result: &str) -> (&str, bool) {
    let mut has_failed = false;
    while HEADER_STARTS.iter().any(|start| result.starts_with(start))
        && let Some((header, output)) = result.split_once(HEADER_END)
    {
        let mut codes = header.lines().filter_map(|line| CODE_STARTS.iter().find_map(|start| line.strip_prefix(start)));
        (result, has_failed) = (output, has_failed || codes.any(|code| code != "0"));
    }
    (result, has_failed)
}

/// The first sentences, without lines that are only a tag, and without paths: a file may be called `error.rs`.
fn opening(output: &str) -> impl Iterator<Item = Words> {
    let is_tag = |line: &str| line.starts_with('<') && line.ends_with('>') && !line.contains(' ');
    let lines = output[..output.floor_char_boundary(MAX_OPENING_BYTES)].lines().map(str::trim);
    let sentences = lines.filter(move |line| !line.is_empty() && !is_tag(line)).flat_map(|line| line.split(". "));
    sentences.map(|sentence| {
        let is_path = |word: &&str| word.trim_end_matches('.').contains(['/', '\\', '.']);
        Words::of(&sentence.split([' ', '"', '<', '>']).filter(|word| !is_path(word)).collect::<Vec<_>>().join(" "))
    })
}

fn has(sentence: &Words, list: WordList) -> bool {
    sentence.iter().any(|word| list.has(word))
}
