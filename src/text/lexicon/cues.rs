//! Words that show what a message or a description is doing: giving an example, announcing a call, claiming a change.

use super::WordList;

/// Tags in which agents wrap what the user typed.
pub(crate) const AROUND_THE_USER: WordList =
    WordList("task query request message feedback answer prompt question input");
/// Tags in which agents wrap their own instructions.
pub(crate) const AROUND_INSTRUCTIONS: WordList =
    WordList("system reminder instructions rules environment permissions memory");
/// Words that end in `ing` and name no action.
pub(crate) const NOT_GERUNDS: WordList = WordList("according during following regarding warning morning evening");
/// Phrases that, in the sentence before a run of calls, show them to be examples.
pub(crate) const EXAMPLE: WordList = WordList(
    "an example, a sample, for example, for instance, e.g, illustrate, demonstrate, show you how, let me explain, i'll
     explain, call looks, call format, the markup, would look, would be, would send, would call, would write, would
     run, would use, not run, not running, not execute, not call, won't, will not, don't run, never, without running,
     without executing, if you, once you, shall i, should i, let me know",
);
/// In a description, these show that a value is an example, and no choice that the tool offers.
pub(crate) const GIVES_EXAMPLE: WordList = WordList("e.g, eg, such as, example, examples, for instance, like, format");
/// With these, words that take the place of a call may say that it was made.
pub(crate) const SUCCESS: WordList =
    WordList("done, successfully, has been, have been, i have, i've, is now, are now, all set");
/// These announce an action.
pub(crate) const INTENT: WordList = WordList(
    "let me, let's, let us, i'll, i will, i'm going to, i am going to, i need to, i'm calling, i'd like to, i would
     like to, we need to, we'll",
);
/// With these, the action announced may only be to show something.
pub(crate) const SHOWING: WordList =
    WordList("example, sample, the format, syntax, look like, looks like, like this, show you, give you");
/// Phrases that, in a sentence that leads up to a call and announces no action, show it to be only presented.
pub(crate) const PRESENTATION: WordList = WordList(
    "format, syntax, template, shape, form, such as, like, as follows, this way, written, would, could, might, you
     can, typical, typically, call, calls, tag, tags, payload, log, says, said, wrote, sent, contains, reads",
);
/// Phrases that, in any sentence near a call, show it to be an example.
pub(crate) const ILLUSTRATION: WordList = WordList(
    "example, examples, sample, hypothetical, hypothetically, illustration, not run, won't run, exemple, beispiel,
     ejemplo, exemplo, esempio, voorbeeld, пример, например, 例如, 示例, 例えば, 예시",
);
/// With these, an announcement is no sign that a call which changes things is meant.
pub(crate) const DISPLAYING: WordList = WordList(
    "show, display, draft, drafting, quote, quoting, repeat, paste, recall, spell, sketch, write out, it out, your review,
     your approval, you can, you to, to you, but not, without sending, below, the call, this call",
);
/// These, in the line after a call, talk about it.
pub(crate) const COMMENTARY: WordList = WordList(
    "example, sample, format, syntax, would, could, above, this is, that is, that's, means, not, nothing, haven't,
     didn't, won't, if you, you can, shall i, should i, want me, replace",
);
/// Verbs that make a gerund before them the subject of its sentence.
pub(crate) const AFTER_A_SUBJECT: WordList = WordList("is, are, was, were, will, can, works, looks, takes, needs");

/// Verbs with which a request asks for a change to a file.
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
/// Phrases with which a request forbids any change.
pub(crate) const FORBIDDING: WordList = WordList(
    "don't change any, don't change anything, don't edit, don't modify, don't touch it, don't change it, do not change
     anything, do not change any, do not change it, do not edit, do not modify, without changing it, without editing,
     no changes, change nothing yet, not yet, dry run, read only",
);

/// Verbs with which a reply tells of a change.
pub(crate) const CHANGED: WordList = WordList(
    "changed set renamed replaced updated edited modified switched bumped raised lowered increased decreased removed
     deleted fixed corrected added applied implemented refactored adjusted made turned sent created geändert ersetzt behoben aktualisiert
     modifié remplacé corrigé cambiado reemplazado corregido actualizado",
);
/// Words that, shortly before one of [`CHANGED`], make it tell of an action and not of a state.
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
