//! The conversation, sorted by who wrote each part.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::authorship::Parts;
use super::moment::Moments;
use super::quantity::Quantity;
use crate::chat::{Call, Message, Role};
use crate::json::Node;
use crate::lexicon::Words;
use crate::repair::works_on_files;

/// The user's messages before these are no longer what a call is about.
const MAX_USER_MESSAGES: usize = 32;

/// Text whose words are sorted out on first use, since most faults never need a 100 kB file.
#[derive(Debug, Default)]
pub(super) struct Source {
    text: String,
    words: OnceLock<Words>,
}

impl Source {
    fn add(&mut self, text: &str) {
        self.text.extend([text, "\n"]);
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn words(&self) -> &Words {
        self.words.get_or_init(|| Words::of(&self.text))
    }

    pub(super) fn contains(&self, phrase: &str) -> bool {
        self.words().contains(phrase)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Sources {
    /// What the user asked for, in the user's own words.
    pub(super) user: Source,
    pub(super) quantities: Vec<Quantity>,
    pub(super) moments: Moments,
    /// What the user pasted beside that.
    pub(super) pasted: Source,
    /// The contents of files, listings, and the output of commands.
    pub(super) files: Source,
    /// The results of all other tools.
    pub(super) results: Source,
    /// The whole conversation, system prompt included.
    pub(super) everything: Source,
}

impl Sources {
    /// `not_from_user` is text that stands in a user's message only because a chat template has no other place for it.
    pub(crate) fn new(messages: &[Message], not_from_user: &[String]) -> Self {
        let mut sources = Self::default();
        let calls = messages.iter().flat_map(|message| &message.calls);
        let calls: HashMap<_, &Call> = calls.map(|past| (&past.id, &past.call)).collect();
        let mut user_messages = 0;
        for message in messages.iter().rev() {
            sources.everything.add(&message.text);
            message.calls.iter().for_each(|past| sources.everything.add(&past.call.arguments));
            if message.role == Role::Tool {
                let is_file = calls.get(&message.call_id).is_some_and(|call| {
                    works_on_files(&call.name, &Node::parse(&call.arguments).unwrap_or(Node::Null))
                });
                if is_file { &mut sources.files } else { &mut sources.results }.add(&message.text);
            } else if message.role == Role::User && user_messages < MAX_USER_MESSAGES {
                let foreign = not_from_user.iter().rev().take(MAX_USER_MESSAGES);
                let parts = Parts::of(&foreign.fold(message.text.clone(), |text, other| text.replacen(other, "", 1)));
                user_messages += usize::from(!parts.own.trim().is_empty());
                sources.user.add(&parts.own);
                sources.pasted.add(&parts.pasted);
                sources.files.add(&parts.attached);
            }
        }
        sources.quantities = Quantity::all_in(sources.user.text());
        sources.moments = Moments::all_in(sources.user.text());
        sources
    }
}
