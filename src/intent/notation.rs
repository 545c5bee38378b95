//! Whether two strings say the same thing in two notations.

use serde_json::Value;

use super::argument::Argument;
use super::moment::{Moments, Time};
use super::sources::Sources;
use crate::lexicon::{keys, mean_the_same, runs, singular, values, words};
use crate::repair::only_reads;
use crate::schema::Types;

/// A longer text is prose or a file, and has no other notation.
const MAX_BYTES: usize = 1024;

/// Whether `new`, the value of `argument`, is `old` in the notation that the schema asks for.
pub(super) fn is_same(old: &str, new: &str, argument: &Argument, sources: &Sources) -> bool {
    if old.len().max(new.len()) > MAX_BYTES || keys::SECRETS.occurs_in(&argument.key) {
        return false;
    }
    let is_listed = argument.place.members().any(|member| member == new);
    let (old_moments, new_moments) = (Moments::of_value(old), Moments::of_value(new));
    if !new_moments.is_empty() {
        // A date for "tomorrow" cannot be checked. It is believed, unless it was only the nearest in a list.
        let is_relative = !is_listed && !old.contains(char::is_numeric);
        return if old_moments.is_empty() { is_relative } else { is_same_moment(&old_moments, &new_moments, sources) };
    }
    if is_listed { is_same_member(old, new, argument) } else { is_same_code(old, new, argument, sources) }
}

fn is_same_moment(old: &Moments, new: &Moments, sources: &Sources) -> bool {
    // The model may have written 6:45 for the user's "6:45 pm".
    let mut said = sources.moments.times.clone();
    said.retain(|said| old.times.iter().any(|time| time.matches_on_dial(*said)));
    let times = if said.is_empty() { &old.times } else { &said };
    let keeps_time = times.is_empty()
        || times.iter().any(|time| new.times.contains(time) || (new.times.is_empty() && *time == Time::MIDNIGHT));
    keeps_time && (old.dates.is_empty() || old.shares_date(new))
}

/// Whether `new` is the one member of the enum that plainly means `old`.
fn is_same_member(old: &str, new: &str, argument: &Argument) -> bool {
    // A sign says something: `-date` sorts the other way.
    if old.starts_with(['-', '!']) != new.starts_with(['-', '!']) {
        return false;
    }
    // "The billing database" is `billing` for `drop_database`.
    let bare: Vec<&str> = old.split_whitespace().filter(|word| !argument.is_named_by(&word.to_lowercase())).collect();
    let means = |member: &&str| {
        let titled =
            argument.place.branches(Types::STRING).filter(|it| it.members().map(Value::as_str).eq([Some(*member)]));
        let titles: Vec<&str> =
            titled.flat_map(|it| it.keyword("title").filter_map(Value::as_str).collect::<Vec<_>>()).collect();
        // A lookup in `files_with_matches` for "files" does no harm, where a drop of `orders_test` for "orders" would.
        let is_part = only_reads(argument.signature.name)
            && words(member).first().is_some_and(|it| singular(it) == singular(old));
        is_part
            || titles
                .iter()
                .chain([member])
                .any(|name| mean_the_same(old, name) || mean_the_same(&bare.join(" "), name))
    };
    let members: indexmap::IndexSet<&str> = argument.place.members().filter_map(Value::as_str).collect();
    members.into_iter().filter(means).eq([new])
}

/// Whether `new` has all the letters and digits of `old`, and adds only what its pattern or the conversation gives.
fn is_same_code(old: &str, new: &str, argument: &Argument, sources: &Sources) -> bool {
    let forms = ["pattern", "format"].map(|keyword| argument.place.keyword(keyword).filter_map(Value::as_str));
    let forms: Vec<&str> = forms.into_iter().flatten().collect();
    // The sign and the decimal point of a number are no punctuation.
    let changes_number = matches!([old, new].map(|it| it.replace(',', ".").parse::<f64>()), [Ok(old), Ok(new)] if old.total_cmp(&new).is_ne());
    if forms.is_empty() || changes_number {
        return false;
    }
    // A count such as the 4 of `{4}`, and a class such as `[0-9]`, give no text.
    let literals: Vec<String> = forms
        .iter()
        .flat_map(|form| form.split(['[', '{', '\\']).enumerate())
        .flat_map(|(index, piece)| {
            runs(if index == 0 {
                piece
            } else {
                piece.split_once([']', '}']).map_or(piece.get(1..).unwrap_or_default(), |it| it.1)
            })
        })
        .collect();
    let is_given = |added: &[String]| {
        let is_path = new.starts_with(['/', '~']) || new.contains(":\\");
        added.iter().all(|run| {
            let is_word = run.contains(char::is_alphabetic);
            literals.contains(run) || values::URL_SCHEMES.has(run) || (is_word && sources.user.contains(run))
        }) || (is_path && old.contains(char::is_alphabetic))
    };
    let (all, new_runs) = (runs(old), runs(new));
    // "Order 5582" is 5582 for `cancel_order`.
    let unlabelled = all.split_first().filter(|(label, _)| old.contains(' ') && argument.is_named_by(label));
    [Some(&all[..]), unlabelled.map(|(_, rest)| rest)].into_iter().flatten().any(|kept| {
        let kept = kept.concat();
        (0..new_runs.len()).any(|start| {
            let mut length = 0;
            let end = new_runs[start..].iter().position(|run| {
                length += run.len();
                length >= kept.len()
            });
            end.map(|end| start + end + 1).is_some_and(|end| {
                new_runs[start..end].concat() == kept && is_given(&new_runs[..start]) && is_given(&new_runs[end..])
            })
        })
    })
}
