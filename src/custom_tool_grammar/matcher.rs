//! Follows a text through a grammar, one character at a time.
//!
//! This is Earley's algorithm, with an automaton for each rule in place of a list of productions. A grammar with no
//! recursion is one automaton, so each character takes one step.

use std::ops::RangeInclusive;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use regex_syntax::hir::Hir;

use super::Unenforced;
use super::expand::{FIRST_SYMBOL, symbol};
use crate::schema::normal::{Automaton, AutomatonState, automaton_of};

/// The last character that is no symbol. It stands in for those of the text that are.
const LAST_CHAR: char = '\u{10FEFF}';
/// An ambiguous grammar can take cubic time, so recursion gets a number of steps that is linear in the text.
const STEPS_PER_BYTE: usize = 256;
const MIN_STEPS: usize = 1 << 16;
const MAX_STEPS: usize = 1 << 22;

#[derive(Debug)]
pub(super) struct Rule {
    automaton: Automaton,
    start: usize,
    /// For each state: the rules that may come next, each with the state after it.
    calls: Vec<Vec<(usize, usize)>>,
}

impl Rule {
    /// `count` is the number of rules in the grammar.
    pub(super) fn new(expression: &Hir, count: usize) -> Result<Self, Unenforced> {
        let automaton = automaton_of(expression).map_err(|_| Unenforced::TooLarge)?;
        let calls = |state: &AutomatonState<usize>| {
            (1..count).filter_map(|rule| Some((rule, state.target(symbol(rule))?))).collect()
        };
        let calls = automaton.states().iter().map(calls).collect();
        Ok(Self { start: automaton.start().ok_or(Unenforced::Empty)?, calls, automaton })
    }

    /// About the memory that it takes.
    pub(super) fn size(&self) -> usize {
        self.automaton.states().iter().map(|state| size_of_val(state) + 2 * size_of_val(&state.edges[..])).sum()
    }
}

/// A rule that is under way.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
struct Item {
    rule: usize,
    state: usize,
    /// Where it began, as an index of [`Matcher::callers`].
    origin: usize,
}

/// All the ways in which the text so far can be read. It stays valid after a step, so several steps can be tried.
pub(super) struct MatchState(Vec<Item>);

pub(super) struct Matcher<'a> {
    rules: &'a [Rule],
    /// For each position at which rules began: each such rule, with the item that goes on once it has ended.
    callers: Vec<Vec<(usize, Item)>>,
    steps_left: usize,
}

impl<'a> Matcher<'a> {
    /// The matcher for a text of this length, and the position before that text.
    pub(super) fn start(rules: &'a [Rule], bytes: usize) -> Result<(Self, MatchState), Unenforced> {
        let steps_left = bytes.saturating_mul(STEPS_PER_BYTE).clamp(MIN_STEPS, MAX_STEPS);
        let mut matcher = Self { rules, callers: Vec::new(), steps_left };
        let position = matcher.close(vec![Item { rule: 0, state: rules[0].start, origin: 0 }])?;
        Ok((matcher, position))
    }

    /// The position after `c`. `None` if `c` cannot come next.
    pub(super) fn step(&mut self, position: &MatchState, c: char) -> Result<Option<MatchState>, Unenforced> {
        let advanced = |item: &Item| Some(Item { state: self.state(*item).target(c.min(LAST_CHAR))?, ..*item });
        let items: Vec<Item> = position.0.iter().filter_map(advanced).collect();
        (!items.is_empty()).then(|| self.close(items)).transpose()
    }

    /// Whether the text may end here.
    pub(super) fn accepts(&self, position: &MatchState) -> bool {
        position.0.iter().any(|item| item.rule == 0 && self.state(*item).accepting)
    }

    /// The characters that may come next, in order. The ranges may overlap.
    pub(super) fn next_chars(&self, position: &MatchState) -> Vec<RangeInclusive<char>> {
        let ranges = position.0.iter().flat_map(|item| self.state(*item).moves()).flat_map(|(_, ranges)| ranges);
        let mut ranges: Vec<_> = ranges.filter(|range| *range.start() < FIRST_SYMBOL).collect();
        ranges.sort_by_key(|range| (*range.start(), *range.end()));
        ranges.dedup();
        ranges
    }

    fn state(&self, item: Item) -> &'a AutomatonState<usize> {
        &self.rules[item.rule].automaton.states()[item.state]
    }

    /// Adds the rules that may begin here, and the callers of those that may end here.
    fn close(&mut self, items: Vec<Item>) -> Result<MatchState, Unenforced> {
        if self.rules.len() == 1 {
            return Ok(MatchState(items));
        }
        let here = self.callers.len();
        let mut items: IndexSet<Item, RandomState> = items.into_iter().collect();
        let (mut callers, mut ended_empty, mut done) = (Vec::new(), Vec::new(), 0);
        while let Some(&item) = items.get_index(done) {
            done += 1;
            let calls = &self.rules[item.rule].calls[item.state];
            for &(rule, state) in calls {
                callers.push((rule, Item { state, ..item }));
                items.insert(Item { rule, state: self.rules[rule].start, origin: here });
                items.extend(ended_empty.contains(&rule).then_some(Item { state, ..item }));
            }
            let mut steps = 1 + calls.len();
            if self.state(item).accepting {
                ended_empty.extend((item.origin == here).then_some(item.rule));
                let waiting = self.callers.get(item.origin).unwrap_or(&callers);
                items.extend(waiting.iter().filter(|(rule, _)| *rule == item.rule).map(|(_, caller)| *caller));
                steps += waiting.len();
            }
            self.steps_left = self.steps_left.checked_sub(steps).ok_or(Unenforced::TooSlow)?;
        }
        if !callers.is_empty() {
            self.callers.push(callers);
        }
        Ok(MatchState(items.into_iter().collect()))
    }
}
