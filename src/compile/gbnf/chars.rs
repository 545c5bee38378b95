//! Characters as a JSON string spells them. A pattern describes the decoded text, and the grammar the encoded one.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::gbnf::{Base, Expr, Grammar};

type CharRanges = Vec<RangeInclusive<char>>;

/// What may stand in a string as itself.
const RAW: [RangeInclusive<char>; 3] = [' '..='!', '#'..='[', ']'..=char::MAX];
/// What may be written as `\u` and four digits. Nothing writes printable ASCII that way unless it is free to.
const FOUR_DIGITS: [RangeInclusive<char>; 3] = ['\0'..='\x1F', '\x7F'..='\u{D7FF}', '\u{E000}'..='\u{FFFF}'];
const SHORT_ESCAPES: [(char, char); 8] =
    [('"', '"'), ('/', '/'), ('\\', '\\'), ('\x08', 'b'), ('\x0C', 'f'), ('\n', 'n'), ('\r', 'r'), ('\t', 't')];
/// A class as ragged as `\p{Letter}` gets `\u` escapes for its first ranges only, which hold the control characters.
const MAX_ESCAPED_RANGES: usize = 16;

/// `text` as it stands between the quotes.
pub(super) fn escaped(text: &str) -> String {
    let mut quoted = serde_json::to_string(text).unwrap_or_default();
    quoted.pop();
    quoted.drain(..quoted.len().min(1));
    quoted
}

/// Remembers the rules for classes, since an automaton uses a few of them many times.
#[derive(Default)]
pub(super) struct Chars {
    classes: HashMap<CharRanges, Expr>,
    code_units: HashMap<CharRanges, Expr>,
}

impl Chars {
    /// One character within `ranges`, which are sorted.
    pub(super) fn class(&mut self, grammar: &mut Grammar, ranges: CharRanges) -> Expr {
        if ranges == ['\0'..=char::MAX] {
            return Base::Char.into();
        }
        let is_plain = |range: &RangeInclusive<char>| {
            *range.start() >= ' ' && *range.end() <= '~' && !['"', '/', '\\'].iter().any(|c| range.contains(c))
        };
        if ranges.iter().all(is_plain) {
            return Expr::class(ranges);
        }
        if let Some(known) = self.classes.get(&ranges) {
            return known.clone();
        }
        let escape = Expr::seq([Expr::literal("\\"), self.escape(grammar, &ranges)]);
        let class = grammar.rule("char", Expr::alt([Expr::class(within(&ranges, &RAW)), escape]));
        self.classes.insert(ranges, class.clone());
        class
    }

    /// What may follow a backslash.
    fn escape(&mut self, grammar: &mut Grammar, ranges: &CharRanges) -> Expr {
        let short = SHORT_ESCAPES.iter().filter(|(c, _)| ranges.iter().any(|range| range.contains(c)));
        let short = Expr::class(short.map(|(_, letter)| *letter..=*letter));
        let pair = ranges.last().is_some_and(|last| *last.start() <= '\u{10000}' && *last.end() == char::MAX);
        let units = within(ranges, &FOUR_DIGITS).take(MAX_ESCAPED_RANGES).collect();
        let units = self.code_units.entry(units).or_insert_with_key(|units| {
            let units: Vec<_> =
                units.iter().map(|range| (u32::from(*range.start()), u32::from(*range.end()))).collect();
            grammar.rule("code", hex_digits(&units, 4))
        });
        let code = Expr::alt([units.clone(), if pair { Base::Astral.into() } else { Expr::never() }]);
        grammar.rule("escape", Expr::alt([short, Expr::seq([Expr::literal("u"), code])]))
    }
}

pub(super) fn within<'a>(
    ranges: &'a CharRanges,
    limits: &'a [RangeInclusive<char>],
) -> impl Iterator<Item = RangeInclusive<char>> {
    let clip = |range: &'a RangeInclusive<char>| {
        limits.iter().map(|limit| *range.start().max(limit.start())..=*range.end().min(limit.end()))
    };
    ranges.iter().flat_map(clip).filter(|range| !range.is_empty())
}

/// The numbers within `ranges`, in `width` hexadecimal digits of either case.
fn hex_digits(ranges: &[(u32, u32)], width: u32) -> Expr {
    if ranges == [(0, (1 << (4 * width)) - 1)] {
        return Expr::from(Base::Hex).times(width.into());
    }
    if ranges.is_empty() || width == 0 {
        return Expr::never();
    }
    let span = 1 << (4 * (width - 1));
    let mut branches: Vec<(Vec<(u32, u32)>, CharRanges)> = Vec::new();
    for (start, digit) in (0..).step_by(span as usize).zip("0123456789abcdef".chars()) {
        let inside = ranges.iter().filter(|(first, last)| *first < start + span && *last >= start);
        let rest: Vec<_> =
            inside.map(|(first, last)| (first.saturating_sub(start), (last - start).min(span - 1))).collect();
        let upper = digit.is_ascii_alphabetic().then(|| digit.to_ascii_uppercase());
        let spellings = upper.into_iter().chain([digit]).map(|c| c..=c);
        match branches.iter_mut().find(|(known, _)| *known == rest) {
            Some((_, digits)) => digits.extend(spellings),
            None => branches.push((rest, spellings.collect())),
        }
    }
    Expr::alt(branches.into_iter().map(|(rest, digits)| Expr::seq([Expr::class(digits), hex_digits(&rest, width - 1)])))
}
