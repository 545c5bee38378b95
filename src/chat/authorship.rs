//! Which parts of a user's message the user wrote. Agents put their instructions and whole files there too.

use std::sync::LazyLock;

use regex::Regex;

use super::Message;
use crate::text::lexicon::{cues, regex};

/// A longer block of code is a file, and not a part of the request.
const MAX_OWN_BLOCK_BYTES: usize = 300;
/// A longer message has something pasted into it. The request then stands at its start or at its end.
const MAX_OWN_BYTES: usize = 4000;
/// The search for a closing tag passes over the rest of the message, so only this many are made.
const MAX_TAGS: usize = 256;
/// Each text that is not the user's takes a pass over the message, so only the latest are taken out.
const MAX_FOREIGN_TEXTS: usize = 32;

static OPENING_TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"<([A-Za-z][A-Za-z0-9_-]*)(?: [^<>]*)?>"));
/// How agents announce a result, a file, a summary or their set-up, with no tag around it.
static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?m)^(?:\[[a-z_]+(?: for .*)?\] Result:|--- Content from |Called the \w+ tool with |# AGENTS\.md instructions",
        r"|This is the .*setting up the context|Tool result:|Observation:|\[ERROR\] You did not|\w+ hook feedback:",
        r"|This session is being continued|Another language model started|Base directory for this skill)"
    ))
});
/// A numbered line of a file, a hit of `grep`, a line of `ls -l`, or a branch of a tree.
static LISTING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*(?:[0-9]+(?:\t|→|: | ?\|)|\S+\.\w+:[0-9]+:|[-dl][-rwx]{9}|[│├└])"));
static LIST_NUMBER: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*[0-9]{1,2}[.)] "));

#[derive(Debug, Default)]
struct UserMessageParts {
    /// The request itself.
    own: String,
    /// Text that the user put in beside it, such as code or a log.
    pasted: String,
    /// Files and results that an agent attached.
    attached: String,
}

/// Whether a message in the user's role holds nothing but an agent's instructions.
pub(crate) fn is_reminder(message: &Message, not_from_user: &[String]) -> bool {
    let UserMessageParts { own, pasted, attached } = UserMessageParts::of_message(message, not_from_user);
    message.attachments.is_empty() && [own, pasted, attached].iter().all(|part| part.trim().is_empty())
}

pub(crate) fn own_words(message: &Message, not_from_user: &[String]) -> String {
    UserMessageParts::of_message(message, not_from_user).own
}

impl UserMessageParts {
    /// `not_from_user` is text that stands in a user's message only because a chat template has no other place for it.
    fn of_message(message: &Message, not_from_user: &[String]) -> Self {
        let foreign = not_from_user.iter().rev().take(MAX_FOREIGN_TEXTS);
        Self::of(&foreign.fold(message.text.to_string(), |text, other| text.replacen(other, "", 1)))
    }

    /// Sorts `message` into its parts, and leaves out an agent's instructions.
    fn of(message: &str) -> Self {
        let mut parts = Self::default();
        let untagged = parts.take_tagged(message);
        let (typed, attached) = untagged.split_at(PREAMBLE.find(&untagged).map_or(untagged.len(), |it| it.start()));
        parts.attached.push_str(attached);
        for (index, block) in typed.split("```").enumerate() {
            let is_file = index % 2 == 1 && block.len() > MAX_OWN_BLOCK_BYTES;
            for line in block.lines() {
                let part = if is_file || LISTING.is_match(line) { &mut parts.pasted } else { &mut parts.own };
                part.extend([&*LIST_NUMBER.replace(line, ""), "\n"]);
            }
        }
        if parts.own.len() > MAX_OWN_BYTES {
            let own = &parts.own;
            let middle =
                own.floor_char_boundary(MAX_OWN_BYTES / 4)..own.ceil_char_boundary(own.len() - MAX_OWN_BYTES / 4);
            // Cut between words, or half of a number would be taken for a whole one.
            let start = own[..middle.start].rfind(char::is_whitespace).unwrap_or(middle.start);
            let end = own[middle.end..].find(char::is_whitespace).map_or(middle.end, |gap| middle.end + gap);
            parts.pasted.push_str(own);
            parts.own.replace_range(start..end, "\n");
        }
        parts
    }

    /// Takes the tagged blocks out of `message`, and returns the rest.
    fn take_tagged(&mut self, mut message: &str) -> String {
        let mut rest = String::new();
        for _ in 0..MAX_TAGS {
            let Some(tag) = OPENING_TAG.captures(message) else { break };
            let (opening, name) = (tag.get_match(), &tag[1]);
            rest.push_str(&message[..opening.start()]);
            message = &message[opening.end()..];
            let starts_line = rest.is_empty() || rest.ends_with('\n');
            let is_instructions = cues::AROUND_INSTRUCTIONS.occurs_in(name);
            let block = message.split_once(&format!("</{name}")).filter(|(inside, _)| {
                // Markup within a line, such as `<b>`, is a part of what the user typed.
                is_instructions || (!cues::AROUND_THE_USER.occurs_in(name) && (starts_line || inside.contains('\n')))
            });
            if let Some((inside, after)) = block {
                self.attached.extend([if is_instructions { "" } else { inside }, "\n"]);
                message = after.split_once('>').map_or(after, |(_, after)| after);
            } else if !cues::AROUND_THE_USER.occurs_in(name) {
                rest.push_str(opening.as_str());
            }
        }
        rest + message
    }
}
