//! Writes GBNF for members in any order: the keys of an object, or the items of a set.
//!
//! A grammar can know which members it has seen only by being in a different rule, so following `n` members takes `2^n`
//! rules. Members can share a counter instead, or go uncounted. Either way every order stays allowed, and the only
//! thing lost is that a member may come twice.

use crate::gbnf::{Expr, Grammar};
use crate::schema::normal::Count;

/// Members that share one counter.
pub(super) struct Group {
    /// Any one of them.
    pub(super) member: Expr,
    pub(super) size: usize,
    /// Whether the counter must reach `size`.
    pub(super) required: bool,
}

pub(super) struct Unordered {
    pub(super) groups: Vec<Group>,
    /// Any one of the members outside the groups, or never.
    pub(super) filler: Expr,
    /// How many of those may come in a row.
    pub(super) max_run: Option<u64>,
    /// How many members there may be in all.
    pub(super) count: Count,
}

pub(super) struct Punctuation {
    pub(super) open: &'static str,
    pub(super) before_first: Expr,
    pub(super) before_next: Expr,
    pub(super) close: &'static str,
}

impl Unordered {
    /// How many rules [`Self::write`] takes.
    pub(super) fn states(&self) -> usize {
        let sizes = self.groups.iter().map(|group| group.size).chain([self.counted_fillers()]);
        sizes.fold(1, |states, size| states.saturating_mul(size.saturating_add(1)))
    }

    /// How far fillers must be counted to keep `count`.
    fn counted_fillers(&self) -> usize {
        let required: usize = self.groups.iter().filter(|group| group.required).map(|group| group.size).sum();
        let limit = usize::try_from(self.count.max.unwrap_or(self.count.min)).unwrap_or(usize::MAX);
        if self.filler.is_never() { 0 } else { limit.saturating_sub(required) }
    }

    pub(super) fn write(mut self, grammar: &mut Grammar, punctuation: &Punctuation) -> Expr {
        let (states, fillers) = (self.states(), self.counted_fillers());
        let free_filler = if self.count.max.is_none() { self.filler.clone() } else { Expr::never() };
        let run = Expr::seq([punctuation.before_next.clone(), free_filler.clone()]).repeat(0, self.max_run);
        let run = grammar.rule("more", run);
        self.groups.push(Group { member: self.filler, size: fillers, required: false });

        // A state's number has one digit for each group's counter, so each move leads to a higher number.
        let mut rules = vec![Expr::never(); states];
        let mut start = Expr::never();
        for state in (0..states).rev() {
            let (mut stride, mut total, mut complete, mut count) = (1, 0, true, 0);
            let mut moves = Vec::new();
            for group in &self.groups {
                count = state / stride % (group.size + 1);
                total += count as u64;
                if count < group.size {
                    complete &= !group.required;
                    moves.push(Expr::seq([group.member.clone(), rules[state + stride].clone()]));
                }
                stride *= group.size + 1;
            }
            let fillers_are_free = count == fillers;
            let close =
                if complete && self.count.contains(total) { Expr::literal(punctuation.close) } else { Expr::never() };
            let moves = Expr::alt(moves);
            let first_moves = (state == 0).then(|| (moves.clone(), close.clone()));
            let onward = Expr::alt([Expr::seq([punctuation.before_next.clone(), moves]), close]);
            rules[state] =
                grammar.rule("rest", if fillers_are_free { Expr::seq([run.clone(), onward]) } else { onward });
            if let Some((moves, close)) = first_moves {
                let filler = fillers_are_free.then(|| Expr::seq([free_filler.clone(), rules[0].clone()]));
                let first = Expr::seq([punctuation.before_first.clone(), Expr::alt([moves].into_iter().chain(filler))]);
                start = Expr::alt([first, close]);
            }
        }
        Expr::seq([Expr::literal(punctuation.open), Expr::space(), start])
    }
}
