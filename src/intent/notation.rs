//! Whether two strings say the same thing in two notations.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::argument::Argument;
use super::moment::Moments;
use super::quantity::Quantity;
use super::regex;
use super::sources::Sources;
use crate::lexicon::{Dimension, Words, guards, is_code_for, keys, mean_the_same, runs, singular, words};
use crate::repair::only_reads;
use crate::schema::Types;

/// A longer text is prose or a file, and has no other notation.
const MAX_BYTES: usize = 1024;
/// A shorter row of digits is no telephone number.
const MIN_PHONE_DIGITS: usize = 7;

/// Punctuation that is a part of what a code says: a sign, and the points in a number or a version.
static TELLING: LazyLock<Regex> = LazyLock::new(|| regex(r"\+|^-|-$|[0-9]+(?:[.,][0-9]+)+"));
/// The parts of a pattern that give no text: a class, a count and an escape.
static NOT_LITERAL: LazyLock<Regex> = LazyLock::new(|| regex(r"\[[^\]]*\]|\{[^}]*\}|\\."));
static URL_START: LazyLock<Regex> = LazyLock::new(|| regex(r"^https?://(?:www\.)?"));

/// Whether `new`, the value of `argument`, is `old` in the notation that the schema asks for.
pub(super) fn is_same(old: &str, new: &str, argument: &Argument, sources: &Sources) -> bool {
    if old.len().max(new.len()) > MAX_BYTES || keys::SECRETS.occurs_in(&argument.key) {
        return false;
    }
    let is_listed = argument.place.members().any(|member| member == new);
    let has_form = argument.place.keyword("pattern").chain(argument.place.keyword("format")).next().is_some();
    let (old_moments, new_moments) = (Moments::of_value(old), Moments::of_value(new));
    // A sentence says more than the time in it.
    let is_moment = !new_moments.is_empty() && (is_listed || has_form || !new.contains(char::is_alphabetic));
    if is_moment && old_moments.is_empty() {
        // The member of a list may be only the nearest to what was asked for.
        let is_rendered = runs(new).concat() == old || new_moments.may_render(old);
        !is_listed && is_rendered && new_moments.are_kept_by(&new_moments, &sources.moments)
    } else if is_moment {
        old_moments.are_kept_by(&new_moments, &sources.moments)
    } else if is_listed {
        is_same_member(old, new, argument)
    } else {
        let is_rewritten = || is_same_number(old, new) || is_same_code(old, new, argument, sources);
        is_code_for(new, old) || (has_form && (is_rewritten() || is_looked_up(old, new, sources)))
    }
}

/// Whether `new` is the one member of the enum that plainly means `old`.
fn is_same_member(old: &str, new: &str, argument: &Argument) -> bool {
    // A sign says something: `-date` sorts the other way.
    if old.starts_with(['-', '!']) != new.starts_with(['-', '!']) {
        return false;
    }
    let gist = argument.gist(old);
    let means = |member: &&str| {
        let titled = argument.place.branches(Types::STRING).filter(|it| it.members().eq([&Value::from(*member)]));
        let mut names = titled.filter_map(|it| it.keyword("title").find_map(Value::as_str)).chain([*member]);
        // A lookup in `files_with_matches` for "files" does no harm, where a drop of `orders_test` for "orders" would.
        let terms = |text: &str| -> Vec<String> { words(text).iter().map(|word| singular(word)).collect() };
        let is_part = only_reads(argument.signature.name)
            && !guards::NEGATIONS.occurs_in(member)
            && terms(member).windows(terms(old).len().max(1)).any(|part| *part == terms(old));
        // `de-DE` is German.
        let is_locale = member.split_once('-').is_some_and(|(code, land)| land.len() == 2 && is_code_for(code, old));
        is_part || is_locale || names.any(|name| mean_the_same(&gist, &argument.gist(name)) || mean_the_same(old, name))
    };
    let members: indexmap::IndexSet<&str> = argument.place.members().filter_map(Value::as_str).collect();
    members.into_iter().filter(means).eq([new])
}

/// Whether `new` is the amount `old` with other decimals, or the telephone number `old` with its country's prefix.
fn is_same_number(old: &str, new: &str) -> bool {
    if let Some(value) = new.parse().ok().filter(|_| new.contains('.')) {
        let is_amount = |said: &Quantity| said.unit.is_none_or(|unit| unit.dimension == Dimension::Money);
        return Quantity::read(old).first().is_some_and(|said| said.is(value) && is_amount(said));
    }
    let digits = runs(old).concat();
    let local = digits.trim_start_matches('0');
    let prefix = new.strip_prefix('+').and_then(|it| it.strip_suffix(local)).filter(|_| !old.starts_with('+'));
    local.len() >= MIN_PHONE_DIGITS && prefix.is_some_and(|it| it.len() <= 3)
}

/// Whether `new` is an address or a number in the one record of a tool's result that has the name `old`.
fn is_looked_up(old: &str, new: &str, sources: &Sources) -> bool {
    let is_handle = |text: &str| text.contains(|it: char| it == '@' || it.is_ascii_digit());
    let results = sources.results.text();
    let records = results.split(if results.contains('{') { '{' } else { '\n' }).map(Words::of);
    let matches = records.filter(|record| record.contains(old)).map(|record| record.contains(new));
    !is_handle(old) && is_handle(new) && matches.eq([true])
}

/// Whether `new` has all the letters, digits and signs of `old`, and adds only what its pattern or the user gives.
fn is_same_code(old: &str, new: &str, argument: &Argument, sources: &Sources) -> bool {
    if new.starts_with(['/', '~']) || new.contains(":\\") {
        let rooted = |path: &str| format!("/{}", path.replace('\\', "/").trim_start_matches("./").trim_matches('/'));
        return rooted(new).ends_with(&rooted(old)) && old.contains(char::is_alphabetic);
    }
    let patterns = argument.place.keyword("pattern").filter_map(Value::as_str);
    let literals: String = patterns.flat_map(|pattern| runs(&NOT_LITERAL.replace_all(pattern, " "))).collect();
    let is_word = |text: &str| text.contains(char::is_alphabetic);
    let is_given = |added: &str| literals.contains(added) || (is_word(added) && sources.user.contains(added));
    // Zeros pad the number after a prefix, as in `ORD-005582`. Before a PIN they would change it.
    let is_prefix = |added: &str| is_given(added) || (is_word(added) && is_given(added.trim_end_matches('0')));
    let bare = |code: &str| runs(&URL_START.replace(code, "")).concat();
    let is_kept = |old: &str| bare(new).split_once(&bare(old)).is_some_and(|(a, b)| is_prefix(a) && is_given(b));
    let [old_signs, new_signs] = [old, new].map(|code| TELLING.find_iter(code).map(|it| it.as_str().replace(',', ".")));
    old_signs.eq(new_signs) && !bare(old).is_empty() && (is_kept(old) || is_kept(&argument.gist(old)))
}
