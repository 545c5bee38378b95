//! Codex's patches, whose hunks are edits of whole lines.

use std::ops::Range;

use super::call::Argument;
use super::file::File;
use super::matching::{Fit, Mismatch};
use super::path;
use crate::json::{Node, Pointer};
use crate::lexicon::is_command_key;

pub(super) const BEGIN: &str = "*** Begin Patch";
/// Each hunk takes a pass over its file.
const MAX_HUNKS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Patch {
    pub(crate) pointer: Pointer,
    lines: Vec<String>,
    sections: Vec<Section>,
}

#[derive(Clone, Debug)]
struct Section {
    path: String,
    verb: Verb,
    hunks: Vec<Hunk>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Verb {
    Add,
    Update,
    /// The file is deleted or moved, or another is moved here.
    Displace,
}

#[derive(Clone, Debug)]
struct Hunk {
    /// A line that comes before it in the file.
    anchor: Option<String>,
    /// Whether it must match at the end of the file.
    is_at_end: bool,
    lines: Range<usize>,
}

impl Patch {
    pub(super) fn of(arguments: &Node) -> Option<Self> {
        let is_patch = |(key, value): &&(String, Node)| {
            !is_command_key(key) && value.as_str().is_some_and(|text| text.trim_start().starts_with(BEGIN))
        };
        let (key, value) = arguments.members().iter().find(is_patch)?;
        Self::parse(Pointer::root().key(key), value.as_str()?)
    }

    fn parse(pointer: Pointer, text: &str) -> Option<Self> {
        let lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
        let mut sections: Vec<Section> = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            let hunk = |anchor: &str, start| {
                let anchor = Some(anchor.trim().to_owned()).filter(|anchor| !anchor.is_empty());
                Hunk { anchor, is_at_end: false, lines: start..start }
            };
            if let Some(header) = line.strip_prefix("*** ") {
                let (verb, path) = header.split_once(':').unwrap_or((header.trim(), ""));
                let verb = match verb {
                    "Add File" => Verb::Add,
                    "Update File" => Verb::Update,
                    "Delete File" => Verb::Displace,
                    "Move to" => {
                        sections.last_mut()?.verb = Verb::Displace;
                        Verb::Displace
                    }
                    "End of File" => {
                        sections.last_mut()?.hunks.last_mut()?.is_at_end = true;
                        continue;
                    }
                    "End Patch" => break,
                    "Begin Patch" => continue,
                    _ => return None,
                };
                sections.push(Section { path: path.trim().to_owned(), verb, hunks: vec![hunk("", index + 1)] });
            } else if let Some(anchor) = line.strip_prefix("@@") {
                sections.last_mut()?.hunks.push(hunk(anchor, index + 1));
            } else if line.starts_with([' ', '-', '+']) {
                sections.last_mut()?.hunks.last_mut()?.lines.end = index + 1;
            } else if !line.is_empty() {
                return None;
            }
        }
        let hunks: usize = sections.iter().map(|section| section.hunks.len()).sum();
        (hunks <= MAX_HUNKS).then_some(Self { pointer, lines, sections })
    }

    pub(crate) fn argument(&self) -> Argument {
        Argument { pointer: self.pointer.clone(), text: self.lines.join("\n") }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().map(|section| section.path.as_str())
    }

    pub(crate) fn only_updates(&self) -> bool {
        self.paths().all(|path| self.section(path, Verb::Update).is_some())
    }

    /// Whether it removes a file, or replaces one that `exists`, though its malformed `draft` says nothing of that.
    pub(crate) fn destroys_more_than(&self, draft: &str, exists: impl Fn(&str) -> bool) -> bool {
        let draft = draft.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| draft.contains(phrase));
        let (adds, displaces) = (says(&["add file"]), says(&["delete file", "move to", "rename to", "+++ /dev/null"]));
        self.sections.iter().any(|section| match section.verb {
            Verb::Update => false,
            Verb::Add => !adds && exists(&section.path),
            Verb::Displace => !displaces,
        })
    }

    /// How many hunks change something.
    pub(crate) fn changes(&self) -> usize {
        let hunks = self.sections.iter().flat_map(|section| &section.hunks);
        hunks.filter(|hunk| self.side(hunk, '-') != self.side(hunk, '+')).count()
    }

    /// `None` if the patch has a second section about that file.
    fn section(&self, path: &str, verb: Verb) -> Option<&Section> {
        let mut sections = self.sections.iter().filter(|section| path::may_be_same(path, &section.path));
        sections.next().filter(|section| section.verb == verb && sections.next().is_none())
    }

    /// The positions of a hunk's lines before the change (`-`) or after it (`+`). An empty line is context.
    fn positions(&self, hunk: &Hunk, sign: char) -> Vec<usize> {
        let is_own = |at: &usize| self.lines[*at].chars().next().is_none_or(|first| first == sign || first == ' ');
        hunk.lines.clone().filter(is_own).collect()
    }

    /// Those lines between line breaks, so that only whole lines match.
    fn side(&self, hunk: &Hunk, sign: char) -> String {
        let lines = self.positions(hunk, sign).into_iter().map(|at| self.lines[at].get(1..).unwrap_or_default());
        lines.fold(String::from("\n"), |side, line| side + line + "\n")
    }

    pub(super) fn added(&self, path: &str) -> Option<String> {
        Some(self.side(self.section(path, Verb::Add)?.hunks.first()?, '+').split_off(1))
    }

    pub(super) fn old_texts(&self, path: &str) -> Vec<String> {
        let hunks = self.section(path, Verb::Update).into_iter().flat_map(|section| &section.hunks);
        hunks.map(|hunk| self.side(hunk, '-')).collect()
    }

    /// The file after this patch, if each hunk matches exactly.
    pub(super) fn applied(&self, path: &str, text: &str) -> Option<String> {
        let text = format!("\n{text}");
        let (mut result, mut rest) = (String::new(), text.as_str());
        for hunk in &self.section(path, Verb::Update)?.hunks {
            let (old, start) = (self.side(hunk, '-'), hunk.start_in(rest)?);
            let region = &rest[start..];
            // Codex puts lines with no context at the end of the file.
            let is_at_end = hunk.is_at_end || (old == "\n" && !hunk.lines.is_empty());
            let at = start + if is_at_end { region.rfind(&old) } else { region.find(&old) }?;
            result.extend([&rest[..at], self.side(hunk, '+').strip_suffix('\n')?]);
            rest = &rest[at + old.len() - 1..];
        }
        Some((result + rest).split_off(1))
    }

    /// How each hunk for `path` fits, with its old text. A hunk that has one reading is repaired in place.
    pub(crate) fn fit(&mut self, path: &str, file: &File) -> Vec<(String, Fit)> {
        let text = format!("\n{}", file.text().replace("\r\n", "\n"));
        let (mut fits, mut rest) = (Vec::new(), text.as_str());
        for hunk in self.section(path, Verb::Update).map(|section| section.hunks.clone()).unwrap_or_default() {
            let (old, new) = (self.side(&hunk, '-'), self.side(&hunk, '+'));
            let Some(start) = hunk.start_in(rest) else {
                fits.push((hunk.anchor.unwrap_or_default(), Fit::Wrong(Mismatch::Nowhere)));
                continue;
            };
            rest = &rest[start..];
            // Codex takes the first match, which is the one meant once something has led up to it.
            let is_placed = hunk.anchor.is_some() || hunk.is_at_end || rest.len() < text.len();
            let fit = match file.fit_in(rest, &old, &new, is_placed) {
                // Context by itself only leads up to the next hunk.
                _ if old == new => Fit::Exact,
                Fit::Repaired { old, new, .. } if !self.rewrite(&hunk, &old, &new) => Fit::Wrong(Mismatch::OtherForm),
                fit => fit,
            };
            let real = if let Fit::Repaired { old, .. } = &fit { old } else { &old };
            rest = rest.find(real).map_or(rest, |at| &rest[at + real.len() - 1..]);
            fits.extend((old != new).then_some((old, fit)));
        }
        fits
    }

    /// Returns false, and changes nothing, if the repair has another number of lines.
    fn rewrite(&mut self, hunk: &Hunk, old: &str, new: &str) -> bool {
        // The old side comes last, so that a line of context is the file's own.
        let sides = [('+', new), ('-', old)].map(|(sign, text)| (self.positions(hunk, sign), text));
        let is_aligned = sides.iter().all(|(positions, text)| text.matches('\n').count() == positions.len() + 1);
        for (positions, text) in sides.into_iter().filter(|_| is_aligned) {
            for (at, line) in positions.into_iter().zip(text.split('\n').skip(1)) {
                self.lines[at] = format!("{}{line}", self.lines[at].chars().next().unwrap_or(' '));
            }
        }
        is_aligned
    }
}

impl Hunk {
    /// The line break in `text` after which the hunk may match. `None` if its anchor is missing.
    fn start_in(&self, text: &str) -> Option<usize> {
        let Some(anchor) = &self.anchor else { return Some(0) };
        let mut end = 0;
        text.split_inclusive('\n').find_map(|line| {
            end += line.len();
            (line.trim() == anchor).then(|| end - 1)
        })
    }
}
