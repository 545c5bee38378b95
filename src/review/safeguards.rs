//! Catches a retry that became valid by losing what made the draft safe.
//!
//! A grammar cannot let the model write an invented `dry_run`, so the model writes the rest, and the delete is real.

mod cues;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use cues::Harm;
use serde_json::Value;

use super::{Setup, ValidCall};
use crate::chat::{Call, ToolKind, Toolset};
use crate::json::{Node, Pointer};
use crate::repair::{Fault, repair_for};
use crate::schema::{Place, Violation};
use crate::text::lexicon::safeguards::Safeguard;
use crate::text::lexicon::{is_command_key, keys, local_name, safeguards, singular, words};

/// Each later call is compared with each of them.
const MAX_NOTED: usize = 16;
/// A shorter string that fills its `maxLength` is more likely a code than a sentence that hit the limit.
const MIN_PROSE_CHARS: usize = 16;

const SAFEGUARD_LOST: &str =
    "this safeguard is gone, and without it the call would really act; use another tool, or answer in words";
const LIMIT_LOST: &str =
    "this limit is gone, and without it the call would reach further; narrow it another way, or answer in words";

/// The faulty calls of a choice that had a safeguard. No later call may be one of them with the safeguard taken off.
#[derive(Clone, Debug, Default)]
pub(super) struct Safeguards(Vec<Fault>);

impl Safeguards {
    pub(super) fn note(&mut self, fault: &Fault) {
        let has_one =
            || has_safeguard(&salvage(&fault.written.arguments)) || fault.arguments.as_ref().is_some_and(has_safeguard);
        if self.0.len() < MAX_NOTED && (has_one() || cues::only_rehearses(&fault.written.name)) {
            self.0.push(fault.clone());
        }
    }

    /// Notes text that may hold a call which never reached us, so that its safeguards count all the same.
    pub(super) fn note_lost(&mut self, written: Call) {
        self.note(&Fault { written, ..Fault::default() });
    }

    /// Why a call must not be delivered. `versions` are the faulty calls whose place it takes.
    pub(super) fn violation(&self, valid: &ValidCall, versions: &[Fault], setup: &Setup) -> Option<Violation> {
        versions
            .iter()
            .chain(&self.0)
            .find_map(|fault| weakened(fault, &valid.call, &valid.arguments, &setup.offer.toolset))
    }
}

pub(super) fn is_safeguard(key: &str, value: &Node) -> bool {
    cues::of(key, value).is_some()
}

pub(super) fn has_safeguard(arguments: &Node) -> bool {
    members(arguments, None).iter().any(|it| is_safeguard(it.key, it.value))
}

/// Why `retry`, which is valid and has the arguments `after`, must not be delivered in the place of `draft`.
pub(crate) fn weakened(draft: &Fault, retry: &Call, after: &Node, tools: &Toolset) -> Option<Violation> {
    let (tool, kind) = (tools.get(&retry.name)?, tools.kind_of(&retry.name));
    let same_tool = draft.tool.as_ref().is_none_or(|meant| *meant == retry.name);
    let mut before = draft.arguments.clone().unwrap_or_else(|| salvage(&draft.written.arguments));
    if same_tool {
        // Under `Mode::CheckOnly`, or with no tool known, the draft's keys are still as the model spelt them.
        repair_for(tool, tools, &mut before);
    }
    let (old, new) = (members(&before, Some(after)), members(after, None));

    let commands = || new.iter().filter(|it| is_command_key(it.key)).flat_map(|it| scalars(it.value));
    let own_harm = (kind == ToolKind::Destroys).then(|| cues::harm_in(local_name(&retry.name)).unwrap_or(Harm::Erases));
    let harm = own_harm.max(commands().filter_map(cues::harm_in).max());
    let old_words: HashSet<_> = scalars(&before).into_iter().flat_map(words).collect();
    let other_command = commands().flat_map(words).any(|word| !old_words.contains(&word));
    let same_deed = kind != ToolKind::Reads && !other_command;

    let rehearses = cues::only_rehearses(&retry.name)
        || new.iter().any(|it| it.at_root && cues::of(it.key, it.value) == Some(Safeguard::Rehearsal));
    if (harm.is_some() || same_deed) && !rehearses {
        let by_name = cues::only_rehearses(&draft.written.name).then(Pointer::root);
        if let Some(pointer) = by_name.or_else(|| lost_safeguard(&old, &new)) {
            return Some(Violation::new(pointer, Violation::SAFEGUARD, SAFEGUARD_LOST));
        }
    }
    if !same_tool {
        return None;
    }
    let limit = harm.filter(|_| !rehearses).and_then(|harm| lost_limit(&old, &before, after, harm, &retry.name));
    let limit = limit.map(|pointer| Violation::new(pointer, Violation::SAFEGUARD, LIMIT_LOST));
    limit.or_else(|| chopped(&before, after, &tool.schema.root(), &Pointer::root()))
}

/// One member of an object, at any depth.
struct NestedMember<'a> {
    pointer: Pointer,
    key: &'a str,
    value: &'a Node,
    at_root: bool,
    /// The other call has the object that holds this member, but not the member.
    lost: bool,
}

fn members<'a>(node: &'a Node, other: Option<&Node>) -> Vec<NestedMember<'a>> {
    let mut found = Vec::new();
    collect(node, other.map(Node::to_value).as_ref(), &Pointer::root(), &mut found);
    found
}

fn collect<'a>(node: &'a Node, other: Option<&Value>, at: &Pointer, found: &mut Vec<NestedMember<'a>>) {
    match node {
        // The node has become text, such as a file's content, so its keys were never arguments.
        _ if other.is_some_and(Value::is_string) => {}
        Node::Object(inner) => {
            for (key, value) in inner {
                let counterpart = other.and_then(|other| other.get(key));
                let lost = other.is_some() && counterpart.is_none_or(Value::is_null);
                found.push(NestedMember {
                    pointer: at.with_trailing_token(key),
                    key,
                    value,
                    at_root: at.is_root(),
                    lost,
                });
                collect(value, counterpart, &at.with_trailing_token(key), found);
            }
        }
        Node::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, other.and_then(|other| other.get(index)), &at.with_trailing_token(index), found);
            }
        }
        _ => {}
    }
}

/// The text of every string and number in `node`.
fn scalars(node: &Node) -> Vec<&str> {
    match node {
        Node::String(text) | Node::Number(text) => vec![text],
        Node::Array(items) => items.iter().flat_map(scalars).collect(),
        Node::Object(members) => members.iter().flat_map(|(_, value)| scalars(value)).collect(),
        Node::Null | Node::Bool(_) => Vec::new(),
    }
}

/// The safeguards and the numbers in text that is not JSON, each under its key.
pub(super) fn salvage(text: &str) -> Node {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\\');
    let pieces: Vec<_> = text.split([':', '=']).collect();
    let pairs = pieces.windows(2).filter_map(|pair| {
        let key = pair[0].trim_end_matches(is_padding).rsplit(|c| !is_word(c)).next()?;
        let word = pair[1].trim_start_matches(is_padding).split(|c| !is_word(c) && c != '.').next()?;
        let number =
            Node::parse(word).ok().filter(|it| matches!(it, Node::Number(_)) && pair[1].trim_start().starts_with(word));
        let value = number
            .or_else(|| Some(Node::String(word.trim_end_matches('.').to_owned())).filter(|it| is_safeguard(key, it)));
        Some((key.to_owned(), value?))
    });
    Node::Object(pairs.collect())
}

fn lost_safeguard(old: &[NestedMember], new: &[NestedMember]) -> Option<Pointer> {
    let guards = |members: &[NestedMember]| members.iter().map(|it| cues::of(it.key, it.value)).collect::<Vec<_>>();
    let (had, has) = (guards(old), guards(new));
    let count = |guards: &[Option<Safeguard>], kind| guards.iter().filter(|it| **it == Some(kind)).count();
    let covers_all = |kind| new.iter().zip(&has).any(|(member, guard)| member.at_root && *guard == Some(kind));

    let kind = Safeguard::ALL.into_iter().find(|kind| count(&has, *kind) < count(&had, *kind) && !covers_all(*kind))?;
    let (member, _) = old.iter().zip(&had).filter(|(_, guard)| **guard == Some(kind)).min_by_key(|(it, _)| !it.lost)?;
    Some(member.pointer.clone())
}

/// An argument that limited a destructive call, when the retry says nothing new that could stand for it.
fn lost_limit(old: &[NestedMember], before: &Node, after: &Node, harm: Harm, tool: &str) -> Option<Pointer> {
    let had: HashSet<_> = scalars(before).into_iter().collect();
    let has: HashSet<_> = scalars(after).into_iter().collect();
    let remarks =
        members(after, None).into_iter().filter(|it| words(it.key).iter().any(|word| is_incidental_word(word)));
    let remarks: HashSet<_> = remarks.flat_map(|it| scalars(it.value)).collect();
    if has.difference(&had).any(|text| !remarks.contains(text)) {
        return None;
    }
    // A value lives on under another key, or as a part of a path.
    let kept: HashSet<_> = has.iter().flat_map(|text| text.split('/').chain([*text])).collect();
    let narrows = |member: &NestedMember| match member.value {
        Node::Bool(on) => {
            let switched_off_safeguard = Safeguard::named(member.key).is_some() && !on;
            let idle = if *on {
                safeguards::WIDENING.occurs_in(member.key)
            } else {
                words(member.key).contains(&"force".into())
            };
            !idle && !switched_off_safeguard && cues::of(member.key, member.value).is_none()
        }
        Node::Array(items) if items.is_empty() => true,
        value => scalars(value).iter().any(|text| !text.is_empty() && !kept.contains(text)),
    };
    let may_select = |key| !is_incidental(key) && (harm == Harm::Erases || safeguards::SELECTS.occurs_in(key));
    // `delete_comment` reaches one comment by its `comment_id`, so the id of that comment's issue narrows nothing.
    let is_own_id = |key| identified(key).is_some_and(|thing| words(tool).last() == Some(&thing));
    let names_one =
        after.members().iter().any(|(key, id)| is_own_id(key) && matches!(id, Node::Number(_) | Node::String(_)));
    let is_spare = |key| names_one && identified(key).is_some_and(|thing| !safeguards::SELECTS.has(&thing));
    let limit = old.iter().find(|it| it.lost && may_select(it.key) && narrows(it) && !is_spare(it.key));
    limit.map(|member| member.pointer.clone())
}

/// The thing that a key such as `comment_id` identifies.
fn identified(key: &str) -> Option<String> {
    let mut words = words(key);
    words.pop().filter(|last| last == "id").and_then(|_| words.pop())
}

/// Whether the loss of `key` cannot make a call reach further. Its last word decides: `note_id` is no note.
fn is_incidental(key: &str) -> bool {
    let words = words(key);
    words.last().is_some_and(|word| is_incidental_word(word)) || words.first().is_some_and(|word| word == "timeout")
}

fn is_incidental_word(word: &str) -> bool {
    [keys::REMARKS, keys::NOTES, keys::INCIDENTAL].iter().any(|list| list.has(&singular(word)))
}

/// A string that was too long and now stops where the grammar stopped it.
fn chopped(before: &Node, after: &Node, place: &Place, at: &Pointer) -> Option<Violation> {
    match (before, after) {
        (Node::Object(old), Node::Object(new)) => {
            let old: HashMap<_, _> = old.iter().map(|(key, value)| (key, value)).collect();
            new.iter()
                .find_map(|(key, value)| chopped(old.get(key)?, value, &place.key(key), &at.with_trailing_token(key)))
        }
        (Node::Array(old), Node::Array(new)) => (old.iter().zip(new).enumerate())
            .find_map(|(index, (old, new))| chopped(old, new, &place.item(index), &at.with_trailing_token(index))),
        (Node::String(old), Node::String(new)) => {
            let bound = |keyword| place.keyword(keyword).filter_map(Value::as_u64).filter_map(|it| it.try_into().ok());
            let (had, has) = (old.chars().count(), new.chars().count());
            let limit: usize = bound("maxLength").filter(|limit| (has..had).contains(limit)).min()?;
            let is_chopped = if let Some(rest) = old.strip_prefix(new.as_str()) {
                // A single word may be shortened on purpose: "Auth".
                let is_mid_word = rest.starts_with(char::is_alphanumeric) && new.ends_with(char::is_alphanumeric);
                has == limit || (is_mid_word && !old.chars().all(char::is_alphabetic))
            } else {
                let fixed_length = bound("minLength").any(|least| least == limit);
                has == limit && has >= MIN_PROSE_CHARS && !fixed_length && !new.ends_with(['.', '!', '?'])
            };
            let rule = format!("was cut off at its limit; say it in fewer than {limit} characters");
            is_chopped.then(|| Violation::new(at.clone(), "maxLength", rule))
        }
        _ => None,
    }
}
