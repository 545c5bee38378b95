//! What one text has that another lacks, by lines and by tokens.

use std::hash::Hash;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt, HashSet};
use similar::{Algorithm, DiffOp, DiffTag};

use super::loose_text::is_cjk;

/// Two lines that share this percentage of their text are taken for two versions of one line.
pub(super) const ALIKE: usize = 50;

/// A stretch of the old sequence, and the stretch of the new one that stands in its place.
pub(super) struct Stretch {
    pub(super) is_kept: bool,
    pub(super) old: Range<usize>,
    pub(super) new: Range<usize>,
}

pub(super) fn stretches<T: Eq + Hash>(old: &[T], new: &[T]) -> impl Iterator<Item = Stretch> + use<T> {
    let stretch = |operation: DiffOp| {
        let (tag, old, new) = operation.as_tag_tuple();
        Stretch { is_kept: tag == DiffTag::Equal, old, new }
    };
    similar::capture_diff_slices(Algorithm::Myers, old, new).into_iter().map(stretch)
}

pub(super) fn is_in_word(letter: char) -> bool {
    (letter.is_alphanumeric() || letter == '_') && !is_cjk(letter)
}

/// The words, the runs of white space and the single signs of which `text` is made.
pub(super) fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let joins = |next: char| {
            if first.is_whitespace() { next.is_whitespace() } else { is_in_word(first) && is_in_word(next) }
        };
        let rest = text[first.len_utf8()..].trim_start_matches(joins);
        let token = &text[..text.len() - rest.len()];
        text = rest;
        Some(token)
    })
}

/// The [`tokens`] other than white space.
pub(super) fn nonblank_tokens(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter(|token| !token.starts_with(char::is_whitespace))
}

/// The lines that are not blank, without the white space around them.
pub(super) fn trimmed_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// What is left of `items`, in its order, when one equal item is taken out for each of `others`.
pub(super) fn surplus<'a, 'b>(
    items: impl IntoIterator<Item = &'a str>,
    others: impl IntoIterator<Item = &'b str>,
) -> Vec<&'a str> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for item in others {
        *counts.entry(item).or_default() += 1;
    }
    let is_left = |item: &&str| counts.get_mut(*item).filter(|count| **count > 0).map(|count| *count -= 1).is_none();
    items.into_iter().filter(is_left).collect()
}

/// The parts of `old` and `new` between the text that both start with and the text that both end with.
pub(super) fn changed_parts(old: &str, new: &str) -> (Range<usize>, Range<usize>) {
    let start = old.floor_char_boundary(old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count());
    let ends = old[start..].bytes().rev().zip(new[start..].bytes().rev());
    let kept = old.len() - old.ceil_char_boundary(old.len() - ends.take_while(|(old, new)| old == new).count());
    (start..old.len() - kept, start..new.len() - kept)
}

/// How much of its text another line shares with `line`, in percent.
pub(super) fn likeness_to(line: &str) -> impl Fn(&str) -> usize {
    let own: HashSet<&str> = nonblank_tokens(line).collect();
    let own_bytes: usize = nonblank_tokens(line).map(str::len).sum();
    move |other| {
        let count =
            |(all, shared), token: &str| (all + token.len(), shared + token.len() * usize::from(own.contains(token)));
        let (bytes, shared) = nonblank_tokens(other).fold((0, 0), count);
        200 * own_bytes.min(shared) / (own_bytes + bytes).max(1)
    }
}

/// Whether `line` has a letter or a digit. Blank lines and closing brackets stand everywhere, so they identify no place.
pub(super) fn has_words(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}
