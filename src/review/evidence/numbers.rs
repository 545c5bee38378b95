//! Numbers as people write them, each with the unit beside it. Their sign is left out.
//!
//! Text that can be read in two ways gives both readings: `1.500` is 1.5 or 1500.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use text2num::{Language, get_interpreter_for, replace_numbers_in_text};

use super::Unit;
use crate::text::lexicon::regex;

/// Digits with their separators, and what may be their unit on either side. "2 million" comes as `2 1000000`.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?<currency>[$€£])?(?<digits>[0-9]{1,3}(?: [0-9]{3})+(?-u:\b)|[0-9]+(?:[.,'’][0-9]+)*(?:[eE][-+]?[0-9]+)?)",
        r"(?: (?<scale>100+)(?-u:\b))?[ -]?(?:°|degrees? )? ?(?<unit>[A-Za-z]\p{L}*|[%$€£])?"
    ))
});
static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?<whole>[1-9][0-9]{0,2}(?:[^0-9][0-9]{2,3})*[^0-9][0-9]{3})(?:[.,](?<fraction>[0-9]+))?$")
});
static HAN_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:[0-9]+(?:\.[0-9]+)?)?[零一二两三四五六七八九十百千万亿億]+"));

#[derive(Clone, Debug)]
pub(in crate::review) struct Quantity {
    pub(in crate::review) value: f64,
    /// Empty if there is none that we know.
    pub(in crate::review) units: Vec<&'static Unit>,
}

impl Quantity {
    /// The numbers that are written in digits or in words.
    pub(super) fn all_in(text: &str) -> Vec<Self> {
        static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
            ["en", "de", "fr", "es", "it", "pt", "nl"].into_iter().filter_map(get_interpreter_for).collect()
        });
        let in_han = HAN_NUMBER.replace_all(text, |number: &Captures| format!(" {} ", han_value(&number[0])));
        let mut versions = vec![text.to_owned(), in_han.into_owned()];
        versions.extend(LANGUAGES.iter().map(|language| replace_numbers_in_text(text, language, 0.0)));
        versions.sort_unstable();
        versions.dedup();
        versions.iter().flat_map(|text| NUMBER.captures_iter(text)).flat_map(|parts| Self::of(&parts)).collect()
    }

    /// The readings of a text that is one quantity and nothing else, such as `5,000` or `90 min`, the likeliest first.
    pub(in crate::review) fn read(text: &str) -> Vec<Self> {
        let (text, sign) = text.trim().strip_prefix(['-', '−']).map_or((text.trim(), 1.0), |rest| (rest, -1.0));
        let whole = NUMBER.captures(text).filter(|parts| parts.get_match().len() == text.len());
        let Some(parts) = whole.filter(|parts| !readings(&parts["digits"]).is_empty()) else { return Vec::new() };
        let mut quantities = Self::of(&parts);
        // A wrong reading would be delivered, so `5,000` is not taken for 5. Only `1.500` keeps both of its own.
        quantities.truncate(if parts["digits"].contains('.') { readings(&parts["digits"]).len().min(2) } else { 1 });
        quantities.into_iter().map(|it| Self { value: sign * it.value, ..it }).collect()
    }

    fn of(parts: &Captures) -> Vec<Self> {
        let (digits, unit) = (&parts["digits"], parts.name("unit").or(parts.name("currency")).map(|it| it.as_str()));
        let units = |name: Option<&str>| -> Vec<_> { name.into_iter().flat_map(Unit::named).collect() };
        let currency = units(parts.name("currency").map(|it| it.as_str()));
        let units = if currency.is_empty() { units(unit) } else { currency };
        let scale = parts.name("scale").and_then(|it| it.as_str().parse::<f64>().ok());
        let factor = scale.or(matches!(unit, Some("k" | "K")).then_some(1000.0));
        let scaled = factor.into_iter().flat_map(|factor| readings(digits).into_iter().map(move |it| it * factor));
        // The parts of a list or of a date, such as `80,443` or `14.03.2027`, are numbers too.
        let is_decimal = digits.parse::<f64>().is_ok();
        let pieces = digits.split([' ', ',', '.']).filter(|_| !is_decimal).filter_map(|piece| piece.parse().ok());
        let values = scaled.chain(readings(digits)).chain(scale).chain(pieces);
        values.map(|value| Self { value, units: units.clone() }).collect()
    }

    /// Whether the number itself is `value`, whatever its unit.
    pub(in crate::review) fn is(&self, value: f64) -> bool {
        is_close(self.value, value)
    }

    /// Whether this is `value` in one of `units`.
    pub(in crate::review) fn equals(&self, value: f64, units: &[&Unit]) -> bool {
        self.units.iter().any(|own| units.iter().any(|unit| own.equals(self.value, unit, value)))
    }
}

/// The numbers that are written in digits. This is for long text, where words would take too long.
pub(super) fn in_digits(text: &str) -> Vec<f64> {
    let runs = text.split(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | ','));
    let runs = runs.map(|run| run.trim_matches(['.', ','])).filter(|run| !run.is_empty());
    let pieces = |run| str::split(run, ['.', ',']).filter_map(|piece| piece.parse().ok());
    runs.flat_map(|run| readings(run).into_iter().chain(pieces(run))).collect()
}

/// Equal but for the rounding of a float.
pub(in crate::review) fn is_close(one: f64, other: f64) -> bool {
    (one - other).abs() <= one.abs() * 1e-15
}

/// The values that digits with separators can have, the likeliest first.
fn readings(digits: &str) -> Vec<f64> {
    let plain = digits.parse().ok();
    if !digits.contains([' ', '.', ',', '\'', '’']) {
        return Vec::from_iter(plain);
    }
    let grouped = GROUPED.captures(digits).and_then(|parts| {
        let whole: String = parts["whole"].chars().filter(char::is_ascii_digit).collect();
        format!("{whole}.{}", parts.name("fraction").map_or("0", |it| it.as_str())).parse().ok()
    });
    let with_comma = digits.replace(',', ".").parse().ok().filter(|_| plain.is_none());
    [plain, grouped, with_comma].into_iter().flatten().collect()
}

/// The value of Chinese or Japanese numerals, which may follow digits: `五千`, `3万`.
fn han_value(text: &str) -> f64 {
    let numerals = text.trim_start_matches(|c: char| c.is_ascii());
    let (mut total, mut section, mut digit) = (0.0, 0.0, text[..text.len() - numerals.len()].parse::<f64>().ok());
    for numeral in numerals.chars().map(|numeral| if numeral == '两' { '二' } else { numeral }) {
        let position = |all: &str| (0_i32..).zip(all.chars()).find(|(_, it)| *it == numeral).map(|(index, _)| index);
        if let Some(value) = position("零一二三四五六七八九") {
            digit = Some(value.into());
        } else if let Some(power) = position("十百千") {
            section += digit.take().unwrap_or(1.0) * 10_f64.powi(power + 1);
        } else {
            let count = std::mem::take(&mut section) + digit.take().unwrap_or(0.0);
            total += if count > 0.0 { count } else { 1.0 } * if numeral == '万' { 1e4 } else { 1e8 };
        }
    }
    total + section + digit.unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_numbers_in_any_notation() {
        for (text, value) in [
            ("Send 5,000.", 5000.0),
            ("5 000 kr", 5000.0),
            ("1.500 Euro", 1500.0),
            ("2,5 kg", 2.5),
            ("$1,234.50", 1234.5),
            ("about 5k", 5000.0),
            ("2 million", 2e6),
            ("ports 80,443", 443.0),
            ("ninety dollars", 90.0),
            ("fünftausend Euro", 5000.0),
            ("pour douze", 12.0),
            ("转五千欧元", 5000.0),
            ("一百五十", 150.0),
            ("3万円", 30_000.0),
        ] {
            assert!(Quantity::all_in(text).iter().any(|it| it.is(value)), "{text}");
        }
    }

    #[test]
    fn a_value_has_only_its_likely_readings() {
        let values = |text| Quantity::read(text).iter().map(|it| it.value.to_string()).collect::<Vec<_>>().join(" ");
        for (text, readings) in
            [("5,000", "5000"), ("1.500", "1.5 1500"), ("-8 °C", "-8"), ("£20", "20"), ("7:15", ""), ("1.2.3", "")]
        {
            assert_eq!(values(text), readings, "{text}");
        }
    }
}
