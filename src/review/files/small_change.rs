//! A second ask for a request that spells one change out, after a reply that made no start on it.

use super::edit::are_sure_to_fit;
use super::edit_tool::EditTool;
use super::{CheckName, Doubt, Review};
use crate::chat::Call;
use crate::review::Setup;
use crate::workspace::{Argument, FileCall, Replacement, SmallChange, Workspace};

const FULL_STOP: &str = "the full stop ends the request, and is no part of the value";

/// Holds the second ask to an edit of the lines that the request is about. Any other request leaves `doubt` as it is.
/// The `drafted` old text stays a choice, unless it is the top of the file, which a model copies when it is lost.
pub(super) fn insist(doubt: Doubt, path: &str, drafted: Option<&str>, workspace: &Workspace, setup: &Setup) -> Doubt {
    let request = setup.task().request();
    let held_to = || {
        let file = workspace.file(path)?;
        let mut old_texts = SmallChange::new(&request, path, file.text())?.old_texts();
        let tool = EditTool::find(setup).filter(|_| !old_texts.is_empty())?;
        old_texts.extend(drafted.filter(|old| file.text().matches(old).count() == 1 && !file.text().starts_with(old)));
        Some((tool.name.to_owned(), tool.held_to(path, &old_texts, setup)?))
    };
    let Some((tool, schema)) = held_to() else { return doubt };
    // A small model copies a full stop into the file.
    let request = request.trim().trim_end_matches('.');
    let note = format!("No call has changed {path} yet. Call `{tool}` now to do what I asked: {request}");
    Doubt { note, held_to: Some((tool, schema)), insists: true, ..doubt }
}

/// Takes the request's own full stop out of the answer's new text.
pub(super) fn drop_full_stop(check: CheckName, review: &mut Review) {
    let Some(FileCall::Edit(edit)) = review.file_calls.first().cloned() else { return };
    let Some(file) = review.setup.workspace().file(&edit.path.text) else { return };
    let Some(change) = SmallChange::new(&review.setup.task().request(), &edit.path.text, file.text()) else { return };
    for replacement in &edit.replacements {
        if let Some(text) = change.without_full_stop(&replacement.old.text, &replacement.new.text) {
            let text = Argument { pointer: replacement.new.pointer.clone(), text: text.to_owned() };
            review.repair(check, 0, FULL_STOP, vec![text]);
        }
    }
}

/// Whether `answer` is sure to work and, if the request is for a small change, makes just that change.
pub(super) fn is_made_by(answer: &[&Call], setup: &Setup) -> bool {
    let answer: Vec<FileCall> = answer.iter().map(|call| setup.file_call(call)).collect();
    let is_as_asked = holds_for_edits(&answer, setup, |it, file, change| {
        !it.doubles_lines_of(file) && change.is_none_or(|change| change.is_made_by(&it.old.text, &it.new.text))
    });
    !answer.is_empty() && is_as_asked && are_sure_to_fit(answer, setup)
}

/// Whether `test` holds for each replacement. It gets the file's text, and the request if that is for a small change.
pub(super) fn holds_for_edits(
    calls: &[FileCall],
    setup: &Setup,
    test: impl Fn(&Replacement, &str, Option<&SmallChange>) -> bool,
) -> bool {
    let (workspace, request) = (setup.workspace(), setup.task().request());
    calls.iter().all(|call| {
        let FileCall::Edit(edit) = call else { return true };
        workspace.file(&edit.path.text).is_some_and(|file| {
            let change = SmallChange::new(&request, &edit.path.text, file.text());
            edit.replacements.iter().all(|it| test(it, file.text(), change.as_ref()))
        })
    })
}
