//! Deterministic automata over code points: the one form in which patterns, formats and lengths can be combined.

use std::collections::VecDeque;
use std::hash::Hash;
use std::ops::RangeInclusive;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// Building stops past this many states and edges together.
const MAX_SIZE: usize = 60_000;

/// A set of strings. Every state can reach acceptance, and the last state is the start.
///
/// States are in post-order: an edge leads to an earlier state, unless it closes a cycle.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Automaton {
    states: Vec<AutomatonState<usize>>,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct AutomatonState<S> {
    pub(crate) accepting: bool,
    /// Sorted. Each entry covers the characters from its own up to the next entry's.
    pub(crate) edges: Vec<(char, Option<S>)>,
}

impl<S: Clone + PartialEq> AutomatonState<S> {
    /// A state with edges on single characters, which come sorted.
    pub(crate) fn on_chars(accepting: bool, moves: impl IntoIterator<Item = (char, Option<S>)>) -> Self {
        let mut edges = Vec::new();
        for (c, target) in moves {
            edges.pop_if(|(start, _)| *start == c);
            edges.push((c, target));
            edges.extend((c..=char::MAX).nth(1).map(|next| (next, None)));
        }
        Self { accepting, edges }
    }

    pub(crate) fn target(&self, c: char) -> Option<S> {
        let after = self.edges.partition_point(|(start, _)| *start <= c);
        self.edges[..after].last().and_then(|(_, target)| target.clone())
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &S> {
        self.edges.iter().filter_map(|(_, target)| target.as_ref())
    }

    /// Each target with the characters that lead to it.
    pub(crate) fn moves(&self) -> Vec<(S, Vec<RangeInclusive<char>>)> {
        let mut moves: Vec<(S, Vec<_>)> = Vec::new();
        for (index, (start, target)) in self.edges.iter().enumerate() {
            let Some(target) = target else { continue };
            let end = self.edges.get(index + 1).and_then(|(next, _)| ('\0'..*next).next_back()).unwrap_or(char::MAX);
            match moves.iter_mut().find(|(known, _)| known == target) {
                Some((_, ranges)) => ranges.push(*start..=end),
                None => moves.push((target.clone(), vec![*start..=end])),
            }
        }
        moves
    }

    pub(crate) fn map<T: PartialEq>(&self, mut f: impl FnMut(&S) -> Option<T>) -> AutomatonState<T> {
        let mut edges: Vec<(char, Option<T>)> = Vec::new();
        for (start, target) in &self.edges {
            let target = target.as_ref().and_then(&mut f);
            if edges.last().and_then(|(_, last)| last.as_ref()) != target.as_ref() {
                edges.push((*start, target));
            }
        }
        AutomatonState { accepting: self.accepting, edges }
    }
}

impl Automaton {
    /// Every string.
    pub(crate) fn all() -> Self {
        Self { states: vec![AutomatonState { accepting: true, edges: vec![('\0', Some(0))] }] }
    }

    /// The automaton of all that `step` reaches from `start`. `None` if that is too much.
    pub(crate) fn explore<S: Clone + Eq + Hash>(
        start: S,
        mut step: impl FnMut(&S) -> AutomatonState<S>,
    ) -> Option<Self> {
        let mut seen = IndexSet::with_hasher(RandomState::default());
        seen.insert(start);
        let (mut states, mut size) = (Vec::new(), 0);
        while let Some(next) = seen.get_index(states.len()) {
            let state = step(next).map(|target| Some(seen.insert_full(target.clone()).0));
            size += 1 + state.edges.len();
            if size > MAX_SIZE {
                return None;
            }
            states.push(state);
        }
        Some(Self { states: post_order(&without_dead_ends(&states)) })
    }

    pub(crate) fn of_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let mut words: Vec<&str> = words.into_iter().collect();
        words.sort_unstable();
        // A state is a run of words, and the length of the prefix that they share.
        Self::explore((0, words.len(), 0), |&(mut first, end, depth)| {
            let next = |word: &str| word[depth..].chars().next();
            let (mut accepting, mut moves) = (false, Vec::new());
            for run in words[first..end].chunk_by(|a, b| next(a) == next(b)) {
                match next(run[0]) {
                    Some(c) => moves.push((c, Some((first, first + run.len(), depth + c.len_utf8())))),
                    None => accepting = true,
                }
                first += run.len();
            }
            AutomatonState::on_chars(accepting, moves)
        })
    }

    pub(crate) fn states(&self) -> &[AutomatonState<usize>] {
        &self.states
    }

    pub(crate) fn start(&self) -> Option<usize> {
        self.states.len().checked_sub(1)
    }

    pub(crate) fn accepts(&self, text: &str) -> bool {
        let end = self.start().and_then(|start| text.chars().try_fold(start, |at, c| self.states[at].target(c)));
        end.is_some_and(|end| self.states[end].accepting)
    }

    pub(crate) fn and(&self, other: &Self) -> Option<Self> {
        self.product(other, true)
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        self.product(other, false)
    }

    /// The strings of `self` on which `other` gives the answer `wanted`.
    fn product(&self, other: &Self, wanted: bool) -> Option<Self> {
        let Some(start) = self.start() else { return Some(self.clone()) };
        Self::explore((start, other.start()), |&(ours, theirs)| {
            let (ours, theirs) = (&self.states[ours], theirs.map(|index| &other.states[index]));
            let edges = ours.edges.iter().chain(theirs.into_iter().flat_map(|state| &state.edges));
            let mut starts: Vec<char> = edges.map(|(start, _)| *start).collect();
            starts.sort_unstable();
            starts.dedup();
            let target = |c| {
                let pair = (ours.target(c)?, theirs.and_then(|state| state.target(c)));
                (pair.1.is_some() || !wanted).then_some(pair)
            };
            let accepting = ours.accepting && theirs.is_some_and(|state| state.accepting) == wanted;
            AutomatonState { accepting, edges: starts.into_iter().map(|c| (c, target(c))).collect() }
        })
    }

    /// The strings of `min` to `max` code points.
    pub(crate) fn with_length(&self, min: u64, max: Option<u64>) -> Option<Self> {
        let Some(start) = self.start() else { return Some(self.clone()) };
        Self::explore((start, 0), |&(at, length): &(usize, u64)| {
            let next = match max {
                Some(max) => (length < max).then_some(length + 1),
                None => Some(min.min(length + 1)),
            };
            let state = self.states[at].map(|target| Some((*target, next?)));
            AutomatonState { accepting: state.accepting && length >= min, ..state }
        })
    }

    /// One of the shortest strings.
    pub(crate) fn example(&self) -> Option<String> {
        let mut arrivals = vec![None; self.states.len()];
        let mut queue = VecDeque::from([self.start()?]);
        let mut at = queue.pop_front()?;
        while !self.states[at].accepting {
            for (c, target) in self.states[at].edges.iter().filter_map(|(c, target)| Some((*c, (*target)?))) {
                if Some(target) != self.start() && arrivals[target].is_none() {
                    arrivals[target] = Some((at, c));
                    queue.push_back(target);
                }
            }
            at = queue.pop_front()?;
        }
        let backwards: Vec<_> = std::iter::successors(arrivals[at], |(from, _)| arrivals[*from]).collect();
        Some(backwards.into_iter().rev().map(|(_, c)| c).collect())
    }

    /// The lengths of the shortest string and, if there is one, of the longest. `None` if there is no string.
    pub(crate) fn lengths(&self) -> Option<(u64, Option<u64>)> {
        let shortest = self.example()?.chars().count() as u64;
        let mut longest: Vec<Option<u64>> = Vec::with_capacity(self.states.len());
        for state in &self.states {
            longest.push(state.targets().try_fold(0, |most: u64, at| Some(most.max((*longest.get(*at)?)? + 1))));
        }
        Some((shortest, longest.pop()?))
    }
}

/// Drops the edges to states that cannot reach acceptance. If the start cannot, drops everything.
fn without_dead_ends(states: &[AutomatonState<usize>]) -> Vec<AutomatonState<usize>> {
    let mut sources = vec![Vec::new(); states.len()];
    for (index, state) in states.iter().enumerate() {
        state.targets().for_each(|target| sources[*target].push(index));
    }
    let mut live = vec![false; states.len()];
    let mut pending: Vec<usize> = (0..states.len()).filter(|index| states[*index].accepting).collect();
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut live[index], true) {
            pending.append(&mut sources[index]);
        }
    }
    if live.first() != Some(&true) {
        return Vec::new();
    }
    states.iter().map(|state| state.map(|target| live[*target].then_some(*target))).collect()
}

/// Renumbers the states that the first one reaches, merging those with equal futures outside of longer cycles.
fn post_order(states: &[AutomatonState<usize>]) -> Vec<AutomatonState<usize>> {
    #[derive(Clone, Eq, Hash, PartialEq)]
    enum EdgeTarget {
        Itself,
        Placed(usize),
        Open(usize),
    }
    let mut merged: IndexSet<AutomatonState<EdgeTarget>, RandomState> = IndexSet::default();
    let mut places = vec![None; states.len()];
    let mut entered = vec![false; states.len()];
    let mut path: Vec<_> = states.first().map(|start| (0, start.targets())).into_iter().collect();
    while let Some((index, targets)) = path.last_mut() {
        let index = *index;
        entered[index] = true;
        if let Some(&next) = targets.find(|target| !entered[**target]) {
            path.push((next, states[next].targets()));
            continue;
        }
        let state = states[index].map(|&target| {
            Some(if target == index {
                EdgeTarget::Itself
            } else {
                places[target].map_or(EdgeTarget::Open(target), EdgeTarget::Placed)
            })
        });
        // A state that only leads into a loop with the same edges is that loop.
        let same_loop = state.targets().find_map(|target| {
            let &EdgeTarget::Placed(place) = target else { return None };
            let folded = || state.map(|each| Some(if each == target { EdgeTarget::Itself } else { each.clone() }));
            (merged[place].edges.len() == state.edges.len() && merged[place] == folded()).then_some(place)
        });
        // The start stays last: it reaches every other state, so it can be merged only with the latest.
        places[index] = Some(same_loop.unwrap_or_else(|| merged.insert_full(state).0));
        path.pop();
    }
    let resolve = |(index, state): (usize, &AutomatonState<EdgeTarget>)| {
        state.map(|target| match *target {
            EdgeTarget::Itself => Some(index),
            EdgeTarget::Placed(place) => Some(place),
            EdgeTarget::Open(original) => places[original],
        })
    };
    merged.iter().enumerate().map(resolve).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn combines_sets_of_strings() {
        let words = Automaton::of_words(["", "ab", "aé", "abcd"]).unwrap();
        assert_eq!(words.lengths(), Some((0, Some(4))));
        let rest = Automaton::all().minus(&words).unwrap();
        assert_eq!(rest.lengths(), Some((1, None)));
        assert_eq!(["", "a", "aé", "abc", "abcd"].map(|text| rest.accepts(text)), [false, true, false, true, false]);
        assert_eq!(rest.and(&words).unwrap().lengths(), None);
        assert_eq!(words.with_length(1, Some(3)).unwrap().lengths(), Some((2, Some(2))));
    }

    #[test]
    fn gives_up_past_its_budget() {
        assert_eq!(Automaton::all().with_length(0, Some(1_000_000)), None);
    }
}
