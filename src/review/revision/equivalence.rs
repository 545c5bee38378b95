//! Whether two values say the same, as far as comparing their text can show.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use regex::Regex;
use regex_syntax::hir::{Hir, HirKind};
use serde_json::Value;

use crate::json::Node;
use crate::review::argument::CallValue;
use crate::review::evidence::{Conversation, Dimension, Quantity, Unit, is_close, plain};
use crate::review::near_copy::is_slip_of;
use crate::text::lexicon::{keys, regex, singular, split_words, words};

/// A longer text is prose or a file, and has no other notation.
const MAX_BYTES: usize = 1024;
const DATE_FORMATS: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%B %d, %Y", "%B %d %Y", "%d %B %Y"];
const TIME_FORMATS: [&str; 4] = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I %p"];

/// Punctuation that is a part of what a value says: a sign, and the points in a number or a version.
static TELLING: LazyLock<Regex> = LazyLock::new(|| regex(r"[+<>=!*]|^-|-$|#$|[0-9]+(?:[.,][0-9]+)+"));

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Equivalence {
    /// Another quantity, which no word of the model's can excuse.
    Different,
    /// Only a reader of the conversation can tell.
    Unclear,
    /// At most the spelling, the notation or the unit differs.
    Same,
}

impl Equivalence {
    pub(super) fn of(old: &CallValue, new: &CallValue, conversation: &Conversation) -> Self {
        let readings = readings(old);
        match (old.value.text().zip(new.value.text()), new.number()) {
            (Some(_), Some(number)) if !readings.is_empty() => of_quantity(&readings, number, old, new, conversation),
            (Some((before, after)), _) if before == after => Self::Same,
            (Some((before, after)), _) if before.len().max(after.len()) <= MAX_BYTES => {
                of_text(before, after, old, new, conversation)
            }
            _ => Self::Unclear,
        }
    }
}

/// The quantities that a value may be, the likeliest first. Empty for a word.
pub(super) fn readings(argument: &CallValue) -> Vec<Quantity> {
    let number = argument.number().map(|value| vec![Quantity { value, units: Vec::new() }]);
    number.or_else(|| argument.value.as_str().map(Quantity::read)).unwrap_or_default()
}

/// `quantity` with its unit, which is the one written with it, or else the one that the user gave that number.
fn with_unit(quantity: &Quantity, conversation: &Conversation) -> Quantity {
    let said = conversation.user.quantities().iter().filter(|said| said.is(quantity.value.abs()));
    let units =
        if quantity.units.is_empty() { said.flat_map(|it| it.units.clone()).collect() } else { quantity.units.clone() };
    Quantity { units, ..*quantity }
}

fn of_quantity(
    readings: &[Quantity],
    number: f64,
    old: &CallValue,
    new: &CallValue,
    conversation: &Conversation,
) -> Equivalence {
    let (target, is_moved) = (new.units(), old.key != new.key);
    let of_reading = |reading: &Quantity| {
        let mut written = with_unit(reading, conversation);
        if written.units.is_empty() && is_moved {
            written.units = old.units();
        }
        let measures = |dimension| written.units.iter().any(|unit| unit.dimension == dimension);
        let is_share = |whole: f64| match (whole < 100.0, measures(Dimension::Share)) {
            (true, _) => written.value > 1.0 && is_close(written.value / 100.0, number),
            (false, is_percent) => !is_percent && written.value < 1.0 && is_close(written.value * 100.0, number),
        };
        let in_other_unit = |unit: &&Unit| unit.kin().any(|other| other.equals(written.value, unit, number));
        if target.iter().any(|unit| measures(unit.dimension)) {
            if written.equals(number, &target) { Equivalence::Same } else { Equivalence::Different }
        } else if written.is(number) || new.whole().is_some_and(is_share) {
            Equivalence::Same
        } else if target.iter().any(in_other_unit) {
            Equivalence::Unclear
        } else {
            Equivalence::Different
        }
    };
    // Two long numbers can be the same float.
    let is_long = old
        .value
        .text()
        .zip(new.value.text())
        .is_some_and(|(old, new)| old.len() > 15 && old != new && !old.contains('.'));
    let best = readings.iter().map(of_reading).max().filter(|_| !is_long).unwrap_or(Equivalence::Different);
    // Only the model can tell whether `1.500` is 1.5 or 1500.
    if readings.len() > 1 { best.min(Equivalence::Unclear) } else { best }
}

fn of_text(before: &str, after: &str, old: &CallValue, new: &CallValue, conversation: &Conversation) -> Equivalence {
    let same_or_not = |is_same| if is_same { Equivalence::Same } else { Equivalence::Different };
    let units =
        [before, after].map(|text| Unit::named(text).filter(|it| it.dimension != Dimension::Money).collect::<Vec<_>>());
    let is_copied_anew =
        || is_slip_of(before, after) && conversation.everything.has(after) && !conversation.everything.has(before);
    if keys::SECRETS.occurs_in(&old.key) && conversation.user.has(before) {
        Equivalence::Different
    } else if let (Some(before), Some(after)) =
        (in_iso_8601(before, conversation), in_iso_8601(after, &Conversation::default()))
    {
        same_or_not(before == after)
    } else if keys::UNITS.ends(&old.key) && units.iter().all(|named| !named.is_empty()) {
        same_or_not(units[0] == units[1])
    } else if differs_only_in_spelling(before, after)
        || for_patterns(before, new).any(|it| it == after)
        || is_copied_anew()
    {
        Equivalence::Same
    } else if loses_digits(before, after, old, conversation) {
        Equivalence::Different
    } else {
        Equivalence::Unclear
    }
}

/// Whether only case, accents, separators, a plural or the zeros of a date or an amount differ.
fn differs_only_in_spelling(before: &str, after: &str) -> bool {
    let [old_letters, new_letters] = [before, after].map(|text| singular(&words(&plain(text)).concat()));
    let [old_signs, new_signs] =
        [before, after].map(|text| TELLING.find_iter(text).map(|it| it.as_str().replace(',', ".")));
    let [old_numbers, new_numbers] = [before, after].map(numbers_in);
    let is_padded_moment = (after.contains(':') || after.matches('-').count() == 2)
        && split_words(before)
            .chain(split_words(after))
            .all(|word| word.len() == 1 || !word.contains(char::is_alphabetic))
        && old_numbers.len() > 1
        && new_numbers.strip_prefix(&old_numbers[..]).is_some_and(|rest| rest.iter().all(|zeros| zeros.is_empty()));
    let is_padded_amount =
        after.contains('.') && before.parse::<f64>().is_ok_and(|it| after.parse().is_ok_and(|new| is_close(it, new)));
    (old_letters == new_letters && !old_letters.is_empty() && old_signs.eq(new_signs))
        || is_padded_moment
        || is_padded_amount
}

/// Each run of digits, without its leading zeros.
fn numbers_in(text: &str) -> Vec<&str> {
    split_words(text).filter(|word| word.starts_with(char::is_numeric)).map(|it| it.trim_start_matches('0')).collect()
}

/// Whether `before` is a bare number, or has digits that somebody has given, and `after` lacks those.
fn loses_digits(before: &str, after: &str, old: &CallValue, conversation: &Conversation) -> bool {
    // A number may change with the words or the unit beside it: "2 hours" as "120 min", or `3万` as 30000.
    let letters = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "").to_lowercase();
    let is_code = before.is_ascii() && !before.contains(' ') && readings(old).iter().all(|it| it.units.is_empty());
    let may_be_converted = !is_code && letters(before) != letters(after);
    // A telephone number keeps its digits behind a country's prefix.
    let [old_digits, new_digits] = [before, after].map(|text| text.replace(|c: char| !c.is_numeric(), ""));
    let is_prefixed = after.starts_with('+') && new_digits.ends_with(old_digits.trim_start_matches('0'));
    let is_given = |digits: &&str| {
        before.parse::<f64>().is_ok() || digits.parse().is_ok_and(|number| conversation.everything.has_number(number))
    };
    let kept = numbers_in(after);
    !may_be_converted && !is_prefixed && numbers_in(before).into_iter().filter(is_given).any(|it| !kept.contains(&it))
}

/// A date or a time of day in a common notation. A time gets the "pm" that the user put after it.
fn in_iso_8601(text: &str, conversation: &Conversation) -> Option<String> {
    let date = DATE_FORMATS.iter().find_map(|format| Date::strptime(format, text).ok().filter(|it| it.year() > 999));
    date.map(|date| date.to_string()).or_else(|| {
        let read = |text: &str| TIME_FORMATS.iter().find_map(|format| Time::strptime(format, text).ok());
        let (time, said) = (read(text)?, plain(text.trim_start_matches('0')));
        let is_pm = conversation.user.after_each(&said).any(|after| after.trim_start().starts_with("pm"));
        let time = is_pm.then(|| read(&format!("{text} pm"))).flatten().unwrap_or(time);
        Some(time.strftime(if time.second() == 0 { "%H:%M" } else { "%H:%M:%S" }).to_string())
    })
}

/// `text` in another case or with other separators, and with the literal text that a pattern starts and ends in.
fn for_patterns(text: &str, argument: &CallValue) -> impl Iterator<Item = String> {
    let joined = ["", "-", "_"].map(|separator| words(text).join(separator));
    let spellings: Vec<String> =
        [text.to_owned()].into_iter().chain(joined).filter(|it| differs_only_in_spelling(text, it)).collect();
    argument.place.keyword("pattern").filter_map(Value::as_str).flat_map(move |pattern| {
        let parts = match regex_syntax::parse(pattern).map(Hir::into_kind) {
            Ok(HirKind::Concat(parts)) => parts,
            _ => Vec::new(),
        };
        let mut parts = parts.iter().filter(|part| !matches!(part.kind(), HirKind::Look(_)));
        let literal = |part: Option<&Hir>| match part.map(Hir::kind) {
            Some(HirKind::Literal(literal)) => String::from_utf8_lossy(&literal.0).into_owned(),
            _ => String::new(),
        };
        // A digit that is added would change a number.
        let [prefix, suffix] = [parts.next(), parts.next_back()]
            .map(literal)
            .map(|it| if it.contains(char::is_numeric) { String::new() } else { it });
        let cased = spellings.iter().flat_map(|it| [it.clone(), it.to_uppercase()]);
        cased.flat_map(|it| [format!("{prefix}{it}{suffix}"), it]).collect::<Vec<_>>()
    })
}

/// The same value in a form that the schema allows, if we can see one. A small model that is shown only a rule repeats
/// itself.
pub(in crate::review) fn in_valid_form(old: &CallValue, arguments: &Node, conversation: &Conversation) -> Option<Node> {
    let text = old.value.text().filter(|text| text.len() <= MAX_BYTES)?;
    let texts = in_iso_8601(text, conversation).into_iter().chain(for_patterns(text, old)).map(Node::String);
    let numbers = readings(old).first().map(|it| with_unit(it, conversation)).into_iter().flat_map(|said| {
        let units = old.units();
        let converted = said.units.iter().flat_map(|own| units.iter().filter_map(|unit| own.convert(said.value, unit)));
        converted.chain([said.value, said.value / 100.0]).collect::<Vec<_>>()
    });
    // Twelve decimals hide the rounding of a float.
    let number = |value: f64| Node::parse(format!("{value:.12}").trim_end_matches('0').trim_end_matches('.')).ok();
    texts.chain(numbers.filter_map(number)).find(|candidate| {
        let mut arguments = arguments.clone();
        arguments.set(&old.pointer, candidate.clone());
        Equivalence::of(old, &CallValue { value: candidate, ..old.clone() }, conversation) == Equivalence::Same
            && old.signature.schema.check(&arguments.to_value()).iter().all(|it| it.pointer != old.pointer)
    })
}
