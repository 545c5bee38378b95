//! The right-hand side of a GBNF rule. The constructors simplify, so "never" and "empty" each have one form.

use std::ops::RangeInclusive;

use super::{Base, RuleId};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Expr {
    Literal(String),
    Class(Vec<RangeInclusive<char>>),
    Base(Base),
    Rule(RuleId),
    Seq(Vec<Expr>),
    Alt(Vec<Expr>),
    Repeat { item: Box<Expr>, min: u64, max: Option<u64> },
}

impl Expr {
    /// Matches the empty text.
    pub(crate) fn empty() -> Self {
        Self::Seq(Vec::new())
    }

    /// Matches nothing.
    pub(crate) fn never() -> Self {
        Self::Alt(Vec::new())
    }

    /// Bounded JSON whitespace, possibly none.
    pub(crate) fn space() -> Self {
        Self::Base(Base::Space)
    }

    /// Any JSON string, with its quotes.
    pub(crate) fn string() -> Self {
        Self::Base(Base::String)
    }

    /// A JSON object with these members.
    pub(crate) fn object(members: Self) -> Self {
        Self::seq([Self::literal("{"), Self::space(), members, Self::space(), Self::literal("}")])
    }

    /// A JSON key that needs no escape, with its colon.
    pub(crate) fn key(key: &str) -> Self {
        Self::seq([Self::literal(&format!("\"{key}\":")), Self::space()])
    }

    pub(crate) fn comma() -> Self {
        Self::seq([Self::literal(","), Self::space()])
    }

    pub(crate) fn literal(text: &str) -> Self {
        if text.is_empty() { Self::empty() } else { Self::Literal(text.to_owned()) }
    }

    /// One character within `ranges`.
    pub(crate) fn class(ranges: impl IntoIterator<Item = RangeInclusive<char>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort_by_key(|range| *range.start());
        ranges.dedup_by(|next, last| {
            let touches = u32::from(*next.start()) <= u32::from(*last.end()) + 1;
            if touches {
                *last = *last.start()..=*last.end().max(next.end());
            }
            touches
        });
        match ranges.as_slice() {
            [] => Self::never(),
            [only] if only.start() == only.end() => Self::Literal(only.start().to_string()),
            _ => Self::Class(ranges),
        }
    }

    /// One character that is none of these, which are printable ASCII or a line's end.
    pub(crate) fn any_but<const N: usize>(excluded: [char; N]) -> Self {
        let ascii = ('\u{1}'..'\u{80}').filter(|c| !excluded.contains(c)).map(|c| c..=c);
        Self::class(ascii.chain(['\u{80}'..=char::MAX]))
    }

    pub(crate) fn seq(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts = parts.into_iter();
        let mut flat = Vec::with_capacity(parts.size_hint().0);
        for part in parts {
            match part {
                part if part.is_never() => return part,
                Self::Seq(inner) => inner.into_iter().for_each(|part| append(&mut flat, part)),
                part => append(&mut flat, part),
            }
        }
        if flat.len() == 1 { flat.remove(0) } else { Self::Seq(flat) }
    }

    pub(crate) fn alt(choices: impl IntoIterator<Item = Self>) -> Self {
        let choices = choices.into_iter();
        let mut flat = Vec::with_capacity(choices.size_hint().0);
        for choice in choices {
            match choice {
                Self::Alt(inner) => flat.extend(inner),
                choice => flat.push(choice),
            }
        }
        if flat.len() == 1 { flat.remove(0) } else { Self::Alt(flat) }
    }

    /// Each text followed by its expression, with common prefixes written once.
    ///
    /// llama.cpp keeps one stack per live alternative, so this is much cheaper to decode than a flat choice.
    pub(crate) fn trie(mut entries: Vec<(String, Self)>) -> Self {
        const MAX_DEPTH: usize = 32;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        branches(&entries, 0, MAX_DEPTH)
    }

    pub(crate) fn repeat(self, min: u64, max: Option<u64>) -> Self {
        match (min, max) {
            (_, Some(max)) if max < min => Self::never(),
            (0, _) if self.is_never() || max == Some(0) => Self::empty(),
            _ if self.is_never() || self.is_empty() => self,
            (1, Some(1)) => self,
            _ => Self::Repeat { item: Box::new(self), min, max },
        }
    }

    pub(crate) fn times(self, count: u64) -> Self {
        self.repeat(count, Some(count))
    }

    pub(crate) fn optional(self) -> Self {
        match self {
            Self::Repeat { item, min: 1, max } => Self::Repeat { item, min: 0, max },
            other => other.repeat(0, Some(1)),
        }
    }

    pub(crate) fn is_never(&self) -> bool {
        matches!(self, Self::Alt(choices) if choices.is_empty())
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Seq(parts) if parts.is_empty())
    }

    pub(super) fn is_atom(&self) -> bool {
        matches!(self, Self::Literal(_) | Self::Class(_) | Self::Base(_) | Self::Rule(_))
    }

    /// About the printed length, in bytes.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Literal(text) => text.len() + 3,
            Self::Class(ranges) => ranges.len() * 5 + 3,
            Self::Base(_) | Self::Rule(_) => 8,
            Self::Seq(parts) | Self::Alt(parts) => parts.iter().map(|part| part.size() + 1).sum(),
            Self::Repeat { item, .. } => item.size() + 4,
        }
    }

    pub(super) fn renumbered(&self, ids: &[RuleId]) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.renumbered(ids)).collect();
        match self {
            Self::Rule(RuleId(index)) => ids.get(*index).map_or_else(Self::never, |id| Self::Rule(*id)),
            Self::Seq(parts) => Self::Seq(each(parts)),
            Self::Alt(choices) => Self::Alt(each(choices)),
            Self::Repeat { item, min, max } => Self::Repeat { item: item.renumbered(ids).into(), min: *min, max: *max },
            leaf => leaf.clone(),
        }
    }
}

impl From<Base> for Expr {
    fn from(base: Base) -> Self {
        Self::Base(base)
    }
}

/// Adds `next` to a sequence, joining adjacent literals and counting runs of one atom.
fn append(sequence: &mut Vec<Expr>, mut next: Expr) {
    match (sequence.last_mut(), &mut next) {
        (Some(Expr::Literal(text)), Expr::Literal(more)) => text.push_str(more),
        (Some(last), Expr::Repeat { item, min, max }) if last.is_atom() && *last == **item => {
            *min = min.saturating_add(1);
            *max = max.map(|max| max.saturating_add(1));
            *last = next;
        }
        (Some(last), same) if last.is_atom() && last == same => *last = next.times(2),
        _ => sequence.push(next),
    }
}

/// The choice among sorted `entries`, whose first `skip` bytes are equal and already written.
fn branches(entries: &[(String, Expr)], skip: usize, depth: usize) -> Expr {
    let first_char = |entry: &(String, Expr)| entry.0[skip..].chars().next();
    let together = |a: &_, b: &_| depth > 0 && first_char(a).is_some() && first_char(a) == first_char(b);
    Expr::alt(entries.chunk_by(together).map(|group| match group {
        [(first, _), .., (last, _)] => {
            let pairs = first[skip..].chars().zip(last[skip..].chars());
            let end = skip + pairs.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum::<usize>();
            Expr::seq([Expr::literal(&first[skip..end]), branches(group, end, depth - 1)])
        }
        _ => Expr::alt(group.iter().map(|(text, then)| Expr::seq([Expr::literal(&text[skip..]), then.clone()]))),
    }))
}
