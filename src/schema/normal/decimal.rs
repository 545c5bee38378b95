//! Exact decimal numbers, so that a bound of `0.1` means one tenth.

use std::cmp::Ordering;
use std::fmt;

/// `coefficient × 10^exponent`. The coefficient has no trailing zero, so equal numbers have equal fields.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Decimal {
    negative: bool,
    coefficient: u64,
    exponent: i32,
}

impl Decimal {
    pub(crate) const ZERO: Self = Self { negative: false, coefficient: 0, exponent: 0 };
    pub(crate) const ONE: Self = Self::power_of_ten(0);

    pub(crate) const fn power_of_ten(exponent: i32) -> Self {
        Self { negative: false, coefficient: 1, exponent }
    }

    fn new(negative: bool, mut coefficient: u128, mut exponent: i32) -> Option<Self> {
        if coefficient == 0 {
            return Some(Self::ZERO);
        }
        while coefficient.is_multiple_of(10) {
            (coefficient, exponent) = (coefficient / 10, exponent + 1);
        }
        Some(Self { negative, coefficient: coefficient.try_into().ok()?, exponent })
    }

    /// A float is read as its shortest spelling, which is what the schema's author wrote.
    pub(crate) fn from_json(number: &serde_json::Number) -> Option<Self> {
        if let Some(integer) = number.as_i128() {
            return Self::new(integer < 0, integer.unsigned_abs(), 0);
        }
        let float = number.as_f64()?;
        let text = format!("{:e}", float.abs());
        let (mantissa, exponent) = text.split_once('e')?;
        let digits = mantissa.replace('.', "");
        let exponent = exponent.parse::<i32>().ok()? + 1 - i32::try_from(digits.len()).ok()?;
        Self::new(float < 0.0, digits.parse().ok()?, exponent)
    }

    pub(crate) fn to_json(self) -> serde_json::Value {
        serde_json::from_str(&self.to_string()).unwrap_or_default()
    }

    pub(crate) fn is_negative(self) -> bool {
        self.negative
    }

    pub(crate) fn is_integer(self) -> bool {
        self.exponent >= 0
    }

    #[must_use]
    pub(crate) fn negated(self) -> Self {
        Self { negative: !self.negative && self.coefficient != 0, ..self }
    }

    /// This number times `10^places`.
    #[must_use]
    pub(crate) fn shifted(self, places: i32) -> Self {
        if self.coefficient == 0 { self } else { Self { exponent: self.exponent + places, ..self } }
    }

    /// The power of ten of the first digit. Zero has none.
    pub(crate) fn magnitude(self) -> Option<i32> {
        self.coefficient.checked_ilog10().map(|log| log.cast_signed() + self.exponent)
    }

    /// How many digits follow the point.
    pub(crate) fn decimals(self) -> u32 {
        self.exponent.min(0).unsigned_abs()
    }

    /// The digit that stands for `10^place`.
    pub(crate) fn digit(self, place: i32) -> u64 {
        let unit = u32::try_from(place - self.exponent).ok().and_then(|power| 10_u64.checked_pow(power));
        unit.map_or(0, |unit| self.coefficient / unit % 10)
    }

    /// This number as a whole count of `10^-decimals`, if it is one and fits.
    pub(crate) fn scaled(self, decimals: u32) -> Option<i128> {
        let power = u32::try_from(self.exponent.checked_add_unsigned(decimals)?).ok()?;
        let size = i128::from(self.coefficient).checked_mul(10_i128.checked_pow(power)?)?;
        Some(if self.negative { -size } else { size })
    }

    pub(crate) fn from_scaled(count: i128, decimals: u32) -> Option<Self> {
        Self::new(count < 0, count.unsigned_abs(), 0_i32.checked_sub_unsigned(decimals)?)
    }

    pub(crate) fn is_multiple_of(self, step: Self) -> bool {
        if self.coefficient == 0 || step.coefficient == 0 || self.exponent < step.exponent {
            return self.coefficient == 0;
        }
        let modulus = u128::from(step.coefficient);
        (step.exponent..self.exponent).fold(u128::from(self.coefficient) % modulus, |rest, _| rest * 10 % modulus) == 0
    }

    /// The least common multiple of two positive numbers, if it fits.
    pub(crate) fn lcm(self, other: Self) -> Option<Self> {
        let (small, large) = (self.min(other), self.max(other));
        if large.is_multiple_of(small) {
            return Some(large);
        }
        let decimals = self.decimals().max(other.decimals());
        let (a, b) = (self.scaled(decimals)?, other.scaled(decimals)?);
        let (mut divisor, mut rest) = (a, b);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Self::from_scaled(a.checked_div(divisor)?.checked_mul(b)?, decimals)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let size = |number: &Self| {
            let padding = 19 - number.coefficient.checked_ilog10().unwrap_or(0);
            (number.magnitude(), u128::from(number.coefficient) * 10_u128.pow(padding))
        };
        match (self.negative, other.negative) {
            (false, false) => size(self).cmp(&size(other)),
            (true, true) => size(other).cmp(&size(self)),
            (negative, other_negative) => other_negative.cmp(&negative),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Plain digits, never an exponent.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.negative { "-" } else { "" })?;
        for place in (self.exponent.min(0)..=self.magnitude().unwrap_or(0).max(0)).rev() {
            write!(f, "{}{}", if place == -1 { "." } else { "" }, self.digit(place))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decimal(text: &str) -> Decimal {
        Decimal::from_json(&text.parse().unwrap()).unwrap()
    }

    #[test]
    fn orders_and_prints_exactly() {
        let ascending = ["-1200", "-0.5", "0", "0.00001", "0.1", "1", "1.05", "10", "18446744073709551615"];
        assert!(ascending.map(decimal).is_sorted_by(|a, b| a < b));
        assert_eq!(ascending.map(|text| decimal(text).to_string()), ascending);
        assert_eq!(decimal("1.0e2"), decimal("100"));
        assert_eq!(decimal("-0.0"), Decimal::ZERO);
    }

    #[test]
    fn multiples_have_no_rounding_error() {
        assert!(decimal("0.3").is_multiple_of(decimal("0.1")));
        assert!(decimal("1e308").is_multiple_of(decimal("0.5")));
        assert!(!decimal("0.35").is_multiple_of(decimal("0.1")));
        assert_eq!(decimal("1.5").lcm(Decimal::ONE), Some(decimal("3")));
    }
}
