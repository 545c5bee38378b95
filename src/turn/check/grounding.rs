//! A call's values should come from the conversation. This check only advises: the model may have worked one out.

use super::{Check, Finding, Setup};
use crate::chat::{Call, Message};
use crate::json::{Node, Pointer};
use crate::lexicon::values::COUNTS;
use crate::repair::is_command_key;
use crate::schema::Place;

/// A longer string is something that the model composed, and no fact that it should have copied.
const MAX_FACT_CHARS: usize = 80;
/// A shorter word says nothing about where a value came from.
const MIN_TELLING_CHARS: usize = 4;

/// All that has been said, with a space on both sides of each word.
pub(in crate::turn) struct Conversation(String);

/// A value that is nowhere in the conversation.
#[derive(Debug, PartialEq)]
pub(in crate::turn) struct Guess {
    pub(in crate::turn) pointer: Pointer,
    /// Whether the call cannot be made without it, and not even a part of it was said.
    pub(in crate::turn) is_baseless: bool,
    /// Whether it is free text, which could have been copied. A number or a date may need converting.
    pub(in crate::turn) is_text: bool,
}

impl Check for Conversation {
    fn check(&self, call: &Call, setup: &Setup) -> Option<Finding> {
        let guesses =
            self.guesses(&Node::parse(&call.arguments).ok()?, &setup.offer.toolset.get(&call.name)?.schema.root());
        (!guesses.is_empty()).then_some(Finding::Advice(guesses))
    }
}

impl Conversation {
    pub(in crate::turn) fn of(messages: &[Message]) -> Self {
        let calls = messages.iter().flat_map(|message| &message.calls).map(|past| &past.call.arguments);
        Self(messages.iter().map(|message| &message.text).chain(calls).map(|text| words(text)).collect())
    }

    /// For each of the longer `words`, whether it was said, in the singular or the plural.
    pub(in crate::turn) fn mentions(&self, words: Vec<String>) -> impl Iterator<Item = bool> {
        words.into_iter().filter(|word| word.len() >= MIN_TELLING_CHARS).map(|word| {
            let singular = word.strip_suffix('s').unwrap_or(&word);
            self.gives(singular) || self.gives(&format!("{singular}s"))
        })
    }

    /// Case and punctuation may differ.
    pub(in crate::turn) fn gives(&self, text: &str) -> bool {
        let words = words(text);
        words.len() > 1 && self.0.contains(&words)
    }

    /// The words of `text` that were said. A date in another form, or a phrase in other words, still has some.
    pub(in crate::turn) fn copied_into(&self, text: &str) -> Vec<String> {
        let is_telling = |word: &&str| word.starts_with(char::is_numeric) || word.len() >= MIN_TELLING_CHARS;
        words(text).split(' ').filter(is_telling).filter(|word| self.gives(word)).map(str::to_owned).collect()
    }

    /// In digits or in words, and at any scale: `0.03` is 3%.
    fn gives_number(&self, number: &str) -> bool {
        let number = if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number };
        let is_spelt = |small| COUNTS.groups().nth(small).is_some_and(|it| it.iter().any(|word| self.gives(word)));
        let (grouped, digits) = (in_thousands(number), number.trim_matches(['-', '0', '.']));
        [number, &grouped, digits].iter().any(|it| self.gives(it)) || number.parse().is_ok_and(is_spelt)
    }

    fn guesses(&self, arguments: &Node, place: &Place) -> Vec<Guess> {
        let mut guesses = Vec::new();
        self.collect(arguments, place, &Pointer::root(), true, &mut guesses);
        guesses
    }

    fn collect(&self, value: &Node, place: &Place, at: &Pointer, is_required: bool, guesses: &mut Vec<Guess>) {
        match value {
            Node::Object(members) => {
                // A command is composed, and one that the conversation mentions is no likelier to be meant.
                for (key, member) in members.iter().filter(|(key, _)| !is_command_key(key)) {
                    self.collect(member, &place.key(key), &at.key(key), is_required && place.requires(key), guesses);
                }
            }
            Node::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.collect(item, &place.item(index), &at.index(index), is_required, guesses);
                }
            }
            // The schema gives the members of an enum.
            _ if place.members().next().is_some() => {}
            Node::Number(number) if !self.gives_number(number) => {
                guesses.push(Guess { pointer: at.clone(), is_baseless: is_required, is_text: false });
            }
            // "Lyon, France" only completes what was said.
            Node::String(text) if is_fact(text) && !self.gives(text.split(',').next().unwrap_or(text)) => {
                let has_form = ["pattern", "format"].iter().any(|keyword| place.keyword(keyword).next().is_some());
                // "EUR" and "Europe/Oslo" are what the user's words were turned into, and better than those.
                let is_code = !text.contains(char::is_lowercase) || text.contains(['/', '_']);
                let is_abbreviation = text.chars().all(char::is_uppercase);
                let is_baseless = is_required && !is_abbreviation && self.copied_into(text).is_empty();
                guesses.push(Guess { pointer: at.clone(), is_baseless, is_text: !has_form && !is_code });
            }
            _ => {}
        }
    }
}

fn is_fact(text: &str) -> bool {
    text.contains(char::is_alphanumeric) && text.chars().nth(MAX_FACT_CHARS).is_none()
}

/// Runs of letters and runs of digits, in lower case.
fn words(text: &str) -> String {
    /// From here on, scripts have no spaces between words.
    const UNSPACED: char = '\u{2E80}';
    let mut words = String::from(" ");
    let mut last = ' ';
    for character in text.chars().chain([' ']) {
        let goes_on = character.is_alphanumeric() && character.is_numeric() == last.is_numeric();
        if last.is_alphanumeric() && !(goes_on && last.max(character) < UNSPACED) {
            words.push(' ');
        }
        if character.is_alphanumeric() {
            words.extend(character.to_lowercase());
        }
        last = character;
    }
    words
}

fn in_thousands(number: &str) -> String {
    let groups: Vec<_> = number.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schema::{Schema, UnknownKeys};

    #[test]
    fn a_value_is_given_by_whole_words_in_any_case() {
        let said =
            Conversation(words("Play 'Blue Train' at 440Hz in California, 给北京打电话, for three days and $25,000."));
        assert!(["blue train", "Blue-Train", "440", "北京"].iter().all(|text| said.gives(text)));
        assert!(!["CA", "Blue Moon", "44", "上海", "", "?"].iter().any(|text| said.gives(text)));
        assert!(["440.0", "0.025", "3", "25000"].iter().all(|number| said.gives_number(number)));
        assert!(!["44", "4", "1", "250001"].iter().any(|number| said.gives_number(number)));
    }

    #[test]
    fn guesses_are_the_short_free_values_that_nobody_said() {
        let properties = json!({"unit": {"enum": ["C"]}, "stops": {"items": {"required": ["town"]}}});
        let schema = json!({"properties": properties, "required": ["stops", "days", "currency"]});
        let schema = Schema::new(schema, UnknownKeys::Allow).unwrap();
        let arguments = json!({
            "unit": "C", "days": 9, "currency": "EUR", "zone": "Europe/Paris", "exact": true,
            "essay": "word ".repeat(20), "command": "git status",
            "stops": [{"town": "Lyon, France"}, {"town": "Nice", "inn": "Ritz"}, {"town": "Greater Lyon"}],
        });
        let guesses = Conversation(words("Plan a trip to Lyon.")).guesses(&Node::from(&arguments), &schema.root());
        let found: Vec<_> = guesses.iter().map(|it| (it.pointer.as_str(), it.is_baseless, it.is_text)).collect();
        let expected = [
            ("/days", true, false),
            ("/currency", false, false),
            ("/zone", false, false),
            ("/stops/1/town", true, true),
            ("/stops/1/inn", false, true),
            ("/stops/2/town", false, true),
        ];
        assert_eq!(found, expected);
    }
}
