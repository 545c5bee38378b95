//! Words in a coding agent's tools for files, and in their results. Keys are folded.

use super::WordList;

pub(crate) const PATH_KEYS: WordList = WordList("path filepath file filename targetfile relativepath absolutepath");
pub(crate) const FILES_KEYS: WordList = WordList("files paths filepaths");
pub(crate) const OLD_KEYS: WordList = WordList(
    "oldstring oldtext oldstr oldcontent oldcode old before search searchtext searchstring find findtext original
     originaltext",
);
pub(crate) const NEW_KEYS: WordList = WordList(
    "newstring newtext newstr newcontent newcode new after replace replacetext replacestring replacewith replacement
     replacementtext updated",
);
pub(crate) const LIST_KEYS: WordList = WordList("edits replacements changes");
/// Keys that let an edit match more than once.
pub(crate) const ALL_KEYS: WordList = WordList("replaceall all global allowmultiple expectedreplacements");
pub(crate) const CONTENT_KEYS: WordList = WordList("content contents text filetext filecontent");
/// Keys that change nothing about which text is read or written.
pub(crate) const ASIDES: WordList = WordList("instruction instructions linecount encoding overwrite");
pub(crate) const START_KEYS: WordList = WordList("offset line start startline");
pub(crate) const LIMIT_KEYS: WordList = WordList("limit head tail end endline maxlines");
pub(crate) const SHELL_KEYS: WordList = WordList("command cmd");
pub(crate) const DIRECTORY_KEYS: WordList = WordList("workdir cwd directory dirpath cd");
/// Where a result in JSON holds the text.
pub(crate) const RESULT_KEYS: WordList = WordList("result content contents text output");

pub(crate) const READS: WordList = WordList("read view cat open get show load");
/// What may follow such a verb in the name of a tool that gives a file's text.
pub(crate) const OF_A_FILE: WordList = WordList("file files text content contents source tool");
pub(crate) const WRITES: WordList = WordList("write create save put overwrite");
/// Words in the name of a tool, or of its key, that changes a part of a file.
pub(crate) const EDITS: WordList = WordList("edit edits multiedit patch diff");
pub(crate) const EDITOR_COMMANDS: WordList = WordList("view create write str_replace");
/// The folded names of tools with which an agent keeps its own plan.
pub(crate) const PLANS: WordList =
    WordList("todo todos todowrite writetodos updatetodolist updateplan taskcreate taskupdate think thinking");
/// Extensions of files whose lines may well start with a number.
pub(crate) const TABLES: WordList = WordList("tsv tab csv psv dat txt log");

/// Extensions of files whose lines may well start with `1: `.
pub(crate) const KEYED: WordList = WordList("yaml yml md properties");
/// Extensions of files in which `#` opens a heading, and curly quotes belong.
pub(crate) const PROSE: WordList = WordList("md markdown mdx rst txt adoc org tex");
/// Extensions of files in which HTML's entities belong.
pub(crate) const MARKUP: WordList = WordList(
    "html htm xhtml xml svg xsl xslt xaml plist resx csproj ui rss md markdown mdx vue svelte astro jsx tsx php erb hbs
     ejs j2 jinja twig liquid cshtml razor jsp tmpl",
);

/// Commands that change no file, unless an option tells them to.
pub(crate) const LOOKING_COMMANDS: WordList =
    WordList("cd pwd ls tree cat nl head tail wc grep egrep rg find stat file diff echo which sed git");
pub(crate) const LOOKING_WITH_GIT: WordList = WordList("status diff log show blame grep ls-files");
/// Words in a command, or in a tool's name, that show it to reformat files or to bring back older ones.
pub(crate) const REWRITERS: WordList =
    WordList("format fmt formatter gofmt rustfmt prettier black isort fix checkout restore reset stash revert");

/// Words in the first sentence of the result of an edit or a write.
pub(crate) const FAILED: WordList =
    WordList("error failed failure fail false not no cannot can couldn doesn unable invalid found must tool_use_error");
pub(crate) const SUCCEEDED: WordList = WordList(
    "success successful successfully edited updated applied replaced modified wrote written created saved deleted ok
     done diff",
);
/// With these, the call was not carried out for a reason that lies outside it, and may be worth making again.
pub(crate) const HINDERED: WordList =
    WordList("rejected denied declined refused aborted cancelled canceled interrupted timeout timed user");
/// Words with which the result of any failed call opens.
pub(crate) const ERRORS: WordList = WordList("error failed failure exception traceback tool_use_error enoent");
/// Phrases with which agents say that an old text matches nowhere, or in several places.
pub(crate) const MISSED: WordList =
    WordList("not find, to find, not found, no match, occurrences, matches, multiple, appears");
/// With these, a note tells of a change to a file.
pub(crate) const CHANGED: WordList = WordList("modified changed edited reformatted");
