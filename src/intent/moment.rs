//! Dates and times of day, in whatever notation. No calendar is applied: 30 February is read as it stands.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::regex;
use crate::lexicon::{LATE_IN_THE_DAY, ascii_form, month, runs};

static YEAR_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?:(?<year>[0-9]{4}) ?[-/.年] ?(?<month>[0-9]{1,2}) ?[-/.月]|(?<only>[0-9]{1,2})月) ?(?<day>[0-9]{1,2})")
});
static YEAR_LAST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\b(?<first>[0-9]{1,2})(?:[-/.](?<second>[0-9]{1,2})[-/.](?<year>[0-9]{4}|[0-9]{2})|/(?<last>[0-9]{1,2}))\b")
});
static DAY_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(?<day>[0-9]{1,2})(?:st|nd|rd|th|er|\.)?[ -](?:of |de )?(?<month>\p{L}+)(?:[.,]?[ -](?:de )?(?<year>[0-9]{4}))?",
    )
});
static MONTH_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?<month>\p{L}+)\.? (?:the )?(?<day>[0-9]{1,2})(?:st|nd|rd|th)?\b(?:,? (?<year>[0-9]{4}))?")
});
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?<noon>\bnoon\b|\bmidday\b)|(?<midnight>\bmidnight\b)",
        r"|(?<hour>[0-9]+)(?:(?<mark>[:.h点時])(?<minute>[0-9]{2})?(?::(?<second>[0-9]{2}))?)?",
        r" ?(?:(?<half>[ap])\.?m\b|(?<clock>uhr\b|o'clock\b))?"
    ))
});

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Date {
    year: Option<u32>,
    month: u32,
    day: u32,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Time {
    hour: u32,
    minute: u32,
    second: u32,
}

/// Every reading of the dates and times in a text. `03/05/2027` has two.
#[derive(Debug, Default)]
pub(super) struct Moments {
    pub(super) dates: Vec<Date>,
    pub(super) times: Vec<Time>,
}

impl Date {
    /// Whether the two are the same day. One of them may leave out the year.
    pub(super) fn matches(self, other: Self) -> bool {
        (self.month, self.day) == (other.month, other.day) && self.year.zip(other.year).is_none_or(|(a, b)| a == b)
    }
}

impl Time {
    pub(super) const MIDNIGHT: Self = Self { hour: 0, minute: 0, second: 0 };

    /// Whether the two look the same on a clock face.
    pub(super) fn matches_on_dial(self, other: Self) -> bool {
        self == other || (self.hour.max(other.hour) < 24 && Self { hour: (self.hour + 12) % 24, ..self } == other)
    }
}

impl Moments {
    pub(super) fn all_in(text: &str) -> Self {
        let text = text.chars().map(ascii_form).collect::<String>().to_lowercase();
        Self { dates: dates(&text), times: times(&text) }
    }

    /// The dates and times of one value. A second time in it is the offset of a time zone, and is left out.
    pub(super) fn of_value(text: &str) -> Self {
        let mut moments = Self::all_in(text);
        if let Some(&first) = moments.times.first() {
            moments.times.retain(|time| time.matches_on_dial(first));
        }
        moments
    }

    pub(super) fn is_empty(&self) -> bool {
        self.dates.is_empty() && self.times.is_empty()
    }

    /// The date or the times of one value. A date with two readings, or with no year, has no such form.
    pub(super) fn in_iso_8601(&self) -> Vec<String> {
        match (&self.dates[..], &self.times[..]) {
            ([Date { year: Some(year), month, day }], []) => vec![format!("{year:04}-{month:02}-{day:02}")],
            ([], times) => times.iter().map(|Time { hour, minute, .. }| format!("{hour:02}:{minute:02}")).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn shares_date(&self, other: &Self) -> bool {
        self.dates.iter().any(|date| other.dates.iter().any(|theirs| date.matches(*theirs)))
    }

    pub(super) fn shares_time(&self, other: &Self) -> bool {
        self.times.iter().any(|time| other.times.contains(time))
    }
}

fn number(parts: &Captures, name: &str) -> Option<u32> {
    parts.name(name)?.as_str().parse().ok()
}

fn dates(text: &str) -> Vec<Date> {
    let year = |parts: &Captures| number(parts, "year").map(|year| if year < 100 { year + 2000 } else { year });
    let date = |parts: &Captures, month, day| Some(Date { year: year(parts), month: month?, day: day? });
    let mut dates: Vec<Date> = (YEAR_FIRST.captures_iter(text))
        .filter_map(|parts| date(&parts, number(&parts, "month").or(number(&parts, "only")), number(&parts, "day")))
        .collect();
    for parts in YEAR_LAST.captures_iter(&YEAR_FIRST.replace_all(text, " ")) {
        let (first, second) = (number(&parts, "first"), number(&parts, "second").or(number(&parts, "last")));
        dates.extend([date(&parts, first, second), date(&parts, second, first)].into_iter().flatten());
    }
    let named = DAY_FIRST.captures_iter(text).chain(MONTH_FIRST.captures_iter(text));
    dates.extend(named.filter_map(|parts| date(&parts, month(&parts["month"]), number(&parts, "day"))));
    dates
}

fn times(text: &str) -> Vec<Time> {
    let is_late =
        runs(text).iter().any(|word| LATE_IN_THE_DAY.has(word)) || text.contains("下午") || text.contains('晚');
    let mut times = Vec::new();
    for parts in TIME.captures_iter(text) {
        let part = |name| parts.name(name).map(|it| it.as_str());
        let [minute, second] = ["minute", "second"].map(|name| number(&parts, name).unwrap_or(0));
        let at = |hour| Time { hour, minute, second };
        // `6.45` and `6` are times only before "pm" or the like.
        let is_marked = part("clock").is_some()
            || matches!((part("mark"), part("minute")), (Some(":"), Some(_)) | (Some("h" | "点" | "時"), _));
        match (number(&parts, "hour"), part("half")) {
            (None, _) => times.extend(part("noon").map(|_| at(12)).or(part("midnight").map(|_| at(0)))),
            (Some(hour @ 1..=12), Some(half)) => times.push(at(hour % 12 + if half == "p" { 12 } else { 0 })),
            (Some(hour @ 1..12), None) if is_marked && is_late => times.extend([at(hour + 12), at(hour)]),
            (Some(hour), half) if is_marked || half.is_some() => times.push(at(hour)),
            (Some(_), _) => {}
        }
    }
    times
}
