//! What a conversation shows of a coding agent's files, and whether an edit or a write can work on them.
//!
//! A shell, a formatter or the user may change a file unseen. So only what is surely current is used for a repair, older
//! knowledge only raises a doubt, and text that the conversation lacks is unknown, not wrong.

mod call;
mod check_edit;
mod compare_edits;
mod current_task;
mod diff;
mod escapes;
mod indentation;
mod known_file;
mod line_numbers;
mod loose_text;
mod merge;
mod multi_search;
mod nearest_lines;
mod new_text;
mod old_text;
mod patch;
mod path;
mod read_result;
mod requested_edit;
mod retry;
mod shell;
#[cfg(test)]
mod tests;
mod tool_result;

use std::borrow::Cow;

pub(crate) use call::{CallText, FileCall, FileTool, FileToolPurpose, may_become_edit};
pub(crate) use check_edit::{FileFindings, Objection, Problem, objection_to_command};
pub(crate) use current_task::{CallAndResult, CurrentTask};
use known_file::KnownFile;
use multi_search::Needles;
use old_text::LastShown;
use read_result::ReadResult;
pub(crate) use requested_edit::{asks_for_change, tells_of_change};
use tool_result::EditOutcome;
pub(crate) use tool_result::{are_equal_but_for_times, is_failure};

use crate::chat::{Call, History, Message, Role};
use crate::text::lexicon::files;

/// Each call about a file may take a pass over that file, so only the latest are followed.
const MAX_FOLLOWED: usize = 64;
/// Agents name the working directory in their first messages.
const OPENING_MESSAGES: usize = 4;

/// A call or a message of the conversation, or an earlier call of the reply that is being checked.
struct PastEvent<'a> {
    /// `None` for a message of the user's or the agent's.
    call: Option<FileCall>,
    /// That message, or the call's result.
    message: Option<&'a Message>,
    /// Whether it is a call of the reply being checked, which has no result yet.
    is_assumed: bool,
    /// Whether the call may have reformatted every file, or brought back an older version.
    rewrites_files: bool,
}

impl<'a> PastEvent<'a> {
    fn of_call(call: FileCall, result: Option<&'a Message>, is_rewriter: bool) -> Self {
        let rewrites_files =
            is_rewriter || matches!(&call, FileCall::Command(command) if shell::rewrites_files(&command.text));
        Self { call: Some(call), message: result, is_assumed: false, rewrites_files }
    }

    /// The path in this event's call that may name the same file as `path`.
    fn own_path(&self, path: &str) -> Option<&str> {
        self.call.as_ref()?.paths().find(|own| path::may_be_same(path, own))
    }

    fn success(&self) -> EditOutcome {
        if self.is_assumed { EditOutcome::Done } else { EditOutcome::of(self.text()) }
    }

    fn text(&self) -> &str {
        self.message.map_or("", |message| &message.text)
    }
}

pub(crate) struct Workspace<'a> {
    opening: &'a [Message],
    events: Vec<PastEvent<'a>>,
    /// The first event since the user last spoke.
    task_start: usize,
}

impl<'a> Workspace<'a> {
    pub(crate) fn new(history: &'a History, recognise: impl Fn(&Call) -> FileCall) -> Self {
        let messages = history.messages();
        let opening = &messages[..messages.len().min(OPENING_MESSAGES)];
        let (mut workspace, task) = (Self { opening, events: Vec::new(), task_start: 0 }, CurrentTask::of(history));
        workspace.take_in(task.earlier, &recognise);
        workspace.task_start = workspace.events.len();
        workspace.take_in(task.current, &recognise);
        workspace
    }

    fn take_in(&mut self, messages: &'a [Message], recognise: &impl Fn(&Call) -> FileCall) {
        for (first, rest) in current_task::exchanges(messages) {
            for CallAndResult { call, result } in current_task::steps(first, rest) {
                let (name, call) = (&call.name, recognise(call));
                let is_rewriter = matches!(call, FileCall::Unknown) && files::REWRITERS.occurs_in(name);
                self.events.push(PastEvent::of_call(call, result, is_rewriter));
            }
            let notes =
                std::iter::once(first).chain(rest).filter(|it| !matches!(it.role, Role::Assistant | Role::Tool));
            self.events.extend(notes.map(|note| PastEvent {
                call: None,
                message: Some(note),
                is_assumed: false,
                rewrites_files: false,
            }));
        }
    }

    /// Takes a call of the reply being checked as done, so that the calls after it are judged by its effect.
    pub(crate) fn assume(&mut self, call: FileCall) {
        if call.may_change_files() {
            self.events.push(PastEvent { is_assumed: true, ..PastEvent::of_call(call, None, false) });
        }
    }

    /// Whether any call since the user last spoke may have changed a file.
    pub(crate) fn may_have_changed(&self) -> bool {
        self.events[self.task_start..].iter().any(|event| match &event.call {
            Some(FileCall::Command(_) | FileCall::Unknown) => true,
            Some(call) => {
                call.may_change_files() && matches!(event.success(), EditOutcome::Done | EditOutcome::Unclear)
            }
            None => false,
        })
    }

    /// Whether the model has seen or written any of a file's text.
    pub(crate) fn knows(&self, path: &str) -> bool {
        !self.file(path).pieces.is_empty()
    }

    /// What is known of the file at `path`, from replaying the events that concern it.
    fn file(&self, path: &str) -> KnownFile {
        let own_paths: Vec<Option<&str>> = self.events.iter().map(|event| event.own_path(path)).collect();
        let about_it = (0..own_paths.len()).rev().filter(|at| own_paths[*at].is_some());
        let first = about_it.take(MAX_FOLLOWED).last().unwrap_or(own_paths.len());
        let mut file = KnownFile::default();
        for (event, own) in self.events.iter().zip(own_paths).skip(first) {
            match (&event.call, own) {
                (None, _) => follow_note(&mut file, event.text(), path),
                (Some(call), Some(own)) if path::is_likely_same(path, own) => {
                    follow_call(&mut file, call, own, event);
                    if !path::is_same(path, own, |directory| self.names_directory(directory)) {
                        file.age();
                    }
                }
                (Some(FileCall::Command(_) | FileCall::Unknown), _) => {
                    file.age();
                    file.failed.clear();
                    file.pieces.retain(|_| !event.rewrites_files);
                }
                (Some(call), Some(_)) if call.may_change_files() => file.age(),
                _ => {}
            }
        }
        file
    }

    /// When each text last stood in a message, a result or a command, with or without a prefix before each line.
    fn shown(&self, path: &str, needles: &Needles) -> Vec<LastShown> {
        let renews = |event: &PastEvent| match (&event.call, event.own_path(path)) {
            (Some(FileCall::Read(read)), Some(_)) => ReadResult::of(event.text(), read).is_some_and(|it| it.is_whole),
            (_, own) => own.is_some() && event.success() == EditOutcome::Done,
        };
        let (earlier, since) = self.events.split_at(self.events.iter().rposition(renews).unwrap_or(0));
        let [earlier, since] = [earlier, since].map(|events| needles.occur_in(events.iter().flat_map(shown_by)));
        let when = |(earlier, since)| {
            if since {
                LastShown::Since
            } else if earlier {
                LastShown::Earlier
            } else {
                LastShown::Never
            }
        };
        earlier.into_iter().zip(since).map(when).collect()
    }

    /// Whether the agent has named exactly this directory, as it does its working directory.
    fn names_directory(&self, directory: &str) -> bool {
        let goes_on = |rest: &str| rest.trim_start_matches('/').starts_with(char::is_alphanumeric);
        self.opening.iter().filter(|message| message.role != Role::Tool).any(|message| {
            let text = message.text.replace('\\', "/");
            text.match_indices(directory).any(|(at, _)| !goes_on(&text[at + directory.len()..]))
        })
    }
}

/// Applies to `file` what a call read from it or did to it.
fn follow_call(file: &mut KnownFile, call: &FileCall, path: &str, event: &PastEvent) {
    let result = event.text();
    if let FileCall::Read(read) = call {
        match ReadResult::of(result, read) {
            Some(listing) => file.read(&listing),
            None if read_result::is_repeat_notice(result) => {}
            None => file.age(),
        }
        return;
    }
    let success = event.success();
    match (success, call.content_of(path), call.replacements_in(path)) {
        (EditOutcome::Missed, _, Some(replacements)) => return file.miss(&replacements),
        (EditOutcome::Missed | EditOutcome::Refused, ..) => return file.age(),
        (_, Some(content), _) => file.write(&content.text),
        (_, _, Some(replacements)) => file.edit(&replacements),
        // The file was deleted or moved.
        _ => file.pieces.clear(),
    }
    file.failed.clear();
    if success == EditOutcome::Unclear {
        file.age();
    }
}

/// Applies an agent's note to `file`. Agents say in a message of their own that a file has been modified, or that
/// a read showed only a part of it.
fn follow_note(file: &mut KnownFile, note: &str, path: &str) {
    for line in note.lines().filter(|line| line.contains(path::name(path))) {
        if read_result::says_cut(line) {
            file.pieces.iter_mut().for_each(|piece| piece.is_whole = false);
        } else if files::CHANGED.occurs_in(line) {
            file.age();
            file.failed.clear();
        }
    }
}

/// The texts of an event that the model may have taken for a file's contents.
fn shown_by<'e>(event: &'e PastEvent) -> Vec<Cow<'e, str>> {
    let text = event.text();
    let command = match &event.call {
        Some(FileCall::Read(read)) => match ReadResult::of(text, read) {
            Some(listing) if listing.numbering.is_some() => return listing.parts.into_iter().map(Cow::Owned).collect(),
            _ => None,
        },
        // An agent's error repeats the old text that it could not find.
        Some(FileCall::Edit(_) | FileCall::Patch(_)) if event.success() != EditOutcome::Done => return Vec::new(),
        Some(FileCall::Command(command)) => Some(command.text.as_str()),
        _ => None,
    };
    [text]
        .into_iter()
        .chain(command)
        .map(Cow::Borrowed)
        .chain(line_numbers::without_prefixes(text).map(Cow::Owned))
        .collect()
}
