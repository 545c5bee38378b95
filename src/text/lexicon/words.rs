//! Names and prose as words, so that `filePath`, `file_path` and "File path" compare equal.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Signs that join the parts of one name, as in `orders_test` or `ana@example.org`.
const JOINERS: [char; 7] = ['_', '-', '.', '/', '\\', '@', ':'];

/// Words with spaces between them. Commas part them into groups.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WordList(pub(super) &'static str);

impl WordList {
    pub(crate) fn iter(self) -> impl Iterator<Item = &'static str> {
        self.0.split_ascii_whitespace().map(|word| word.trim_end_matches(','))
    }

    pub(crate) fn groups(self) -> impl Iterator<Item = Self> {
        self.0.split(',').map(Self)
    }

    pub(crate) fn has(self, word: &str) -> bool {
        // Most words are not listed, and a search shows that sooner than splitting the list does.
        self.0.contains(word) && self.iter().any(|listed| listed == word)
    }

    /// Whether any of the [`words`] of `name` is listed.
    pub(crate) fn occurs_in(self, name: &str) -> bool {
        words(name).iter().any(|word| self.has(word))
    }

    /// Whether the last word of `name` is listed, in the singular. It says what a key holds: `note_id` is no note.
    pub(crate) fn ends(self, name: &str) -> bool {
        split_words(name).last().is_some_and(|word| self.has(&singular(&word.to_lowercase())))
    }
}

/// Text in which a phrase can be looked up as whole words.
#[derive(Debug)]
pub(crate) struct Words(String);

impl Words {
    /// The parts of one name stay together, so that `example.txt` does not have the word "example".
    pub(crate) fn of(mut text: &str) -> Self {
        let mut spaced = String::new();
        for word in split_words(text) {
            let (gap, rest) = text.split_once(word).unwrap_or_default();
            let is_joined = gap.len() <= 1 && gap.chars().all(|sign| JOINERS.contains(&sign));
            let is_apart = spaced.is_empty() || spaced.ends_with(is_unspaced) || word.starts_with(is_unspaced);
            spaced.extend([if is_joined && !is_apart { gap } else { " " }, word]);
            text = rest;
        }
        Self(spaced.to_lowercase() + " ")
    }

    /// Whether `phrase` stands here. Case and punctuation may differ, and `a_b` is found in "a b".
    pub(crate) fn contains(&self, phrase: &str) -> bool {
        let Self(phrase) = Self::of(phrase);
        phrase.len() > 1 && (self.0.contains(&phrase) || self.0.contains(&phrase.replace(JOINERS, " ")))
    }

    /// Each group of `phrases` is one phrase.
    pub(crate) fn has_any(&self, phrases: WordList) -> bool {
        phrases.groups().any(|phrase| self.contains(phrase.0))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }
}

/// Parts text at punctuation, at changes of case, and between letters and digits.
/// In a script without spaces, each letter is a word.
pub(crate) fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
        let end = pairs.find(|(last, (at, next))| opens_word(*last, *next, &rest[at + next.len_utf8()..]));
        let (word, after) = rest.split_at(end.map_or(rest.len(), |(_, (at, _))| at));
        rest = after;
        (!word.is_empty()).then_some(word)
    })
}

fn opens_word(last: char, next: char, after: &str) -> bool {
    // `HTTPServer` parts before its last capital, and `IDs` not at all.
    let is_capitalised = || after.chars().take_while(|c| c.is_lowercase()).enumerate().any(|it| it != (0, 's'));
    !next.is_alphanumeric()
        || is_unspaced(last)
        || is_unspaced(next)
        || last.is_numeric() != next.is_numeric()
        || (next.is_uppercase() && (!last.is_uppercase() || is_capitalised()))
}

/// [`split_words`] in lower case.
pub(crate) fn words(text: &str) -> Vec<String> {
    split_words(text).map(str::to_lowercase).collect()
}

/// Whether a letter is of a script that has no spaces between its words.
pub(crate) fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{E00}'..='\u{EFF}' | '\u{2E80}'..) && letter.is_alphabetic()
}

/// `text` without accents, and with ASCII in place of full-width characters.
pub(crate) fn unaccented(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.nfkd().filter(|c| !is_combining_mark(*c)).nfc().collect() }
}

/// A name without its case and separators. Other signs stay: `c++` is not `c`, and `1.5` is not `15`.
pub(crate) fn fold(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    let mut letters = name.chars().peekable();
    while let Some(letter) = letters.next() {
        let parts_digits =
            folded.ends_with(|c: char| c.is_ascii_digit()) && letters.peek().is_some_and(char::is_ascii_digit);
        if letter.is_ascii_alphanumeric() {
            folded.push(letter.to_ascii_lowercase());
        } else if parts_digits || !(letter.is_whitespace() || matches!(letter, '_' | '-' | '.' | ':' | '/')) {
            folded.extend(letter.to_lowercase());
        }
    }
    folded
}

/// `text` without the spaces and the one pair of quotes around it.
pub(crate) fn unquote(text: &str) -> &str {
    let text = text.trim();
    ['"', '\'', '`'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// The singular of a regular English plural. Short words are left, since `ms` and `fps` are units.
pub(crate) fn singular(word: &str) -> String {
    let stem = |suffix: &str| word.strip_suffix(suffix);
    if let Some(stem) = stem("ies").filter(|stem| stem.len() > 2) {
        format!("{stem}y")
    } else if let Some(stem) = stem("es").filter(|it| ["ss", "ch", "sh", "x"].iter().any(|end| it.ends_with(end))) {
        stem.to_owned()
    } else if (word.len() > 3 || word == "ids") && !["ss", "us", "https"].iter().any(|end| word.ends_with(end)) {
        stem("s").unwrap_or(word).to_owned()
    } else {
        word.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_names_into_words() {
        assert_eq!(words("mcp__getHTTPServer.userIDs-É"), ["mcp", "get", "http", "server", "user", "ids", "é"]);
        assert_eq!(words("Send 5k to 小王, now!"), ["send", "5", "k", "to", "小", "王", "now"]);
    }

    #[test]
    fn folding_keeps_what_tells_values_apart() {
        assert_eq!(fold("In_ Progress"), fold("in-progress"));
        assert_ne!(fold("c++"), fold("c"));
        assert_ne!(fold("v1.5"), fold("v15"));
    }

    #[test]
    fn finds_regular_singulars() {
        let plurals = ["queries", "branches", "files", "ids", "status", "ms"];
        assert_eq!(plurals.map(singular), ["query", "branch", "file", "id", "status", "ms"]);
    }
}
