//! Finds the lines of a file that are most like an old text that matches nothing.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::diff::{self, ALIKE, Stretch, has_words};

/// A line that the old text has more often does not show where the old text stands.
const MAX_REPEATS: usize = 4;

pub(super) struct Near {
    /// The whole lines, without the last line break.
    pub(super) range: Range<usize>,
    /// Where the first line starts that differs from the old text's. `None` if all that the piece shows of it agrees.
    pub(super) difference: Option<usize>,
    /// How much of the old text stands there, in percent.
    pub(super) share: usize,
}

/// The lines of a piece, each without the white space around it, and where each starts.
pub(super) struct TrimmedLines<'a> {
    bodies: Vec<&'a str>,
    starts: Vec<usize>,
}

impl<'a> TrimmedLines<'a> {
    /// `text` starts and ends with a line break.
    pub(super) fn of(text: &'a str) -> Self {
        let starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        Self { bodies: starts.windows(2).map(|ends| text[ends[0]..ends[1]].trim()).collect(), starts }
    }

    fn range(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end.min(self.bodies.len())] - 1
    }

    /// The place that has most lines of `old`, in their order.
    pub(super) fn nearest(&self, old: &str) -> Option<Near> {
        let mut old: Vec<&str> = old.trim().lines().map(str::trim).collect();
        let slack = old.len() / 2 + 1;
        let end = self.likeliest_end(&old)?;
        let first = end.saturating_sub(old.len() + slack);
        let window = &self.bodies[first..self.bodies.len().min(end + slack)];
        // An old text may start and end within a line.
        let last = old.len() - 1;
        old[0] =
            window.iter().find(|line| line.ends_with(old[0])).filter(|_| !window.contains(&old[0])).unwrap_or(&old[0]);
        old[last] = window
            .iter()
            .rfind(|line| line.starts_with(old[last]))
            .filter(|_| !window.contains(&old[last]))
            .unwrap_or(&old[last]);

        let telling = |lines: &[&str]| lines.iter().filter(|line| has_words(line)).count();
        let kept: Vec<Stretch> =
            diff::stretches(&old, window).filter(|it| it.is_kept && telling(&old[it.old.clone()]) > 0).collect();
        let (head, tail) = (kept.first()?, kept.last()?);
        let (start, end) = (first + head.new.start, first + tail.new.end);
        // The piece may start and end within a line too, so its outermost lines contradict nothing.
        let difference = if head.old.start > 0 && start > 1 {
            Some(start - 1)
        } else {
            (kept.len() > 1 || (tail.old.end < old.len() && end + 1 < self.bodies.len()))
                .then_some(first + head.new.end)
        };
        Some(Near {
            range: self.range(start.saturating_sub(head.old.start)..end + old.len() - tail.old.end),
            difference: difference.map(|line| self.starts[line]),
            share: 100 * kept.iter().map(|it| telling(&old[it.old.clone()])).sum::<usize>() / telling(&old).max(1),
        })
    }

    /// The line after the likeliest end of `old`. Each line that the piece shares with `old` casts a vote.
    fn likeliest_end(&self, old: &[&str]) -> Option<usize> {
        let mut distances: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, line) in old.iter().enumerate().filter(|(_, line)| has_words(line)) {
            distances.entry(line).or_default().push(old.len() - at);
        }
        let mut votes = vec![0_usize; self.bodies.len() + old.len()];
        for (at, line) in self.bodies.iter().enumerate() {
            for distance in distances.get(line).filter(|it| it.len() <= MAX_REPEATS).into_iter().flatten() {
                votes[at + distance] += 1;
            }
        }
        votes.into_iter().enumerate().rev().max_by_key(|(_, votes)| *votes).filter(|it| it.1 > 0).map(|it| it.0)
    }

    /// The place of the line that is most like the longest of `old`, for an old text with no line right.
    pub(super) fn most_alike(&self, old: &str) -> Option<Near> {
        let old: Vec<&str> = old.trim().lines().collect();
        let (offset, longest) = old.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
        let likeness = diff::likeness_to(longest);
        let (at, share) = self.bodies.iter().map(|line| likeness(line)).enumerate().rev().max_by_key(|it| it.1)?;
        let range = self.range(at.saturating_sub(offset)..at + old.len() - offset);
        (share >= ALIKE).then(|| Near { range, difference: Some(self.starts[at]), share })
    }
}
