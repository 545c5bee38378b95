//! Other spellings and other names of a key.

use super::WordList;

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
