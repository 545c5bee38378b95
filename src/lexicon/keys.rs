//! Words that say what a key is for.

use super::WordList;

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
pub(crate) const UNITS: WordList = WordList("unit units");
pub(crate) const FRACTIONS: WordList = WordList("fraction ratio factor multiplier");
pub(crate) const OLD_TEXT: WordList = WordList("old search find");
pub(crate) const NEW_TEXT: WordList = WordList("new replace replacement");
/// Keys that say how much of a result to give, or from where.
pub(crate) const PAGING: WordList =
    WordList("limit offset page cursor skip head tail top depth context line result hit token");
pub(crate) const TIMEOUTS: WordList = WordList("timeout deadline wait yield");
/// Last words of keys that hold an identifier.
pub(crate) const IDENTIFIERS: WordList =
    WordList("id uuid guid name sku code ref reference key slug handle sha hash number no");
/// Keys whose value must be exact, down to its punctuation.
pub(crate) const SECRETS: WordList = WordList("password passphrase passcode secret token");

/// Keys in which a model wraps all the arguments of a call.
pub(crate) const ENVELOPES: WordList = WordList(
    "arguments argument args kwargs parameters parameter params properties input inputs toolinput actioninput",
);
/// Keys that are envelopes only when nothing stands beside them, since each may also be an argument.
pub(crate) const LONE_ENVELOPES: WordList =
    WordList("function toolcall data payload request body options fields object json");
pub(crate) const TOOL_NAMES: WordList =
    WordList("name function functionname tool toolname action method recipient recipientname type");
pub(crate) const SCHEMA_KEYWORDS: WordList =
    WordList("type description title enum format default required minimum maximum");
