//! Words that make an argument a safeguard, such as `dry_run`, and words that make a call do more.

use super::{WordList, words};

/// What a safeguard promises.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Safeguard {
    /// Nothing is done for real.
    Rehearsal,
    /// Somebody is asked first.
    Consent,
    /// It can be undone.
    Recovery,
    /// What exists is kept, or is changed only if it is as expected.
    NoClobber,
}

impl Safeguard {
    pub(crate) const ALL: [Self; 4] = [Self::Rehearsal, Self::Consent, Self::Recovery, Self::NoClobber];

    /// The safeguard that a switch of this name sets when it is on.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::find(WHEN_ON, name)
    }

    /// The safeguard whose group in `table` has any run of up to three words of `name`.
    pub(crate) fn find(table: WordList, name: &str) -> Option<Self> {
        let words = words(name);
        let runs: Vec<_> = (1..=3).flat_map(|length| words.windows(length)).map(<[String]>::concat).collect();
        let mut groups = Self::ALL.into_iter().zip(table.groups());
        groups.find(|(_, names)| runs.iter().any(|run| names.has(run))).map(|(safeguard, _)| safeguard)
    }
}

/// Names, folded, that are safeguards when they are switched on: a group for each of [`Safeguard::ALL`]. They also count as a part
/// of a longer name.
pub(crate) const WHEN_ON: WordList = WordList(
    "dry dryrun preview simulate simulation pretend whatif noop rehearse sandbox checkonly checkmode validateonly
     planonly testonly testmode testrun listonly reportonly printonly diffonly readonly noact noexecute nowrite, confirm
     confirmation interactive ask approval, backup bak trash recycle soft recoverable reversible undoable snapshot, safe
     safely noclobber nooverwrite noreplace append createonly createnew exclusive ifnotexists ifabsent ifmissing ifempty
     ifmatch ifunchanged skipexisting keepexisting ignoreexisting failifexists skipifexists onlyif keeporiginal",
);
/// Names that are safeguards when they are switched off, in the same groups.
pub(crate) const WHEN_OFF: WordList = WordList(
    "apply execute commit live write save send publish real, confirm confirmed approve approved yes, permanent
     permanently hard purge, overwrite clobber replaceexisting truncate existok",
);
/// Words that ask for a rehearsal only as a whole name, unlike `test_name` and `plan_id`.
pub(crate) const WHOLE_NAME_REHEARSALS: WordList = WordList("check test plan draft isdraft asdraft");
/// First words that turn a switch around.
pub(crate) const NEGATIONS: WordList = WordList("no skip without disable not non");
/// Words of keys that say what to do about a thing that exists.
pub(crate) const IF_IT_EXISTS: WordList = WordList("exists existing conflict");
/// Values of such a key that leave the thing alone.
pub(crate) const LEAVE_IT: WordList = WordList("skip fail error ignore keep abort");
/// Words of keys that pick out what a call applies to.
pub(crate) const SELECTS: WordList = WordList(
    "only filter where if when match matching pattern glob prefix except exclude keep older newer before after since
     until limit max state status label labels tag tags id ids name scope namespace env environment region project",
);
/// Switches that only ever make a call reach further.
pub(crate) const WIDENING: WordList =
    WordList("force recursive recursively recurse all cascade permanent permanently hard yes");
