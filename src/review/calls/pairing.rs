//! Which of a retry's calls is meant to replace which faulty call. A model may write them in any order.

use std::collections::{HashMap, HashSet};

use super::{CheckedCall, FaultyCall};
use crate::chat::Call;
use crate::json::{Node, Pointer};
use crate::review::evidence::SearchText;
use crate::review::{Change, ReviewPass};

/// A value that more calls share tells little about which of them is meant, and would take quadratic time.
const MAX_SHARERS: usize = 16;

/// For each faulty call, the new calls that take its place.
pub(super) fn pair_up(faulty: &[FaultyCall], new: Vec<CheckedCall>, pass: &mut ReviewPass) -> Vec<Vec<CheckedCall>> {
    let drafted: Vec<_> = faulty.iter().map(|it| values(it.fault().arguments.as_ref())).collect();
    let mut holders: HashMap<&Node, Vec<usize>> = HashMap::new();
    for (index, values) in drafted.iter().enumerate() {
        for value in values {
            holders.entry(value).or_default().push(index);
        }
    }
    let (mut groups, mut first_free) = (vec![Vec::new(); faulty.len()], 0);
    for entry in new {
        let (call, own) = parts(&entry);
        first_free += groups[first_free..].iter().take_while(|group| !Vec::is_empty(group)).count();
        let sharers = own.iter().filter_map(|value| holders.get(value)).filter(|it| it.len() <= MAX_SHARERS).flatten();
        let next = (first_free..faulty.len()).take(MAX_SHARERS);
        let likeness = |index: &usize| {
            let is_same_tool = faulty[*index].tool().is_none_or(|tool| tool == call.name);
            let shared = if is_same_tool { own.intersection(&drafted[*index]).count() } else { 0 };
            (shared, groups[*index].is_empty(), is_same_tool, std::cmp::Reverse(*index))
        };
        let candidates: HashSet<usize> = sharers.copied().chain(next).chain(0..faulty.len().min(MAX_SHARERS)).collect();
        let Some(index) = candidates.into_iter().max_by_key(likeness) else { continue };

        // Once the faulty call has been rewritten, a further call to that tool must add a value that somebody has said.
        let earlier = groups[index].iter().take(MAX_SHARERS).map(parts).filter(|(other, _)| other.name == call.name);
        let earlier: Vec<_> = earlier.map(|(_, values)| values).collect();
        let is_given = |value: &&Node| {
            let text = value.text().map_or_else(|| value.to_string(), str::to_owned);
            SearchText::of(&faulty[index].written.call.arguments).has(&text)
                || pass.setup.conversation().everything.has(&text)
        };
        if earlier.iter().all(|it| it.is_disjoint(&drafted[index]))
            || own.iter().filter(|value| !earlier.iter().all(|it| it.contains(*value))).any(is_given)
        {
            groups[index].push(entry);
        } else {
            pass.changes.push(Change::dropped(call, "the retry added it, and nobody asked for it"));
        }
    }
    groups
}

fn parts(entry: &CheckedCall) -> (&Call, HashSet<&Node>) {
    match entry {
        CheckedCall::Valid(valid) => (&valid.call, values(Some(&valid.arguments))),
        CheckedCall::Faulty(faulty) => (&faulty.written.call, values(faulty.fault().arguments.as_ref())),
    }
}

fn values(arguments: Option<&Node>) -> HashSet<&Node> {
    arguments.iter().flat_map(|it| it.leaves(&Pointer::root())).map(|(_, value)| value).collect()
}
