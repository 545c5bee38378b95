//! The automaton that reads plain digits and accepts the numbers within bounds and steps.

use std::cmp::Ordering;

use crate::schema::normal::{Automaton, AutomatonState, Bound, Decimal, Number};

/// Digits on either side of the point that are compared with a bound. Longer numbers take an exponent.
const MAX_COMPARED: i32 = 40;
/// A step keeps a remainder, which makes cycles. To bound those, the digits before the point are counted up to this.
const MAX_WITH_REMAINDER: i32 = 20;
const MAX_MODULUS: i128 = 128;
pub(super) const MAX_STATES: usize = 1000;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum NumberPart {
    Start,
    /// A lone zero, which no digit may follow.
    Zero,
    Whole,
    Point,
    Fraction,
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
struct DigitState {
    part: NumberPart,
    /// Digits in this part, up to where the count stops mattering.
    digits: i32,
    /// Against the lower and the upper bound. Before the point it compares leading digits, whatever the lengths.
    order: [Ordering; 2],
    /// Of the digits so far, by the modulus. `None` once a digit is finer than every step.
    remainder: Option<i128>,
}

struct DigitReader {
    bounds: [Option<Bound>; 2],
    /// Steps count units of `10^-scale`.
    scale: i32,
    step: Option<i128>,
    excluded_steps: Vec<i128>,
    /// A multiple of every step.
    modulus: i128,
    /// Past these many digits, one more is like the last.
    whole_digits: i32,
    fraction_digits: i32,
}

/// The spellings of the members of `number`, whose bounds are not negative. `None` if its steps take too many states.
pub(super) fn automaton(number: &Number) -> Option<Automaton> {
    let steps = || number.multiple_of.iter().chain(&number.not_multiple_of);
    let scale = steps().map(|step| step.decimals()).max().unwrap_or(0);
    let unit = Decimal::from_scaled(1, scale)?;
    let modulus = steps().try_fold(unit, |common, step| common.lcm(*step))?.scaled(scale)?;
    let bounds = || number.min.iter().chain(&number.max).map(|bound| bound.value);
    let reader = DigitReader {
        bounds: [number.min, number.max],
        scale: scale.cast_signed(),
        step: number.multiple_of.and_then(|step| step.scaled(scale)),
        excluded_steps: number.not_multiple_of.iter().filter_map(|step| step.scaled(scale)).collect(),
        modulus: Some(modulus).filter(|modulus| *modulus <= MAX_MODULUS)?,
        whole_digits: bounds().map(whole_digits).max().unwrap_or(0) + 1,
        fraction_digits: bounds().map(Decimal::decimals).fold(scale, u32::max).cast_signed(),
    };
    let start = DigitState { part: NumberPart::Start, digits: 0, order: [Ordering::Equal; 2], remainder: Some(0) };
    let automaton = Automaton::explore(start, |&at| {
        let point = matches!(at.part, NumberPart::Zero | NumberPart::Whole).then(|| reader.point(at));
        let digits = ('0'..='9').zip(0..).map(|(c, digit)| (c, reader.digit(at, digit)));
        AutomatonState::on_chars(reader.accepts(at), [('.', point)].into_iter().chain(digits))
    });
    automaton.filter(|automaton| automaton.states().len() <= MAX_STATES)
}

fn whole_digits(value: Decimal) -> i32 {
    value.magnitude().unwrap_or(0).max(0) + 1
}

impl DigitReader {
    /// Each bound's new order, by `compare`. Where there is no bound, the order stays as it began.
    fn ordered(&self, at: DigitState, compare: impl Fn(Ordering, Decimal) -> Ordering) -> [Ordering; 2] {
        [0, 1].map(|side| self.bounds[side].map_or(at.order[side], |bound| compare(at.order[side], bound.value)))
    }

    fn point(&self, at: DigitState) -> DigitState {
        let order = self.ordered(at, |order, bound| at.digits.cmp(&whole_digits(bound)).then(order));
        DigitState { part: NumberPart::Point, digits: 0, order, ..at }
    }

    fn digit(&self, at: DigitState, digit: u8) -> Option<DigitState> {
        let shifted_in = at.remainder.map(|remainder| (remainder * 10 + i128::from(digit)) % self.modulus);
        let compared = |order: Ordering, bound: Decimal, place| order.then(u64::from(digit).cmp(&bound.digit(place)));
        let count = at.digits + 1;
        let next = match at.part {
            NumberPart::Zero => return None,
            NumberPart::Start | NumberPart::Whole => DigitState {
                part: if at.part == NumberPart::Start && digit == 0 { NumberPart::Zero } else { NumberPart::Whole },
                digits: if self.modulus == 1 { count.min(self.whole_digits) } else { count },
                order: self.ordered(at, |order, bound| match whole_digits(bound) - count {
                    ..0 => Ordering::Greater,
                    place => compared(order, bound, place),
                }),
                remainder: shifted_in,
            },
            NumberPart::Point | NumberPart::Fraction => DigitState {
                part: NumberPart::Fraction,
                digits: count.min(self.fraction_digits),
                order: self.ordered(at, |order, bound| compared(order, bound, -count)),
                remainder: if count <= self.scale { shifted_in } else { at.remainder.filter(|_| digit == 0) },
            },
        };
        let longest =
            if self.modulus > 1 && next.part == NumberPart::Whole { MAX_WITH_REMAINDER } else { MAX_COMPARED };
        (next.digits <= longest && (self.step.is_none() || next.remainder.is_some())).then_some(next)
    }

    fn accepts(&self, at: DigitState) -> bool {
        let end = match at.part {
            NumberPart::Start | NumberPart::Point => return false,
            NumberPart::Zero | NumberPart::Whole => self.point(at),
            NumberPart::Fraction => at,
        };
        let more_to_come = |bound: Decimal| end.digits.cmp(&bound.decimals().cast_signed()).min(Ordering::Equal);
        let order = self.ordered(end, |order, bound| order.then(more_to_come(bound)));
        let within = |side: usize, inside| {
            self.bounds[side].is_none_or(|bound| order[side] == inside || (order[side].is_eq() && bound.inclusive))
        };
        let padded = |remainder| (end.digits..self.scale).fold(remainder, |remainder, _| remainder * 10 % self.modulus);
        let divides = |step: &i128| end.remainder.is_some_and(|remainder| padded(remainder) % step == 0);
        within(0, Ordering::Greater)
            && within(1, Ordering::Less)
            && self.step.as_ref().is_none_or(divides)
            && !self.excluded_steps.iter().any(divides)
    }
}
