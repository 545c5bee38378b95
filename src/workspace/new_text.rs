//! Checks the new text of an edit or a write for errors that an agent would write to the file without complaint.

use foldhash::HashSet;

use super::check_edit::Problem;
use super::diff::{self, ALIKE, has_words, surplus, trimmed_lines};
use super::escapes::{self, unquoted};
use super::known_file::KnownFile;
use super::loose_text::plain_form;
use super::path;
use super::read_result::{line_ending, says_cut};
use crate::text::lexicon::{WordList, files};

/// So much of the file on each side shows its habits.
const SURROUNDING_BYTES: usize = 1024;
/// A `#` opens a comment too, but for `#include`, `#!` and a heading.
const COMMENT_STARTS: [&str; 8] = ["//", "/*", "{/*", "{#", "<!--", "-- ", "; ", "% "];
const ELLIPSES: [&str; 3] = ["...", "…", "……"];
const MAX_PLACEHOLDER_BYTES: usize = 160;
/// A remark with no ellipsis must stand for so many lines.
const MANY_LINES: usize = 3;
const MAX_DOUBLED_LINES: usize = 64;
/// Shorter lines, such as `end` or `done`, follow each other for good reasons.
const MIN_DOUBLED_BYTES: usize = 8;

/// One change to a file's text, with the text around it.
pub(super) struct TextChange<'a> {
    pub(super) path: &'a str,
    pub(super) file: &'a KnownFile,
    /// For a write, all that is known of the file.
    pub(super) old: &'a str,
    pub(super) new: &'a str,
    pub(super) is_write: bool,
    /// The file before the old text and after it, as far as it is known.
    pub(super) before: &'a str,
    pub(super) after: &'a str,
}

impl<'a> TextChange<'a> {
    pub(super) fn flaw(&self) -> Option<NewTextFlaw> {
        wrong_form(self).or_else(|| lost_or_doubled_text(self))
    }

    fn is_in(&self, extensions: WordList) -> bool {
        extensions.has(&path::extension(self.path))
    }

    fn added_lines(&self) -> Vec<&'a str> {
        surplus(trimmed_lines(self.new), trimmed_lines(self.old))
    }

    /// The end of `before` and the start of `after`, each about `bytes` longer than is needed to see a habit.
    fn surroundings(&self, bytes: usize) -> (&'a str, &'a str) {
        let (Self { before, after, .. }, bytes) = (self, bytes + SURROUNDING_BYTES);
        (
            &before[before.floor_char_boundary(before.len().saturating_sub(bytes))..],
            &after[..after.floor_char_boundary(bytes)],
        )
    }
}

/// A problem with a new text, which the agent would write to the file without complaint.
pub(super) struct NewTextFlaw {
    pub(super) problem: Problem,
    /// The text that was probably meant. It is never delivered: the model's answer is compared with it.
    pub(super) meant: Option<String>,
}

impl Problem {
    fn flaw(self, meant: Option<String>) -> NewTextFlaw {
        NewTextFlaw { problem: self, meant }
    }
}

/// Finds new text in a form that the file cannot use, such as escaped once too often, or with curly quotes.
fn wrong_form(change: &TextChange) -> Option<NewTextFlaw> {
    let checks = [line_numbers, escaped_breaks, code_points, entities, curly_quotes, line_endings, spaces];
    checks.into_iter().find_map(|check| check(change))
}

/// Whether code has been escaped for HTML. It then has entities outside its strings, and none of the bare signs.
pub(super) fn is_escaped_for_html(code: &str) -> bool {
    let has_entity = |text: &str| ["&lt;", "&gt;", "&amp;&amp;"].iter().any(|entity| text.contains(entity));
    has_entity(code) && !code.contains(['<', '>']) && !code.contains("&&") && has_entity(&unquoted(code))
}

fn line_numbers(TextChange { file, old, new, .. }: &TextChange) -> Option<NewTextFlaw> {
    let numbering = file.numbering.filter(|numbering| new.lines().any(|line| numbering.split(line).is_some()))?;
    let real: HashSet<&str> = diff::trimmed_lines(old).collect();
    let bare = |line| Some(numbering.split(line).filter(|_| !real.contains(line.trim()))?.1.trim());
    let first = old.lines().next().filter(|line| numbering.split(line).is_none());
    let opens_with_number =
        first.zip(new.lines().next().and_then(bare)).is_some_and(|(old, new)| diff::likeness_to(old)(new) >= ALIKE);
    let copied = new.lines().filter_map(bare).filter(|line| real.contains(line));
    (opens_with_number || copied.count() > 1).then(|| Problem::LineNumbers.flaw(Some(numbering.strip(new))))
}

fn escaped_breaks(change: &TextChange) -> Option<NewTextFlaw> {
    let TextChange { old, new, is_write, .. } = *change;
    let lines = |text: &str| text.trim_end().lines().count();
    if !new.contains(r"\n") || lines(new) > if is_write { 1 } else { lines(old) } {
        return None;
    }
    let opening = change.surroundings(0).0.rsplit('\n').next().unwrap_or_default();
    let count = |text: &str, breaks: &[&str]| {
        let has_bare_quote = text.matches('"').count() > text.matches(r#"\""#).count();
        let code = unquoted(
            &(opening.to_owned() + &if has_bare_quote { text.to_owned() } else { text.replace(r#"\""#, "\"") }),
        );
        breaks.iter().map(|escape| code.matches(escape).count()).sum::<usize>()
    };
    // Within a file, `\n` by itself may be a part of a regular expression.
    let indented = [r"\n  ", r"\n\t"];
    let is_escaped = if is_write { count(new, &[r"\n"]) > 1 } else { count(new, &indented) > count(old, &indented) };
    is_escaped.then(|| Problem::Escapes.flaw(Some(escapes::unescaped(new))))
}

/// A character of the old text comes back as `\uXXXX`, though that is not the change.
fn code_points(TextChange { old, new, .. }: &TextChange) -> Option<NewTextFlaw> {
    let meant = (new.contains(r"\u") && !old.contains(r"\u")).then(|| escapes::without_code_points(new))?;
    let letters = |text: &str| text.chars().filter(|letter| !letter.is_ascii()).collect::<HashSet<char>>();
    let (had, has) = (letters(old), letters(new));
    let is_escaped = letters(&meant).iter().any(|letter| had.contains(letter) && !has.contains(letter));
    (is_escaped && meant.trim_end() != old.trim_end()).then(|| Problem::Escapes.flaw(Some(meant)))
}

fn entities(change: &TextChange) -> Option<NewTextFlaw> {
    let (before, after) = change.surroundings(0);
    let has_own = || [before, change.old, after].iter().any(|text| escapes::without_entities(text) != *text);
    (is_escaped_for_html(change.new) && !change.is_in(files::MARKUP) && !has_own())
        .then(|| Problem::Entities.flaw(Some(escapes::without_entities(change.new))))
}

fn curly_quotes(change: &TextChange) -> Option<NewTextFlaw> {
    let TextChange { old, new, .. } = *change;
    let curly = |text: &str| unquoted(text).matches(['“', '”', '‘', '’']).count();
    let straight = |text: &str| text.matches(['"', '\'']).count();
    let is_curled = !new.is_ascii() && straight(new) < straight(old) && curly(new) > curly(old) + 1;
    let meant = (is_curled && !change.is_in(files::PROSE)).then(|| new.chars().map(plain_form).collect::<String>())?;
    (meant != old).then(|| Problem::CurlyQuotes.flaw(Some(meant)))
}

fn line_endings(change: &TextChange) -> Option<NewTextFlaw> {
    let TextChange { old, new, is_write, .. } = *change;
    let has_bare_feed = |text: &str| text.matches('\n').count() > text.matches("\r\n").count();
    let is_crlf = line_ending(if old.contains('\n') { old } else { change.surroundings(0).1 }) == "\r\n";
    (!is_write && is_crlf && has_bare_feed(new) && !has_bare_feed(old) && old.replace('\r', "") != new)
        .then(|| Problem::LineEndings.flaw(None))
}

fn spaces(change: &TextChange) -> Option<NewTextFlaw> {
    let TextChange { old, new, is_write, .. } = *change;
    let (before, after) = change.surroundings(0);
    let opening = before.rsplit('\n').next().unwrap_or_default();
    let has_tabs = opening.starts_with('\t') || old.lines().any(|line| line.starts_with('\t'));
    let has_spaces = || old.starts_with("  ") || [before, old, after].iter().any(|text| text.contains("\n  "));
    // A change of nothing but white space is meant.
    (!is_write && has_tabs && new.contains("\n  ") && !has_spaces() && !change.added_lines().is_empty())
        .then(|| Problem::Spaces.flaw(None))
}

/// Finds new text that would lose lines of the file, or double them.
fn lost_or_doubled_text(change: &TextChange) -> Option<NewTextFlaw> {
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
