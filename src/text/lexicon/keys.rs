//! Words that say what a key is for, and the other spellings and names of keys.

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

/// Groups of the short forms and variants of one word, the usual form first.
pub(crate) const SAME_WORD: WordList = WordList(
    "command cmd, directory dir folder, string str, text txt, message msg, description desc, number num, source src,
     destination dest dst, language lang, repository repo, argument arg, parameter param, configuration config,
     environment env, expression expr, quantity qty, latitude lat, longitude lon lng, maximum max, minimum min, ms milli
     msec millisecond, second sec, database db, id identifier, color colour",
);
/// Short forms that, standing alone, are as often another word: minutes, a section, descending, decibels, summer time.
pub(crate) const AMBIGUOUS: WordList = WordList("min sec desc db dst");
/// Groups of names that tools use for one thing.
pub(crate) const SYNONYMS: WordList = WordList(
    "path filepath pathname absolutepath targetfile, path directory directorypath, cwd workdir workdirectory
     workingdirectory, command commandline shellcommand, query q searchquery searchterm, pattern regex regexp
     searchpattern, url uri link href, limit maximumresult numberresult maximumitem maximumcount, count maximumresult
     numberresult, ignorecase caseinsensitive, recursive recursively recurse",
);
/// Looser groups, which are trusted only when the key that they would fill is required.
pub(crate) const SYNONYMS_IF_REQUIRED: WordList = WordList(
    "path filepath file filename targetfile, content text body data filecontent filetext, query pattern regex search searchterm searchtext searchstring keyword, oldstring oldtext oldcontent old find search
     searchtext original, newstring newtext newcontent new replace replacetext replacement replacewith, source
     sourcepath sourcefile from, destination destinationpath destinationfile to, to recipient, city location",
);
/// Words that are one slip away from another word that tools use, and so are never taken for a slip.
pub(crate) const REAL_WORDS: WordList = WordList(
    "form from trial trail patch path short sort stat start state county country count contact contract plan plane plant
     planet exit exist cause clause expect except diary dairy filter filer even event thread tread reader render
     complaint compliant casual causal quite quiet tier tire unite unit header heard feed fed loose lose later latter
     diner dinner desert dessert super supper mode model modal meter metre series serial resign reign sting string strip
     stripe score core store sore scope cope salary slave sale scale tile title timer time line liner lien rage range
     cost coast host hoist pose post prince price boarder border broad board angel angle bank blank back black lock
     block clock dept depth debt debit debut steam stream compete complete insect inspect revision reversion exact
     extract selection section",
);
