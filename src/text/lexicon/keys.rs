//! Words that say what a key is for.

use super::{WordList, fold};

/// Keys whose value says what a general tool, such as a shell, is to do.
pub(crate) const COMMANDS: WordList =
    WordList("command commands cmd script args argv sql statement action operation method");
/// Keys whose value names a way of working, such as `"mode": "preview"`.
pub(crate) const MODES: WordList = WordList("mode action operation strategy behavior behaviour flag flags options");
pub(crate) const PATHS: WordList = WordList("path file filename filepath");
pub(crate) const URLS: WordList = WordList("url uri endpoint");
/// Keys that hold a whole document.
pub(crate) const DOCUMENTS: WordList = WordList("content text body data payload filecontent filetext requestbody");
/// Keys that only explain a call.
pub(crate) const REMARKS: WordList =
    WordList("description explanation reason reasoning rationale justification thought thinking purpose intent why");
/// Keys that take any text and act on none of it.
pub(crate) const NOTES: WordList = WordList("note notes memo comment");
/// The other keys whose loss cannot make a call reach further.
pub(crate) const INCIDENTAL: WordList =
    WordList("summary message verbose quiet silent timeout format encoding notify notification shell background");
/// Lists whose items are phrases, so that a space does not part two of them.
pub(crate) const PHRASES: WordList = WordList(
    "query question message note comment sentence prompt title text task todo step reason description observation
     attendee guest participant author artist person people city country location address",
);
pub(crate) const MEASURES: WordList = WordList("unit interval period resolution granularity timeframe size");
pub(crate) const UNITS: WordList = WordList("unit currency");
/// Last words of keys whose value the model writes itself: a command, a query, code or prose.
pub(crate) const AUTHORED: WordList = WordList(
    "command cmd script args argv sql statement query q keyword pattern regex glob expression function equation formula
     content text string str body message comment note summary title subject prompt question answer input patch diff
     old new replacement",
);
/// Words of keys that say how much of a result to give, or how long to wait for it.
pub(crate) const SETTINGS: WordList = WordList("limit offset page cursor depth context line lines results timeout");
/// Keys whose value must be exact, down to its punctuation.
pub(crate) const SECRETS: WordList = WordList("password passphrase passcode secret token");

/// Keys in which a model wraps all the arguments of a call.
pub(crate) const WRAPPERS: WordList = WordList(
    "arguments argument args kwargs parameters parameter params properties input inputs toolinput actioninput",
);
/// Keys that are wrappers only when nothing stands beside them, since each may also be an argument.
pub(crate) const LONE_WRAPPERS: WordList =
    WordList("function toolcall data payload request body options fields object json");
pub(crate) const TOOL_NAMES: WordList =
    WordList("name function functionname tool toolname action method recipient recipientname type");
pub(crate) const SCHEMA_KEYWORDS: WordList =
    WordList("type description title enum format default required minimum maximum");

/// Whether the value of `key` only explains the call.
pub(crate) fn is_remark(key: &str) -> bool {
    REMARKS.ends(key)
}

/// Whether the value of `key` says what a general tool, such as a shell, is to do.
pub(crate) fn is_command_key(key: &str) -> bool {
    COMMANDS.has(&fold(key))
}
