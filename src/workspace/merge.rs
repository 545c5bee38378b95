//! Makes the change that a model wrote, from its old text to its new, to the file's real lines: a three-way merge.
//!
//! What the model did not change keeps the file's bytes. What it added stays as written, but for the indentation and
//! the line endings that the old text shows to be wrong.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::diff::{self, ALIKE, Stretch};
use super::indentation;
use super::loose_text::LooseText;

/// A changed line is compared with so many of the lines that it may come from.
const MAX_COMPARED: usize = 8;
/// A line's ending is looked for so far after a match.
const MAX_LINE_BYTES: usize = 4096;
const BLANKS: [char; 2] = [' ', '\t'];

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) struct SplitLine<'a> {
    pub(super) indent: &'a str,
    pub(super) body: &'a str,
    /// The white space after the body, which is all of a blank line.
    trail: &'a str,
    /// Empty for the last line.
    ending: &'a str,
}

impl SplitLine<'_> {
    pub(super) fn is_only_blanks(&self) -> bool {
        self.body.is_empty() && !self.trail.is_empty()
    }
}

/// The line of the old text that a line of the new one comes from.
#[derive(Clone, Copy)]
pub(super) struct LineOrigin {
    pub(super) line: usize,
    /// Whether it is the same line or a like one, in the same order. Otherwise it has moved, or only took that place.
    pub(super) is_sure: bool,
}

pub(super) struct Merged {
    /// The part of the file to replace.
    pub(super) range: Range<usize>,
    pub(super) new: String,
    pub(super) is_reindented: bool,
}

/// `found` is the part of `file` that is loosely equal to `old`. `None` if the change has more than one reading.
pub(super) fn merge(old: &str, new: &str, file: &str, found: Range<usize>) -> Option<Merged> {
    let (written, wanted) = (lines(old), lines(new));
    let (mut range, starts_line) = widened(file, found.clone(), old);
    let mut real = lines(&file[range.clone()]);
    if real.len() != written.len()
        || !keeps_edges(&written, &wanted)
        || has_ambiguous_lines(&written, &real, &wanted)
        || moves_blanks_to_edge(&written, &real, &wanted)
    {
        return None;
    }
    let origins = origins(&written, &wanted);
    let conversion = indentation::convert(&written, &real, &wanted, &origins, starts_line)?;
    if !conversion.has_first_line {
        range.start += std::mem::take(&mut real[0].indent).len();
    }

    let usual_ending = usual_ending(&real, &file[range.end..]);
    let mut merged = String::with_capacity(new.len());
    for ((line, origin), indent) in wanted.iter().zip(&origins).zip(&conversion.indents) {
        let versions = origin.map(|origin| (written[origin.line], real[origin.line]));
        let body =
            versions.map_or_else(|| line.body.to_owned(), |(old, real)| merge_line(old.body, real.body, line.body));
        let trail = versions.filter(|(old, _)| old.trail == line.trail).map_or(line.trail, |(_, real)| real.trail);
        let ending = match versions {
            _ if line.ending.is_empty() => "",
            Some((old, real)) if old.ending == line.ending => real.ending,
            _ if line.ending == "\r\n" && !old.contains('\r') => line.ending,
            _ => usual_ending?,
        };
        merged.extend([indent, &body, trail, ending]);
    }
    // Blanks that were taken in only so that they stay with their line.
    if let Some(kept) = merged.strip_suffix(&file[found.end..range.end]).filter(|_| !old.ends_with(BLANKS)) {
        merged.truncate(kept.len());
        range.end = found.end;
    }
    Some(Merged { range, new: merged, is_reindented: conversion.is_needed })
}

fn lines(text: &str) -> Vec<SplitLine<'_>> {
    let line = |line| {
        let content = str::strip_suffix(line, '\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line));
        let filled = content.trim_end();
        let body = filled.trim_start();
        let indent = &filled[..filled.len() - body.len()];
        SplitLine { indent, body, trail: &content[filled.len()..], ending: &line[content.len()..] }
    };
    text.split_inclusive('\n').chain((text.is_empty() || text.ends_with('\n')).then_some("")).map(line).collect()
}

/// `found` with the blanks that belong to its first and its last line, and whether it then starts a line.
fn widened(file: &str, Range { start, end }: Range<usize>, old: &str) -> (Range<usize>, bool) {
    let starts_with_break = file[start..].starts_with('\n');
    let opening = file[..start].strip_suffix('\r').filter(|_| starts_with_break).unwrap_or(&file[..start]);
    let (before, after) = (opening.trim_end_matches(BLANKS), file[end..].trim_start_matches(BLANKS));
    let starts_line = before.ends_with('\n') && !starts_with_break;
    let start =
        if starts_line || (starts_with_break && old.starts_with(BLANKS)) { before.len() } else { opening.len() };
    let takes_blanks = !file[..end].ends_with('\n') && (old.ends_with(BLANKS) || after.starts_with(['\r', '\n']));
    (start..if takes_blanks { file.len() - after.len() } else { end }, starts_line)
}

/// Whether the new text keeps the old one's blank first and last lines. Each is the edge of a neighbouring line, so a
/// change to it would join that line to another.
fn keeps_edges(written: &[SplitLine], wanted: &[SplitLine]) -> bool {
    let is_kept =
        |old: &SplitLine, new: &SplitLine| !old.body.is_empty() || (new.body.is_empty() && old.trail == new.trail);
    let ([first, .., last], [new_first, ..], [.., new_last]) = (written, wanted, wanted) else { return true };
    let has_two_edges = first.body.is_empty() && last.body.is_empty();
    is_kept(first, new_first) && is_kept(last, new_last) && (wanted.len() > 1 || !has_two_edges)
}

/// Whether the new text starts or ends with a blank line that may be one of those whose blanks the model left out.
fn moves_blanks_to_edge(written: &[SplitLine], real: &[SplitLine], wanted: &[SplitLine]) -> bool {
    let edges =
        |lines: &[SplitLine]| [lines.first(), lines.last()].map(|line| line.is_some_and(|it| it.body.is_empty()));
    let has_lost_blanks =
        |(written, real): (&SplitLine, &SplitLine)| written.body.is_empty() && written.trail != real.trail;
    wanted.len() > 1 && edges(wanted) != edges(written) && written.iter().zip(real).any(has_lost_blanks)
}

/// Whether lines that the model wrote alike differ in the file, and the new text has more of them or fewer.
fn has_ambiguous_lines(written: &[SplitLine], real: &[SplitLine], wanted: &[SplitLine]) -> bool {
    let mut seen: HashMap<(&str, &str), (SplitLine, bool, isize)> = HashMap::new();
    // A blank edge is no line of its own.
    let is_line = |at: usize, lines: &[SplitLine]| !lines[at].body.is_empty() || (at > 0 && at + 1 < lines.len());
    for at in (0..written.len()).filter(|at| is_line(*at, written)) {
        let real = SplitLine { ending: "", ..real[at] };
        let (first, differs, balance) = seen.entry((written[at].indent, written[at].body)).or_insert((real, false, 0));
        (*differs, *balance) = (*differs || *first != real, *balance + 1);
    }
    for at in (0..wanted.len()).filter(|at| is_line(*at, wanted)) {
        seen.entry((wanted[at].indent, wanted[at].body)).and_modify(|(_, _, balance)| *balance -= 1);
    }
    seen.values().any(|(_, differs, balance)| *differs && *balance != 0)
}

/// For each line of the new text, where it comes from. `None` for a line that was added.
fn origins(written: &[SplitLine], wanted: &[SplitLine]) -> Vec<Option<LineOrigin>> {
    // A blank edge pairs only with the same edge of the other text.
    fn keys<'a>(lines: &[SplitLine<'a>]) -> Vec<&'a str> {
        let key = |(at, line): (usize, &SplitLine<'a>)| match line.body {
            "" if at + 1 == lines.len() => "\n$",
            "" if at == 0 => "\n^",
            body => body,
        };
        lines.iter().enumerate().map(key).collect()
    }
    let (old_keys, new_keys) = (keys(written), keys(wanted));
    let (kept, changed): (Vec<_>, Vec<_>) = diff::stretches(&old_keys, &new_keys).partition(|it| it.is_kept);
    let mut origins = vec![None; wanted.len()];
    for (line, at) in kept.into_iter().flat_map(|stretch| stretch.old.zip(stretch.new)) {
        origins[at] = Some(LineOrigin { line, is_sure: true });
    }
    let removed: HashMap<&str, usize> =
        changed.iter().flat_map(|it| it.old.clone()).map(|at| (old_keys[at], at)).collect();
    for Stretch { old, new, .. } in changed {
        let mut next = old.start;
        for at in new.clone().filter(|at| !wanted[*at].body.is_empty()) {
            let likeness = diff::likeness_to(wanted[at].body);
            let facing = Some(old.start + at - new.start).filter(|_| old.len() == new.len());
            let candidates = facing.map_or(next..old.end.min(next + MAX_COMPARED), |line| line..line + 1);
            let most_alike = candidates.rev().map(|line| (likeness(written[line].body), line)).max_by_key(|it| it.0);
            origins[at] = match (removed.get(wanted[at].body), most_alike) {
                (Some(&line), _) => Some(LineOrigin { line, is_sure: false }),
                (None, Some((ALIKE.., line))) => {
                    next = line + 1;
                    Some(LineOrigin { line, is_sure: true })
                }
                _ => facing
                    .filter(|line| !written[*line].body.is_empty())
                    .map(|line| LineOrigin { line, is_sure: false }),
            };
        }
    }
    origins
}

/// The ending that the real lines share. `after` is the rest of the file.
fn usual_ending<'a>(real: &[SplitLine<'a>], after: &'a str) -> Option<&'a str> {
    let mut endings = real.iter().map(|line| line.ending).filter(|ending| !ending.is_empty());
    match endings.next() {
        Some(first) => endings.all(|ending| ending == first).then_some(first),
        None => Some(super::read_result::line_ending(&after[..after.floor_char_boundary(MAX_LINE_BYTES)])),
    }
}

/// Makes the change from `written` to `wanted` in the line `real`, token by token.
fn merge_line(written: &str, real: &str, wanted: &str) -> String {
    if written == real {
        return wanted.to_owned();
    }
    let (old, new): (Vec<&str>, Vec<&str>) = (diff::tokens(written).collect(), diff::tokens(wanted).collect());
    let (loose_written, loose_real) = (LooseText::of(written), LooseText::of(real));
    let (mut merged, mut offset, mut copied) = (String::new(), 0, 0);
    for stretch in diff::stretches(&old, &new) {
        let start = offset;
        offset += old[stretch.old].iter().map(|token| token.len()).sum::<usize>();
        if stretch.is_kept {
            continue;
        }
        let (replaced, added) =
            (loose_real.source_range(loose_written.text_range(start..offset)), new[stretch.new].concat());
        let kept = real.get(copied..replaced.start).unwrap_or_default();
        // The file may have a space already where the model adds one.
        merged.extend([
            if added.starts_with(' ') && !written[..start].ends_with(' ') { kept.trim_end() } else { kept },
            &added,
        ]);
        copied = copied.max(replaced.end);
        if added.ends_with(' ') && !written[offset..].starts_with(' ') {
            copied = real.len() - real[copied..].trim_start().len();
        }
    }
    merged + &real[copied..]
}
