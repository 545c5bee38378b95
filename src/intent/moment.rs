//! Dates and times of day, in whatever notation. No calendar is applied: 30 February is read as it stands.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::quantity::Quantity;
use super::regex;
use crate::lexicon::{LATE_IN_THE_DAY, ascii_form, month, numeral, runs, zone};

static YEAR_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?:(?<year>[0-9]{4}) ?[-/.年년] ?(?<month>[0-9]{1,2}) ?[-/.月월]|(?<only>[0-9]{1,2})月) ?(?<day>[0-9]{1,2})",
    )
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
        r" ?(?:(?<half>[ap])\.?m\b|(?<clock>uhr\b|o'clock\b)|(?<late>tonight|in the (?:afternoon|evening)))?"
    ))
});
static ZONE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:[+-](?:0[0-9]|1[0-4]):?[0-9]{2}|[a-z]+)$"));

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
struct Date {
    year: Option<u32>,
    month: u32,
    day: u32,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
struct Time {
    hour: u32,
    minute: u32,
    second: u32,
}

/// Every reading of the dates and times in a text. `03/05/2027` has two.
#[derive(Debug, Default)]
pub(super) struct Moments {
    dates: Vec<Date>,
    times: Vec<Time>,
    /// The offset from UTC as `hhmm`, if a single value names one.
    zone: Option<i32>,
}

impl Date {
    /// Whether the two are the same day. One of them may leave out the year.
    fn matches(self, other: Self) -> bool {
        (self.month, self.day) == (other.month, other.day) && self.year.zip(other.year).is_none_or(|(a, b)| a == b)
    }
}

impl Time {
    const MIDNIGHT: Self = Self { hour: 0, minute: 0, second: 0 };

    /// Whether the two look the same on a clock face.
    fn matches_on_dial(self, other: Self) -> bool {
        self == other || (self.hour.max(other.hour) < 24 && Self { hour: (self.hour + 12) % 24, ..self } == other)
    }
}

impl Moments {
    pub(super) fn all_in(text: &str) -> Self {
        let text = text.chars().map(ascii_form).collect::<String>().to_lowercase();
        Self { dates: dates(&text), times: times(&text), zone: None }
    }

    /// The dates and times of one value. A second time in it is the offset of a time zone, and is left out.
    pub(super) fn of_value(text: &str) -> Self {
        let mut moments = Self::all_in(text);
        if let Some(&first) = moments.times.first() {
            moments.times.retain(|time| time.matches_on_dial(first));
            let ending = ZONE.find(&text.to_lowercase()).map(|it| it.as_str().replace(':', ""));
            moments.zone = ending.and_then(|it| it.parse().ok().or_else(|| zone(&it)));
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

    /// Whether `new` has the dates and the time of this value. `said` are the user's.
    pub(super) fn are_kept_by(&self, new: &Self, said: &Self) -> bool {
        // The model may have written 6:45 for the user's "6:45 pm".
        let mut meant = said.times.clone();
        meant.retain(|said| self.times.iter().any(|time| time.matches_on_dial(*said)));
        let times = if meant.is_empty() { &self.times } else { &meant };
        let shift = new.zone.zip(self.zone).map_or(0, |(new, old)| new - old);
        let in_new_zone = |time: &Time| Some(Time { hour: time.hour.checked_add_signed(shift / 100)?, ..*time });
        let is_kept = |time: Time| new.times.contains(&time) || (new.times.is_empty() && time == Time::MIDNIGHT);
        let keeps_time = times.is_empty() || (shift % 100 == 0 && times.iter().filter_map(in_new_zone).any(is_kept));
        // The two readings of `03/05/2027` are one date, and a range is two.
        let is_range = self.dates.windows(2).any(|pair| pair[0].month != pair[1].day && !pair[0].matches(pair[1]));
        let keeps_date = self.dates.is_empty() || (self.shares_date(new) && !is_range);
        keeps_time && keeps_date
    }

    /// Whether this value can be what `text` means, which we cannot read as a date or a time: "tomorrow", "18.45".
    pub(super) fn may_render(&self, text: &str) -> bool {
        let dates = self.dates.iter().flat_map(|date| [date.year.unwrap_or(0), date.month, date.day]);
        let times = self.times.iter().flat_map(|time| [time.hour, time.hour % 12, time.minute]);
        let fields: Vec<f64> = dates.chain(times).map(f64::from).collect();
        let is_kept = |run: &String| {
            let number = run.parse::<u32>().ok().or_else(|| month(run)).map(f64::from).or_else(|| numeral(run));
            number.is_none_or(|number| fields.contains(&number))
        };
        // The 3 of "in 3 days" is no part of the date.
        let is_distance = !self.dates.is_empty() && Quantity::all_in(text).iter().any(|it| it.unit.is_some());
        let is_modern = self.dates.iter().filter_map(|date| date.year).all(|year| (1900..2100).contains(&year));
        is_modern && (is_distance || runs(text).iter().all(is_kept))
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
        // Nobody who writes a date with dots puts the month first.
        let month_first = date(&parts, first, second).filter(|_| !parts[0].contains('.'));
        dates.extend(month_first.into_iter().chain(date(&parts, second, first)));
    }
    let named = DAY_FIRST.captures_iter(text).chain(MONTH_FIRST.captures_iter(text));
    dates.extend(named.filter_map(|parts| date(&parts, month(&parts["month"]), number(&parts, "day"))));
    dates
}

fn times(text: &str) -> Vec<Time> {
    let is_late = runs(text).iter().any(|word| LATE_IN_THE_DAY.has(word))
        || ["下午", "午後", "晚"].iter().any(|it| text.contains(it));
    let mut times = Vec::new();
    for parts in TIME.captures_iter(text) {
        let part = |name| parts.name(name).map(|it| it.as_str());
        let [minute, second] = ["minute", "second"].map(|name| number(&parts, name).unwrap_or(0));
        let at = |hour| Time { hour, minute, second };
        // `6.45` and `6` are times only before "pm" or the like.
        let is_marked = part("clock").is_some()
            || matches!((part("mark"), part("minute")), (Some(":"), Some(_)) | (Some("h" | "点" | "時"), _));
        match (number(&parts, "hour"), part("half").or(part("late").map(|_| "p"))) {
            (None, _) => times.extend(part("noon").map(|_| at(12)).or(part("midnight").map(|_| at(0)))),
            (Some(hour @ 1..=12), Some(half)) => times.push(at(hour % 12 + if half == "p" { 12 } else { 0 })),
            (Some(hour @ 1..12), None) if is_marked && is_late => times.extend([at(hour + 12), at(hour)]),
            (Some(hour), half) if is_marked || half.is_some() => times.push(at(hour)),
            (Some(_), _) => {}
        }
    }
    times
}
