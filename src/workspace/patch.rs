//! Reads and rewrites Codex's patches, whose hunks are edits of whole lines.

use std::ops::Range;

use super::call::{CallText, Placing, Replacement};
use super::path;
use crate::json::{Node, Pointer};

pub(super) const BEGIN: &str = "*** Begin Patch";
pub(super) const END: &str = "*** End Patch";
/// The most files, and anchors, in a patch. Each file takes a pass over the conversation, and an anchor one over its file.
const MAX_PASSES: usize = 64;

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
        let is_patch = |value: &Node| value.as_str().is_some_and(|text| text.trim_start().starts_with(BEGIN));
        let (key, value) = arguments.members().iter().find(|(_, value)| is_patch(value))?;
        Self::parse(Pointer::from_tokens([key]), value.as_str()?, str::to_owned)
    }

    /// The lines of `text` before the patch and after it are kept as they are. `resolve` gives a section's real path.
    pub(super) fn parse(pointer: Pointer, text: &str, resolve: impl Fn(&str) -> String) -> Option<Self> {
        let lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
        let mut sections: Vec<Section> = Vec::new();
        for (index, line) in lines.iter().enumerate().skip_while(|(_, line)| line.trim() != BEGIN).skip(1) {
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
                    "Environment ID" => continue,
                    _ => return None,
                };
                sections.push(Section { path: resolve(path.trim()), verb, hunks: vec![hunk("", index + 1)] });
            } else if let Some(anchor) = line.strip_prefix("@@") {
                sections.last_mut()?.hunks.push(hunk(anchor, index + 1));
            } else if line.starts_with([' ', '-', '+']) {
                sections.last_mut()?.hunks.last_mut()?.lines.end = index + 1;
            } else if !line.is_empty() {
                return None;
            }
        }
        let hunks = sections.iter().flat_map(|section| &section.hunks);
        let passes = sections.len().max(hunks.filter(|hunk| hunk.anchor.is_some()).count());
        (passes <= MAX_PASSES).then_some(Self { pointer, lines, sections })
    }

    pub(crate) fn argument(&self) -> CallText {
        CallText { pointer: self.pointer.clone(), text: self.lines.join("\n") }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().map(|section| section.path.as_str())
    }

    /// The files that it deletes, moves or moves another to.
    pub(super) fn displaced(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().filter(|section| section.verb == Verb::Displace).map(|section| section.path.as_str())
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

    /// `None` if the patch has a second section about that file.
    fn section(&self, path: &str, verb: Verb) -> Option<&Section> {
        let mut sections = self.sections.iter().filter(|section| path::may_be_same(path, &section.path));
        sections.next().filter(|section| section.verb == verb && sections.next().is_none())
    }

    /// The positions of a hunk's lines before the change (`-`) or after it (`+`). An empty line is context, and Codex
    /// does not require one that ends a hunk.
    fn positions(&self, Hunk { lines, .. }: &Hunk, sign: char) -> Vec<usize> {
        let is_own = |at: &usize| self.lines[*at].chars().next().is_none_or(|first| first == sign || first == ' ');
        lines.clone().filter(is_own).filter(|at| at + 1 < lines.end || self.lines[*at] != " ").collect()
    }

    /// One side of a hunk, between line breaks, so that only whole lines match.
    fn side(&self, hunk: &Hunk, sign: char) -> CallText {
        let lines = self.positions(hunk, sign).into_iter().map(|at| self.lines[at].get(1..).unwrap_or_default());
        CallText {
            pointer: self.pointer.clone(),
            text: lines.fold(String::from("\n"), |side, line| side + line + "\n"),
        }
    }

    pub(super) fn added(&self, path: &str) -> Option<CallText> {
        let mut content = self.side(self.section(path, Verb::Add)?.hunks.first()?, '+');
        content.text.remove(0);
        Some(content)
    }

    pub(super) fn hunks_of(&self, path: &str) -> Option<Vec<Replacement>> {
        let replacement = |hunk: &Hunk| {
            let (old, new) = (self.side(hunk, '-'), self.side(hunk, '+'));
            // Codex puts lines with no context at the end of the file.
            let is_at_end = hunk.is_at_end || (old.text == "\n" && new.text != "\n");
            Replacement { old, new, placing: Placing::Next { anchor: hunk.anchor.clone(), is_at_end } }
        };
        Some(self.section(path, Verb::Update)?.filled_hunks().map(replacement).collect())
    }

    /// Gives hunks of `path` other texts with the same numbers of lines. Codex reads a carriage return as no text.
    pub(super) fn rewrite<'a>(&mut self, path: &str, texts: impl Iterator<Item = Option<[&'a str; 2]>>) {
        let hunks = self.section(path, Verb::Update).into_iter().flat_map(Section::filled_hunks);
        for (hunk, [old, new]) in
            hunks.cloned().zip(texts).filter_map(|(hunk, it)| Some((hunk, it?))).collect::<Vec<_>>()
        {
            // The old side comes last, so that a line of context is the file's own.
            for (positions, text) in [('+', new), ('-', old)].map(|(sign, text)| (self.positions(&hunk, sign), text)) {
                for (at, line) in positions.into_iter().zip(text.lines().skip(1)) {
                    if self.lines[at].get(1..).unwrap_or_default() != line {
                        self.lines[at] = format!("{}{line}", self.lines[at].chars().next().unwrap_or(' '));
                    }
                }
            }
        }
    }
}

impl Section {
    fn filled_hunks(&self) -> impl Iterator<Item = &Hunk> {
        self.hunks.iter().filter(|hunk| hunk.anchor.is_some() || !hunk.lines.is_empty())
    }
}
