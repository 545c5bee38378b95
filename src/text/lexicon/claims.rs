//! Words that show a reply to tell of a change, and a request to ask for one.

use super::WordList;

pub(crate) const CHANGE: WordList = WordList(
    "change set rename replace update edit modify switch swap bump raise lower increase decrease turn make put
     remove delete drop fix correct repair improve implement complete finish simplify refactor rewrite handle add insert
     write create translate convert document ändere ändern ersetze setze behebe korrigiere modifie modifier remplace
     renomme corrige ajoute cambia cambiar reemplaza arregla añade",
);
/// A clause that opens with one of these asks about something.
pub(crate) const ASKING: WordList = WordList(
    "what which why how where when who is are was were does do did has have should explain describe summarize summarise
     tell show list count quote print review read find look check say give name suggest propose plan erkläre explique
     explica",
);
/// These may stand before a request's verb.
pub(crate) const POLITE: WordList =
    WordList("please now then also just can could would will you ok okay so let s us go ahead i want need to bitte");
pub(crate) const FORBIDDING: WordList = WordList(
    "don't change any, don't change anything, don't edit, don't modify, don't touch it, don't change it, do not change
     anything, do not change any, do not change it, do not edit, do not modify, without changing it, without editing,
     no changes, change nothing yet, not yet, dry run, read only",
);

pub(crate) const CHANGED: WordList = WordList(
    "changed set renamed replaced updated edited modified switched bumped raised lowered increased decreased removed
     deleted fixed corrected added applied implemented refactored adjusted made turned sent created geändert ersetzt behoben aktualisiert
     modifié remplacé corrigé cambiado reemplazado corregido actualizado",
);
/// With one of these shortly before it, such a word tells of a deed and not of a state.
pub(crate) const BEFORE_CHANGED: WordList = WordList("i ve we been was were successfully habe wurde ai été he sido");
pub(crate) const DONE: WordList = WordList(
    "here is the updated, here's the updated, here is the modified, here is the fixed, 已修改, 已更新, 已修复, 已将",
);
/// `now uses`, as in "the script now uses port 80".
pub(crate) const AFTER_NOW: WordList =
    WordList("uses has reads returns depends listens accepts requires contains points set updated fixed");
/// With these, a sentence denies a change or only offers one.
pub(crate) const NOT_DONE: WordList = WordList(
    "not t no nothing never cannot unable failed already earlier previously if would could should once nicht pas",
);
