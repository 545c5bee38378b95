//! Words that a model writes in place of a call that was not made. They must not claim that it was.

use super::evidence::SearchText;
use super::explanation::MAX_QUOTED_CHARS;
use super::{Question, ReviewPass};
use crate::format::after_thought;
use crate::json::Pointer;
use crate::text::excerpt;
use crate::text::lexicon::{QUESTION_MARKS, Words, cues, split_words};

/// Whether `words` may take the place of calls to `tool`, of which the arguments at `pointers` were missing or doubted.
pub(super) fn may_replace_call(
    words: &str,
    tool: &str,
    pointers: &[&Pointer],
    pass: &mut ReviewPass,
) -> Result<bool, Question> {
    let words = after_thought(words).trim();
    if words.is_empty() || Words::of(words).has_any(cues::SUCCESS) {
        return Ok(false);
    }
    let text = SearchText::of(words);
    let is_named = |key: String| split_words(&key).next().is_some() && split_words(&key).all(|word| text.has(word));
    // "Sent. Anything else?" asks too, so the question must be all of the reply or come with the argument's name.
    let is_one_question =
        words.ends_with(QUESTION_MARKS) && !words.contains(['!', '！', '。']) && !words.contains(". ");
    let names_argument =
        pointers.iter().filter_map(|pointer| pointer.last()).any(|key| is_named(key.decoded().into_owned()));
    if is_one_question || (names_argument && (words.contains(QUESTION_MARKS) || !words.contains(char::is_numeric))) {
        return Ok(true);
    }
    let words = excerpt(words, 2 * MAX_QUOTED_CHARS);
    pass.confirms(
        tool,
        format!("No call was made, so nothing has been done or looked up. Is it still true to tell me {words:?}?"),
    )
}
