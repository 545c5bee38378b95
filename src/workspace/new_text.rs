//! One change to a file's text, with what stands around it.

use super::diff::{surplus, trimmed_lines};
use super::known_file::KnownFile;
use super::path;
use super::problem::NewTextFlaw;
use super::{garbling, loss};
use crate::text::lexicon::WordList;

/// So much of the file on each side shows its habits.
const SURROUNDING_BYTES: usize = 1024;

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
        garbling::find(self).or_else(|| loss::find(self))
    }

    pub(super) fn is_in(&self, extensions: WordList) -> bool {
        extensions.has(&path::extension(self.path))
    }

    pub(super) fn added_lines(&self) -> Vec<&'a str> {
        surplus(trimmed_lines(self.new), trimmed_lines(self.old))
    }

    /// The end of `before` and the start of `after`, each about `bytes` longer than is needed to see a habit.
    pub(super) fn surroundings(&self, bytes: usize) -> (&'a str, &'a str) {
        let (Self { before, after, .. }, bytes) = (self, bytes + SURROUNDING_BYTES);
        (
            &before[before.floor_char_boundary(before.len().saturating_sub(bytes))..],
            &after[..after.floor_char_boundary(bytes)],
        )
    }
}
