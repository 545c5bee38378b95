//! The old text of an edit, or of a patch's hunk, must stand in the file, and only once.

use super::{Advisory, CheckName, Doubt, Review, small_change};
use crate::chat::Call;
use crate::excerpt::excerpt;
use crate::json::Pointer;
use crate::review::Setup;
use crate::review::explanation::{MAX_LISTED, MAX_QUOTED_CHARS};
use crate::workspace::{
    Argument, File, FileCall, FileEdit, Fit, Mismatch, Patch, Replacement, SmallChange, Workspace, nearest_lines,
    places_of,
};

const NAME: CheckName = CheckName::Edit;
/// Each replacement of an answer is compared with each of its draft.
const MAX_COMPARED: usize = 32;

pub(in crate::review) struct EditFits;

impl Advisory for EditFits {
    fn examine(&self, review: &mut Review) {
        let is_checked = |review: &Review, position: usize| {
            matches!(review.file_calls[position], FileCall::Edit(_) | FileCall::Patch(_))
                && review.runs(NAME, Some(position))
        };
        let Some(last) = (0..review.file_calls.len()).rfind(|position| is_checked(review, *position)) else { return };
        let mut workspace = review.setup.workspace();
        for position in 0..=last {
            let doubts = review.doubts.len();
            match review.file_calls[position].clone() {
                _ if !is_checked(review, position) => {}
                FileCall::Edit(edit) => examine_edit(&edit, position, &workspace, review),
                FileCall::Patch(patch) => examine_patch(patch, position, &workspace, review),
                _ => {}
            }
            // A doubted call would fail, and leave the file as it is.
            if review.doubts.len() == doubts {
                workspace.assume(review.file_calls[position].clone());
            }
        }
        if let Some(edit) = empty_first_edit(&review.file_calls, review.setup)
            && let Some(doubt) = review.doubts.pop()
        {
            let drafted = edit.replacements.first().map(|it| it.old.text.as_str());
            review.doubts.push(small_change::insist(doubt, &edit.path.text, drafted, &workspace, review.setup));
        }
    }

    fn mend_answer(&self, doubted: &[&Call], review: &mut Review) {
        let doubted: Vec<FileCall> = doubted.iter().map(|call| review.setup.file_call(call)).collect();
        if empty_first_edit(&doubted, review.setup).is_some() {
            small_change::drop_full_stop(NAME, review);
        }
    }

    fn accepts(&self, doubted: &[&Call], answer: &[&Call], setup: &Setup) -> bool {
        let [doubted, answer] =
            [doubted, answer].map(|calls| calls.iter().map(|it| setup.file_call(it)).collect::<Vec<_>>());
        let changes = |calls: &[FileCall]| calls.iter().map(changes_in).sum::<usize>();
        // An answer that leaves out one of several changes would lose it unseen.
        let is_complete = changes(&answer) >= changes(&doubted) || !answer.iter().any(FileCall::may_change_files);
        let was_empty = empty_first_edit(&doubted, setup).is_some();
        let is_as_meant = |new: &Replacement, file: &str, change: Option<&SmallChange>| {
            let keeps_aim = if was_empty {
                change.is_none_or(|change| change.may_be_made_by(&new.old.text, &new.new.text))
            } else {
                replacements(&doubted).any(|old| !new.strays_from(old, file, change))
            };
            keeps_aim && !new.doubles_lines_of(file)
        };
        let is_as_meant =
            replacements(&doubted).next().is_none() || small_change::holds_for_edits(&answer, setup, is_as_meant);
        let loses_line = replacements(&answer).zip(replacements(&doubted)).any(|(new, old)| new.drops_line_of(old));
        !answer.is_empty() && is_complete && is_as_meant && !loses_line && are_sure_to_fit(answer, setup)
    }
}

/// Whether each call is an edit that the conversation shows to fit, or changes no file.
pub(super) fn are_sure_to_fit(calls: Vec<FileCall>, setup: &Setup) -> bool {
    let mut workspace = setup.workspace();
    calls.into_iter().all(|call| {
        let fits_in = |path: &str| {
            workspace.file(path).is_some_and(|file| match &call {
                FileCall::Edit(edit) => file.fits(&edit.replacements).iter().all(|fit| *fit == Fit::Exact),
                FileCall::Patch(patch) => patch.clone().fit(path, &file).iter().all(|(_, fit)| *fit == Fit::Exact),
                _ => false,
            })
        };
        let is_sure = match &call {
            FileCall::Edit(edit) => fits_in(&edit.path.text),
            FileCall::Patch(patch) => patch.only_updates() && patch.paths().all(fits_in),
            other => !other.may_change_files(),
        };
        workspace.assume(call);
        is_sure
    })
}

/// A task's first edit, if that is all of `calls` and changes nothing. It shows no aim to keep to.
fn empty_first_edit<'a>(calls: &'a [FileCall], setup: &Setup) -> Option<&'a FileEdit> {
    let [call @ FileCall::Edit(edit)] = calls else { return None };
    (changes_in(call) == 0 && !setup.workspace().may_have_changed()).then_some(edit)
}

fn replacements(calls: &[FileCall]) -> impl Iterator<Item = &Replacement> {
    calls
        .iter()
        .flat_map(|call| if let FileCall::Edit(edit) = call { &edit.replacements[..] } else { &[] })
        .take(MAX_COMPARED)
}

fn changes_in(call: &FileCall) -> usize {
    match call {
        FileCall::Edit(edit) => edit.replacements.iter().filter(|it| it.old.text != it.new.text).count(),
        FileCall::Patch(patch) => patch.changes(),
        _ => 0,
    }
}

fn examine_edit(
    FileEdit { path, replacements }: &FileEdit,
    position: usize,
    workspace: &Workspace,
    review: &mut Review,
) {
    let Some(file) = workspace.file(&path.text) else { return };
    for (replacement, fit) in replacements.iter().zip(file.fits(replacements)) {
        let mismatch = match fit {
            Fit::Exact | Fit::Unknown => continue,
            Fit::Wrong(mismatch) => mismatch,
            Fit::Repaired { old, new, difference } => {
                let texts = [(&replacement.old, old), (&replacement.new, new)];
                let texts = texts.map(|(written, text)| Argument { pointer: written.pointer.clone(), text });
                if review.repair(NAME, position, &differed_in(difference), texts.into()) {
                    continue;
                }
                Mismatch::OtherForm
            }
        };
        let miss = Miss { mismatch, old: &replacement.old.text, path: &path.text, file: &file };
        miss.doubt(position, replacement.old.pointer.clone(), review);
    }
}

fn examine_patch(mut patch: Patch, position: usize, workspace: &Workspace, review: &mut Review) {
    for path in patch.paths().map(str::to_owned).collect::<Vec<_>>() {
        let Some(file) = workspace.file(&path) else { continue };
        for (old, fit) in patch.fit(&path, &file) {
            let mismatch = match fit {
                Fit::Wrong(mismatch) => mismatch,
                Fit::Repaired { difference, .. }
                    if !review.repair(NAME, position, &differed_in(difference), vec![patch.argument()]) =>
                {
                    Mismatch::OtherForm
                }
                _ => continue,
            };
            Miss { mismatch, old: old.trim_matches('\n'), path: &path, file: &file }.doubt(
                position,
                patch.pointer.clone(),
                review,
            );
        }
    }
}

fn differed_in(difference: &str) -> String {
    format!("the old text differed from the file's only in {difference}")
}

struct Miss<'a> {
    mismatch: Mismatch,
    old: &'a str,
    path: &'a str,
    file: &'a File<'a>,
}

impl Miss<'_> {
    fn doubt(&self, position: usize, pointer: Pointer, review: &mut Review) {
        let rule = match self.mismatch {
            Mismatch::Nowhere => "the old text is not in the file",
            Mismatch::Stale => "an earlier edit has already changed the old text",
            Mismatch::Several => "the old text is in the file more than once",
            Mismatch::ChangesNothing => "the new text is the same as the old",
            Mismatch::OtherForm => "the old text is not written as the file has it",
            Mismatch::NumberedNewText => "the new text has a line number, which is no part of the file",
        };
        // Only the first few notes are shown, and each takes a pass over the file.
        let help = if review.doubts.len() < MAX_LISTED { self.help() } else { String::new() };
        let note = format!("Your call to `{}` was not run: {rule}. {help}", review.tool(position));
        review.doubts.push(Doubt::new(NAME, Some(position), rule, note).at(pointer));
    }

    fn help(&self) -> String {
        let (path, text) = (excerpt(self.path, MAX_QUOTED_CHARS), self.file.text());
        let fenced = |lines: &String| format!("```\n{lines}\n```\n");
        if self.mismatch == Mismatch::Several {
            let places: String = places_of(text, self.old).iter().map(fenced).collect();
            format!(
                "{path} has it here:\n{places}Make the call again, with enough of the lines around it to match only once."
            )
        } else {
            let lines = fenced(&nearest_lines(text, self.old));
            format!(
                "The nearest lines in {path} are:\n{lines}Make the call again, with the old text copied exactly from the file."
            )
        }
    }
}
