//! Sets of strings: membership, intersection and difference.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Automaton, Count, Text};

impl Text {
    pub(crate) fn of(values: Vec<String>) -> Self {
        Self { values: Some(values), ..Self::default() }
    }

    pub(super) fn matching(automaton: Arc<Automaton>) -> Self {
        Self { automaton: Some(automaton), ..Self::default() }
    }

    pub(crate) fn contains(&self, text: &str) -> bool {
        self.values.as_ref().is_none_or(|values| values.iter().any(|value| value == text))
            && self.length.contains(text.chars().count() as u64)
            && self.automaton.as_ref().is_none_or(|automaton| automaton.accepts(text))
    }

    /// Whether no string fits. It answers `false` when the lengths allowed fall into a gap of the pattern's.
    pub(crate) fn is_empty(&self) -> bool {
        match (&self.values, &self.automaton) {
            (Some(values), _) => values.is_empty(),
            (None, Some(automaton)) => {
                automaton.lengths().is_none_or(|(min, max)| self.length.and(Count { min, max }).is_empty())
            }
            (None, None) => self.length.is_empty(),
        }
    }

    /// `None` if the automaton would be too large.
    pub(super) fn and(&self, other: &Self) -> Option<Self> {
        match (&self.values, &other.values) {
            (Some(values), _) => return Some(other.select(values, true)),
            (_, Some(values)) => return Some(self.select(values, true)),
            _ => {}
        }
        let automaton = match (&self.automaton, &other.automaton) {
            (Some(ours), Some(theirs)) if ours != theirs => Some(Arc::new(ours.and(theirs)?)),
            (ours, theirs) => ours.as_ref().or(theirs.as_ref()).cloned(),
        };
        let new_patterns = other.patterns.iter().filter(|pattern| !self.patterns.contains(pattern));
        Some(Self {
            values: None,
            length: self.length.and(other.length),
            automaton,
            patterns: self.patterns.iter().chain(new_patterns).cloned().collect(),
            format: self.format.or(other.format),
        })
    }

    /// Disjoint pieces, some of which may be empty. `None` if an automaton would be too large.
    pub(crate) fn minus(&self, other: &Self) -> Option<Vec<Self>> {
        if let Some(values) = &self.values {
            return Some(vec![other.select(values, false)]);
        }
        let sized = |length| Self { length: self.length.and(length), ..self.clone() };
        let mut pieces: Vec<_> = other.length.outside().map(sized).collect();
        let excluded = match &other.values {
            Some(values) => Some(Arc::new(Automaton::of_words(values.iter().map(String::as_str))?)),
            None => other.automaton.clone(),
        };
        if let Some(excluded) = excluded {
            let left = self.automaton.as_deref().unwrap_or(&Automaton::all()).minus(&excluded)?;
            pieces.push(Self { automaton: Some(Arc::new(left)), ..sized(other.length) });
        }
        Some(pieces)
    }

    /// Those of `values` that are in this set, or those that are not.
    fn select(&self, values: &[String], inside: bool) -> Self {
        let listed: Option<HashSet<&str>> = self.values.as_ref().map(|own| own.iter().map(String::as_str).collect());
        let contains =
            |value: &str| listed.as_ref().map_or_else(|| self.contains(value), |listed| listed.contains(value));
        Self::of(values.iter().filter(|value| contains(value) == inside).cloned().collect())
    }

    /// A short string that the automaton accepts and that is none of `taken`.
    pub(super) fn example_beside<'a>(&self, taken: impl Iterator<Item = &'a str>) -> Option<String> {
        let taken: Vec<_> = taken.collect();
        match (&self.values, &self.automaton) {
            (Some(values), _) => values.iter().find(|value| !taken.contains(&value.as_str())).cloned(),
            (_, Some(automaton)) => automaton.minus(&Automaton::of_words(taken)?)?.example(),
            _ => Some("?".repeat(taken.iter().map(|name| name.len()).max().unwrap_or(0) + 1)),
        }
    }

    /// A measure of the work that combining this set takes.
    pub(super) fn weight(&self) -> usize {
        self.values.as_ref().map_or(0, Vec::len) + self.automaton.as_ref().map_or(0, |strings| strings.states().len())
    }
}
