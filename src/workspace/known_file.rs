//! What a conversation shows of one file: the pieces that were read or written, as later edits have left them.

use std::ops::Range;

use super::call::{Placing, Replacement};
use super::diff;
use super::line_numbers::Numbering;
use super::multi_search::{MAX_MATCHES, Needles};
use super::read_result::{self, ReadResult};

/// Older pieces are forgotten, since every edit is looked for in every piece.
const MAX_PIECES: usize = 32;
/// The new texts of a call that changed an unknown part of the file are kept as pieces, if it has no more than these.
const MAX_NEW_PIECES: usize = 8;
/// So many replacements of one call may each build on the one before.
const MAX_ROUNDS: usize = 4;
/// A piece is forgotten if replacing every match would add more than this.
const MAX_GROWTH_BYTES: usize = 1 << 20;

/// A run of a file's lines that the conversation shows.
#[derive(Clone, Debug)]
pub(super) struct FilePiece {
    /// Starts and ends with a line break, so that a whole line is found alike everywhere.
    pub(super) text: String,
    /// The text before the model's own edits, if there has been one.
    pub(super) as_read: Option<String>,
    pub(super) is_whole: bool,
    /// Whether nothing can have changed it unseen.
    pub(super) is_current: bool,
    pub(super) form: PieceForm,
}

/// How a piece was derived from the conversation. Where two ways are possible, the file has a piece for each.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum PieceForm {
    Plain,
    /// As Claude Code and Qwen Code write: no blanks at the ends of new lines, and no empty line for a deleted one.
    Tidied,
    /// The numbers before the lines may be the file's own.
    WithNumbers,
}

#[derive(Debug, Default)]
pub(super) struct KnownFile {
    /// The latest first.
    pub(super) pieces: Vec<FilePiece>,
    /// How the agent numbers this file's lines, if it surely does.
    pub(super) numbering: Option<Numbering>,
    /// The agent's notes that it has left something out of a read.
    pub(super) marks: Vec<String>,
    /// The old texts of each call that the agent could not match, since anything may have changed the file.
    pub(super) failed: Vec<Vec<String>>,
}

impl FilePiece {
    fn new(text: &str, is_whole: bool, form: PieceForm) -> Self {
        let ending = if text.ends_with('\n') {
            ""
        } else if text.ends_with('\r') {
            "\n"
        } else {
            read_result::line_ending(text)
        };
        Self { text: format!("\n{text}{ending}"), as_read: None, is_whole, is_current: true, form }
    }

    /// Makes the replacements that the agent has made, and returns the positions of those whose old text is not here.
    /// `None` if the piece cannot tell what became of it.
    pub(super) fn apply(&mut self, replacements: &[Replacement]) -> Option<Vec<usize>> {
        let mut pending: Vec<usize> = (0..replacements.len()).collect();
        for _ in 0..MAX_ROUNDS {
            let found =
                Needles::new(pending.iter().map(|at| replacements[*at].old.text.as_str())).find_in(&self.text)?;
            let (mut splices, mut left, mut cursor, mut is_unclear) =
                (Vec::new(), Vec::new(), HunkCursor::default(), false);
            for (at, starts) in pending.into_iter().zip(found) {
                let replacement = &replacements[at];
                let starts = cursor.narrow(replacement, starts, self);
                if replacement.changes_nothing() {
                    continue;
                }
                let is_for_all = replacement.placing == Placing::All
                    && starts.len() < MAX_MATCHES
                    && starts.len() * replacement.new.text.len() <= MAX_GROWTH_BYTES;
                if starts.len() == 1 || (is_for_all && !starts.is_empty()) {
                    splices.extend(starts.into_iter().map(|start| self.splice(replacement, start)));
                } else {
                    is_unclear |= !starts.is_empty();
                    left.push(at);
                }
            }
            let is_stuck = splices.is_empty();
            self.replace(splices)?;
            if is_stuck || left.is_empty() {
                return (!is_unclear).then_some(left);
            }
            pending = left;
        }
        None
    }

    fn splice(&self, Replacement { old, new, .. }: &Replacement, start: usize) -> (Range<usize>, String) {
        let (old, new) = (&old.text, if self.form == PieceForm::Tidied { tidied(&new.text) } else { new.text.clone() });
        let takes_break = self.form == PieceForm::Tidied
            && new.is_empty()
            && !old.ends_with('\n')
            && self.text[start + old.len()..].starts_with('\n');
        // Only the changed part is replaced, since neighbouring hunks share a line break.
        let (removed, added) = diff::changed_parts(old, &new);
        (start + removed.start..start + removed.end + usize::from(takes_break), new[added].to_owned())
    }

    /// Replaces each range of the text. `None` if two ranges overlap.
    fn replace(&mut self, mut splices: Vec<(Range<usize>, String)>) -> Option<()> {
        if splices.is_empty() {
            return Some(());
        }
        splices.sort_by_key(|(range, _)| range.start);
        let (mut text, mut copied) = (String::with_capacity(self.text.len()), 0);
        for (range, new) in splices {
            text.extend([self.text.get(copied..range.start)?, &new]);
            copied = range.end;
        }
        text.push_str(&self.text[copied..]);
        let text = Self::new(text.strip_prefix('\n')?, false, self.form).text;
        let before = std::mem::replace(&mut self.text, text);
        self.as_read.get_or_insert(before);
        Some(())
    }
}

impl KnownFile {
    pub(super) fn whole(&self) -> Option<&FilePiece> {
        self.pieces.iter().find(|piece| piece.is_whole)
    }

    /// All that is known of the file's text, in no certain order.
    pub(super) fn known_text(&self) -> String {
        let plain = self.pieces.iter().rev().filter(|piece| piece.form == PieceForm::Plain);
        self.whole().map_or_else(|| plain.map(|piece| &piece.text[1..]).collect(), |whole| whole.text[1..].to_owned())
    }

    pub(super) fn read(&mut self, listing: &ReadResult) {
        let plain = listing.parts.iter().map(|part| FilePiece::new(part, listing.is_whole, PieceForm::Plain));
        let numbered =
            listing.with_numbers.iter().map(|text| FilePiece::new(text, listing.is_whole, PieceForm::WithNumbers));
        let pieces: Vec<FilePiece> = plain.take(MAX_NEW_PIECES).chain(numbered).collect();
        if listing.is_whole {
            self.pieces.clear();
            self.marks.clear();
        }
        for whole in self.pieces.iter_mut().filter(|piece| piece.is_whole) {
            // The file has changed, or goes on beyond what was taken for all of it.
            if !pieces.iter().any(|piece| whole.text.contains(&piece.text)) {
                (whole.is_whole, whole.is_current) = (false, false);
            }
        }
        self.numbering = listing.numbering.or(self.numbering);
        self.marks.extend(listing.marks.iter().cloned());
        self.add(pieces);
    }

    pub(super) fn write(&mut self, content: &str) {
        let tidied = Some(tidied(content)).filter(|tidied| tidied != content);
        self.pieces = vec![FilePiece::new(content, true, PieceForm::Plain)];
        self.pieces.extend(tidied.map(|tidied| FilePiece::new(&tidied, true, PieceForm::Tidied)));
        self.marks.clear();
    }

    /// Follows a call that the agent has carried out.
    pub(super) fn edit(&mut self, replacements: &[Replacement]) {
        let may_be_tidied = |new: &str| new.is_empty() || tidied(new) != new;
        if replacements.iter().any(|it| may_be_tidied(&it.new.text))
            && self.pieces.iter().all(|it| it.form != PieceForm::Tidied)
        {
            let plain = self.pieces.iter().filter(|piece| piece.form == PieceForm::Plain);
            self.pieces
                .extend(plain.map(|piece| FilePiece { form: PieceForm::Tidied, ..piece.clone() }).collect::<Vec<_>>());
        }
        let mut is_followed = false;
        self.pieces.retain_mut(|piece| {
            let Some(left) = piece.apply(replacements) else { return false };
            is_followed |= left.is_empty();
            // The agent has forgiven a difference, or the file is not as we think.
            left.is_empty() || !piece.is_whole
        });
        if !is_followed && replacements.len() <= MAX_NEW_PIECES {
            self.age();
            let piece = |it: &Replacement| FilePiece {
                is_current: false,
                ..FilePiece::new(&it.new.text, false, PieceForm::Plain)
            };
            self.add(replacements.iter().map(piece).collect());
        }
    }

    /// Follows a call in which the agent could not match an old text.
    pub(super) fn miss(&mut self, replacements: &[Replacement]) {
        match replacements {
            [only] if only.changes_nothing() => return,
            [Replacement { old, placing: Placing::Once, .. }] => {
                self.pieces.retain(|piece| piece.text.matches(&old.text).take(2).count() != 1);
            }
            // Some agents keep the parts of a call that worked.
            _ => self.age(),
        }
        self.failed.push(replacements.iter().map(|it| it.old.text.clone()).collect());
    }

    /// Marks every piece as no longer current, after something that may have changed the file unseen.
    pub(super) fn age(&mut self) {
        self.pieces.iter_mut().for_each(|piece| piece.is_current = false);
    }

    fn add(&mut self, pieces: Vec<FilePiece>) {
        self.pieces.splice(..0, pieces);
        self.pieces.truncate(MAX_PIECES);
    }
}

fn tidied(text: &str) -> String {
    let tidy = |line| {
        let content = str::trim_end_matches(line, ['\r', '\n']);
        [content.trim_end_matches([' ', '\t']), &line[content.len()..]]
    };
    text.split_inclusive('\n').flat_map(tidy).collect()
}

/// How far the hunks of a patch have come in a piece. Each is looked for after the one before.
#[derive(Clone, Copy, Default)]
pub(super) struct HunkCursor(usize);

impl HunkCursor {
    /// Of the `starts` of the old text in `piece`, those that the agent would consider.
    pub(super) fn narrow(&mut self, hunk: &Replacement, mut starts: Vec<usize>, piece: &FilePiece) -> Vec<usize> {
        let Placing::Next { anchor, is_at_end } = &hunk.placing else { return starts };
        if let Some(anchor) = anchor {
            let mut ends = piece.text[self.0..].split_inclusive('\n').scan(self.0, |end, line| {
                *end += line.len();
                Some((*end - 1, line))
            });
            match ends.find(|(_, line)| line.trim() == anchor) {
                Some((end, _)) => self.0 = end,
                None if piece.is_whole => {
                    self.0 = piece.text.len();
                    return Vec::new();
                }
                None => {}
            }
        }
        if *is_at_end && piece.is_whole && piece.text.ends_with(&hunk.old.text) {
            starts = vec![piece.text.len() - hunk.old.text.len()];
        }
        starts.retain(|start| self.allows(*start));
        // Codex takes the first match, which is the one meant once something has led up to it.
        starts.truncate(if self.0 > 0 { 1 } else { starts.len() });
        if let [start] = starts[..] {
            self.0 = start + hunk.old.text.len() - 1;
        }
        starts
    }

    pub(super) fn allows(self, start: usize) -> bool {
        start >= self.0
    }
}
