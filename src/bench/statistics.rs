//! Shares, gains and means, each with its 95% confidence interval.

use serde::Serialize;

const Z: f64 = 1.96;

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Share {
    pub(super) count: u32,
    pub(super) of: u32,
    pub(crate) percent: Estimate,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Estimate {
    pub(crate) value: f64,
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Share {
    /// The share of `outcomes` that are true, with Wilson's interval, which holds near 0 and 100 too.
    pub(super) fn of(outcomes: impl Iterator<Item = bool>) -> Self {
        let (count, of) = outcomes.fold((0, 0), |(count, of), outcome| (count + u32::from(outcome), of + 1));
        let (hits, all) = (f64::from(count), f64::from(of).max(1.0));
        let centre = (hits + Z * Z / 2.0) / (all + Z * Z);
        let reach = Z * (hits * (all - hits) / all + Z * Z / 4.0).sqrt() / (all + Z * Z);
        let [low, high] = [centre - reach, centre + reach].map(|end| 100.0 * end.clamp(0.0, 1.0));
        Self { count, of, percent: Estimate { value: 100.0 * hits / all, low, high } }
    }
}

/// The difference of two paired shares, with the interval of Agresti and Min.
pub(super) fn gain(won: f64, lost: f64, cases: f64) -> Estimate {
    let (net, changed, all) = (won - lost, won + lost + 1.0, cases + 2.0);
    let reach = Z * (changed - net * net / all).sqrt();
    let [low, high] = [net - reach, net + reach].map(|end| 100.0 * (end / all).clamp(-1.0, 1.0));
    Estimate { value: 100.0 * net / cases.max(1.0), low, high }
}

pub(super) fn mean(costs: &[f64]) -> Estimate {
    let all = f64::from(count(costs)).max(1.0);
    // `sum` gives -0.0 for no costs.
    let value = costs.iter().fold(0.0, |sum, cost| sum + cost) / all;
    let variance = costs.iter().map(|cost| (cost - value).powi(2)).sum::<f64>() / (all - 1.0).max(1.0);
    let reach = Z * (variance / all).sqrt();
    Estimate { value, low: (value - reach).max(0.0), high: value + reach }
}

pub(super) fn count<T>(items: &[T]) -> u32 {
    items.len().try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(Estimate { value, low, high }: Estimate) -> String {
        format!("{value:.1} {low:.1} {high:.1}")
    }

    #[test]
    fn intervals_match_worked_examples() {
        assert_eq!(shown(Share::of((0..263).map(|number| number < 81)).percent), "30.8 25.5 36.6");
        assert_eq!(shown(Share::of([false; 20].into_iter()).percent), "0.0 0.0 16.1");
        assert_eq!(shown(gain(20.0, 5.0, 100.0)), "15.0 5.3 24.1");
        assert_eq!(shown(mean(&[1.0, 2.0, 3.0, 6.0])), "3.0 0.9 5.1");
        assert_eq!(shown(mean(&[])), "0.0 0.0 0.0");
    }
}
