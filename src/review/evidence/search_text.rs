//! One part of the conversation, in which values are looked up.

use std::sync::OnceLock;

use super::Quantity;
use super::numbers::{in_digits, is_close};
use crate::text::lexicon::unaccented;

/// Each view is made on first use, since most turns need none of a 100 kB file.
#[derive(Debug, Default)]
pub(in crate::review) struct SearchText {
    text: String,
    plain: OnceLock<String>,
    quantities: OnceLock<Vec<Quantity>>,
    numbers: OnceLock<Vec<f64>>,
}

impl SearchText {
    pub(in crate::review) fn of(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub(super) fn add(&mut self, text: &str) {
        self.text.extend([text, "\n"]);
    }

    pub(in crate::review) fn text(&self) -> &str {
        &self.text
    }

    /// The text in lower case, and without accents.
    pub(in crate::review) fn plain(&self) -> &str {
        self.plain.get_or_init(|| self.text.lines().flat_map(|line| [plain(line), "\n".to_owned()]).collect())
    }

    /// Whether `phrase` stands here as whole words, in any case. `warm_white` is found in "warm white".
    pub(in crate::review) fn has(&self, phrase: &str) -> bool {
        let phrase = plain(phrase.trim());
        let is_whole = |phrase: &str| self.after_each(phrase).any(|after| !continues(phrase, after));
        !phrase.is_empty() && (is_whole(&phrase) || (phrase.contains('_') && is_whole(&phrase.replace('_', " "))))
    }

    /// The text after each place where a word starts with `start`, which is in lower case.
    pub(in crate::review) fn after_each(&self, start: &str) -> impl Iterator<Item = &str> {
        let text = self.plain();
        let places = memchr::memmem::find_iter(text.as_bytes(), start).filter(|at| !continues(&text[..*at], start));
        places.map(|at| &text[at + start.len()..])
    }

    /// Only for short text.
    pub(in crate::review) fn quantities(&self) -> &[Quantity] {
        self.quantities.get_or_init(|| Quantity::all_in(&with_ascii_digits(&self.text)))
    }

    /// Whether `number` stands here in digits.
    pub(in crate::review) fn has_number(&self, number: f64) -> bool {
        self.numbers().iter().any(|own| is_close(*own, number.abs()))
    }

    pub(in crate::review) fn numbers(&self) -> &[f64] {
        self.numbers.get_or_init(|| in_digits(&self.text))
    }
}

pub(in crate::review) fn plain(text: &str) -> String {
    unaccented(text).to_lowercase()
}

/// Whether `after` goes on with the last word or number of `before`.
fn continues(before: &str, after: &str) -> bool {
    let both = |is: fn(&char) -> bool| before.ends_with(|c| is(&c)) && after.starts_with(|c| is(&c));
    both(char::is_ascii_alphabetic) || both(char::is_ascii_digit)
}

/// `text` with ASCII for the digits and spaces of other scripts. Its letters keep the accents that numerals have.
fn with_ascii_digits(text: &str) -> String {
    /// The zero of each script whose digits people type: Arabic, Persian, Devanagari, Bengali, Thai and full-width.
    const ZEROS: [char; 6] = ['٠', '۰', '०', '০', '๐', '０'];
    let digit = |c: char| ZEROS.iter().find_map(|zero| char::from_digit(u32::from(c).checked_sub((*zero).into())?, 10));
    let is_space = |c: char| c.is_whitespace() && !c.is_ascii();
    text.chars().map(|c| if is_space(c) { ' ' } else { digit(c).unwrap_or(c) }).collect()
}
