//! What tooljig knows of human language: how names and prose part into words, and every list of words.

pub(crate) mod cues;
pub(crate) mod files;
pub(crate) mod keys;
pub(crate) mod markup;
pub(crate) mod safeguards;
pub(crate) mod tools;
pub(crate) mod values;
mod words;

pub(crate) use keys::{is_command_key, is_remark};
pub(crate) use tools::local_name;
pub(crate) use words::{WordList, Words, fold, is_unspaced, singular, split_words, unaccented, unquote, words};

/// The question marks of the Latin, Chinese, Arabic and Greek scripts.
pub(crate) const QUESTION_MARKS: [char; 4] = ['?', '？', '؟', '\u{37E}'];

#[expect(clippy::unwrap_used, reason = "each pattern is a literal, which the tests compile")]
pub(crate) fn regex(pattern: &'static str) -> regex::Regex {
    regex::Regex::new(pattern).unwrap()
}
