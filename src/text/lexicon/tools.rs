//! Words in the names of tools. Each verb is in one list.

use super::{WordList, fold};

/// Verbs that destroy the things that a call names.
pub(crate) const REMOVES: WordList = WordList("delete remove");
/// The other verbs that destroy something for good.
pub(crate) const ERASES: WordList = WordList(
    "del rm rmdir unlink erase wipe purge destroy drop truncate clear clean cleanup prune reset kill terminate uninstall
     overwrite discard evict flush shred",
);
/// Verbs whose harm can mostly be undone.
pub(crate) const DISRUPTS: WordList =
    WordList("revert rollback stop shutdown restart cancel revoke ban archive close disable deactivate expire trash");
/// Verbs that put a new value in the place of the old one.
pub(crate) const REPLACES: WordList = WordList("set replace update put");
pub(crate) const EDITS: WordList = WordList("write edit create insert apply");
pub(crate) const RUNS: WordList = WordList("run exec execute");
/// The other verbs that change something.
pub(crate) const CHANGES: WordList = WordList("patch add move rename send post push");
pub(crate) const READS: WordList = WordList(
    "get list ls read view show search find grep glob fetch describe inspect stat status count lookup retrieve calculate
     compute forecast ask",
);
const OTHER_VERBS: WordList = WordList("open merge copy take append invite attach tag label subscribe notify register");
/// Verbs of tools that are given a name which nothing has yet.
pub(crate) const CREATES: WordList = WordList("create new make mkdir write save add");

/// Words in a tool's name or in a command that show it to wait for something.
pub(crate) const WAITS: WordList = WordList("sleep wait await poll watch");
/// Phrases in a result that say that something is not over.
pub(crate) const UNDER_WAY: WordList = WordList(
    "still running, is running, status running, state running, process running, pending, in progress, in_progress,
     queued, waiting, not ready, not finished, try again",
);

/// Words of which the name of a tool that only gives a fact is made, if it has no verb.
pub(crate) const FACTS: WordList = WordList("now current time date datetime clock weather calculator info");
/// Words that say how far a verb reaches.
pub(crate) const MODIFIERS: WordList = WordList("force bulk batch mass hard soft auto permanently admin all");
pub(crate) const CONJUNCTIONS: WordList = WordList("and or then");
/// Words that show a tool to work on files or to run commands.
const ON_FILES: WordList = WordList("bash shell terminal ls glob grep cat file files dir directory patch command cmd");
/// The folded names of coding agents' tools that are not a verb and a word of [`ON_FILES`].
const OF_AGENTS: WordList = WordList(
    "bash shell terminal run exec ls cat glob grep view open read write edit multiedit replace patch strreplaceeditor
     strreplacebasededittool applydiff notebookedit codebasesearch todo todoread todowrite writetodos updatetodolist
     updateplan task taskcreate taskupdate newtask agent spawnagent skill webfetch websearch question askuserquestion
     askfollowupquestion attemptcompletion",
);
/// The folded names of agents' shells. The shortlist keeps these tools in full, and those of the next three lists.
pub(crate) const SHELLS: WordList = WordList(
    "bash shell powershell terminal exec execcommand executecommand executebash runcommand runshellcommand shellcommand
     localshell runterminalcmd runterminalcommand runinterminal writestdin",
);
/// The folded names of agents' searches for more tools.
pub(crate) const TOOL_SEARCHES: WordList = WordList("toolsearch");
/// The folded names of coding agents' tools for files.
pub(crate) const OF_CODING_AGENTS: WordList = WordList(
    "read view edit multiedit write replace applypatch applydiff texteditor strreplaceeditor strreplacebasededittool
     writetofile replaceinfile replacestringinfile glob grep",
);
/// Names that a file server may also use, and so count as an agent's only beside a shell.
pub(crate) const OF_AGENTS_OR_SERVERS: WordList =
    WordList("readfile editfile writefile createfile strreplace searchreplace grepsearch ls");
/// Words with which a namespace promises that nothing real will happen.
pub(crate) const MAKE_BELIEVE: WordList =
    WordList("dry dryrun preview simulate sandbox test mock fake staging dev example undo not no");
/// Names that say only that something is called.
pub(crate) const PLACEHOLDERS: WordList =
    WordList("tool tools toolcall function functions functioncall call assistant");
/// What chat templates put before any tool's name.
pub(crate) const TEMPLATE_PREFIXES: WordList = WordList("functions function tools tool default_api to=functions call");

pub(crate) fn is_verb(word: &str) -> bool {
    is_change(word) || [REMOVES, ERASES, DISRUPTS, READS, OTHER_VERBS].iter().any(|verbs| verbs.has(word))
}

pub(crate) fn is_change(word: &str) -> bool {
    [REPLACES, EDITS, RUNS, CHANGES].iter().any(|verbs| verbs.has(word))
}

/// A tool's name without its server or namespace.
pub(crate) fn local_name(tool: &str) -> &str {
    tool.rsplit("__").next().unwrap_or(tool)
}

/// Whether a tool seems to be one with which a coding agent works: on files, in a shell, or on its own plan.
pub(crate) fn is_agents_tool(tool: &str) -> bool {
    let name = local_name(tool);
    let has_verb = [READS, EDITS, REPLACES, RUNS].iter().any(|verbs| verbs.occurs_in(name));
    OF_AGENTS.has(&fold(name)) || (has_verb && ON_FILES.occurs_in(name))
}
