//! Words that show what the text around them is, in a message or a description.

use super::WordList;

/// Tags in which agents wrap what the user typed.
pub(crate) const AROUND_THE_USER: WordList =
    WordList("task query request message feedback answer prompt question input");
/// Tags in which agents wrap their own instructions.
pub(crate) const AROUND_INSTRUCTIONS: WordList =
    WordList("system reminder instructions rules environment permissions memory");
pub(crate) const NOT_GERUNDS: WordList = WordList("according during following regarding warning morning evening");
/// From here on each group is a phrase. In the sentence before a run of calls, these rule a call out.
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
/// Where no action is announced, these rule a call out from a sentence that leads up to it,
pub(crate) const PRESENTATION: WordList = WordList(
    "format, syntax, template, shape, form, such as, like, as follows, this way, written, would, could, might, you
     can, typical, typically, call, calls, tag, tags, payload, log, says, said, wrote, sent, contains, reads",
);
/// and these from any sentence nearby.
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
