//! An edit must match its file, and no call may put into a file what the model did not mean for it.

use super::edit_tool::{reminder, schema_for_request};
use super::{Check, CheckName, Doubt, Review};
use crate::chat::Call;
use crate::review::Setup;
use crate::review::explanation::MAX_QUOTED_CHARS;
use crate::text::excerpt;
use crate::text::lexicon::QUESTION_MARKS;
use crate::workspace::{FileCall, FileFindings, Objection, Problem, Workspace, objection_to_command};

/// The check `edit` is for edits and patches, and `write` for writes and commands.
pub(in crate::review) struct KeepsFiles(pub(in crate::review) CheckName);

impl Check for KeepsFiles {
    fn examine(&self, review: &mut Review) {
        let (setup, mut workspace, mut assumed) = (review.setup, None, 0);
        for position in 0..review.file_calls.len() {
            let objections = match (self.0, &review.file_calls[position]) {
                (CheckName::Write, FileCall::Command(command)) => Vec::from_iter(objection_to_command(command)),
                (CheckName::Write, FileCall::Write(_)) | (CheckName::Edit, FileCall::Edit(_) | FileCall::Patch(_))
                    if review.runs(self.0, Some(position)) =>
                {
                    let workspace = workspace.get_or_insert_with(|| setup.workspace());
                    // A doubted call would fail, and leave the file as it is.
                    let is_sound = |at: &usize| review.doubts.iter().all(|doubt| doubt.position != Some(*at));
                    (assumed..position).filter(is_sound).for_each(|at| workspace.assume(review.file_calls[at].clone()));
                    assumed = position;
                    self.repair(position, workspace, review)
                }
                _ => continue,
            };
            for objection in objections {
                if review.runs(self.0, Some(position)) {
                    review.doubts.push(self.doubt(objection, position, review.tool(position)));
                }
            }
        }
        if let [doubt] = &mut review.doubts[..]
            && doubt.check == self.0
            && let Some(drafted) = idle_start(&review.file_calls, setup)
            && let retry_schema @ Some(_) = schema_for_request(Some(drafted), setup)
        {
            (doubt.retry_schema, doubt.note) = (retry_schema, reminder(setup));
        }
    }

    fn accepts(&self, doubted: &[&Call], answer: &[&Call], setup: &Setup) -> bool {
        let [drafts, answer] =
            [doubted, answer].map(|calls| calls.iter().map(|it| setup.file_call(it)).collect::<Vec<_>>());
        let workspace = setup.workspace();
        let is_as_asked =
            |call| idle_start(&drafts, setup).is_some() && workspace.is_spelt_out(call, &setup.task().request());
        workspace.accepts(&drafts, &answer) || matches!(&answer[..], [only] if is_as_asked(only))
    }
}

/// The old text of the first edit since the user spoke, if its new text is the same. The intended change must then be
/// read from the user's request.
fn idle_start<'a>(calls: &'a [FileCall], setup: &Setup) -> Option<&'a str> {
    let [FileCall::Edit(edit)] = calls else { return None };
    let [only] = &edit.replacements[..] else { return None };
    let is_idle = only.old.text == only.new.text && !setup.task().request().contains(QUESTION_MARKS);
    (is_idle && !setup.workspace().may_have_changed()).then_some(&only.old.text)
}

impl KeepsFiles {
    fn doubt(&self, objection: Objection, position: usize, tool: &str) -> Doubt {
        let path = excerpt(&objection.path, MAX_QUOTED_CHARS);
        let question = (objection.problem == Problem::Emptied).then(|| format!("Did I ask you to empty {path}?"));
        let doubt = Doubt::new(self.0, Some(position), objection.problem.to_string(), note(&objection, &path, tool));
        Doubt { question, ..doubt.at(objection.pointer) }
    }

    /// Returns what is left to object to.
    fn repair(&self, position: usize, workspace: &Workspace, review: &mut Review) -> Vec<Objection> {
        let FileFindings { repaired, differs_in, objections } = workspace.examine(&review.file_calls[position], true);
        let rule = format!("the old text differed from the file's only in {differs_in}");
        if repaired.is_empty() || review.repair(self.0, position, &rule, repaired) {
            objections
        } else {
            workspace.examine(&review.file_calls[position], false).objections
        }
    }
}

fn note(Objection { problem, quotes, .. }: &Objection, path: &str, tool: &str) -> String {
    let remedy = match problem {
        Problem::Nowhere | Problem::Stale | Problem::OtherForm | Problem::FailedBefore if quotes.is_empty() => {
            "Read the file again."
        }
        Problem::Nowhere | Problem::Stale | Problem::OtherForm | Problem::FailedBefore => {
            "Make the same change again, with the old and the new text written exactly as the file has its lines."
        }
        Problem::Several => {
            "Make the same change again, with enough of the lines around it to match only once. Put those lines in the \
             new text too."
        }
        Problem::ChangesNothing => "Make the call again, with your change in the new text.",
        Problem::AlreadyMade => "Go on with the next step.",
        Problem::Doubled => "Make the call again without those lines.",
        Problem::Placeholder | Problem::Emptied => {
            "Write every line that is to stay, or edit only the part that changes."
        }
        Problem::Masked => "Edit only the part that changes.",
        Problem::CutShort => "Write all of the text, or edit only the part that changes.",
        Problem::LineNumbers
        | Problem::Escapes
        | Problem::Entities
        | Problem::CurlyQuotes
        | Problem::LineEndings
        | Problem::Spaces => "Make the call again, with the text exactly as it must be.",
    };
    let fenced = quotes.join("\n```\n```\n");
    let shown = if quotes.is_empty() { fenced } else { format!("As last seen, {path} has:\n```\n{fenced}\n```\n") };
    format!("Your call to `{tool}` was not run: {problem}. {shown}{remedy} If your call was right, repeat it.")
}
