//! Which of an object's keys an unknown key means.
//!
//! Only names count, never positions. Each rule leaves units, numbers and opposites alone: `timeout` is not
//! `timeout_ms`, and `include` is not `exclude`.

use crate::json::Node;
use crate::text::lexicon::{fold, keys, singular, unquote, values, words};

const MAX_KEY_BYTES: usize = 128;

/// How far an unknown key is from a known one. A nearer match hides the farther ones.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum KeyLikeness {
    /// Case and separators.
    Spelling,
    /// A plural, a short form or a typing slip.
    Form,
    Meaning,
}

/// A key that the object's schema names.
pub(super) struct KnownKey<'a> {
    pub(super) name: &'a str,
    pub(super) required: bool,
}

/// A key that the schema does not know, ready to be compared with those that it does.
pub(super) struct StrayKey<'a> {
    name: &'a str,
    folded: String,
    stems: Vec<String>,
    value: &'a Node,
    /// What the object is about, from the name of the tool or of the enclosing key: "task" in `update_task`.
    topics: &'a [String],
}

impl<'a> StrayKey<'a> {
    pub(super) fn new(name: &'a str, value: &'a Node, topics: &'a [String]) -> Option<Self> {
        let name = unquote(name).trim_end_matches('=');
        (name.len() <= MAX_KEY_BYTES).then(|| Self { name, folded: fold(name), stems: stems(name), value, topics })
    }

    pub(super) fn likeness(&self, known: &KnownKey) -> Option<KeyLikeness> {
        // The case of a command-line flag is its meaning: `-c` is not `-C`.
        let other_flag = known.name.starts_with('-') && self.name.trim_matches('-') != known.name.trim_matches('-');
        if self.folded.is_empty() || other_flag {
            return None;
        }
        if self.folded == fold(known.name) {
            return Some(KeyLikeness::Spelling);
        }
        // A sign, as in `!path` or `price<`, changes what the key means.
        if !self.folded.chars().all(char::is_alphanumeric) {
            return None;
        }
        let is_ambiguous = [&self.folded, &fold(known.name)].into_iter().any(|name| keys::AMBIGUOUS.has(name));
        let is_direction =
            self.folded == "dir" && self.value.as_str().is_some_and(|it| values::DIRECTIONS.has(&fold(it)));
        if is_direction || (is_ambiguous && !known.required) {
            return None;
        }
        let theirs = stems(known.name);
        if self.stems.concat() == theirs.concat() {
            return (!self.may_be_ordinal(known)).then_some(KeyLikeness::Form);
        }
        if is_slip(&words(self.name), &words(known.name)) {
            return Some(KeyLikeness::Form);
        }
        (self.is_synonym(&theirs.concat(), known) || self.is_qualified(&theirs, known)).then_some(KeyLikeness::Meaning)
    }

    /// Whether this may be short for `name`, as `min` is for `minutes`.
    pub(super) fn may_abbreviate(&self, name: &str) -> bool {
        (keys::AMBIGUOUS.has(&self.folded) || self.folded == "dir") && fold(name).starts_with(&self.folded)
    }

    /// Whether this names a folder and `known` does not. On a delete, the folder is more than the file that was meant.
    pub(super) fn may_widen(&self, known: &str) -> bool {
        let is_folder = |stems: &[String]| stems.iter().any(|stem| stem == "directory");
        is_folder(&self.stems) && !is_folder(&stems(known))
    }

    /// Whether a plural may change what a number means: `line: 40` says which, and `lines: 40` says how many.
    fn may_be_ordinal(&self, known: &KnownKey) -> bool {
        let is_number = |text: &str| text.trim().parse::<f64>().is_ok();
        let numeric = matches!(self.value, Node::Number(_)) || self.value.as_str().is_some_and(is_number);
        numeric
            && self.stems.len() == 1
            && self.stems != ["id"]
            && self.folded.ends_with('s') != known.name.ends_with('s')
    }

    fn is_synonym(&self, theirs: &str, known: &KnownKey) -> bool {
        let ours = self.stems.concat();
        let loose = keys::SYNONYMS_IF_REQUIRED.groups().filter(|_| known.required);
        // `lines: 3` or `files: 3` is a count of things, and `text: true` a switch: neither is the thing.
        let is_thing = !matches!(self.value, Node::Number(_) | Node::Bool(_));
        keys::SYNONYMS.groups().chain(loose.filter(|_| is_thing)).any(|group| group.has(&ours) && group.has(theirs))
    }

    /// Whether `theirs` is this name with one word more or less, where that word adds nothing.
    fn is_qualified(&self, theirs: &[String], known: &KnownKey) -> bool {
        let is_topic = |word: &String| self.topics.contains(word);
        let text = match self.value {
            Node::String(text) | Node::Number(text) => text.as_str(),
            _ => "",
        };
        let looks_like_id = text.contains(|c: char| c.is_ascii_digit()) && !text.contains(' ');
        match (self.stems.as_slice(), theirs) {
            ([topic, ours @ ..], _) if ours == theirs && is_topic(topic) => true,
            (ours, [topic, rest @ ..]) if ours == rest && is_topic(topic) => true,
            ([id], _) if id == "id" && theirs.iter().all(is_topic) => known.required && looks_like_id,
            ([ours @ .., last], _) if ours == theirs => match last.as_str() {
                "name" => known.required,
                "id" | "number" => known.required && looks_like_id && ours.iter().all(is_topic),
                _ => false,
            },
            (ours, [rest @ .., last]) if ours == rest && known.required => match last.as_str() {
                "name" => self.value.as_str().is_some(),
                "id" | "number" => looks_like_id,
                _ => false,
            },
            _ => false,
        }
    }
}

/// The words of a name, each in the singular and in its usual form.
pub(super) fn stems(name: &str) -> Vec<String> {
    let usual = |word: String| {
        let group = keys::SAME_WORD.groups().find(|group| group.has(&word));
        group.and_then(|group| group.iter().next()).map_or(word, str::to_owned)
    };
    words(name).iter().map(|word| usual(singular(word))).collect()
}

/// Whether just one word differs, and by a slip of the keys rather than by being another word.
fn is_slip(ours: &[String], theirs: &[String]) -> bool {
    let differing = super::only(ours.iter().zip(theirs).filter(|(a, b)| a != b));
    let Some((ours, theirs)) = differing.filter(|_| ours.len() == theirs.len()) else { return false };
    let (a, b) = (ours.as_bytes(), theirs.as_bytes());
    if !a.iter().chain(b).all(u8::is_ascii_lowercase) || b.len() < 4 || keys::REAL_WORDS.has(&singular(ours)) {
        return false;
    }
    let at = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    if at == 0 || strsim::osa_distance(ours, theirs) != 1 {
        return false;
    }
    if a.len() == b.len() {
        // One letter for another mostly makes a new word (`context`, `employer`), except among a long word's vowels.
        let swapped = a[at + 1..] != b[at + 1..];
        return swapped || (b.len() >= 7 && at + 1 < b.len() && [a[at], b[at]].iter().all(|it| b"aeiou".contains(it)));
    }
    let longer = if a.len() > b.len() { a } else { b };
    let doubled = longer[at] == longer[at - 1];
    // A letter more at the end makes a new word too: `owner` and `owned`, `create` and `created`.
    doubled || (b.len() >= 5 && at + 1 < longer.len())
}
