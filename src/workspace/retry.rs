//! Decides whether a retry's edits may take the place of the draft's.
//!
//! An edit that misses costs the agent one error. One that matches other lines, or takes its neighbours with it, costs
//! the user's work. So a retry must make the draft's change in the draft's place, and remove no line that it kept.

use foldhash::HashSet;

use super::call::FileCall;
use super::check_edit::{ExaminedEdit, Problem};
use super::compare_edits::NetChange;
use super::diff::{self, trimmed_lines};
use super::old_text::{Matched, Spot};
use super::path::is_likely_same;
use super::{Workspace, escapes};

/// Each replacement of a retry is compared with the places of all those of the draft.
const MAX_COMPARED: usize = 64;

impl Workspace<'_> {
    /// Whether the calls of `retry` may replace `drafts`. A retry with no calls is a reply in words.
    pub(crate) fn accepts(&self, drafts: &[FileCall], retry: &[FileCall]) -> bool {
        // A draft whose change the file already has would only double lines, so the retry may take the next step instead.
        let is_made_already = |draft| {
            let objections = self.examine(draft, true).objections;
            !objections.is_empty() && objections.iter().all(|it| it.problem == Problem::AlreadyMade)
        };
        if drafts.iter().all(is_made_already) {
            let is_conservative =
                |call, path| NetChange::of(&self.examine_edits(call, path, &self.file(path))).is_conservative();
            return retry.iter().all(|call| call.paths().all(|path| is_conservative(call, path)));
        }
        if !retry.iter().any(FileCall::may_change_files) {
            return !retry.is_empty();
        }
        let mut paths: Vec<&str> = drafts.iter().flat_map(FileCall::paths).collect();
        paths.sort_unstable();
        paths.dedup();
        let stays_in_files = |call: &FileCall| {
            !matches!(call, FileCall::Unknown) && call.paths().all(|own| paths.iter().any(|it| is_likely_same(it, own)))
        };
        retry.iter().filter(|call| call.may_change_files()).all(stays_in_files)
            && other_effects(drafts, escapes::without_entities) == other_effects(retry, str::to_owned)
            && paths.iter().all(|path| self.accepts_for(path, drafts, retry))
    }

    fn accepts_for(&self, path: &str, drafts: &[FileCall], retry: &[FileCall]) -> bool {
        let file = self.file(path);
        let [mut drafted, mut retried] = [drafts, retry].map(|calls| {
            let own = calls.iter().filter_map(|call| Some((call, call.paths().find(|own| is_likely_same(path, own))?)));
            own.flat_map(|(call, own)| self.examine_edits(call, own, &file)).collect::<Vec<_>>()
        });
        let texts = |it: &ExaminedEdit| (it.replacement.old.text.clone(), it.replacement.new.text.clone());
        let [before, after] = [&drafted, &retried].map(|edits| edits.iter().map(texts).collect::<HashSet<_>>());
        drafted.retain(|edit| !after.contains(&texts(edit)));
        retried.retain(|edit| !before.contains(&texts(edit)));
        if retried.is_empty() || retried.len() > MAX_COMPARED {
            return retried.is_empty() && drafted.is_empty();
        }

        let is_write = drafted.iter().any(|it| it.is_write);
        let is_placed = drafted.iter().all(|it| !it.fit.spots.is_empty());
        let is_in_place = |edit: &ExaminedEdit| match edit.fit.matched {
            _ if edit.is_write => is_write,
            Matched::Exactly => !is_placed || drafted.iter().flat_map(|it| &it.fit.spots).any(|it| changes(edit, it)),
            // The draft's own old text, of which only the new one was in doubt.
            _ => drafted.iter().any(|it| it.replacement.old.text == edit.replacement.old.text),
        };
        let (draft, retry) = (NetChange::of(&drafted), NetChange::of(&retried));
        let has = |problem| drafted.iter().any(|it| it.flaw.as_ref().is_some_and(|flaw| flaw.problem == problem));
        let rewrites = retried.iter().any(|it| it.is_write);
        retried.iter().all(is_in_place)
            && if has(Problem::Emptied) {
                rewrites || retry.is_conservative()
            } else if has(Problem::Masked) && rewrites {
                // The model cannot know the value.
                false
            } else if has(Problem::Placeholder) || has(Problem::CutShort) {
                retry.restores(&draft) && (!rewrites || retry.new.len() > draft.new.len())
            } else if draft.old == draft.new && drafted.iter().all(|it| it.flaw.is_none()) {
                is_placed && !drafted.is_empty() && retry.is_conservative() && !retry.gained_tokens().is_empty()
            } else {
                let is_anchored = is_placed || drafted.iter().all(|it| it.flaw.is_some());
                let there =
                    drafted.iter().flat_map(|it| &it.fit.spots).flat_map(|spot| trimmed_lines(file.text_at(spot)));
                retry.makes(&draft, is_anchored) && !retry.spares(&draft, &there.collect())
            }
    }
}

/// The commands of `calls`, and the files that they delete or move.
fn other_effects(calls: &[FileCall], command: fn(&str) -> String) -> Vec<String> {
    let effects = |call: &FileCall| match call {
        FileCall::Command(argument) => vec![command(&argument.text)],
        FileCall::Patch(patch) => patch.displaced().map(str::to_owned).collect(),
        _ => Vec::new(),
    };
    calls.iter().flat_map(effects).collect()
}

/// Whether what `edit` changes, apart from its context, lies at `spot`.
fn changes(ExaminedEdit { replacement, fit, .. }: &ExaminedEdit, Spot { piece, range }: &Spot) -> bool {
    let (old, new) = (&replacement.old.text, &replacement.new.text);
    let changed = diff::changed_parts(old, new).0;
    // Added lines that start like the next one may be found only after that start.
    let start = old[..changed.start].trim_end_matches(|it| it != '\n').trim_end().len();
    let start = if changed.is_empty() { start } else { changed.start };
    let is_there = |own: &Spot| own.range.start + start <= range.end && range.start <= own.range.start + changed.end;
    fit.spots.iter().any(|own| own.piece == *piece && is_there(own))
}
