//! GBNF grammars: a tree of rules, and a printer whose text llama.cpp loads.
//!
//! llama.cpp runs unconstrained, without a word, on a grammar that it cannot load. So names, escapes and repetition
//! counts are made safe here. Callers have one duty: no left recursion, which includes repeating without a bound
//! something that can be empty.

mod base;
mod expr;
mod print;
#[cfg(any(test, fuzzing))]
#[cfg_attr(fuzzing, allow(dead_code))]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

pub(crate) use base::Base;
pub(crate) use expr::Expr;
pub(crate) use print::write_quantifier;

/// llama.cpp (b9222) refuses a repetition count of 2,000 or more.
const MAX_COUNT: u64 = 1000;
const MAX_NAME_CHARS: usize = 24;

/// A GBNF grammar. Its [`Display`](std::fmt::Display) form is the text that llama.cpp takes as `grammar`.
#[derive(Clone, Debug)]
pub struct Grammar {
    /// Each body with its name. A body refers only to earlier rules, so equal rules are found by hashing.
    rules: IndexMap<RuleBody, String, RandomState>,
    /// The bodies of the rules that were declared first, which may refer to any rule.
    deferred: Vec<Expr>,
    root: Expr,
    size: usize,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
enum RuleBody {
    Known(Expr),
    Deferred(usize),
}

/// A rule of one [`Grammar`].
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct RuleId(usize);

impl Grammar {
    /// A grammar that accepts only the empty text.
    pub(crate) fn new() -> Self {
        Self { rules: IndexMap::default(), deferred: Vec::new(), root: Expr::empty(), size: 0 }
    }

    pub(crate) fn set_root(&mut self, mut root: Expr) {
        self.lower(&mut root);
        self.root = root;
    }

    /// Names `body`, so that it is cheap to use twice. Equal bodies share one rule, under the first name.
    pub(crate) fn rule(&mut self, name: &str, mut body: Expr) -> Expr {
        if body.is_never() || body.is_empty() || matches!(body, Expr::Rule(_) | Expr::Base(_)) {
            return body;
        }
        self.lower(&mut body);
        Expr::Rule(self.insert(name, RuleBody::Known(body)))
    }

    /// A rule that can be used before [`define`](Self::define) gives its body.
    pub(crate) fn declare(&mut self, name: &str) -> RuleId {
        self.deferred.push(Expr::never());
        self.insert(name, RuleBody::Deferred(self.deferred.len() - 1))
    }

    pub(crate) fn define(&mut self, rule: RuleId, mut body: Expr) {
        self.lower(&mut body);
        if let Some((&RuleBody::Deferred(slot), _)) = self.rules.get_index(rule.0) {
            self.size += body.size();
            self.deferred[slot] = body;
        }
    }

    /// Copies in the rules of `other`, sharing those that are here already, and returns its root.
    pub(crate) fn import(&mut self, other: &Self) -> Expr {
        let mut ids = Vec::with_capacity(other.rules.len());
        for (body, name) in &other.rules {
            let id = match body {
                RuleBody::Known(expr) => self.insert(name, RuleBody::Known(expr.renumbered(&ids))),
                RuleBody::Deferred(_) => self.declare(name),
            };
            ids.push(id);
        }
        for (body, &id) in other.rules.keys().zip(&ids) {
            if let RuleBody::Deferred(slot) = body {
                self.define(id, other.deferred[*slot].renumbered(&ids));
            }
        }
        self.rule("json", other.root.renumbered(&ids))
    }

    /// Any text in which each `tag` is followed by `after_tag`. The tag's first character is nowhere else in it.
    pub(crate) fn text_around(&mut self, tag: &str, after_tag: Expr) -> Expr {
        // A match of the tag that fails can begin anew only at that first character.
        let mut letters = tag.chars();
        let first = letters.next().unwrap_or('<');
        let (start, other) = (|| Expr::literal(first.encode_utf8(&mut [0; 4])), Expr::any_but([first]));
        let (mut unfinished, mut finished) = (Expr::empty(), after_tag);
        for letter in letters.rev() {
            let next = || Expr::class([letter..=letter]);
            unfinished = if finished.is_never() { unfinished } else { Expr::seq([next(), unfinished]).optional() };
            finished = Expr::alt([Expr::any_but([first, letter]), Expr::seq([next(), finished])]);
        }
        let false_starts = self.rule("false-start", Expr::seq([start(), unfinished])).repeat(0, None);
        let markup = Expr::seq([false_starts.clone(), start(), finished]);
        Expr::seq([Expr::alt([other, markup]).repeat(0, None), false_starts])
    }

    /// About the length of the printed text, in bytes.
    pub(crate) fn size(&self) -> usize {
        self.size + self.root.size()
    }

    fn body(&self, rule: RuleId) -> Option<(&str, &Expr)> {
        self.rules.get_index(rule.0).map(|(body, name)| match body {
            RuleBody::Known(expr) => (name.as_str(), expr),
            RuleBody::Deferred(slot) => (name.as_str(), &self.deferred[*slot]),
        })
    }

    fn insert(&mut self, name: &str, body: RuleBody) -> RuleId {
        let size = if let RuleBody::Known(expr) = &body { expr.size() } else { 0 };
        let entry = self.rules.entry(body);
        let id = RuleId(entry.index());
        entry.or_insert_with(|| {
            let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
            let name: String = name.chars().take(MAX_NAME_CHARS).map(safe).collect();
            self.size += size + name.len() + "-123 ::= \n".len();
            name
        });
        id
    }

    /// Keeps every repetition within llama.cpp's limit, which counts the rules inside a repeated group too.
    fn lower(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Seq(parts) | Expr::Alt(parts) => parts.iter_mut().for_each(|part| self.lower(part)),
            Expr::Repeat { item, min: 0, max: Some(1) } => self.lower(item),
            Expr::Repeat { item, min, max } if item.is_atom() && max.unwrap_or(*min) <= MAX_COUNT => {}
            Expr::Repeat { item, min, max } => {
                let item = std::mem::replace(item.as_mut(), Expr::never());
                let item = if item.is_atom() { item } else { self.rule("each", item) };
                *expr = match *max {
                    Some(max) if max <= MAX_COUNT => item.repeat(*min, Some(max)),
                    None if *min <= MAX_COUNT => item.repeat(*min, None),
                    Some(max) => Expr::seq([self.exactly(&item, *min), self.at_most(&item, max - *min)]),
                    None => Expr::seq([self.exactly(&item, *min), item.repeat(0, None)]),
                };
            }
            _ => {}
        }
    }

    fn exactly(&mut self, item: &Expr, count: u64) -> Expr {
        if count <= MAX_COUNT {
            return item.clone().times(count);
        }
        let block = self.rule("block", item.clone().times(MAX_COUNT));
        Expr::seq([self.exactly(&block, count / MAX_COUNT), item.clone().times(count % MAX_COUNT)])
    }

    fn at_most(&mut self, item: &Expr, count: u64) -> Expr {
        if count <= MAX_COUNT {
            return item.clone().repeat(0, Some(count));
        }
        let block = self.rule("block", item.clone().times(MAX_COUNT));
        let (blocks, rest) = (count / MAX_COUNT, count % MAX_COUNT);
        let part = self.rule("part", item.clone().repeat(0, Some(MAX_COUNT - 1)));
        let fewer_blocks = Expr::seq([self.at_most(&block, blocks - 1), part]);
        let all_blocks = Expr::seq([self.exactly(&block, blocks), item.clone().repeat(0, Some(rest))]);
        self.rule("up-to", Expr::alt([fewer_blocks, all_blocks]))
    }
}
