//! The kinds of value that settings take, and how users write them.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use strum::{EnumMessage, VariantArray};

use super::key::{Arity, Key, KeyUsage};
use crate::schema::UnknownKeys;

/// A value that `parse` reads.
pub(super) fn parsed<T: 'static, E: Display>(
    placeholder: &'static str,
    parse: impl Fn(&str) -> Result<T, E> + Send + Sync + 'static,
) -> Key<T> {
    Key::new(KeyUsage { placeholder, ..KeyUsage::default() }, move |text| {
        parse(text.to_str().ok_or("it is not valid UTF-8")?).map_err(|cause| cause.to_string())
    })
}

pub(super) fn text(placeholder: &'static str) -> Key<String> {
    parsed(placeholder, String::from_str)
}

pub(super) fn path(placeholder: &'static str) -> Key<PathBuf> {
    Key::new(KeyUsage { placeholder, is_path: true, ..KeyUsage::default() }, |text| {
        if text.is_empty() { Err("it is empty".to_owned()) } else { Ok(text.into()) }
    })
}

pub(super) fn switch() -> Key<bool> {
    let parse = |text: &str| match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err("expected true or false"),
    };
    parsed("BOOL", parse).with_arity(Arity::Switch).or(false)
}

pub(super) fn number<T>(placeholder: &'static str, range: RangeInclusive<T>) -> Key<T>
where
    T: Display + FromStr<Err: Display> + PartialOrd + Send + Sync + 'static,
{
    parsed(placeholder, T::from_str).try_map(move |number| match number {
        _ if number < *range.start() => Err(format!("{number} is below the least, {}", range.start())),
        _ if number > *range.end() => Err(format!("{number} is above the most, {}", range.end())),
        _ => Ok(number),
    })
}

/// One of some words, each with its help and its value.
pub(super) fn one_of<T: Clone + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, &'static str, T)>,
    old_choices: &'static [(&'static str, &'static str)],
) -> Key<T> {
    let (choices, values): (Vec<_>, Vec<T>) = choices.into_iter().map(|(word, help, it)| ((word, help), it)).unzip();
    let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
    Key::new(KeyUsage { placeholder: "CHOICE", choices, old_choices, ..KeyUsage::default() }, move |text| {
        let renamed = old_choices.iter().find(|(old, _)| text == old).map(|(_, word)| *word);
        let chosen = words.iter().zip(&values).find(|(word, _)| text == **word || renamed == Some(**word));
        chosen.map(|(_, value)| value.clone()).ok_or_else(|| format!("expected one of {}", words.join(", ")))
    })
}

/// A variant of `T`, whose doc comment is its help.
pub(super) fn variant<T>() -> Key<T>
where
    T: Copy + EnumMessage + Into<&'static str> + Send + Sync + VariantArray,
{
    one_of(T::VARIANTS.iter().map(|it| ((*it).into(), it.get_documentation().unwrap_or_default(), *it)), &[])
}

/// It is no [`variant`], since that would put strum's traits into the library's interface.
pub(crate) fn unknown_keys() -> Key<UnknownKeys> {
    let choices = [
        (
            "reject",
            "An object that lists its properties takes no others, unless its schema says so",
            UnknownKeys::Reject,
        ),
        ("allow", "Such an object is open, as the specification has it", UnknownKeys::Allow),
    ];
    one_of(choices, &[]).or("reject")
}

/// A count of bytes. `K`, `KB` and `KiB` all mean 1,024.
pub(super) fn size(default: usize) -> Key<usize> {
    let parse = |text: &str| {
        let (number, unit) = split_unit(text);
        let factor: Option<usize> = match unit.as_str() {
            "" | "b" => Some(1),
            "k" | "kb" | "kib" => Some(1 << 10),
            "m" | "mb" | "mib" => Some(1 << 20),
            "g" | "gb" | "gib" => Some(1 << 30),
            _ => None,
        };
        let bytes = factor.and_then(|factor| factor.checked_mul(number.parse().ok()?));
        bytes.filter(|bytes| *bytes > 0).ok_or("expected a whole number of bytes, KiB, MiB or GiB, such as 16MiB")
    };
    let key = parsed("SIZE", parse);
    if default.is_multiple_of(1 << 20) { key.or(format_args!("{}MiB", default >> 20)) } else { key.or(default) }
}

pub(super) fn seconds() -> Key<Duration> {
    parsed("SECONDS", duration)
}

/// Seconds, unless `text` has a unit.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    const WEEK: f64 = 7.0 * 86_400.0;
    let (number, unit) = split_unit(text);
    let factor = match unit.as_str() {
        "ms" => Some(0.001),
        "" | "s" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    };
    let seconds = factor.and_then(|factor| Some(factor * number.parse::<f64>().ok()?));
    let seconds = seconds.filter(|seconds| (0.001..=WEEK).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, or a time such as 5m or 2h, from 1ms to 168h")
}

fn split_unit(text: &str) -> (&str, String) {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    (number.trim(), unit.trim().to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_unit_and_print_back() {
        for (text, bytes) in [("300", 300), ("2k", 2048), ("16 MB", 16 << 20), ("1GiB", 1 << 30)] {
            assert_eq!(size(bytes).parse(text), Ok(bytes));
            assert_eq!(size(bytes).value(&crate::config::Layer::default()), Ok(bytes));
        }
        for text in ["", "0", "-1", "1.5M", "1,000", "4 bits", "99999999999999999G"] {
            assert!(size(1).parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_are_seconds_unless_they_have_a_unit() {
        for (text, millis) in [("0.5", 500), ("250ms", 250), ("30 s", 30_000), ("5m", 300_000), ("2H", 7_200_000)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "0", "-1", "nan", "inf", "1,5", "200h"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
