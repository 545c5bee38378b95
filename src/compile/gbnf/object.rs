//! Writes objects as GBNF, with their keys in any order.
//!
//! A small object follows each key, and is exact. A larger one follows its required keys, and lets an optional key come
//! twice. With very many required keys, several share a counter: all must still be there unless one comes twice.

use super::unordered::{Group, Punctuation, Unordered};
use super::{GbnfWriter, TOO_LARGE, chars};
use crate::compile::{Start, Syntax};
use crate::gbnf::{Base, Expr};
use crate::schema::normal::{Count, NodeId, Object, Shape, Text};

/// The most keys whose presence the grammar tracks. Tracking 8 takes 256 rules and about 25 kB.
const MAX_TRACKED: usize = 8;
/// Required keys matter most, so they get this many more.
const EXTRA_REQUIRED: usize = 2;
/// What all the objects of one schema should take together.
const MAX_RULES: usize = 4096;

struct ObjectKey<'a> {
    name: &'a str,
    value: NodeId,
    required: bool,
}

/// How many keys of each object can be followed, if all of `shapes` are to stay within the budget.
pub(super) fn affordable_tracking<'a>(shapes: impl Iterator<Item = &'a Shape>) -> usize {
    let sizes: Vec<(usize, usize)> = shapes
        .filter_map(|shape| if let Shape::Object(object) = shape { Some(&object.properties) } else { None })
        .map(|properties| (properties.len(), properties.values().filter(|property| property.required).count()))
        .collect();
    let rules = |tracked: usize| -> usize {
        let followed = |&(keys, required): &(usize, usize)| match keys {
            _ if keys <= tracked => keys,
            _ if required <= tracked + EXTRA_REQUIRED => required,
            _ => tracked,
        };
        sizes.iter().map(|size| 1 << followed(size)).sum()
    };
    (2..=MAX_TRACKED).rev().find(|tracked| rules(*tracked) <= MAX_RULES).unwrap_or(1)
}

impl GbnfWriter<'_> {
    pub(super) fn object(&mut self, object: &Object, start: Start) -> Expr {
        let (required, mut optional): (Vec<_>, Vec<_>) = members(object).partition(|member| member.required);
        let other = self.other_member(object);
        let listed = (required.len() + optional.len()) as u64;
        let count = Count {
            min: if object.size.min > required.len() as u64 { object.size.min } else { 0 },
            max: object.size.max.filter(|max| *max < listed || !other.is_never()),
        };
        let mut groups = self.required_groups(&required);
        if optional.len() <= 1 || required.len() + optional.len() <= self.tracked {
            groups.extend(optional.drain(..).map(|member| self.group(&[member])));
        } else {
            self.omit(&["properties"], "there are too many keys to follow each, so an optional key may come twice");
        }
        if !other.is_never() && count.min > required.len() as u64 + 1 {
            self.omit(&["minProperties"], "an unlisted key that comes twice is counted twice");
        }
        let max_run = other.is_never().then_some(optional.len() as u64);
        let filler = Expr::alt([self.any_member(&optional), other]);
        let mut members = Unordered { groups, filler: self.grammar.rule("optional", filler), max_run, count };
        if members.count != Count::default() && members.states() > MAX_RULES / 2 {
            self.omit(&["maxProperties", "minProperties"], TOO_LARGE);
            members.count = Count::default();
        }
        let Syntax { open, before_key, between, close, .. } = *self.syntax;
        let before_next =
            if self.is_json() { Base::NextKey.into() } else { Expr::literal(&[between, before_key].concat()) };
        let before_first = if start == Start::AfterMember { before_next.clone() } else { Expr::literal(before_key) };
        let punctuation =
            Punctuation { open: if start == Start::Whole { open } else { "" }, before_first, before_next, close };
        members.write(&mut self.grammar, &punctuation)
    }

    fn required_groups(&mut self, required: &[ObjectKey]) -> Vec<Group> {
        let tracked = if self.is_full() { 0 } else { self.tracked };
        let mut size = 1;
        if required.len() > tracked + EXTRA_REQUIRED {
            self.omit(
                &["required"],
                "there are too many to follow each, so a key that comes twice can stand for another",
            );
            let states = |size: usize| {
                (size + 1).saturating_pow(u32::try_from(required.len().div_ceil(size)).unwrap_or(u32::MAX))
            };
            size = (2..required.len()).find(|size| states(*size) <= 1 << tracked).unwrap_or(required.len());
        }
        required.chunks(size).map(|members| self.group(members)).collect()
    }

    fn group(&mut self, members: &[ObjectKey]) -> Group {
        let member = self.any_member(members);
        let name = if let [only] = members { only.name } else { "required" };
        Group {
            member: self.grammar.rule(name, member),
            size: members.len(),
            required: members.iter().all(|it| it.required),
        }
    }

    /// One of `members`, from the first letter of its key.
    fn any_member(&mut self, members: &[ObjectKey]) -> Expr {
        let spelt =
            |name| if self.is_json() { chars::escaped(name) + "\"" } else { [name, self.syntax.after_key].concat() };
        let keys: Vec<String> = members.iter().map(|member| spelt(member.name)).collect();
        Expr::trie(keys.into_iter().zip(members).map(|(key, member)| (key, self.after_key(member.value))).collect())
    }

    /// A member whose key is not listed, from the first letter of its key.
    fn other_member(&mut self, object: &Object) -> Expr {
        let mut choices = Vec::new();
        for others in object.others.iter().filter(|others| others.keys.values.is_none()) {
            let listed: Vec<_> = object.properties.keys().filter(|name| others.keys.contains(name)).cloned().collect();
            let unlisted = match listed.as_slice() {
                [] => Some(vec![others.keys.clone()]),
                _ if self.is_full() => None,
                _ => others.keys.minus(&Text::of(listed)),
            };
            let keys = unlisted.unwrap_or_else(|| {
                self.omit(
                    &["properties"],
                    "there are too many keys to tell from unlisted ones, which may have any name",
                );
                vec![others.keys.clone()]
            });
            let key = Expr::alt(
                keys.iter().map(|keys| if self.is_json() { self.open_string(keys) } else { self.bare_key(keys) }),
            );
            choices.push(Expr::seq([key, self.after_key(others.value)]));
        }
        Expr::alt(choices)
    }

    fn after_key(&mut self, value: NodeId) -> Expr {
        if self.is_json() {
            Expr::seq([Base::Colon.into(), self.value(value), Expr::space()])
        } else {
            self.family_value(value)
        }
    }
}

/// The keys that can be named one by one: those of `properties`, and those that `propertyNames` lists.
fn members(object: &Object) -> impl Iterator<Item = ObjectKey<'_>> {
    let listed = object.properties.iter().map(|(name, it)| ObjectKey { name, value: it.value, required: it.required });
    let named = object.others.iter().flat_map(|others| {
        let names = others.keys.values.iter().flatten().filter(|name| !object.properties.contains_key(*name));
        names.map(|name| ObjectKey { name, value: others.value, required: false })
    });
    listed.filter(|member| member.value != NodeId::NEVER).chain(named)
}
