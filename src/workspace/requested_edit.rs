//! Reads a user's request for the edit that it asks for, and a model's reply for a claim to have made one.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::call::FileCall;
use super::diff::{self, has_words, nonblank_tokens, surplus};
use super::old_text::Matched;
use super::{Workspace, path};
use crate::text::lexicon::{QUESTION_MARKS, Words, cues, words};

const MAX_LINES: usize = 3;
const MAX_LINE_BYTES: usize = 200;
const MAX_PIECE_TOKENS: usize = 24;
/// Caps the file's size, since each piece of a line is looked for in all of it.
const MAX_FILE_BYTES: usize = 128 << 10;
/// The score of a word that only one line has. A word counts less the more lines have it.
const WORD_SCORE: usize = 1000;
/// A longer run of the request's words is taken for a copy of the request, not for a value.
const MAX_VALUE_WORDS: usize = 2;
/// Claims stand at the start or the end of a reply, and a request opens with its point.
const MAX_SENTENCES: usize = 32;
/// The most words from `was` up to `changed`.
const REACH: usize = 3;

impl Workspace<'_> {
    /// The file that `request` is about, and the texts that an edit of it may replace: each piece of the likeliest lines
    /// that stands only once in the file. Given whole lines, a small model writes only the new value in their place.
    pub(crate) fn old_texts_for(&self, request: &str, drafted: Option<&str>) -> Option<(&str, BTreeSet<String>)> {
        let reads = self
            .events
            .iter()
            .rev()
            .filter_map(|event| event.call.as_ref())
            .filter(|it| matches!(it, FileCall::Read(_)));
        let paths: Vec<&str> = reads.flat_map(FileCall::paths).take(super::MAX_FOLLOWED).collect();
        let path = *paths.iter().find(|it| request.contains(path::name(it))).or(paths.first())?;
        let file = self.file(path);
        let text = &file.whole().filter(|whole| whole.is_current && whole.text.len() <= MAX_FILE_BYTES)?.text;
        let mut pieces = BTreeSet::new();
        for line in likeliest_lines(text, &request.replace(path, " ")) {
            let tokens: Vec<&str> = diff::tokens(line).collect();
            let runs = (1..=MAX_PIECE_TOKENS).flat_map(|length| tokens.windows(length)).map(<[&str]>::concat);
            pieces.extend(runs.chain([line.to_owned()]).filter(|run| run.trim() == run && has_words(run)));
        }
        pieces.retain(|piece| text.matches(piece.as_str()).nth(1).is_none());
        // A model that is lost copies the top of the file.
        let drafted =
            drafted.filter(|old| !pieces.is_empty() && text.matches(old).count() == 1 && !text[1..].starts_with(old));
        pieces.extend(drafted.map(str::to_owned));
        (!pieces.is_empty()).then_some((path, pieces))
    }

    /// Whether `call` is an edit that is sure to match, and brings in nothing but a value of `request`, in a line that
    /// the request points to.
    pub(crate) fn is_spelt_out(&self, call: &FileCall, request: &str) -> bool {
        let FileCall::Edit(edit) = call else { return false };
        let (path, file) = (&edit.path.text, self.file(&edit.path.text));
        let request = request.replace(path, " ");
        // A small model copies the full stop along with the value.
        let request = request.trim().trim_end_matches(['.', '!', '。']);
        let [edit] = &self.examine_edits(call, path, &file)[..] else { return false };
        let (Matched::Exactly, [spot, ..]) = (&edit.fit.matched, &edit.fit.spots[..]) else { return false };
        let (removed, added) = changed_tokens(&edit.replacement.old.text, &edit.replacement.new.text);
        let is_said =
            |text: &[&str]| diff::tokens(request).collect::<Vec<_>>().windows(text.len()).any(|run| run == text);
        let is_value = |text: &[&str]| {
            text.first().zip(text.last()).is_some_and(|(a, b)| !a.trim().is_empty() && !b.trim().is_empty())
        };
        let (old, new) = (removed.concat(), added.concat());
        let keeps_signs = surplus(nonblank_tokens(&old), nonblank_tokens(&new)).into_iter().all(has_words);
        let is_number_for_word = new.starts_with(char::is_numeric) && !old.contains(char::is_numeric);
        let is_in_likely_line = || {
            let text = &file.pieces[spot.piece].text;
            likeliest_lines(text, request).iter().any(|line| line.contains(&old)) && keeps_signs
        };
        is_value(&removed)
            && is_value(&added)
            && !is_number_for_word
            && is_said(&added)
            && new.split_whitespace().count() <= MAX_VALUE_WORDS.max(old.split_whitespace().count())
            && ((is_said(&removed) && keeps_signs) || is_in_likely_line())
    }
}

/// The tokens of each text between those that both start with and those that both end with.
fn changed_tokens<'a>(old: &'a str, new: &'a str) -> (Vec<&'a str>, Vec<&'a str>) {
    let [old, new] = [old, new].map(|text| diff::tokens(text).collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
    (old[start..old.len() - end].to_vec(), new[start..new.len() - end].to_vec())
}

/// The lines that share the most words with the request.
fn likeliest_lines<'a>(text: &'a str, request: &str) -> Vec<&'a str> {
    let asked: HashSet<String> = words(request).into_iter().collect();
    let shared = |line| words(line).into_iter().filter(|word| asked.contains(word)).collect::<HashSet<_>>();
    let lines: Vec<_> =
        diff::trimmed_lines(text).filter(|it| it.len() <= MAX_LINE_BYTES).map(|it| (it, shared(it))).collect();
    let mut counts: HashMap<&String, usize> = HashMap::default();
    lines.iter().flat_map(|(_, words)| words).for_each(|word| *counts.entry(word).or_default() += 1);
    let score = |words: &HashSet<String>| words.iter().map(|word| WORD_SCORE / counts[word]).sum::<usize>();
    let mut scored: Vec<(usize, &str)> = lines.iter().map(|(line, words)| (score(words), *line)).collect();
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    let best = scored.first().map_or(0, |(score, _)| *score);
    scored.into_iter().take(MAX_LINES).filter(|(score, _)| 2 * score > best).map(|(_, line)| line).collect()
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split(". ")).filter(|sentence| !sentence.trim().is_empty())
}

pub(crate) fn asks_for_change(request: &str) -> bool {
    let clauses = sentences(request).take(MAX_SENTENCES).flat_map(|it| it.split([',', ';', ':', '?', '!']));
    let clauses = clauses.flat_map(|clause| clause.split(" and ")).map(Words::of);
    let verbs: Vec<String> =
        clauses.filter_map(|words| words.iter().find(|word| !cues::POLITE.has(word)).map(str::to_owned)).collect();
    // "How do I open it and change the port?"
    let is_only_question =
        verbs.first().is_some_and(|verb| cues::ASKING.has(verb)) && request.trim_end().ends_with(QUESTION_MARKS);
    !is_only_question
        && verbs.iter().any(|verb| cues::CHANGE.has(verb))
        && !Words::of(request).has_any(cues::FORBIDDING)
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
        (cues::CHANGED.has(word) && before.iter().any(|word| cues::BEFORE_CHANGED.has(word)))
            || (cues::AFTER_NOW.has(word) && before.last() == Some(&"now"))
    };
    let is_announcement = || sentence.has_any(cues::INTENT) && words.iter().any(|it| cues::CHANGE.has(it));
    !words.iter().any(|word| cues::NOT_DONE.has(word))
        && (words.iter().enumerate().any(tells_of_action) || sentence.has_any(cues::DONE) || is_announcement())
}
