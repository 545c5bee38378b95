//! A write of a whole file must not lose what was read of it.

use super::{Advisory, CheckName, Doubt, Review};
use crate::chat::Call;
use crate::excerpt::excerpt;
use crate::review::Setup;
use crate::review::explanation::MAX_QUOTED_CHARS;
use crate::workspace::{Argument, FileCall, FileWrite, Loss};

const NAME: CheckName = CheckName::Write;
const NUMBERED: &str = "the content has the line numbers of a read";

pub(in crate::review) struct WriteKeepsFile;

impl Advisory for WriteKeepsFile {
    fn examine(&self, review: &mut Review) {
        let (setup, mut workspace) = (review.setup, None);
        for position in 0..review.file_calls.len() {
            let FileCall::Write(FileWrite { path, content }) = &review.file_calls[position] else { continue };
            let seen = review
                .runs(NAME, Some(position))
                .then(|| workspace.get_or_insert_with(|| setup.workspace()).last_seen(path));
            let Some(loss) = seen.flatten().and_then(|seen| Loss::of(&content.text, &seen)) else { continue };
            let (path, pointer) = (excerpt(path, MAX_QUOTED_CHARS), content.pointer.clone());
            let (rule, remedy) = match loss {
                Loss::Placeholder => ("a placeholder stands for code that the file has", "Write every line of it"),
                Loss::Mark => ("the content has the mark of a read that was cut short", "Read the rest of it first"),
                Loss::LineNumbers(bare) => {
                    let bare = bare.map(|text| vec![Argument { pointer: pointer.clone(), text }]);
                    if bare.is_some_and(|bare| review.repair(NAME, position, NUMBERED, bare)) {
                        continue;
                    }
                    (NUMBERED, "Write all of it without those numbers")
                }
            };
            let tool = review.tool(position);
            let note = format!(
                "Your call to `{tool}` was not run: {rule}, and it would replace all of {path}. {remedy}, or edit only \
                 the part that changes. Make the right call now."
            );
            review.doubts.push(Doubt::new(NAME, Some(position), rule, note).at(pointer));
        }
    }

    fn accepts(&self, doubted: &[&Call], answer: &[&Call], setup: &Setup) -> bool {
        let workspace = setup.workspace();
        let answer: Vec<FileCall> = answer.iter().map(|call| setup.file_call(call)).collect();
        let is_made_good = |FileWrite { path, content }: FileWrite| {
            let Some(seen) = workspace.last_seen(&path) else { return true };
            let Some(loss) = Loss::of(&content.text, &seen) else { return true };
            answer.iter().any(|call| match call {
                _ if !call.paths().any(|other| workspace.is_same_file(&path, other)) => false,
                FileCall::Write(new) => loss.is_made_good(&content.text, &new.content.text, &seen),
                FileCall::Edit(edit) => {
                    edit.replacements.iter().all(|it| !it.old.text.is_empty() && seen.contains(&it.old.text))
                }
                other => matches!(other, FileCall::Read(_)),
            })
        };
        let write = |call: &&Call| if let FileCall::Write(write) = setup.file_call(call) { Some(write) } else { None };
        doubted.iter().filter_map(write).all(is_made_good)
    }
}
