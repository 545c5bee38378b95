//! Whether a request asks for a change to a file, and whether a reply tells of one.

use crate::text::lexicon::{QUESTION_MARKS, Words, claims, cues};

/// Claims stand at the start or the end of a reply, and a request opens with its point.
const MAX_SENTENCES: usize = 32;
/// So many words may stand between `was` and `changed`, the first of them included.
const REACH: usize = 3;

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split(". ")).filter(|sentence| !sentence.trim().is_empty())
}

pub(crate) fn asks_for_change(request: &str) -> bool {
    let clauses = sentences(request).take(MAX_SENTENCES).flat_map(|it| it.split([',', ';', ':', '?', '!']));
    let clauses = clauses.flat_map(|clause| clause.split(" and ")).map(Words::of);
    let verbs: Vec<String> =
        clauses.filter_map(|words| words.iter().find(|word| !claims::POLITE.has(word)).map(str::to_owned)).collect();
    // "How do I open it and change the port?"
    let is_only_question =
        verbs.first().is_some_and(|verb| claims::ASKING.has(verb)) && request.trim_end().ends_with(QUESTION_MARKS);
    !is_only_question
        && verbs.iter().any(|verb| claims::CHANGE.has(verb))
        && !Words::of(request).has_any(claims::FORBIDDING)
}

/// Whether `reply` says that a change has been made, or is about to be. One that has a question waits for the user.
pub(crate) fn tells_of_change(reply: &str) -> bool {
    let mut outer =
        sentences(reply).take(MAX_SENTENCES).chain(reply.lines().rev().flat_map(sentences).take(MAX_SENTENCES));
    !reply.contains(QUESTION_MARKS) && outer.any(|sentence| is_claim(&Words::of(sentence)))
}

fn is_claim(sentence: &Words) -> bool {
    let words: Vec<&str> = sentence.iter().collect();
    let tells_of_action = |(at, word): (usize, &&str)| {
        let before = &words[at.saturating_sub(REACH)..at];
        (claims::CHANGED.has(word) && before.iter().any(|word| claims::BEFORE_CHANGED.has(word)))
            || (claims::AFTER_NOW.has(word) && before.last() == Some(&"now"))
    };
    let is_announcement = || sentence.has_any(cues::INTENT) && words.iter().any(|it| claims::CHANGE.has(it));
    !words.iter().any(|word| claims::NOT_DONE.has(word))
        && (words.iter().enumerate().any(tells_of_action) || sentence.has_any(claims::DONE) || is_announcement())
}
