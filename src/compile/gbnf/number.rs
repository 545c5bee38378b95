//! Writes numbers as GBNF, with exact bounds and steps.
//!
//! Plain digits are read by an automaton that compares them with each bound as they come. An exponent moves the point
//! after the digits are read, so it is allowed only behind one leading digit, which is how programs write it.

mod digits;

use super::{GbnfWriter, TOO_LARGE, automaton};
use crate::gbnf::{Base, Expr};
use crate::schema::normal::{Bound, Decimal, Number};

/// How far a run of digits may go on once the bounds have nothing more to say about it.
const MAX_FREE_DIGITS: u64 = 24;
/// The powers of ten whose every number is a finite float.
const EXPONENTS: (i32, i32) = (-323, 307);
/// Programs write plain digits for the numbers with these powers of ten.
const PLAIN_EXPONENTS: std::ops::Range<i32> = -4..16;

impl<'a> GbnfWriter<'a> {
    pub(super) fn number(&mut self, number: &'a Number) -> Expr {
        if let Some(values) = &number.values {
            return self.listed_numbers(values);
        } else if *number == Number::default() {
            return Base::Number.into();
        } else if *number == Number::integer() {
            return Base::Integer.into();
        } else if let Some(known) = self.numbers.get(number) {
            return known.clone();
        } else if self.is_full() {
            self.omit(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"], TOO_LARGE);
            return if number.is_integer() { Base::Integer } else { Base::Number }.into();
        }
        let (body, name) = (self.signed(number), if number.is_integer() { "integer" } else { "number" });
        let Some(body) = body else {
            self.omit(&["multipleOf", "not", "oneOf", "if"], TOO_LARGE);
            let multiple_of = number.is_integer().then_some(Decimal::ONE);
            let simpler = self.signed(&Number { multiple_of, not_multiple_of: Vec::new(), ..number.clone() });
            return self.grammar.rule(name, simpler.unwrap_or(Base::Number.into()));
        };
        let rule = self.grammar.rule(name, body);
        self.numbers.insert(number, rule.clone());
        rule
    }

    pub(super) fn listed_numbers(&mut self, values: &[Decimal]) -> Expr {
        let zeros = Expr::literal("0").repeat(0, Some(MAX_FREE_DIGITS));
        let point_zeros = self.grammar.rule("zeros", Expr::seq([Expr::literal(".0"), zeros.clone()])).optional();
        let spelled = |value: Decimal, then: Expr| {
            (value.to_string(), Expr::seq([if value.is_integer() { point_zeros.clone() } else { zeros.clone() }, then]))
        };
        let mut spellings: Vec<_> = values.iter().map(|value| spelled(*value, Expr::empty())).collect();
        for value in values {
            if let Some(power) = value.magnitude().filter(|power| !PLAIN_EXPONENTS.contains(power)) {
                spellings.push(spelled(value.shifted(-power), exponent(power, power)));
            }
        }
        Expr::trie(spellings)
    }

    /// `None` if the steps take too many states.
    fn signed(&mut self, number: &Number) -> Option<Expr> {
        let mirrored = |bound: Option<Bound>| bound.map(|bound| Bound { value: bound.value.negated(), ..bound });
        let positive = self.unsigned(number)?;
        // `-0` is valid, but where no other number has a sign, it would only trap a model that wants one.
        if number.min.is_some_and(|min| !min.value.is_negative()) {
            return Some(positive);
        }
        let negative =
            self.unsigned(&Number { min: mirrored(number.max), max: mirrored(number.min), ..number.clone() })?;
        Some(if negative == positive {
            Expr::seq([Expr::literal("-").optional(), positive])
        } else {
            Expr::alt([positive, Expr::seq([Expr::literal("-"), negative])])
        })
    }

    /// The members of `number` from zero up.
    fn unsigned(&mut self, number: &Number) -> Option<Expr> {
        if number.max.is_some_and(|max| max.value.is_negative()) {
            return Some(Expr::never());
        }
        let number = Number { min: number.min.filter(|min| !min.value.is_negative()), ..number.clone() };
        Some(Expr::alt([self.plain(&number)?, self.scientific(&number).unwrap_or_else(Expr::never)]))
    }

    fn plain(&mut self, number: &Number) -> Option<Expr> {
        let digits = digits::automaton(number);
        self.states += digits.as_ref().map_or(digits::MAX_STATES, |digits| digits.states().len()) as u64;
        let digits = digits?;
        Some(automaton::write(&mut self.grammar, &digits, Some(MAX_FREE_DIGITS), |_, ranges| Expr::class(ranges)))
    }

    /// `None` if no member is written with an exponent.
    fn scientific(&mut self, number: &Number) -> Option<Expr> {
        let finest = match number.multiple_of {
            _ if !number.not_multiple_of.is_empty() => return None,
            Some(step) => step.magnitude().filter(|power| step == Decimal::power_of_ten(*power))?,
            None => EXPONENTS.0,
        };
        // The powers of ten whose numbers are all within the bounds.
        let low = number.min.and_then(|min| min.value.magnitude());
        let high = number.max.map_or(Some(EXPONENTS.1 + 1), |max| max.value.magnitude())?;
        let first = low.map_or(finest, |low| low + i32::from(!number.contains(Decimal::power_of_ten(low)))).max(finest);
        let last = high - 1;
        // Where there is a step, a fraction would lead a model that wants 2.5 on to 2.5e16.
        let fraction = Expr::seq([Expr::literal("."), Expr::class(['0'..='9']).repeat(1, Some(MAX_FREE_DIGITS))]);
        let fraction = if number.multiple_of.is_none() { fraction.optional() } else { Expr::empty() };
        let mut choices = vec![Expr::seq([Expr::class(['1'..='9']), fraction, exponent(first, last)])];

        let cut_by_a_bound = low.filter(|low| *low < first && *low != high).into_iter().chain(number.max.map(|_| high));
        for power in cut_by_a_bound.filter(|power| *power >= finest && !PLAIN_EXPONENTS.contains(power)) {
            let shifted = |bound: Option<Bound>| bound.map(|it| Bound { value: it.value.shifted(-power), ..it });
            let one_digit = Number {
                min: Some(Bound { value: Decimal::ONE, inclusive: true }),
                max: Some(Bound { value: Decimal::power_of_ten(1), inclusive: false }),
                multiple_of: number.multiple_of.map(|_| Decimal::ONE),
                ..Number::default()
            };
            let mantissa =
                one_digit.and(&Number { min: shifted(number.min), max: shifted(number.max), ..Number::default() })?;
            choices.push(Expr::seq([self.plain(&mantissa)?, exponent(power, power)]));
        }
        Some(Expr::alt(choices))
    }
}

/// An exponent from `first` to `last`, with its letter.
fn exponent(first: i32, last: i32) -> Expr {
    let signed = |sign: Expr, first: i32, last: i32| {
        let widths = [(1, 9), (2, 99), (3, 999)].into_iter().map(|(width, largest)| {
            // One leading zero is usual, as in `1e-07`.
            let smallest = if width == 3 { 100 } else { 0 };
            digits_between(first.max(smallest), last.min(largest), width)
        });
        Expr::seq([sign, Expr::alt(widths)])
    };
    let signs =
        [signed(Expr::literal("+").optional(), first, last), signed(Expr::literal("-"), (-last).max(1), -first)];
    Expr::seq([Expr::class(['E'..='E', 'e'..='e']), Expr::alt(signs)])
}

/// The numbers from `first` to `last`, which are not negative, in exactly `width` digits.
fn digits_between(first: i32, last: i32, width: u32) -> Expr {
    if first > last {
        return Expr::never();
    }
    let Some(rest) = width.checked_sub(1) else { return Expr::empty() };
    let unit = 10_i32.pow(rest);
    let digit = |value: i32| char::from_digit(value.unsigned_abs(), 10).unwrap_or('0');
    let branch = |from: i32, to: i32, first, last| {
        Expr::seq([Expr::class((from <= to).then(|| digit(from)..=digit(to))), digits_between(first, last, rest)])
    };
    let (low, high) = (first / unit, last / unit);
    if low == high {
        return branch(low, low, first % unit, last % unit);
    }
    let (from, to) = (low + i32::from(first % unit > 0), high - i32::from(last % unit < unit - 1));
    Expr::alt([
        branch(low, from - 1, first % unit, unit - 1),
        branch(from, to, 0, unit - 1),
        branch(to + 1, high, 0, last % unit),
    ])
}
