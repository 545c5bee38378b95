//! Sizes and times, as users write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// A count of bytes. `K`, `KB` and `KiB` all mean 1,024.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Size(pub(super) usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, unit) = split_unit(text);
        let factor: Option<usize> = match unit.as_str() {
            "" | "b" => Some(1),
            "k" | "kb" | "kib" => Some(1 << 10),
            "m" | "mb" | "mib" => Some(1 << 20),
            "g" | "gb" | "gib" => Some(1 << 30),
            _ => None,
        };
        let bytes = factor.and_then(|factor| factor.checked_mul(number.parse().ok()?));
        bytes
            .filter(|bytes| *bytes > 0)
            .map(Self)
            .ok_or("expected a whole number of bytes, KiB, MiB or GiB, such as 16MiB")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_multiple_of(1 << 20) { write!(f, "{}MiB", self.0 >> 20) } else { write!(f, "{}", self.0) }
    }
}

pub(in crate::cli) fn seconds(text: &str) -> Result<Duration, &'static str> {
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
            assert_eq!(text.parse(), Ok(Size(bytes)));
            assert_eq!(Size(bytes).to_string().parse(), Ok(Size(bytes)));
        }
        for text in ["", "0", "-1", "1.5M", "1,000", "4 bits", "99999999999999999G"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn times_are_seconds_unless_they_have_a_unit() {
        for (text, millis) in [("0.5", 500), ("250ms", 250), ("30 s", 30_000), ("5m", 300_000), ("2H", 7_200_000)] {
            assert_eq!(seconds(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "0", "-1", "nan", "inf", "1,5", "200h"] {
            assert!(seconds(text).is_err(), "{text}");
        }
    }
}
