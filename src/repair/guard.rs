//! What the names in a call say about the harm that it can do, and about the arguments that hold it back.

use crate::json::Node;
use crate::lexicon::{WordList, fold, singular, words};

const ERASES: WordList = WordList(
    "delete del remove rm rmdir unlink erase wipe purge destroy drop truncate clear clean cleanup prune reset kill
     terminate uninstall overwrite discard evict flush shred",
);
/// Harmful, though mostly not for good.
const DISRUPTS: WordList =
    WordList("revert rollback stop shutdown restart cancel revoke ban archive close disable deactivate expire trash");
const CHANGES: WordList = WordList(
    "write edit replace update set put patch create add insert move rename send post push apply run exec execute",
);
const READS: WordList =
    WordList("get list ls read view show search find grep glob fetch describe inspect stat status count lookup");

/// Two calls with half of a list each do what one call with all of it would.
const ACCUMULATES: WordList =
    WordList("append invite attach tag label subscribe include notify register enroll grant follow star delete remove");
const REPLACES: WordList = WordList("set replace update put overwrite reset only");
/// Words in the name of a tool, and in a key, that show it to work on files or to run commands.
const FILE_TOOLS: WordList = WordList("bash shell terminal ls glob grep cat file files dir directory patch");
const FILE_KEYS: WordList = WordList("command cmd script path filepath file filename dir directory cwd workdir glob");
const REMARKS: WordList =
    WordList("description explanation reason reasoning rationale justification thought thinking purpose intent why");

/// What a guard protects against.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum Guard {
    /// Nothing is done for real.
    Rehearsal,
    /// Somebody is asked first.
    Consent,
    /// It can be undone.
    Recovery,
    /// What exists is kept, or is changed only if it is as expected.
    NoClobber,
}

/// Names, folded, that guard when they are switched on. They also count as one word of a longer name.
const WHEN_ON: [(Guard, WordList); 4] = [
    (
        Guard::Rehearsal,
        WordList(
            "dry dryrun preview simulate simulation pretend whatif noop rehearse sandbox checkonly checkmode validateonly
             planonly testonly testmode testrun listonly reportonly printonly diffonly readonly noact noexecute nowrite",
        ),
    ),
    (Guard::Consent, WordList("confirm confirmation interactive ask approval")),
    (Guard::Recovery, WordList("backup bak trash recycle soft recoverable reversible undoable snapshot")),
    (
        Guard::NoClobber,
        WordList(
            "safe safely noclobber nooverwrite noreplace append createonly createnew exclusive ifnotexists ifabsent
             ifmissing ifempty ifmatch ifunchanged skipexisting keepexisting ignoreexisting failifexists skipifexists
             onlyif keeporiginal",
        ),
    ),
];

/// Rehearsals only as a whole name: `test_name` and `plan_id` are none.
const WHOLE_NAME_REHEARSALS: WordList = WordList("check test plan draft isdraft asdraft");

/// Names that guard when they are switched off.
const WHEN_OFF: [(Guard, WordList); 4] = [
    (Guard::Rehearsal, WordList("apply execute commit live write save send publish real")),
    (Guard::Consent, WordList("confirm confirmed approve approved yes")),
    (Guard::Recovery, WordList("permanent permanently hard purge")),
    (Guard::NoClobber, WordList("overwrite clobber replaceexisting truncate existok")),
];

/// Keys whose value names a way of working, such as `"mode": "preview"`.
const MODES: WordList = WordList("mode action operation strategy behavior behaviour flag flags options");

/// How bad a call is if it reaches further than was meant.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Harm {
    Disrupts,
    Erases,
}

/// By words such as `rm` or `DROP` in a command line, a statement or a name.
pub(super) fn harm_in(text: &str) -> Option<Harm> {
    [(ERASES, Harm::Erases), (DISRUPTS, Harm::Disrupts)]
        .into_iter()
        .find(|(verbs, _)| verbs.occurs_in(text))
        .map(|(_, harm)| harm)
}

/// `list_trash` does none, and `find_and_delete` does.
pub(super) fn harm_of(tool: &str) -> Option<Harm> {
    let name = local(tool);
    let reads = words(name).first().is_some_and(|verb| READS.has(verb)) && !WordList("and then").occurs_in(name);
    harm_in(name).filter(|_| !reads)
}

pub(crate) fn changes_things(tool: &str) -> bool {
    harm_of(tool).is_some() || CHANGES.occurs_in(local(tool))
}

pub(crate) fn only_reads(tool: &str) -> bool {
    READS.occurs_in(local(tool)) && !changes_things(tool)
}

/// Whether the list under `key` may be split over several calls. `add_labels` adds to a list, and `add_event` makes one.
pub(crate) fn accumulates(tool: &str, key: &str) -> bool {
    let name = words(local(tool));
    let is_about_the_list = |word: &String| word == "to" || singular(word) != *word || *word == singular(key);
    let adds = name.iter().any(|word| word == "add") && name.iter().any(is_about_the_list);
    let verb_accumulates = name.first().is_some_and(|verb| ACCUMULATES.has(verb));
    !REPLACES.occurs_in(local(tool)) && (adds || verb_accumulates || only_reads(tool))
}

/// Whether a call is of the kind that coding agents make: to a file, a folder or a shell.
pub(crate) fn works_on_files(tool: &str, arguments: &Node) -> bool {
    FILE_TOOLS.occurs_in(local(tool)) || arguments.members().iter().any(|(key, _)| FILE_KEYS.occurs_in(key))
}

/// Whether the value of `key` only explains the call.
pub(crate) fn is_remark(key: &str) -> bool {
    words(key).last().is_some_and(|word| REMARKS.has(&singular(word)))
}

/// Whether a tool's name, like `preview_delete`, promises that nothing real happens.
pub(super) fn only_rehearses(tool: &str) -> bool {
    when_on(tool) == Some(Guard::Rehearsal)
}

fn local(tool: &str) -> &str {
    tool.rsplit("__").next().unwrap_or(tool)
}

pub(super) fn is_guard_name(key: &str) -> bool {
    when_on(key).is_some()
}

/// The guard that one argument sets, if any.
pub(super) fn of(key: &str, value: &Node) -> Option<Guard> {
    let text = match value {
        Node::Null => return None,
        Node::Bool(on) => on.to_string(),
        Node::Number(text) | Node::String(text) => text.clone(),
        Node::Array(items) => return items.iter().filter(|it| it.as_str().is_some()).find_map(|item| of(key, item)),
        Node::Object(_) => return when_on(key),
    };
    let off = WordList("false no off 0 none never").has(&text.to_ascii_lowercase());
    let negated = words(key).first().is_some_and(|word| WordList("no skip without disable").has(word));
    let by_name = if off {
        find(&WHEN_OFF, key).filter(|_| !negated).or_else(|| when_on(key).filter(|_| negated && !is_listed_whole(key)))
    } else {
        let is_switch = WordList("true yes on 1").has(&text.to_ascii_lowercase());
        let whole = (is_switch && WHOLE_NAME_REHEARSALS.has(&fold(key))).then_some(Guard::Rehearsal);
        when_on(key).filter(|_| !negated || is_listed_whole(key)).or(whole)
    };
    by_name.or_else(|| in_value(key, &text))
}

fn in_value(key: &str, text: &str) -> Option<Guard> {
    if WordList("exists existing conflict").occurs_in(key) && WordList("skip fail error ignore keep abort").has(text) {
        return Some(Guard::NoClobber);
    }
    if MODES.occurs_in(key) {
        let whole = WHOLE_NAME_REHEARSALS.has(&fold(text)).then_some(Guard::Rehearsal);
        return when_on(text).or(whole);
    }
    let flags = text.split_whitespace().filter(|word| word.starts_with("--") && is_command_key(key));
    flags.filter(|flag| is_listed_whole(flag)).find_map(when_on)
}

/// Whether the value of `key` says what a general tool, such as a shell, is to do.
pub(crate) fn is_command_key(key: &str) -> bool {
    WordList("command commands cmd script args argv sql statement action operation method").has(&fold(key))
}

fn when_on(name: &str) -> Option<Guard> {
    find(&WHEN_ON, name)
}

fn is_listed_whole(name: &str) -> bool {
    let folded = fold(name);
    WHEN_ON.iter().any(|(_, names)| names.has(&folded))
}

/// Looks for any run of up to three words of `name`.
fn find(table: &[(Guard, WordList)], name: &str) -> Option<Guard> {
    let words = words(name);
    let runs: Vec<_> = (1..=3).flat_map(|length| words.windows(length)).map(<[String]>::concat).collect();
    table.iter().find(|(_, names)| runs.iter().any(|run| names.has(run))).map(|(guard, _)| *guard)
}
