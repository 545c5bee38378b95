//! Words that show what the text around them is, in a message or a description.

use super::WordList;

pub(crate) const BEFORE_A_PAGE_SIZE: WordList = WordList(
    "first last top latest newest next limit max maximum most ersten letzten premiers derniers primeros últimos 前",
);
pub(crate) const AFTER_A_PAGE_SIZE: WordList = WordList(
    "result line row item hit match entry record ergebnisse zeilen treffer résultat ligne resultado línea 条 行 件",
);
pub(crate) const AROUND_A_TIMEOUT: WordList = WordList("timeout out wait allow give within most limit zeitlimit délai");
/// Names of units that, in a description, are more likely other words.
pub(crate) const NOT_UNITS: WordList = WordList("min tag tags");
/// Tags in which agents wrap what the user typed.
pub(crate) const AROUND_THE_USER: WordList =
    WordList("task query request message feedback answer prompt question input");
/// Tags in which agents wrap their own instructions.
pub(crate) const AROUND_INSTRUCTIONS: WordList =
    WordList("system reminder instructions rules environment permissions memory");
pub(crate) const ENGLISH: WordList = WordList("the to of for with and it please from that this what my");
pub(crate) const NOT_ENGLISH: WordList = WordList(
    "der das dem ein eine einen und mit auf nach bitte ich les une pour avec dans et el una para por con che het een
     voor att och jest nie die le la en um",
);
