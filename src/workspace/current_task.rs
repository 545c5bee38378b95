//! The calls since the user last spoke, each with its result.

use crate::chat::{Call, History, Message, Role, is_reminder, own_words};

/// The most results to search, for one that does not stand in its call's own position.
const MAX_REORDERED: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct CallAndResult<'a> {
    pub(crate) call: &'a Call,
    pub(crate) result: Option<&'a Message>,
}

#[derive(Clone, Copy)]
pub(crate) struct CurrentTask<'a> {
    /// The messages up to the user's last one, and those after it.
    pub(super) earlier: &'a [Message],
    pub(super) current: &'a [Message],
    not_from_user: &'a [String],
}

impl<'a> CurrentTask<'a> {
    pub(crate) fn of(history: &'a History) -> Self {
        let starts_task =
            |message: &Message| message.role == Role::User && !is_reminder(message, &history.not_from_user);
        let messages = history.messages();
        let (earlier, current) = messages.split_at(messages.iter().rposition(starts_task).map_or(0, |at| at + 1));
        Self { earlier, current, not_from_user: &history.not_from_user }
    }

    /// What the user last asked for, in the user's own words.
    pub(crate) fn request(self) -> String {
        self.earlier.last().map_or_else(String::new, |message| own_words(message, self.not_from_user))
    }

    /// The steps of each reply, oldest first.
    pub(crate) fn replies(self) -> impl DoubleEndedIterator<Item = Vec<CallAndResult<'a>>> {
        exchanges(self.current)
            .filter(|(reply, _)| reply.role == Role::Assistant)
            .map(|(reply, rest)| steps(reply, rest))
    }
}

/// Each reply with the messages up to the next. The conversation's opening comes first, in the same form.
pub(super) fn exchanges(messages: &[Message]) -> impl DoubleEndedIterator<Item = (&Message, &[Message])> {
    messages.chunk_by(|_, next| next.role != Role::Assistant).filter_map(<[Message]>::split_first)
}

/// The calls of `reply`, each with its result. Some clients use the same ids in every reply, so only `results` count.
pub(super) fn steps<'a>(reply: &'a Message, results: &'a [Message]) -> Vec<CallAndResult<'a>> {
    let steps = reply.calls.iter().enumerate().map(|(position, past)| {
        let mut candidates = results.get(position).into_iter().chain(results.iter().take(MAX_REORDERED));
        CallAndResult { call: &past.call, result: candidates.find(|it| it.role == Role::Tool && it.call_id == past.id) }
    });
    steps.collect()
}
