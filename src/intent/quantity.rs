//! Numbers as people write them, each with its unit and the words around it.
//!
//! Text that can be read in two ways gives both readings: `1.500` is 1.5 or 1500, and `5m` is minutes, metres or millions.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::regex;
use crate::lexicon::{BELOW, FILLERS, HALF, MINUS, Unit, ZERO, ascii_form, numeral, scale, scale_letter};

/// How many words on each side of a number are kept.
const NEIGHBOURS: usize = 12;
/// No number in words is longer.
const MAX_NUMBER_WORDS: usize = 16;

/// Digits with their separators, a Chinese or Japanese word that we know, a word, or a sign.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"[0-9]+(?:[.,'’_\u{A0}\u{2009}\u{202F}][0-9]+)*|\B\.[0-9]+",
        r"|零下|毫[秒米克升]|分[钟鐘]|小[时時]|[時日週]間|个月|厘米|公[里斤]|[\p{L}--[\u{2E80}-\u{10FFFF}]]+|\S"
    ))
});
static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?<whole>[1-9][0-9]{0,2}(?:[^0-9][0-9]{2,3})*[^0-9][0-9]{3})(?:[.,](?<fraction>[0-9]+))?$")
});

#[derive(Clone, Debug)]
pub(super) struct Quantity {
    pub(super) value: f64,
    pub(super) unit: Option<&'static Unit>,
    /// The words before it and after it, in lower case and the nearest first.
    pub(super) before: Vec<String>,
    pub(super) after: Vec<String>,
    /// The tokens of the number and its unit.
    span: Range<usize>,
}

struct Token<'a> {
    text: &'a str,
    lower: String,
    /// Whether no space stands before it.
    is_joined: bool,
}

impl Token<'_> {
    fn is_digits(&self) -> bool {
        self.text.ends_with(|last: char| last.is_ascii_digit())
    }

    fn is_word(&self) -> bool {
        self.text.starts_with(char::is_alphabetic)
    }
}

struct Tokens<'a>(Vec<Token<'a>>);

impl Quantity {
    pub(super) fn all_in(text: &str) -> Vec<Self> {
        let text: String = text.chars().map(ascii_form).collect();
        Tokens::of(&text).quantities()
    }

    /// The readings of a text that is one quantity and nothing else, such as `5,000` or `90 min`.
    pub(super) fn read(text: &str) -> Vec<Self> {
        let text: String = text.chars().map(ascii_form).collect();
        let tokens = Tokens::of(&text);
        let is_padding = |token: &Token| !token.is_digits() && (!token.is_word() || is_duration_mark(token));
        let mut readings = tokens.quantities();
        readings.retain(|it| tokens.0[..it.span.start].iter().chain(&tokens.0[it.span.end..]).all(is_padding));
        // A wrong reading would be delivered, so `5,000` is not taken for 5. Only `1.500` keeps both of its own.
        let likeliest = readings.first().map_or(0.0, |first| first.value);
        readings.retain(|it| it.is(likeliest) || (text.contains('.') && it.is(likeliest * 1000.0)));
        readings
    }

    /// Whether the number itself is `value`, whatever its unit.
    pub(super) fn is(&self, value: f64) -> bool {
        is_close(self.value, value)
    }

    /// Whether this is `value` of `unit`.
    pub(super) fn equals(&self, value: f64, unit: &Unit) -> bool {
        self.unit.is_some_and(|own| own.equals(self.value, unit, value))
    }
}

/// Equal but for the rounding of a float.
pub(super) fn is_close(one: f64, other: f64) -> bool {
    (one - other).abs() <= one.abs() * 1e-15
}

/// What opens an ISO 8601 duration, as in `PT90M`.
fn is_duration_mark(token: &Token) -> bool {
    matches!(token.text, "P" | "PT")
}

impl<'a> Tokens<'a> {
    fn of(text: &'a str) -> Self {
        let mut end = 0;
        let token = |found: regex::Match<'a>| {
            let is_joined = found.start() > 0 && found.start() == end;
            end = found.end();
            Token { text: found.as_str(), lower: found.as_str().to_lowercase(), is_joined }
        };
        Self(TOKEN.find_iter(text).map(token).collect())
    }

    fn lower(&self, index: usize) -> &str {
        self.0.get(index).map_or("", |token| &token.lower)
    }

    /// The token that touches the one at `index` from the left.
    fn joined_before(&self, index: usize) -> Option<&Token<'a>> {
        self.0.get(index.checked_sub(1)?).filter(|_| self.0[index].is_joined)
    }

    fn after_fillers(&self, index: usize) -> usize {
        (index..index + 3).find(|index| !FILLERS.has(self.lower(*index))).unwrap_or(index)
    }

    fn quantities(&self) -> Vec<Quantity> {
        let mut found = Vec::new();
        for start in (0..self.0.len()).filter(|start| !self.is_inside_name(*start)) {
            for (value, end) in self.numbers_at(start) {
                let (start, value) = self.with_sign(start..end, value);
                self.add_with_units(value, start..end, &mut found);
            }
        }
        add_sums(&mut found, |index| self.after_fillers(index));
        found
    }

    /// Whether these digits belong to a name, as in `utf8` and `A7`, but not in `1h30m`, `PT5M`, `x50` or `USD500`.
    fn is_inside_name(&self, index: usize) -> bool {
        let is_latin = |token: &&Token| token.text.starts_with(|first: char| first.is_ascii_alphabetic());
        self.0[index].text.len() <= 2
            && self.joined_before(index).filter(is_latin).is_some_and(|letters| {
                letters.text != "x"
                    && !is_duration_mark(letters)
                    && !self.joined_before(index - 1).is_some_and(Token::is_digits)
            })
    }

    /// Each number that starts at this token, with the index of the token after it.
    fn numbers_at(&self, start: usize) -> Vec<(f64, usize)> {
        if !self.0[start].is_digits() {
            return Vec::from_iter(self.in_words(None, start));
        }
        let mut numbers: Vec<(f64, usize)> = Vec::new();
        // A plain space parts two numbers as often as it groups the digits of one.
        let is_group =
            |token: &&Token| token.is_digits() && token.text.find(['.', ',']).unwrap_or(token.text.len()) == 3;
        let groups = self.0[start + 1..].iter().take(4).take_while(is_group).count();
        for end in [start + 1 + groups, start + 1].into_iter().skip(usize::from(groups == 0)) {
            let digits: Vec<&str> = self.0[start..end].iter().map(|token| token.text).collect();
            for value in readings(&digits.join(" ")) {
                numbers.extend(self.in_words(Some(value), end));
                numbers.extend(scale_letter(self.lower(end)).map(|factor| (value * factor, end + 1)));
                numbers.extend(self.fraction_at(end).map(|fraction| (value + fraction, end + 3)));
                numbers.push((value, end));
            }
        }
        numbers.extend(self.fraction_at(start).map(|fraction| (fraction, start + 3)));
        numbers
    }

    fn fraction_at(&self, start: usize) -> Option<f64> {
        let [above, below] = [start, start + 2].map(|index| self.lower(index).parse::<u8>().ok().map(f64::from));
        (self.lower(start + 1) == "/" && above? < below?).then_some(above? / below?)
    }

    /// A number in words, such as "two hundred and five", or the words that go on from `digits`, as in "2 million".
    fn in_words(&self, digits: Option<f64>, start: usize) -> Option<(f64, usize)> {
        let (mut terms, mut end) = (Vec::from_iter(digits), start);
        for _ in 0..MAX_NUMBER_WORDS {
            let next = if terms.is_empty() { end } else { self.after_fillers(end) };
            let word = self.lower(next);
            let has_room = |value: f64| terms.last().is_none_or(|last| *last >= 10.0 && *last > value);
            if let Some(factor) = scale(word) {
                let smaller: f64 = terms.extract_if(.., |term| *term < factor || digits == Some(*term)).sum();
                terms.push(if smaller > 0.0 { smaller * factor } else { factor });
            } else if let Some(value) =
                numeral(word).filter(|value| has_room(*value) && (digits.is_none() || end > start))
            {
                terms.push(value);
            } else if let Some(tenths) = numeral(self.lower(next + 1)).filter(|_| word == "point" && end > start) {
                return Some((terms.iter().sum::<f64>() + tenths / 10.0, next + 2));
            } else if HALF.has(word) {
                terms.push(0.5);
            } else {
                break;
            }
            end = next + 1;
        }
        (end > start).then(|| (terms.iter().sum(), end))
    }

    /// The start of the number with its sign, and its value.
    fn with_sign(&self, Range { start, end }: Range<usize>, value: f64) -> (usize, f64) {
        let is_sign = |dash: &Token| {
            let ends_word = |token: &Token| token.text.ends_with(|last: char| last.is_ascii_alphanumeric());
            dash.text == "-" && !self.joined_before(start - 1).is_some_and(ends_word)
        };
        let is_after_minus = start > 0 && MINUS.has(self.lower(start - 1));
        let below = self.after_fillers(end);
        if is_after_minus || self.joined_before(start).is_some_and(is_sign) {
            (start - 1, -value)
        } else if BELOW.has(self.lower(below)) && ZERO.has(self.lower(below + 1)) {
            (start, -value)
        } else {
            (start, value)
        }
    }

    fn add_with_units(&self, value: f64, span: Range<usize>, found: &mut Vec<Quantity>) {
        let words = |tokens: &mut dyn Iterator<Item = &Token>| {
            let sentence =
                tokens.take(2 * NEIGHBOURS).take_while(|token| !matches!(token.text, "." | "!" | "?" | "。"));
            sentence.filter(|token| token.is_word()).take(NEIGHBOURS).map(|token| token.lower.clone()).collect()
        };
        let (before, after) = (words(&mut self.0[..span.start].iter().rev()), words(&mut self.0[span.end..].iter()));
        let bare = Quantity { value, unit: None, before, after, span: span.clone() };

        let unit_at = self.after_fillers(span.end);
        let following = self.0.get(unit_at).into_iter().flat_map(|token| Unit::named(token.text));
        let following = following.map(|unit| (unit, span.start..unit_at + 1));
        let currency = self.joined_before(span.start).filter(|token| !token.is_word());
        let leading = currency.into_iter().flat_map(|token| Unit::named(token.text)).map(|unit| (unit, span.clone()));
        let count = found.len();
        found.extend(following.chain(leading).map(|(unit, span)| Quantity { unit: Some(unit), span, ..bare.clone() }));
        if found.len() == count {
            found.push(bare);
        }
    }
}

/// The values that digits with separators can have, the likeliest first.
fn readings(digits: &str) -> Vec<f64> {
    let grouped = GROUPED.captures(digits).and_then(|parts| {
        let whole: String = parts["whole"].chars().filter(char::is_ascii_digit).collect();
        format!("{whole}.{}", parts.name("fraction").map_or("0", |it| it.as_str())).parse().ok()
    });
    // `1,234.567` has two kinds of separator, and the last is the decimal mark.
    let mixed = digits.rsplit_once(['.', ',']).and_then(|(whole, fraction)| {
        let mark = digits[whole.len()..].chars().next()?;
        let is_grouped = !whole.contains(mark) && GROUPED.is_match(whole);
        format!("{}.{fraction}", whole.replace(|it: char| !it.is_ascii_digit(), "")).parse().ok().filter(|_| is_grouped)
    });
    let (with_point, with_comma) = (digits.parse().ok(), digits.replace(',', ".").parse().ok());
    let mut readings: Vec<f64> = [with_point, mixed.or(grouped), with_comma].into_iter().flatten().collect();
    if grouped.is_none() && with_point.is_none() && !digits.contains(' ') {
        // A list or a date, such as `80,443` or `14.03.2027`.
        readings.extend(digits.split(['.', ',']).filter_map(|part| part.parse::<f64>().ok()));
    }
    readings
}

/// Adds "1 hour and 30 minutes" as one quantity, in its smallest unit.
fn add_sums(quantities: &mut Vec<Quantity>, after_fillers: impl Fn(usize) -> usize) {
    const MAX_READINGS: usize = 8;
    for index in (0..quantities.len()).rev() {
        let first = quantities[index].clone();
        let next = quantities[index..]
            .iter()
            .take(2 * MAX_READINGS)
            .filter(|it| it.span.start == after_fillers(first.span.end));
        let sums = next.filter_map(|rest| {
            let value = first.unit?.convert(first.value, rest.unit?).filter(|value| *value > first.value)? + rest.value;
            Some(Quantity {
                value,
                span: first.span.start..rest.span.end,
                before: first.before.clone(),
                ..rest.clone()
            })
        });
        let sums: Vec<Quantity> = sums.collect();
        quantities.splice(index..index, sums);
    }
}
