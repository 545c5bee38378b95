//! New text that is written in another form than the file needs: escaped once too often, say, or with the wrong quotes.

use foldhash::HashSet;

use super::diff::{self, ALIKE};
use super::escapes::{self, unquoted};
use super::loose_text::plain_form;
use super::new_text::TextChange;
use super::problem::{NewTextFlaw, Problem};
use super::read_result::line_ending;
use crate::text::lexicon::files;

pub(super) fn find(change: &TextChange) -> Option<NewTextFlaw> {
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
