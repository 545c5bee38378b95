//! Edits to the keys of an object. A key is dropped only when its value says nothing, or says it twice.

use std::collections::HashSet;

use serde_json::Value;

use super::value::{self, DocumentDestination};
use super::{ArgumentRepairer, ObjectMembers, ValueSite};
use crate::chat::ToolKind;
use crate::json::Node;
use crate::repair::key_names::{KeyLikeness, KnownKey, StrayKey};
use crate::repair::{EditKind, only};
use crate::schema::{Place, Types};
use crate::text::lexicon::fold;
use crate::text::lexicon::safeguards::Safeguard;

/// An object with more unknown keys than this is no near miss, and each costs a pass over the known ones.
const MAX_UNKNOWN_KEYS: usize = 32;

impl ArgumentRepairer<'_> {
    pub(super) fn object(&mut self, members: &mut ObjectMembers, place: &Place, site: &ValueSite) {
        self.drop_repeats(members, site);
        if needs_other_keys(members, place) {
            self.open_wrappers(members, place, site);
        }
        let unknown = members.iter().filter(|(key, _)| !place.knows(key)).count();
        if (1..=MAX_UNKNOWN_KEYS).contains(&unknown) && needs_other_keys(members, place) {
            self.nest_dotted_keys(members, place, site);
            self.nest_lone_item(members, place, site);
            self.rename_keys(members, &narrowed(members, place), site);
            if place.is_closed() {
                self.nest_loose_keys(members, place, site);
                self.drop_fillers(members, place, site);
            }
        }

        let place = narrowed(members, place);
        let closed = place.is_closed();
        let destination = DocumentDestination::of(members);
        members.retain_mut(|(key, value)| {
            if closed && !place.knows(key) {
                return true;
            }
            let (inner, site) = (place.key(key), site.member(key, destination));
            // In a map, where the model chooses the keys, a null is more likely an order to remove that entry.
            let is_optional = place.knows(key) && !place.requires(key);
            let is_bare_flag = value.as_str() == Some("") && Safeguard::named(key).is_some();
            let dropped = (is_optional && !is_bare_flag).then(|| value::reason_to_drop(value, &inner, &site)).flatten();
            match dropped {
                Some(kind) => self.record(kind, site.pointer),
                None => self.node(value, &inner, &site),
            }
            dropped.is_none()
        });
    }

    fn drop_repeats(&mut self, members: &mut ObjectMembers, site: &ValueSite) {
        let mut keys = HashSet::new();
        if members.iter().all(|(key, _)| keys.insert(key)) {
            return;
        }
        let mut seen = HashSet::new();
        members.retain(|member| {
            let first = seen.insert(member.clone());
            if !first {
                self.record(EditKind::DropRepeat, site.below([&member.0]));
            }
            first
        });
    }

    /// `{"window.unit": "day"}` for `{"window": {"unit": "day"}}`. Deeper dots are left to the inner object.
    fn nest_dotted_keys(&mut self, members: &mut ObjectMembers, place: &Place, site: &ValueSite) {
        let mut kept = ObjectMembers::new();
        let mut dotted = Vec::new();
        for (key, value) in std::mem::take(members) {
            let holds_object = |head: &str| place.knows(head) && place.key(head).types().contains(Types::OBJECT);
            match key.split_once('.').filter(|(head, _)| !place.knows(&key) && holds_object(head)) {
                Some((head, rest)) => dotted.push((head.to_owned(), rest.to_owned(), value)),
                None => kept.push((key, value)),
            }
        }
        for (head, rest, value) in dotted {
            let pointer = site.below([&head, &rest]);
            match kept.iter_mut().find(|(key, _)| *key == head) {
                Some((_, Node::Object(inner))) => inner.push((rest, value)),
                None => kept.push((head, Node::Object(vec![(rest, value)]))),
                Some(_) => {
                    kept.push((format!("{head}.{rest}"), value));
                    continue;
                }
            }
            self.record(EditKind::NestKey, pointer);
        }
        *members = kept;
    }

    /// `{"kind": "jar"}` for `{"body": {"kind": "jar"}}`, if only one absent object knows all the unknown keys.
    fn nest_loose_keys(&mut self, members: &mut ObjectMembers, place: &Place, site: &ValueSite) {
        let loose: Vec<&str> = members.iter().map(|(key, _)| key.as_str()).filter(|key| !place.knows(key)).collect();
        let holds_them = |name: &&str| {
            let inner = place.key(name);
            inner.types().contains(Types::OBJECT) && loose.iter().all(|key| inner.known_keys().contains(key))
        };
        let holders = place.known_keys().into_iter().filter(|_| !loose.is_empty()).filter(holds_them);
        let Some(holder) = only(holders).filter(|holder| members.iter().all(|(key, _)| key != holder)) else { return };
        let inner: ObjectMembers = members.extract_if(.., |(key, _)| !place.knows(key)).collect();
        for (key, _) in &inner {
            self.record(EditKind::NestKey, site.below([holder, key]));
        }
        members.push((holder.to_owned(), Node::Object(inner)));
    }

    /// `{"path": .., "old": .., "new": ..}` for `{"path": .., "edits": [{"old": .., "new": ..}]}`. The unknown keys must
    /// make one whole item of exactly one list that is required and missing.
    fn nest_lone_item(&mut self, members: &mut ObjectMembers, place: &Place, site: &ValueSite) {
        let has = |name: &str| members.iter().any(|(key, _)| key == name);
        let is_their_list = |list: &&str| {
            let item = place.key(list).item(0);
            place.key(list).types().contains(Types::ARRAY)
                && members.iter().all(|(key, _)| place.knows(key) || item.knows(key))
                && item.known_keys().into_iter().all(|key| !item.requires(key) || (has(key) && !place.knows(key)))
        };
        let missing = place.known_keys().into_iter().filter(|key| place.requires(key) && !has(key));
        let Some(list) = only(missing.filter(is_their_list)) else { return };
        let item: ObjectMembers = members.extract_if(.., |(key, _)| !place.knows(key)).collect();
        for (key, _) in &item {
            self.record(EditKind::NestKey, site.below([list, "0", key]));
        }
        members.push((list.to_owned(), Node::Array(vec![Node::Object(item)])));
    }

    fn rename_keys(&mut self, members: &mut ObjectMembers, place: &Place, site: &ValueSite) {
        let (topics, is_destructive) = (self.topics(site), self.is_destructive());
        let wishes: Vec<_> = (members.iter().enumerate())
            .filter(|(_, (key, value))| !place.knows(key) && !self.is_echo(key, value, site))
            .filter_map(|(index, (key, value))| Some((index, meant(key, value, place, &topics, is_destructive)?)))
            .collect();
        let mut repeats = Vec::new();
        for &(index, target) in &wishes {
            let value = &members[index].1;
            let mut rivals = wishes.iter().filter(|(_, wish)| *wish == target).map(|(other, _)| &members[*other].1);
            match members.iter().find(|(key, _)| key == target) {
                Some((_, held)) if held == value => repeats.push(index),
                None if rivals.all(|rival| rival == value || *rival == Node::Null) => {
                    self.record(EditKind::RenameKey, site.below([target]));
                    target.clone_into(&mut members[index].0);
                }
                _ => {}
            }
        }
        for index in repeats.into_iter().rev() {
            self.record(EditKind::DropRepeat, site.below([&members.remove(index).0]));
        }
    }

    fn is_destructive(&self) -> bool {
        self.call.is_some_and(|(tool, tools)| tools.kind_of(tool) == ToolKind::Destroys)
    }

    /// Drops unknown keys that hold nothing, or only the tool's name.
    fn drop_fillers(&mut self, members: &mut ObjectMembers, place: &Place, site: &ValueSite) {
        let topics = self.topics(site);
        let destructive = self.is_destructive();
        let mut absent = place.known_keys();
        for (key, _) in members.iter() {
            absent.swap_remove(key.as_str());
        }
        let says_nothing = |key: &str, value: &Node| match value {
            // It may be meant for a key that null would clear.
            Node::Null => !absent.iter().any(|name| value::null_is_an_answer(&place.key(name))),
            // It may be the value of a key that it resembles, and a flag needs no value.
            Node::String(text) if text.is_empty() => {
                Safeguard::named(key).is_none()
                    && !nearest(key, value, place, &topics).iter().any(|it| absent.contains(it))
            }
            // `only: []` selects nothing, and without it everything may go.
            Node::Array(items) => items.is_empty() && !destructive,
            Node::Object(inner) => inner.is_empty() && !destructive,
            _ => false,
        };
        members.retain(|(key, value)| {
            let is_echo = self.is_echo(key, value, site);
            let keep = place.knows(key) || !(is_echo || says_nothing(key, value));
            if !keep {
                self.record(if is_echo { EditKind::DropEcho } else { EditKind::DropEmpty }, site.below([key]));
            }
            keep
        });
    }
}

/// Whether unknown keys need repair. In an open object they are valid, so they do only while a required key is missing.
fn needs_other_keys(members: &ObjectMembers, place: &Place) -> bool {
    let lacks = |name: &str| place.requires(name) && !members.iter().any(|(key, _)| key == name);
    place.is_closed() || place.known_keys().into_iter().any(lacks)
}

/// The known keys that are most like `key`. Even one that is present, or too loosely alike to be chosen, is a rival.
fn nearest<'a>(key: &str, value: &Node, place: &Place<'a>, topics: &[String]) -> Vec<&'a str> {
    let Some(unknown) = StrayKey::new(key, value, topics) else { return Vec::new() };
    let rate = |name| Some((unknown.likeness(&KnownKey { name, required: true })?, name));
    let rated: Vec<_> = place.known_keys().into_iter().filter_map(rate).collect();
    let best = rated.iter().map(|(likeness, _)| *likeness).min();
    rated.into_iter().filter(|(likeness, _)| Some(*likeness) == best).map(|(_, name)| name).collect()
}

/// The one known key that `key` means.
fn meant<'a>(key: &str, value: &Node, place: &Place<'a>, topics: &[String], is_destructive: bool) -> Option<&'a str> {
    let name = only(nearest(key, value, place, topics))?;
    let required = place.requires(name);
    let unknown = StrayKey::new(key, value, topics)?;
    let has_rival = place.known_keys().into_iter().any(|other| other != name && unknown.may_abbreviate(other));
    let likeness = unknown.likeness(&KnownKey { name, required })?;
    if likeness != KeyLikeness::Spelling && (has_rival || (is_destructive && unknown.may_widen(name))) {
        return None;
    }
    // Where the schema asks for keys of the model's choosing, `host_name` may be just that.
    let invites_keys = place.keyword("additionalProperties").any(|schema| *schema != false);
    (place.is_closed() || (required && (!invites_keys || likeness == KeyLikeness::Spelling))).then_some(name)
}

/// `place` with only the branches of its unions that these members can have meant, as told by a tag such as `kind`.
fn narrowed<'a>(members: &ObjectMembers, place: &Place<'a>) -> Place<'a> {
    let tags_agree = |branch: &Place, loosely: bool| {
        members.iter().filter(|(key, _)| branch.knows(key)).all(|(key, value)| {
            let (Some(text), tag) = (value.as_str(), branch.key(key)) else { return true };
            let agrees = |member: &str| member == text || (loosely && fold(member) == fold(text));
            !tag.listed_types().contains(Types::STRING) || tag.members().filter_map(Value::as_str).any(agrees)
        })
    };
    let exact = place.narrow(|branch| tags_agree(branch, false));
    exact.or_else(|| place.narrow(|branch| tags_agree(branch, true))).unwrap_or_else(|| place.clone())
}
