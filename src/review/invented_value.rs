//! A required value must have some trace in the conversation, and a date must not contradict the conversation's.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::argument::CallValue;
use super::doubt::{Check, Doubt, Review, UnseenValue};
use super::evidence::{Conversation, Evidence, SearchText};
use super::{Setup, explanation};
use crate::json::Node;
use crate::policy::CheckName;
use crate::text::lexicon::{Words, cues, keys, regex, split_words, words};

const NAME: CheckName = CheckName::Evidence;
const NO_TRACE: &str = "the conversation does not give this value";
const OTHER_YEAR: &str = "the year is not that of the conversation";
/// A currency, an airport or a ticker has a code of this length, which a model knows by heart.
const MAX_CODE_CHARS: usize = 5;

static DATE: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?<year>[0-9]{3,5})-[0-9]{1,2}-[0-9]{1,2}"));
/// A year beside a day's number, in any order and with the month in digits or in any language.
static YEAR_OF_A_DATE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?-u:\b)(?:(?<first>20[0-9]{2})[-/.年][0-9]{1,2}[-/.月][0-9]",
        r"|[0-9]{1,2}(?:[-/.][0-9]{1,2}[-/.]|[^0-9\n]{2,16})(?<last>20[0-9]{2})(?-u:\b))"
    ))
});

pub(super) struct ValuesHaveEvidence;

impl Check for ValuesHaveEvidence {
    fn examine(&self, review: &mut Review) {
        let setup = review.setup;
        let mut doubts = Vec::new();
        for UnseenValue { position, argument, is_revised } in review.unseen_values(NAME, false) {
            let (key, tool) = (&argument.key, argument.signature.name);
            let (rule, note) = if let Some(year) = contradicted_year(&argument, setup) {
                let value = explanation::quoted(argument.value);
                let note =
                    format!("Your {value} as `{key}` has the wrong year, since the year is {year}. Write it again.");
                (OTHER_YEAR, note)
            } else if !is_revised && is_invented(&argument, setup) {
                // A small model that reads its value or the word "call" here makes the same call again.
                let note = format!(
                    "I have not told you the `{key}` for `{tool}`. Do not guess it. If you cannot tell it from what I \
                     said, ask me for it."
                );
                (NO_TRACE, note)
            } else {
                continue;
            };
            doubts.push(Doubt::new(NAME, Some(position), rule, note).about(&argument));
        }
        review.doubts.extend(doubts);
    }
}

/// Whether the model has made a value up, as far as comparing text can show.
fn is_invented(argument: &CallValue, setup: &Setup) -> bool {
    // A model that must make a call cannot ask the user, and structured output is the model's to write.
    let may_ask = !setup.offer.is_forced() && !argument.signature.name.is_empty();
    if !may_ask || !argument.is_required || argument.is_choice() || argument.is_authored() || is_offered(argument) {
        return false;
    }
    // "A ticket" is 1, "shut" is 0 and "fully" is the maximum, with no number said.
    let maximum = argument.place.keyword("maximum").find_map(Value::as_f64).filter(|it| argument.whole() == Some(*it));
    let is_idiom = argument.number().is_some_and(|it| {
        [Some(0.0), Some(1.0), maximum].contains(&Some(it)) && !words(&argument.key).contains(&"id".into())
            || keys::SETTINGS.occurs_in(&argument.key)
    });
    let conversation = setup.conversation();
    !is_idiom
        && !conversation.has_attachment
        && conversation.evidence(argument) == Evidence::None
        && !may_be_known(argument, conversation)
        && !is_in_a_series(argument, conversation)
}

/// Whether a number or a date is in a list of which another item has evidence, as the end of a range is.
fn is_in_a_series(argument: &CallValue, conversation: &Conversation) -> bool {
    let items = argument.parent.get(&argument.key).map_or(&[][..], Node::items);
    let has_evidence = |item| conversation.evidence(&CallValue { value: item, ..argument.clone() }) > Evidence::None;
    argument.value.as_str().is_none_or(|text| DATE.is_match(text)) && items.iter().take(2).any(has_evidence)
}

/// Whether the tool itself offers the value: as its default, or as a choice that only its description lists.
fn is_offered(argument: &CallValue) -> bool {
    argument.place.keyword("default").any(|default| Node::from(default) == *argument.value)
        || describing(argument).is_some_and(|description| !Words::of(description).has_any(cues::GIVES_EXAMPLE))
}

/// The argument's description, if that has its value.
fn describing<'a>(argument: &CallValue<'a>) -> Option<&'a str> {
    let text = argument.value.text()?;
    argument.descriptions().find(|description| SearchText::of(description).has(text))
}

/// Whether a model may rightly write a string with no trace: as a code, a translation, or a name of its own choosing.
pub(super) fn may_be_known(argument: &CallValue, conversation: &Conversation) -> bool {
    let Some(text) = argument.value.as_str() else { return false };
    let is_code = text.chars().count() <= MAX_CODE_CHARS && (text.len() <= 3 || !text.contains(char::is_lowercase));
    let is_other_script = conversation.latest.plain().contains(|c: char| c.is_alphabetic() && c > '\u{24F}');
    let key = words(&argument.key);
    let is_placeholder = describing(argument).is_some() || split_words(text).any(|it| key.contains(&it.to_lowercase()));
    let is_words =
        text.contains(char::is_alphabetic) && !text.contains(|c: char| c.is_ascii_digit() || "@/_".contains(c));
    let is_path = !text.contains("://") && !text.contains([' ', '@']) && text.contains(['/', '\\', '.']);
    let is_sign = !text.trim().is_empty() && !text.contains(char::is_alphanumeric);
    is_sign
        || (is_words && (is_code || (is_other_script && !is_placeholder)))
        || (is_path && (conversation.is_mid_task || argument.is_beside_authored()))
}

/// The year of the conversation's dates, if `argument` is a date of a year that nobody has named, and not of the next.
fn contradicted_year(argument: &CallValue, setup: &Setup) -> Option<u32> {
    let year: u32 = DATE.captures(argument.value.as_str()?)?["year"].parse().ok()?;
    let everything = &setup.conversation().everything;
    let dates = YEAR_OF_A_DATE.captures_iter(everything.text());
    let known =
        dates.filter_map(|date| date.name("first").or(date.name("last"))?.as_str().parse::<u32>().ok()).max()?;
    (!everything.has_number(year.into()) && year != known + 1).then_some(known)
}
