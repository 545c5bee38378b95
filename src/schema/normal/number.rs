//! Sets of numbers: membership, intersection and difference.

use super::{Bound, Decimal, Number};

impl Number {
    pub(super) fn of(values: Vec<Decimal>) -> Self {
        Self { values: Some(values), ..Self::default() }
    }

    pub(crate) fn integer() -> Self {
        Self { multiple_of: Some(Decimal::ONE), ..Self::default() }
    }

    pub(crate) fn is_integer(&self) -> bool {
        self.multiple_of.is_some_and(Decimal::is_integer)
    }

    pub(crate) fn contains(&self, value: Decimal) -> bool {
        self.values.as_ref().is_none_or(|values| values.contains(&value))
            && self.min.is_none_or(|min| value > min.value || (min.inclusive && value == min.value))
            && self.max.is_none_or(|max| value < max.value || (max.inclusive && value == max.value))
            && self.multiple_of.is_none_or(|step| value.is_multiple_of(step))
            && !self.not_multiple_of.iter().any(|step| value.is_multiple_of(*step))
    }

    /// Whether no number fits. It may answer `false` when the numbers involved are huge.
    pub(crate) fn is_empty(&self) -> bool {
        if let Some(values) = &self.values {
            return values.is_empty();
        }
        if self.multiple_of.is_some_and(|step| self.not_multiple_of.iter().any(|other| step.is_multiple_of(*other))) {
            return true;
        }
        let (Some(min), Some(max)) = (self.min, self.max) else { return false };
        if min.value >= max.value {
            return !self.contains(min.value);
        }
        self.multiple_of.and_then(|step| self.has_multiple(step, min.value, max.value)) == Some(false)
    }

    fn has_multiple(&self, step: Decimal, min: Decimal, max: Decimal) -> Option<bool> {
        const MAX_TRIES: i128 = 32;
        let decimals = step.decimals().max(min.decimals());
        let step = step.scaled(decimals)?;
        let first = min.scaled(decimals)?.checked_div_euclid(step)?;
        for index in first..first.checked_add(MAX_TRIES)? {
            let candidate = Decimal::from_scaled(index.checked_mul(step)?, decimals)?;
            if candidate > max || self.contains(candidate) {
                return Some(candidate <= max);
            }
        }
        None
    }

    /// `None` if the two steps have no common multiple that fits.
    pub(crate) fn and(&self, other: &Self) -> Option<Self> {
        if let Some(values) = self.values.as_ref().or(other.values.as_ref()) {
            let filter = if self.values.is_some() { other } else { self };
            return Some(Self::of(values.iter().copied().filter(|value| filter.contains(*value)).collect()));
        }
        Some(Self {
            values: None,
            min: self.min.into_iter().chain(other.min).max_by_key(|bound| (bound.value, !bound.inclusive)),
            max: self.max.into_iter().chain(other.max).min_by_key(|bound| (bound.value, bound.inclusive)),
            multiple_of: match (self.multiple_of, other.multiple_of) {
                (Some(ours), Some(theirs)) => Some(ours.lcm(theirs)?),
                (ours, theirs) => ours.or(theirs),
            },
            not_multiple_of: [self.not_multiple_of.as_slice(), &other.not_multiple_of].concat(),
        })
    }

    pub(super) fn minus(&self, other: &Self) -> Option<Vec<Self>> {
        if let Some(values) = &self.values {
            return Some(vec![Self::of(values.iter().copied().filter(|value| !other.contains(*value)).collect())]);
        }
        let between = |min, max| Self { min, max, ..Self::default() };
        let mut outside = Vec::new();
        if let Some(values) = &other.values {
            let mut holes: Vec<_> = values.iter().map(|&value| Some(Bound { value, inclusive: false })).collect();
            holes.sort_by_key(|hole| hole.map(|hole| hole.value));
            let edges = [&[None], holes.as_slice(), &[None]].concat();
            outside.extend(edges.windows(2).map(|pair| between(pair[0], pair[1])));
        }
        let flipped = |bound: Bound| Some(Bound { inclusive: !bound.inclusive, ..bound });
        let within = || between(other.min, other.max);
        outside.extend(other.min.map(|min| between(None, flipped(min))));
        outside.extend(other.max.map(|max| between(flipped(max), None)));
        outside.extend(other.multiple_of.map(|step| Self { not_multiple_of: vec![step], ..within() }));
        outside.extend(other.not_multiple_of.iter().map(|&step| Self { multiple_of: Some(step), ..within() }));
        outside.iter().map(|piece| self.and(piece)).collect()
    }
}
