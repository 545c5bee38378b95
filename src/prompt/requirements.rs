//! What chat templates require of a history, and how one is repaired to meet that.
//!
//! A client sends its history again with every turn, so one message that a template refuses would end the conversation.

use std::collections::HashMap;

use crate::chat::{Attachment, Entry, History, Message, Role, is_short_call_id, short_call_id};
use crate::json::Pointer;

const IMAGE_NOTE: &str = "[An image stood here. You cannot see images, so say that if it matters.]";
const FILE_NOTE: &str = "[A file or a sound stood here. You cannot open it, so say that if it matters.]";
const NO_RESULT: &str = "[This call was interrupted, and has no result.]";
const NO_REPLY: &str = "[Interrupted.]";
const NO_REQUEST: &str = "Go on.";

bitflags::bitflags! {
    /// They are met in this order, since meeting one can break a later one.
    #[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
    pub(crate) struct Requirements: u16 {
        const NO_IMAGES = 1;
        const NO_FILES = 1 << 1;
        const PLAIN_TEXT = 1 << 2;
        const NO_EMPTY_MESSAGE = 1 << 3;
        const RESULT_FOR_EACH_CALL = 1 << 4;
        const ONE_CALL = 1 << 5;
        const SHORT_IDS = 1 << 6;
        const ONE_SYSTEM_MESSAGE = 1 << 7;
        const NO_SYSTEM_MESSAGE = 1 << 8;
        const ALTERNATING_ROLES = 1 << 9;
    }
}

/// Each requirement, with what the report says of it, and how templates and servers word it in lower case.
const KNOWN_REQUIREMENTS: [(Requirements, &str, &[&str]); 10] = [
    (Requirements::NO_IMAGES, "the model cannot see images", &["image", "multimodal", "multi-modal", "vision"]),
    (
        Requirements::NO_FILES,
        "the model takes no files or sounds",
        &["audio", "multimodal", "content[].type", "content type"],
    ),
    (Requirements::PLAIN_TEXT, "the template takes only plain roles and texts", &[]),
    (Requirements::NO_EMPTY_MESSAGE, "the template takes no empty message", &[]),
    (Requirements::RESULT_FOR_EACH_CALL, "each call needs a result, and each result a call", &[]),
    (Requirements::ONE_CALL, "the template takes one call in a message", &["single tool-call", "one tool call"]),
    (Requirements::SHORT_IDS, "a call's id must be nine letters and digits", &["length 9", "length of 9"]),
    (
        Requirements::ONE_SYSTEM_MESSAGE,
        "the template takes one system message, at the top",
        &["system message must be"],
    ),
    (Requirements::NO_SYSTEM_MESSAGE, "the template takes no system message", &["system role not supported"]),
    (Requirements::ALTERNATING_ROLES, "user and assistant must take turns", &["roles must alternate"]),
];

impl Requirements {
    /// A history that meets these loses nothing, and nearly every template takes it.
    pub(crate) const REGULAR: Self = Self::PLAIN_TEXT
        .union(Self::NO_EMPTY_MESSAGE)
        .union(Self::RESULT_FOR_EACH_CALL)
        .union(Self::ONE_CALL)
        .union(Self::ONE_SYSTEM_MESSAGE)
        .union(Self::ALTERNATING_ROLES);

    /// The requirements that a server's refusal states.
    pub(crate) fn of_refusal(message: &str) -> Self {
        // llama.cpp quotes a template's source before the template's own words.
        let words = message.rsplit("Exception:").next().unwrap_or(message).to_lowercase();
        let stated =
            KNOWN_REQUIREMENTS.iter().filter(|(.., phrases)| phrases.iter().any(|phrase| words.contains(phrase)));
        stated.map(|(requirement, ..)| *requirement).collect()
    }

    /// The requirements that the errors in a template's source state. Whether the model sees is not the template's to
    /// say.
    pub(crate) fn of_template(source: &str) -> Self {
        let errors = source.split("raise_exception(").skip(1).map(|rest| rest.split(')').next().unwrap_or(rest));
        errors.map(Self::of_refusal).collect::<Self>() - Self::NO_IMAGES - Self::NO_FILES
    }

    pub(crate) fn reason(self) -> &'static str {
        KNOWN_REQUIREMENTS.iter().find(|(requirement, ..)| *requirement == self).map_or("", |(_, reason, _)| reason)
    }

    /// Leaves out those that `history` is sure to meet, which spares most requests the parsing of their messages.
    /// A history that cannot be read is the server's to refuse.
    pub(super) fn concerning(mut self, history: &History) -> Self {
        if self.intersects(Self::NO_IMAGES | Self::NO_FILES) && !history.may_have_attachments() {
            self -= Self::NO_IMAGES | Self::NO_FILES;
        }
        if self.contains(Self::ONE_CALL) && !history.uses_tools() {
            self -= Self::ONE_CALL;
        }
        if self.is_empty() || history.all_messages().is_err() { Self::empty() } else { self }
    }

    /// Repairs `entries`, which come from `history`. Returns each requirement that took a change, with its first place.
    pub(super) fn meet(self, entries: &mut Vec<Entry>, history: &History) -> Vec<(Self, Pointer)> {
        let mut faults = Vec::new();
        for requirement in self {
            let mut repair = HistoryRepair { entries: Vec::with_capacity(entries.len()), first_fault: None };
            let given = std::mem::take(entries);
            match requirement {
                Self::NO_IMAGES => repair.replace_attachments(given, true, IMAGE_NOTE),
                Self::NO_FILES => repair.replace_attachments(given, false, FILE_NOTE),
                Self::PLAIN_TEXT => repair.write_plainly(given, history),
                Self::NO_EMPTY_MESSAGE => repair.drop_empty(given),
                Self::RESULT_FOR_EACH_CALL => repair.pair_results(given, false),
                Self::ONE_CALL => repair.pair_results(given, true),
                Self::SHORT_IDS => repair.shorten_ids(given),
                Self::ONE_SYSTEM_MESSAGE => repair.demote_system(given, true),
                Self::NO_SYSTEM_MESSAGE => repair.demote_system(given, false),
                _ => repair.alternate(given),
            }
            *entries = repair.entries;
            faults.extend(repair.first_fault.map(|place| (requirement, place)));
        }
        faults
    }
}

/// One pass over a history, for one requirement.
struct HistoryRepair<'a> {
    entries: Vec<Entry<'a>>,
    first_fault: Option<Pointer>,
}

impl<'a> HistoryRepair<'a> {
    fn blame(&mut self, entry: &Entry) {
        let messages = || Pointer::from_tokens(["messages"]);
        self.first_fault
            .get_or_insert_with(|| entry.origin.map_or_else(messages, |index| messages().with_trailing_token(index)));
    }

    fn edit<'e>(&mut self, entry: &'e mut Entry<'a>) -> &'e mut Message {
        self.blame(entry);
        entry.message.to_mut()
    }

    fn last_role(&self) -> Option<&Role> {
        self.entries.last().map(|last| &last.message.role)
    }

    /// Adds `entry`, as a part of the last message if that has the same role.
    fn join(&mut self, entry: Entry<'a>) {
        if self.last_role() != Some(&entry.message.role) {
            return self.entries.push(entry);
        }
        self.blame(&entry);
        if let Some(last) = self.entries.last_mut() {
            last.message.to_mut().append(entry.message.into_owned());
        }
    }

    fn replace_attachments(&mut self, given: Vec<Entry<'a>>, images: bool, note: &str) {
        let is_refused = |attachment: &Attachment| attachment.is_image() == images;
        for mut entry in given {
            if entry.message.attachments.iter().any(is_refused) {
                let message = self.edit(&mut entry);
                message.attachments.retain(|attachment| !is_refused(attachment));
                message.append(Message::new(Role::User, note));
            }
            self.entries.push(entry);
        }
    }

    /// A message that is edited is written anew, with its parts joined and with `system` for `developer`.
    fn write_plainly(&mut self, given: Vec<Entry<'a>>, history: &History) {
        for mut entry in given {
            if entry.message.attachments.is_empty() && entry.origin.is_some_and(|index| !history.is_plain_at(index)) {
                self.edit(&mut entry);
            }
            self.entries.push(entry);
        }
    }

    fn drop_empty(&mut self, given: Vec<Entry<'a>>) {
        let awaits_reply = given.last().is_some_and(|last| last.message.role != Role::Assistant);
        for entry in given {
            let Message { role, text, attachments, calls, .. } = &*entry.message;
            if *role != Role::Tool && text.trim().is_empty() && attachments.is_empty() && calls.is_empty() {
                self.blame(&entry);
            } else {
                self.entries.push(entry);
            }
        }
        // An earlier reply must not become the last message, which a server would continue.
        if awaits_reply && self.first_fault.is_some() && !matches!(self.last_role(), Some(Role::User | Role::Tool)) {
            self.entries.push(Message::new(Role::User, NO_REQUEST).into());
        }
    }

    /// Gives each call a result, and makes a result with no call the user's words. With `splits`, each call also gets
    /// a message of its own.
    fn pair_results(&mut self, given: Vec<Entry<'a>>, splits: bool) {
        let mut given = given.into_iter().peekable();
        while let Some(mut entry) = given.next() {
            if entry.message.role == Role::Tool && !splits {
                self.push_as_words(entry);
                continue;
            }
            if entry.message.calls.len() <= usize::from(splits) {
                self.entries.push(entry);
                continue;
            }
            let calls = entry.message.calls.clone();
            let next_result = || given.next_if(|next| next.message.role == Role::Tool);
            let mut results: Vec<Option<Entry>> = std::iter::from_fn(next_result).map(Some).collect();
            let places: HashMap<_, _> =
                results.iter().flatten().enumerate().map(|(place, it)| (it.message.call_id.clone(), place)).collect();
            if splits {
                self.edit(&mut entry).calls.truncate(1);
            }
            let origin = Entry { origin: entry.origin, ..Message::new(Role::Assistant, "").into() };
            self.entries.push(entry);
            for (index, past) in calls.into_iter().enumerate() {
                let result = places.get(&past.id).and_then(|place| results[*place].take()).unwrap_or_else(|| {
                    self.blame(&origin);
                    let (call_id, tool_name) = (past.id.clone(), Some(past.call.name.clone()));
                    Message { call_id, tool_name, ..Message::new(Role::Tool, NO_RESULT) }.into()
                });
                if splits && index > 0 {
                    self.entries.push(Message { calls: vec![past], ..Message::new(Role::Assistant, "") }.into());
                }
                self.entries.push(result);
            }
            results.into_iter().flatten().for_each(|stray| self.push_as_words(stray));
        }
    }

    fn push_as_words(&mut self, mut result: Entry<'a>) {
        let message = self.edit(&mut result);
        let text = format!("Result of {}:\n{}", message.tool_name.as_deref().unwrap_or("a tool"), message.text);
        *message = Message { attachments: std::mem::take(&mut message.attachments), ..Message::new(Role::User, text) };
        self.entries.push(result);
    }

    fn shorten_ids(&mut self, given: Vec<Entry<'a>>) {
        let is_long = |id: &String| !is_short_call_id(id);
        let mut short_ids = HashMap::new();
        for mut entry in given {
            let Message { calls, call_id, .. } = &*entry.message;
            if calls.iter().flat_map(|past| &past.id).chain(call_id).any(is_long) {
                let Message { calls, call_id, .. } = self.edit(&mut entry);
                for id in calls.iter_mut().flat_map(|past| &mut past.id).chain(call_id).filter(|id| is_long(id)) {
                    let next = short_ids.len();
                    *id = short_call_id("id", *short_ids.entry(std::mem::take(id)).or_insert(next));
                }
            }
            self.entries.push(entry);
        }
    }

    /// A later system message stays in its place, as the user's. At the top it would cost the server its cache.
    fn demote_system(&mut self, given: Vec<Entry<'a>>, keeps_first: bool) {
        let mut follows_demoted = false;
        for mut entry in given {
            let is_system = entry.message.role == Role::System;
            let is_demoted = is_system && !(keeps_first && matches!(self.last_role(), None | Some(Role::System)));
            if is_demoted {
                self.edit(&mut entry).role = Role::User;
            }
            if is_system || (follows_demoted && entry.message.role == Role::User) {
                self.join(entry);
            } else {
                self.entries.push(entry);
            }
            follows_demoted = is_demoted;
        }
    }

    /// Calls and results do not count as a turn, so a user who interrupts them needs a reply to follow.
    fn alternate(&mut self, given: Vec<Entry<'a>>) {
        for entry in given {
            let last = self.entries.last().map(|last| &*last.message);
            let is_under_way = last.is_some_and(|last| last.role == Role::Tool || !last.calls.is_empty());
            let missing = match (&entry.message.role, self.last_role()) {
                (Role::User, _) if is_under_way => Some(Message::new(Role::Assistant, NO_REPLY)),
                (Role::Assistant, None | Some(Role::System)) => Some(Message::new(Role::User, NO_REQUEST)),
                _ => None,
            };
            if let Some(missing) = missing {
                self.blame(&entry);
                self.entries.push(missing.into());
            }
            if matches!(entry.message.role, Role::User | Role::Assistant) {
                self.join(entry);
            } else {
                self.entries.push(entry);
            }
        }
    }
}
