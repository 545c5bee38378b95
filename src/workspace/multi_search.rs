//! Looks for all the old texts of a call in one pass, so that the cost does not grow with their number.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem;

/// Of one text, no further matches are recorded.
pub(super) const MAX_MATCHES: usize = 64;
/// Up to so many texts, a pass for each is faster than building an automaton.
const MAX_SINGLE_PASSES: usize = 8;
/// Texts that overlap each other could match far more often than the file has bytes.
const MAX_MATCHES_PER_BYTE: usize = 4;

pub(super) struct Needles<'a> {
    texts: Vec<&'a str>,
    automaton: Option<AhoCorasick>,
}

impl<'a> Needles<'a> {
    /// An empty text matches nowhere.
    pub(super) fn new(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let texts: Vec<&str> = texts.into_iter().collect();
        // No UTF-8 has this byte.
        let patterns = texts.iter().map(|text| if text.is_empty() { &[0xFF] } else { text.as_bytes() });
        let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns).ok();
        Self { automaton: (texts.len() > MAX_SINGLE_PASSES).then(build).flatten(), texts }
    }

    /// Where each text starts in `haystack`, overlapping matches included. `None` if there are too many to tell.
    pub(super) fn find_in(&self, haystack: &str) -> Option<Vec<Vec<usize>>> {
        let Some(automaton) = &self.automaton else {
            return Some(self.texts.iter().map(|text| starts(text, haystack)).collect());
        };
        let (mut found, mut matches) = (vec![Vec::new(); self.texts.len()], automaton.find_overlapping_iter(haystack));
        for hit in matches.by_ref().take(MAX_MATCHES_PER_BYTE * haystack.len() + self.texts.len()) {
            let starts = &mut found[hit.pattern().as_usize()];
            starts.extend((starts.len() < MAX_MATCHES).then(|| hit.start()));
        }
        matches.next().is_none().then_some(found)
    }

    /// Whether each text may stand in any of `haystacks`.
    pub(super) fn occur_in(&self, haystacks: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<bool> {
        let joined = haystacks.into_iter().fold(String::new(), |joined, text| joined + text.as_ref() + "\0");
        match self.find_in(&joined) {
            Some(found) => found.iter().map(|starts| !starts.is_empty()).collect(),
            None => vec![true; self.texts.len()],
        }
    }
}

fn starts(text: &str, haystack: &str) -> Vec<usize> {
    let finder = memmem::Finder::new(text);
    let next = |from: usize| Some(from + finder.find(&haystack.as_bytes()[from..])?).filter(|_| !text.is_empty());
    std::iter::successors(next(0), |start| next(start + 1)).take(MAX_MATCHES).collect()
}
