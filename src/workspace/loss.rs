//! New text that would lose what the file has, or double it.

use foldhash::HashSet;

use super::diff::{self, trimmed_lines};
use super::escapes::unquoted;
use super::nearest_lines::has_words;
use super::new_text::TextChange;
use super::problem::{NewTextFlaw, Problem};
use super::read_result::says_cut;
use crate::text::lexicon::files;

/// A `#` opens a comment too, but for `#include`, `#!` and a heading.
const COMMENT_STARTS: [&str; 8] = ["//", "/*", "{/*", "{#", "<!--", "-- ", "; ", "% "];
const ELLIPSES: [&str; 3] = ["...", "…", "……"];
const MAX_PLACEHOLDER_BYTES: usize = 160;
/// A remark with no ellipsis must stand for so many lines.
const MANY_LINES: usize = 3;
const MAX_DOUBLED_LINES: usize = 64;
/// Shorter lines, such as `end` or `done`, follow each other for good reasons.
const MIN_DOUBLED_BYTES: usize = 8;

pub(super) fn find(change: &TextChange) -> Option<NewTextFlaw> {
    let TextChange { old, new, is_write, .. } = *change;
    let problem = if is_write && new.trim().is_empty() && !old.trim().is_empty() {
        Problem::Emptied
    } else if is_cut_short(change) {
        Problem::CutShort
    } else if is_write && !change.is_in(files::PROSE) && has_masked_value(old, new) {
        Problem::Masked
    } else if has_placeholder(change) {
        Problem::Placeholder
    } else if is_made_already(change) {
        Problem::AlreadyMade
    } else {
        return doubled(change);
    };
    Some(problem.flaw(None))
}

/// The mark is one that a read has shown, or it ends the text, as where an agent has shortened the model's own history.
fn is_cut_short(TextChange { file, old, new, .. }: &TextChange) -> bool {
    let last = trimmed_lines(new).next_back().filter(|line| line.ends_with([']', ')'])).unwrap_or_default();
    let own = last.rfind(['[', '(']).map(|start| last.split_at(start));
    let own = own.filter(|(before, note)| ELLIPSES.iter().any(|it| before.trim_end().ends_with(it)) && says_cut(note));
    let mut marks = file.marks.iter().map(String::as_str).chain(own.map(|(_, note)| note));
    marks.any(|mark| new.contains(mark) && !old.contains(mark))
}

fn has_masked_value(old: &str, new: &str) -> bool {
    let is_masked = |line: &&str| {
        let value = line.split_once(['=', ':']).map_or("", |(_, value)| value.trim_matches([' ', '"', '\'', ',', ';']));
        let is_label =
            value.starts_with(['[', '<']) && ["redacted", "masked"].iter().any(|it| value.to_lowercase().contains(it));
        !value.contains(' ') && (is_label || ["***", "•••", "REDACTED"].iter().any(|mask| value.contains(mask)))
    };
    let shown: HashSet<&str> = trimmed_lines(old).filter(is_masked).collect();
    trimmed_lines(new).any(|line| shown.contains(line))
}

/// A line that is no code.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Remark {
    /// A comment, or words in brackets.
    Words,
    /// Such a line that opens with an ellipsis.
    Omission,
    /// Any other line in which an ellipsis stands by itself, as in `{ ... }`.
    Dots,
}

fn remark(line: &str, is_prose: bool) -> Option<(Remark, &str)> {
    let after_hash = line
        .strip_prefix('#')
        .filter(|rest| !is_prose && !rest.starts_with(|it: char| it.is_ascii_graphic() && it != '.'));
    let comment = after_hash.or_else(|| COMMENT_STARTS.iter().find_map(|start| line.strip_prefix(start)));
    let enclosed = line.strip_prefix(['[', '(', '<', '（']).and_then(|rest| rest.strip_suffix([']', ')', '>', '）']));
    let is_words = |text: &&str| {
        (text.contains(' ') || !text.is_ascii()) && text.chars().all(|it| it.is_alphanumeric() || " .…-".contains(it))
    };
    let has_dots = |text: &str| text.split_whitespace().any(|word| ELLIPSES.contains(&word));
    match comment.or(enclosed.filter(is_words)).map(str::trim) {
        Some(text) if text.starts_with("...") || text.starts_with('…') || has_dots(text) => {
            Some((Remark::Omission, text))
        }
        Some(text) => Some((Remark::Words, text)),
        None => (has_dots(line) && has_dots(&unquoted(line))).then_some((Remark::Dots, line)),
    }
}

pub(super) fn may_be_placeholder(line: &str) -> bool {
    remark(line, false).is_some()
}

/// Whether a short line that is no code stands where several lines of code were, and are no longer.
fn has_placeholder(change: &TextChange) -> bool {
    let is_prose = change.is_in(files::PROSE);
    let remark = |line| remark(line, is_prose);
    let had: HashSet<&str> = trimmed_lines(change.old).collect();
    // A line that was only commented out is still there.
    let suspect = |line: &'_ str| {
        let found = self::remark(line, is_prose).filter(|(_, text)| !had.contains(line) && !had.contains(text));
        found.filter(|_| line.len() <= MAX_PLACEHOLDER_BYTES).map(|(remark, _)| remark)
    };
    if had.is_empty() || !trimmed_lines(change.new).any(|line| suspect(line).is_some()) {
        return false;
    }
    let written: Vec<&str> = change.new.lines().map(str::trim).collect();
    let has: HashSet<&str> = written.iter().map(|line| remark(line).map_or(*line, |(_, text)| text)).collect();
    // Blank lines and closing brackets would part one loss into many.
    let counts = |line: &str| has_words(line) || self::remark(line, is_prose).is_some();
    let positions: Vec<usize> = (0..written.len()).filter(|at| counts(written[*at])).collect();
    let old: Vec<&str> = trimmed_lines(change.old).filter(|line| counts(line)).collect();
    let new: Vec<&str> = positions.iter().map(|at| written[*at]).collect();
    diff::stretches(&old, &new).filter(|stretch| !stretch.is_kept).any(|stretch| {
        let lost = old[stretch.old].iter().filter(|line| !has.contains(*line) && remark(line).is_none()).count();
        let code = new[stretch.new.clone()].iter().filter(|line| remark(line).is_none()).count();
        let adjoins = |at: usize| stretch.new.contains(&(at + 1)) && positions[at] + 1 == positions[at + 1];
        stretch.new.clone().any(|at| match suspect(new[at]) {
            Some(Remark::Omission) => lost > 0,
            Some(Remark::Dots) => lost > code + 1,
            // A comment that describes new code, or goes on from another comment, is no placeholder.
            Some(Remark::Words) => {
                let goes_on = at > stretch.new.start && adjoins(at - 1) && remark(new[at - 1]).is_some();
                let heads_code = code > 0 && written.get(positions[at] + 1).is_some_and(|next| has_words(next));
                lost >= MANY_LINES && lost > code && !adjoins(at) && !heads_code && !goes_on
            }
            None => false,
        })
    })
}

/// Whether the new text only adds to the old one, and the file has that around the old text already.
fn is_made_already(change: &TextChange) -> bool {
    let TextChange { old, new, before, after, .. } = *change;
    new.split_once(old).is_some_and(|(opening, closing)| {
        before.ends_with(opening) && after.starts_with(closing) && (has_words(opening) || has_words(closing))
    })
}

/// The new text ends in the lines that follow the old one, or starts with those before it.
fn doubled(change: &TextChange) -> Option<NewTextFlaw> {
    fn filled(text: &str) -> Vec<&str> {
        text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect()
    }
    let (before, after) = change.surroundings(change.new.len());
    let [before, old, new, after] = [before, change.old, change.new, after].map(filled);
    let is_weighty =
        |lines: &[&str]| lines.iter().any(|line| has_words(line) && line.trim().len() >= MIN_DOUBLED_BYTES);
    (1..new.len().min(MAX_DOUBLED_LINES)).rev().find_map(|count| {
        let ((head, after_head), (before_tail, tail)) = (new.split_at(count), new.split_at(new.len() - count));
        let meant = if after.starts_with(tail) && !old.ends_with(tail) && is_weighty(tail) {
            before_tail
        } else {
            (before.ends_with(head) && !old.starts_with(head) && is_weighty(head)).then_some(after_head)?
        };
        Some(Problem::Doubled.flaw(Some(meant.join("\n"))))
    })
}
