//! What evidence a conversation has for a value. Text is compared with text, and no language is assumed.

mod numbers;
mod search_text;
mod units;

use std::sync::LazyLock;

pub(super) use numbers::{Quantity, is_close};
use regex::Regex;
pub(super) use search_text::{SearchText, plain};
pub(super) use units::{Dimension, Unit};

use super::argument::CallValue;
use crate::chat::{History, Role, own_words};
use crate::json::Node;
use crate::text::lexicon::{regex, split_words, words};

/// The user's messages before these are no longer what a call is about.
const MAX_USER_MESSAGES: usize = 32;
/// In a longer text a single digit stands by chance.
const SHORT_BYTES: usize = 300;
/// Among more numbers, some sum or product gives any value by chance.
const MAX_COMBINED: usize = 6;
/// Between the usual units, and between a number and the word after it, such as "million" in any language.
const FACTORS: [f64; 12] = [7.0, 12.0, 24.0, 60.0, 100.0, 365.0, 1e3, 1024.0, 3600.0, 6e4, 1e6, 1e9];
/// The start of a word that its other forms share.
const STEM_CHARS: usize = 4;

/// A date or a time of day, in digits.
static MOMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^[0-9]{1,5}(?:[-/.][0-9]{1,2}[-/.]|:)[0-9][-0-9:.+ TZAPM]*$"));

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Evidence {
    None,
    /// A part of the value stands in the conversation, or a number from which it follows.
    Derived,
    /// The value stands in a system prompt, a file or an earlier call.
    Seen,
    /// The value is in a tool's data, or in a reply that the user has answered.
    Stated,
    /// The user said it.
    Said,
}

/// The conversation, sorted by who wrote each part.
#[derive(Debug, Default)]
pub(super) struct Conversation {
    /// The user's own words, without what an agent has put around them.
    pub(super) user: SearchText,
    /// Those of the user's last message.
    pub(super) latest: SearchText,
    stated: SearchText,
    pub(super) everything: SearchText,
    /// Whether there is a picture or a document that we cannot read.
    pub(super) has_attachment: bool,
    /// Whether the model is in the middle of a task, and answers a tool's result.
    pub(super) is_mid_task: bool,
}

impl Conversation {
    pub(super) fn new(history: &History) -> Self {
        let mut conversation = Self { is_mid_task: history.awaits_next_step(), ..Self::default() };
        let mut user_messages = 0;
        for message in history.messages().iter().rev() {
            // JSON in a result may have escapes where the model reads letters.
            let data = (message.role == Role::Tool).then(|| Node::parse(&message.text).ok()).flatten();
            let calls = message.calls.iter().filter_map(|past| Node::parse(&past.call.arguments).ok());
            conversation.everything.add(&message.text);
            calls.for_each(|arguments| add_values(&arguments, &mut conversation.everything));
            conversation.has_attachment |= !message.attachments.is_empty();
            if let Some(data) = data {
                add_values(&data, &mut conversation.everything);
                add_values(&data, &mut conversation.stated);
            } else if message.role == Role::Assistant && user_messages > 0 {
                conversation.stated.add(&message.text);
            } else if message.role == Role::User && user_messages < MAX_USER_MESSAGES {
                let own = own_words(message, &history.not_from_user);
                if user_messages == 0 {
                    conversation.latest = SearchText::of(&own);
                }
                user_messages += usize::from(!own.trim().is_empty());
                conversation.user.add(&own);
            }
        }
        conversation
    }

    pub(super) fn evidence(&self, argument: &CallValue) -> Evidence {
        match argument.value {
            Node::String(text) => self.for_text(text, || self.has_part_of(text, argument)),
            Node::Number(_) => argument.number().map_or(Evidence::None, |it| self.for_number(it.abs(), argument)),
            // The user asks for a switch by its name.
            Node::Bool(_) => {
                let is_named = split_words(&argument.key).any(|word| word.len() > 2 && has_form_of(&self.user, word));
                if is_named { Evidence::Said } else { Evidence::None }
            }
            Node::Null | Node::Object(_) => Evidence::None,
            Node::Array(items) => {
                let each = items.iter().take(MAX_COMBINED).filter_map(Node::text);
                each.map(|item| self.for_text(item, || false)).max().unwrap_or(Evidence::None)
            }
        }
    }

    fn for_text(&self, text: &str, is_derived: impl FnOnce() -> bool) -> Evidence {
        let sources =
            [(&self.user, Evidence::Said), (&self.stated, Evidence::Stated), (&self.everything, Evidence::Seen)];
        let found = sources.into_iter().find(|(source, _)| source.has(text)).map(|(_, evidence)| evidence);
        found.or_else(|| is_derived().then_some(Evidence::Derived)).unwrap_or(Evidence::None)
    }

    fn for_number(&self, number: f64, argument: &CallValue) -> Evidence {
        let said = || self.user.quantities().iter().map(|quantity| quantity.value);
        let is_scaled = |said: f64| FACTORS.iter().any(|it| is_near(said * it, number) || is_near(number * it, said));
        let may_be_chance = number < 10.0 && self.user.text().len() > SHORT_BYTES;
        if !may_be_chance && (says(&self.user, number, argument) || follows_from(&self.user, number)) {
            Evidence::Said
        } else if !may_be_chance && self.stated.has_number(number) {
            Evidence::Stated
        } else if self.everything.has_number(number) || says(&self.user, number, argument) {
            Evidence::Seen
        } else if said().any(is_scaled) {
            Evidence::Derived
        } else {
            Evidence::None
        }
    }

    /// Whether the part of `text` that tells it from other values is in the conversation.
    fn has_part_of(&self, text: &str, argument: &CallValue) -> bool {
        let all = &self.everything;
        let has_number = |number: f64| all.has_number(number) || self.user.quantities().iter().any(|it| it.is(number));
        let numbers: Vec<f64> =
            split_words(text).filter_map(|word| word.parse().ok()).filter(|it: &f64| it.is_finite()).collect();
        let is_one_token = !text.contains(' ');
        if let Some((_, address)) = text.split_once("://") {
            let host = address.split(['/', ':', '?']).next().unwrap_or(address).trim_start_matches("www.");
            // A model knows the home page of a site that the user names, and guesses at any page below it.
            let is_home = !address.trim_end_matches('/').contains('/');
            all.has(host) || (is_home && host.rsplit('.').nth(1).is_some_and(|name| self.user.has(name)))
        } else if is_one_token && text.contains('@') && text.contains('.') {
            false
        } else if MOMENT.is_match(text) {
            // An hour may have been said on a dial of twelve, and a year may be the next.
            let as_said = |it: f64| {
                if it > 1e3 {
                    it - 1.0
                } else if (13.0..24.0).contains(&it) {
                    it - 12.0
                } else {
                    it
                }
            };
            numbers.into_iter().any(|it| it > 0.0 && (has_number(it) || has_number(as_said(it))))
        } else if is_one_token && !text.contains('/') && is_identifier(text) {
            // The next in a series follows from its neighbour.
            numbers.into_iter().all(|it| has_number(it) || (it > 1e3 && (has_number(it - 1.0) || has_number(it + 1.0))))
        } else {
            let key = words(&argument.key);
            let telling: Vec<&str> = split_words(text).filter(|it| !key.contains(&it.to_lowercase())).collect();
            let longest = telling.iter().map(|word| word.chars().count()).max().unwrap_or(0);
            // A short word is in any text, unless it is a name.
            let is_name =
                |word: &str| word.len() > 2 && word.starts_with(char::is_uppercase) && all.text().contains(word);
            let mut long =
                telling.iter().filter(|word| word.chars().count() >= longest.min(STEM_CHARS) || is_name(word));
            long.any(|word| has_form_of(all, word) || is_misspelt_in(&self.user, word))
                || telling.windows(2).any(|pair| all.has(&pair.concat()))
                || has_initials(&self.user, text)
        }
    }
}

fn add_values(data: &Node, source: &mut SearchText) {
    let inner = data.items().iter().chain(data.members().iter().map(|(_, value)| value));
    inner.for_each(|value| add_values(value, source));
    data.text().into_iter().for_each(|text| source.add(text));
}

/// Whether `source` has `number`, as it is or in another unit than that of `argument`.
pub(super) fn says(source: &SearchText, number: f64, argument: &CallValue) -> bool {
    let (quantities, number) = (source.quantities(), number.abs());
    let is_converted = || {
        let (units, whole) = (argument.units(), argument.whole());
        let is_share = |said: &Quantity| whole.is_some_and(|whole| is_near(said.value * whole / 100.0, number));
        quantities.iter().any(|said| said.equals(number, &units) || is_share(said))
    };
    quantities.iter().any(|said| said.is(number)) || is_converted()
}

/// Whether `number` is the sum, the difference, the product or the quotient of two numbers in `source`.
pub(super) fn follows_from(source: &SearchText, number: f64) -> bool {
    let mut said: Vec<f64> = source.quantities().iter().map(|quantity| quantity.value).collect();
    said.sort_by(f64::total_cmp);
    said.dedup();
    let gives = |a: f64, b: f64| [a + b, a - b, a * b, a / b].into_iter().any(|result| is_near(result, number.abs()));
    said.len() <= MAX_COMBINED && said.iter().any(|a| said.iter().any(|b| a > b && gives(*a, *b)))
}

/// Equal but for the rounding of some arithmetic.
fn is_near(one: f64, other: f64) -> bool {
    one.is_finite() && (one - other).abs() <= one.abs() * 1e-12
}

/// Whether a token is told from others by its digits, as `ORD-48213` is and `utf8` is not.
fn is_identifier(token: &str) -> bool {
    let digits = token.bytes().filter(u8::is_ascii_digit).count();
    digits >= 3 || (digits > 0 && !token.contains(char::is_alphabetic))
}

fn has_form_of(source: &SearchText, word: &str) -> bool {
    let stem: String = plain(word).chars().take(STEM_CHARS).collect();
    if stem.chars().count() < STEM_CHARS { source.has(word) } else { source.after_each(&stem).next().is_some() }
}

fn is_misspelt_in(source: &SearchText, word: &str) -> bool {
    let (word, slips) = (plain(word), word.chars().count() / 5);
    let mut alike = split_words(source.plain()).filter(|said| said.len().abs_diff(word.len()) <= slips);
    (1..=3).contains(&slips) && alike.any(|said| strsim::osa_distance(said, &word) <= slips)
}

/// Whether `source` has the initials of the first words of `name`, as in "LA" or "U.S.".
fn has_initials(source: &SearchText, name: &str) -> bool {
    let initials: Vec<char> = split_words(name).filter_map(|word| word.chars().next()).take(3).collect();
    let undotted = source.text().replace('.', "");
    let mut shorts =
        split_words(&undotted).filter(|word| word.len() > 1 && word.bytes().all(|it| it.is_ascii_uppercase()));
    initials.len() > 1 && shorts.any(|short| short.chars().zip(&initials).all(|(one, other)| one == *other))
}
