//! Whose value it is: the user's, or one that the model chose by itself.

use super::MAX_VALUES;
use super::argument::Argument;
use super::moment::Moments;
use super::quantity::Quantity;
use super::sources::Sources;
use crate::json::Node;
use crate::lexicon::{Dimension, Unit, WordList, Words, cues, keys, mean_the_same, runs, singular, tools, words};
use crate::repair::{changes_things, is_agents_tool, only_reads};

/// The length from which a phrase is not in a pasted text by chance.
const MIN_QUOTED_WORDS: usize = 5;
/// A number with fewer digits is a count as often as an identifier.
const MIN_SERIAL_DIGITS: usize = 3;
/// A code, a date or a quantity is no longer than this.
const MAX_CODE_BYTES: usize = 48;

/// Whether the value of `argument` is the user's.
pub(super) fn is_users(argument: &Argument, sources: &Sources) -> bool {
    if is_agents_tool(argument.signature.name) {
        // A task is full of words such as "new" and "read" that are not meant for the agent's tools. A path is.
        let is_path = |text: &str| text.contains(['/', '\\', '.']) && !text.contains(char::is_whitespace);
        return argument.value.as_str().is_none_or(is_path) && user_wrote(argument, sources);
    }
    user_wrote(argument, sources) || is_identifier_from_a_tool(argument, sources)
}

/// Whether a value that breaks a rule most likely renders words that we cannot read, as 5000 does "fünftausend".
/// A model that has the choice mostly keeps to the rules, and a user seldom leaves it what an action depends on.
pub(super) fn is_translated(argument: &Argument, sources: &Sources) -> bool {
    let is_date = argument.value.as_str().is_some_and(|text| !Moments::of_value(text).is_empty());
    let is_fact = is_date || argument.place.members().next().is_some() || argument.number().is_some_and(|it| it != 0.0);
    let tool = argument.signature.name;
    let is_vital = argument.is_required && argument.signature.is_tool() && !only_reads(tool) && !is_agents_tool(tool);
    let has_no_other_source = || sources.files.text().trim().is_empty() && !argument.is_in(&sources.everything);
    sources.is_foreign && is_fact && is_vital && Paging::of(argument).is_none() && has_no_other_source()
}

/// Whether the value stands in the user's own text, in any notation.
pub(super) fn user_wrote(argument: &Argument, sources: &Sources) -> bool {
    let is_said_hour = |hour: &str| sources.moments.shares_time(&Moments::of_value(&format!("{hour}:00")));
    match argument.value {
        Node::String(text) if Paging::of(argument).is_none() && user_wrote_text(text, argument, sources) => true,
        Node::Number(hour) if argument.key == "hour" && is_said_hour(hour) => true,
        Node::String(_) | Node::Number(_) => !mentions(argument, sources).is_empty(),
        _ => false,
    }
}

/// The quantities in the user's text that the value is, or is a plain conversion of.
pub(super) fn mentions<'a>(argument: &Argument, sources: &'a Sources) -> Vec<&'a Quantity> {
    let written: Vec<(f64, Vec<&Unit>)> = match argument.value {
        Node::String(text) if text.len() <= MAX_CODE_BYTES => {
            Quantity::read(text).into_iter().map(|it| (it.value, Vec::from_iter(it.unit))).collect()
        }
        _ => Vec::from_iter(argument.number().map(|value| (value, argument.units()))),
    };
    let paging = Paging::of(argument);
    let is_mention = |said: &&Quantity| {
        written.iter().any(|(value, units)| said.is(*value) || is_conversion(said, *value, units))
            && paging.is_none_or(|paging| paging.is_spoken_of(said, argument, sources))
    };
    sources.quantities.iter().filter(is_mention).collect()
}

/// Whether `value` is `said` in one of `units`, or in any unit if none of them has the right dimension.
fn is_conversion(said: &Quantity, value: f64, units: &[&Unit]) -> bool {
    let Some(dimension) = said.unit.map(|unit| unit.dimension) else { return false };
    let is_known = units.iter().any(|unit| unit.dimension == dimension);
    let mut candidates =
        Unit::of_dimension(dimension).filter(|it| !is_known || units.iter().any(|unit| std::ptr::eq(*unit, *it)));
    (dimension == Dimension::Ratio && said.is(value * 100.0)) || candidates.any(|unit| said.equals(value, unit))
}

fn user_wrote_text(text: &str, argument: &Argument, sources: &Sources) -> bool {
    let said = &sources.user;
    // The model may have made an address of a name, or one string of a list.
    let name = text.split_once('@').filter(|_| !text.contains(' ')).map_or(text, |(name, _)| name);
    if said.contains(text) || said.contains(name) || text.split(',').take(MAX_VALUES).all(|item| said.contains(item)) {
        return true;
    }
    let is_short = text.len() <= MAX_CODE_BYTES;
    let is_prose = Words::of(text).iter().count() >= MIN_QUOTED_WORDS;
    let moments = if is_short { Moments::of_value(text) } else { Moments::default() };
    if !moments.is_empty() && (!is_prose || argument.place.keyword("maxLength").next().is_none()) {
        return sources.moments.shares_date(&moments) || sources.moments.shares_time(&moments);
    }
    if is_prose || !is_short {
        // The model may have mended the user's punctuation.
        return sources.pasted.contains(text)
            || (is_prose && runs(said.text()).concat().contains(&runs(text).concat()));
    }
    let is_emoji = !text.is_ascii() && !text.contains(char::is_alphanumeric);
    (is_emoji && said.text().contains(text))
        || said.contains(&argument.gist(text))
        || user_wrote_digits_of(text, sources)
        || user_wrote_synonym_of(text, sources)
}

/// Whether the user wrote the digits of `code`: 558213 for `ORD-558213`, or 030 123456 for `+4930123456`.
fn user_wrote_digits_of(code: &str, sources: &Sources) -> bool {
    /// A telephone number is written in no more groups than this.
    const MAX_GROUPS: usize = 6;
    let is_digits = |run: &String| run.starts_with(|first: char| first.is_ascii_digit());
    let (digits, letters): (Vec<String>, Vec<String>) = runs(code).into_iter().partition(is_digits);
    let digits = digits.concat();
    let is_code = |said: &str| {
        let said = said.trim_start_matches('0');
        // A long number may have gained a country's prefix.
        digits.trim_start_matches('0') == said || (said.len() > 2 * MIN_SERIAL_DIGITS && digits.ends_with(said))
    };
    letters.len() <= 2 && digits.len() >= MIN_SERIAL_DIGITS && {
        let said = runs(sources.user.text());
        let mut rows = (1..=MAX_GROUPS).flat_map(|length| said.windows(length));
        rows.any(|row| row.iter().all(is_digits) && is_code(&row.concat()))
    }
}

/// Whether the user wrote what `code` stands for, as "yen" for `JPY`. Short words, such as "in", never count.
fn user_wrote_synonym_of(code: &str, sources: &Sources) -> bool {
    let said: Vec<&str> = sources.user.words().iter().collect();
    let phrases: indexmap::IndexSet<String> = said.windows(1).chain(said.windows(2)).map(|it| it.join(" ")).collect();
    // A word of the model's own, such as "done", is not the user's for meaning the same as one of the user's.
    let is_code = code.len() <= 3 || !code.contains(char::is_lowercase);
    let is_same = |phrase: &String| (is_code || sources.is_foreign) && phrase.len() > 2 && mean_the_same(code, phrase);
    phrases.iter().any(|phrase| is_same(phrase) || singular(phrase) == code.to_lowercase())
}

/// Whether the value is an identifier that a tool returned. No other value counts, since any word is in some file.
fn is_identifier_from_a_tool(argument: &Argument, sources: &Sources) -> bool {
    let (Node::String(text) | Node::Number(text)) = argument.value else { return false };
    let is_serial = text.chars().filter(char::is_ascii_digit).count() >= MIN_SERIAL_DIGITS;
    let is_number = text.parse::<f64>().is_ok();
    // `drop_database(database)` names its subject as plainly as `name` would.
    let is_subject =
        |word: &str| !is_number && words(argument.signature.name).iter().skip(1).any(|it| singular(it) == word);
    let names_a_thing = argument.key_words().last().is_some_and(|word| keys::IDENTIFIERS.has(word) || is_subject(word));
    if !names_a_thing || text.contains(char::is_whitespace) || keys::PAGING.occurs_in(&argument.key) {
        return false;
    }
    let is_in_a_file = is_serial && !is_number && sources.files.contains(text);
    is_in_a_file || ((is_serial || !is_number) && sources.results.contains(text))
}

/// An argument that models fill in by themselves, with numbers that a user may have said about something else.
#[derive(Clone, Copy)]
enum Paging {
    Page,
    Timeout,
}

impl Paging {
    fn of(argument: &Argument) -> Option<Self> {
        let (key, tool) = (argument.key_words(), argument.signature.name);
        // The limit of `raise_limit` is what the call is about.
        let is_in = |list: WordList, word: &String| list.has(word) && !words(tool).contains(word);
        let is_number =
            argument.value.as_str().is_none_or(|it| it.len() <= MAX_CODE_BYTES && !Quantity::read(it).is_empty());
        if is_number && key.iter().any(|word| is_in(keys::TIMEOUTS, word)) {
            return Some(Self::Timeout);
        }
        let is_page = if only_reads(tool) {
            key.iter().any(|word| is_in(keys::PAGING, word))
        } else {
            // The tool may be a lookup or not, so only a plain case counts: `limit`, but not `limit_price`.
            let may_look_up = argument.signature.is_tool() && !changes_things(tool);
            may_look_up && is_number && !argument.is_required && key.last().is_some_and(|it| is_in(keys::PAGING, it))
        };
        (is_page || (is_number && is_agents_tool(tool))).then_some(Self::Page)
    }

    fn is_spoken_of(self, said: &Quantity, argument: &Argument, sources: &Sources) -> bool {
        // A limit in an agent's task is one in the code, unless its sentence says to read or to run something.
        let is_order = |word: &String| tools::READS.has(word) || tools::RUNS.has(word);
        let is_ordered = sources.is_foreign || said.before.iter().chain(&said.after).any(is_order);
        if is_agents_tool(argument.signature.name) && !is_ordered {
            return false;
        }
        let key = argument.key_words();
        let has = |neighbours: &[String], reach: usize, cues: WordList| {
            let mut near = neighbours.iter().take(reach);
            near.any(|word| cues.has(word) || cues.has(&singular(word)) || key.contains(&singular(word)))
        };
        match self {
            Self::Timeout => has(&said.before, 6, cues::AROUND_A_TIMEOUT) || has(&said.after, 3, keys::TIMEOUTS),
            Self::Page => {
                // "500 orders" for `list_orders`.
                let counts_results =
                    |word: &String| word.ends_with('s') && words(argument.signature.name).contains(word);
                has(&said.before, 2, cues::BEFORE_A_PAGE_SIZE)
                    || has(&said.after, 2, cues::AFTER_A_PAGE_SIZE)
                    || said.after.iter().take(3).any(counts_results)
            }
        }
    }
}
