//! Where a text leaves its grammar, and what the grammar has there, in words for a model.

use std::fmt;
use std::ops::RangeInclusive;

use super::Unenforced;
use super::matcher::{MatchState, Matcher};
use crate::text::excerpt;

const MAX_EXPECTED: usize = 12;
const MAX_QUOTED_CHARS: usize = 60;
/// From this many characters, a range is shown as a range.
const WIDE: usize = 4;
const MAX_RANGES: usize = 4;

#[derive(Debug, Eq, PartialEq)]
pub(crate) struct Mismatch {
    /// The line number, from 1.
    pub(crate) line: usize,
    /// The last characters of that line that fit.
    before: String,
    /// The rest of the line. It is empty at the end of the text.
    found: String,
    expected: Vec<String>,
}

impl Mismatch {
    /// `position` is the one at `offset`.
    pub(super) fn new(
        text: &str,
        offset: usize,
        matcher: &mut Matcher,
        position: &MatchState,
    ) -> Result<Self, Unenforced> {
        let (read, rest) = text.split_at(offset);
        let before = read.rsplit('\n').next().unwrap_or_default();
        let shown_from = before.char_indices().nth_back(MAX_QUOTED_CHARS).map_or(0, |(index, _)| index);
        let found = if rest.starts_with('\n') { "\n" } else { rest.split('\n').next().unwrap_or_default() };
        Ok(Self {
            line: read.matches('\n').count() + 1,
            before: before[shown_from..].to_owned(),
            found: excerpt(found, MAX_QUOTED_CHARS),
            expected: expected(matcher, position)?,
        })
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { line, before, found, expected } = self;
        write!(out, "in line {line}, ")?;
        if !before.is_empty() {
            write!(out, "after {before:?}, ")?;
        }
        write!(out, "expected {}, but ", expected.join(" or "))?;
        if found.is_empty() { write!(out, "the text ends") } else { write!(out, "found {found:?}") }
    }
}

fn expected(matcher: &mut Matcher, position: &MatchState) -> Result<Vec<String>, Unenforced> {
    let (wide, narrow): (Vec<_>, Vec<_>) = matcher.next_chars(position).into_iter().partition(is_wide);
    let mut expected = Vec::new();
    for first in each_char(narrow) {
        add_words(matcher, position, String::new(), first, &mut expected)?;
    }
    if wide.iter().any(|range| range.contains(&'0') && range.contains(&'a')) {
        expected.push("more text".to_owned());
    } else if !wide.is_empty() {
        let show = |range: &RangeInclusive<char>| format!("{}-{}", range.start(), range.end());
        let ranges: String = wide.iter().take(MAX_RANGES).map(show).collect();
        expected.push(format!("a character in [{}]", ranges.escape_debug()));
    }
    expected.extend(matcher.accepts(position).then(|| "the end of the text".to_owned()));
    Ok(expected)
}

/// Adds the fixed texts that start with `word` and `next`. Each runs as far as the grammar leaves no choice, or only a
/// choice of keywords.
fn add_words(
    matcher: &mut Matcher,
    position: &MatchState,
    mut word: String,
    next: char,
    words: &mut Vec<String>,
) -> Result<(), Unenforced> {
    let Some(position) = matcher.step(position, next)?.filter(|_| words.len() < MAX_EXPECTED) else { return Ok(()) };
    word.push(next);
    let ranges = matcher.next_chars(&position);
    let ends =
        next == '\n' || word.len() >= MAX_QUOTED_CHARS || matcher.accepts(&position) || ranges.iter().any(is_wide);
    let choices = if ends { Vec::new() } else { each_char(ranges) };
    match choices[..] {
        [only] if only != '\n' => add_words(matcher, &position, word, only, words),
        [_, _, ..] if choices.iter().all(|c| c.is_alphabetic()) => {
            choices.into_iter().try_for_each(|c| add_words(matcher, &position, word.clone(), c, words))
        }
        _ => {
            words.push(format!("{word:?}"));
            Ok(())
        }
    }
}

fn is_wide(range: &RangeInclusive<char>) -> bool {
    range.clone().nth(WIDE - 1).is_some()
}

fn each_char(ranges: Vec<RangeInclusive<char>>) -> Vec<char> {
    let mut chars: Vec<char> = ranges.into_iter().flatten().collect();
    chars.sort_unstable();
    chars.dedup();
    chars
}
