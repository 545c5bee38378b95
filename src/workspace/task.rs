//! The calls since the user last spoke, each with its result.

use crate::chat::{Call, History, Message, Role};
use crate::chat::{is_reminder, own_words};

/// A result is looked for among so many, where it does not stand in its call's own position.
const MAX_REORDERED: usize = 256;
/// Agents name the working directory in their first messages.
const OPENING_MESSAGES: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub(crate) call: &'a Call,
    pub(crate) result: Option<&'a Message>,
}

#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    /// The messages up to the user's last one, and those after it.
    earlier: &'a [Message],
    current: &'a [Message],
    not_from_user: &'a [String],
}

impl<'a> Task<'a> {
    pub(crate) fn of(history: &'a History) -> Self {
        // An agent tells of a file that the user or a linter has changed in a reminder.
        let tells_of_change = |text: &str| text.contains("odified") || text.contains("changed");
        let starts_task = |message: &Message| {
            message.role == Role::User
                && (tells_of_change(&message.text) || !is_reminder(message, &history.not_from_user))
        };
        let messages = history.messages();
        let (earlier, current) = messages.split_at(messages.iter().rposition(starts_task).map_or(0, |at| at + 1));
        Self { earlier, current, not_from_user: &history.not_from_user }
    }

    /// What the user last asked for, in the user's own words.
    pub(crate) fn request(self) -> String {
        self.earlier.last().map_or_else(String::new, |message| own_words(message, self.not_from_user))
    }

    /// The steps of each reply, oldest first.
    pub(crate) fn replies(self) -> impl DoubleEndedIterator<Item = Vec<Step<'a>>> {
        replies_in(self.current)
    }

    pub(super) fn steps(self) -> impl Iterator<Item = Step<'a>> {
        self.replies().flatten()
    }

    pub(super) fn earlier_steps(self) -> impl DoubleEndedIterator<Item = Step<'a>> {
        replies_in(self.earlier).flatten()
    }

    /// Whether the agent has named exactly this directory, as it does its working directory.
    pub(super) fn names_directory(self, directory: &str) -> bool {
        let goes_on = |rest: &str| rest.trim_start_matches('/').starts_with(char::is_alphanumeric);
        self.earlier.iter().take(OPENING_MESSAGES).filter(|message| message.role != Role::Tool).any(|message| {
            let text = message.text.replace('\\', "/");
            text.match_indices(directory).any(|(at, _)| !goes_on(&text[at + directory.len()..]))
        })
    }
}

/// Some clients use the same ids in every reply, so a result counts only for the reply before it.
fn replies_in(messages: &[Message]) -> impl DoubleEndedIterator<Item = Vec<Step<'_>>> {
    let replies = messages.chunk_by(|_, next| next.role != Role::Assistant).filter_map(<[Message]>::split_first);
    replies.filter(|(reply, _)| reply.role == Role::Assistant).map(|(reply, results)| {
        let steps = reply.calls.iter().enumerate().map(|(position, past)| {
            let mut candidates = results.get(position).into_iter().chain(results.iter().take(MAX_REORDERED));
            Step { call: &past.call, result: candidates.find(|it| it.role == Role::Tool && it.call_id == past.id) }
        });
        steps.collect()
    })
}
