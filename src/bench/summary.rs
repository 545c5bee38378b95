//! The figures of a run. Every interval is one of 95% confidence.

use std::collections::BTreeMap;

use serde::Serialize;

use super::DIRECT;
use super::reply::Reply;
use super::results::{Row, Trial};
use super::score::Fault;

const Z: f64 = 1.96;

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    pub(crate) cases: u32,
    pub(crate) arms: Vec<Figures>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Figures {
    pub(crate) name: String,
    pub(crate) right: Share,
    /// Of the cases that want a call.
    pub(super) right_calls: Share,
    /// Of the cases that want no call.
    pub(super) right_refusals: Share,
    /// Of the replies that have a call.
    pub(super) valid: Share,
    /// The cases in which a valid call was delivered for a request that none can express.
    pub(super) bent: u32,
    pub(super) won: u32,
    pub(super) lost: u32,
    /// Points above direct.
    pub(crate) gain: Estimate,
    /// In how many cases each occurs.
    pub(super) faults: BTreeMap<Fault, u32>,
    pub(super) categories: BTreeMap<String, Share>,
    // These are means for one case. Errors are left out, since they do not say what they cost.
    pub(super) generations: Estimate,
    pub(super) prompt_tokens: Estimate,
    pub(super) completion_tokens: Estimate,
    pub(super) seconds: Estimate,
}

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

impl Summary {
    /// Each of `rows` has a trial for each of `arms`.
    pub(super) fn of(rows: &[&Row], arms: &[&str]) -> Self {
        Self { cases: count(rows), arms: arms.iter().map(|arm| Figures::of(rows, arm)).collect() }
    }
}

impl Figures {
    fn of(rows: &[&Row], arm: &str) -> Self {
        let trials: Vec<(&Row, &Trial)> = rows.iter().filter_map(|row| Some((*row, row.trials.get(arm)?))).collect();
        let right_among = |keep: &dyn Fn(&Row) -> bool| {
            Share::of(trials.iter().filter(|(row, _)| keep(row)).map(|(_, trial)| trial.score.right))
        };
        let was_right = |row: &Row| row.trials.get(DIRECT).is_some_and(|direct| direct.score.right);
        let (won, kept) = (right_among(&|row| !was_right(row)).count, right_among(&was_right));
        let lost = kept.of - kept.count;
        let replies = || trials.iter().map(|(_, trial)| &trial.reply).filter(|reply| reply.error.is_none());
        let mean = |cost: fn(&Reply) -> f64| mean(&replies().map(cost).collect::<Vec<_>>());

        let (mut faults, mut categories) = (BTreeMap::new(), BTreeMap::new());
        for (Row { category, .. }, trial) in &trials {
            for fault in &trial.score.faults {
                *faults.entry(*fault).or_default() += 1;
            }
            categories.entry(category.clone()).or_insert_with(|| right_among(&|row| row.category == *category));
        }
        Self {
            name: arm.to_owned(),
            right: right_among(&|_| true),
            right_calls: right_among(&|row| row.wants_call),
            right_refusals: right_among(&|row| !row.wants_call),
            valid: Share::of(trials.iter().filter(|(_, it)| !it.reply.calls.is_empty()).map(|(_, it)| it.score.valid)),
            bent: faults.get(&Fault::Bent).copied().unwrap_or(0),
            won,
            lost,
            gain: if arm == DIRECT { Estimate::default() } else { gain(won, lost, count(&trials)) },
            faults,
            categories,
            generations: mean(|reply| reply.generations.into()),
            prompt_tokens: mean(|reply| reply.prompt_tokens.into()),
            completion_tokens: mean(|reply| reply.completion_tokens.into()),
            seconds: mean(|reply| reply.seconds),
        }
    }
}

impl Share {
    /// With Wilson's interval, which holds near 0 and 100 too.
    fn of(outcomes: impl Iterator<Item = bool>) -> Self {
        let (count, of) = outcomes.fold((0, 0), |(count, of), outcome| (count + u32::from(outcome), of + 1));
        let (hits, all) = (f64::from(count), f64::from(of).max(1.0));
        let centre = (hits + Z * Z / 2.0) / (all + Z * Z);
        let reach = Z * (hits * (all - hits) / all + Z * Z / 4.0).sqrt() / (all + Z * Z);
        let [low, high] = [centre - reach, centre + reach].map(|end| 100.0 * end.clamp(0.0, 1.0));
        Self { count, of, percent: Estimate { value: 100.0 * hits / all, low, high } }
    }
}

/// The difference of two paired shares, with the interval of Agresti and Min.
fn gain(won: u32, lost: u32, cases: u32) -> Estimate {
    let (net, changed, all) = (f64::from(won) - f64::from(lost), f64::from(won + lost) + 1.0, f64::from(cases) + 2.0);
    let reach = Z * (changed - net * net / all).sqrt();
    let [low, high] = [net - reach, net + reach].map(|end| 100.0 * (end / all).clamp(-1.0, 1.0));
    Estimate { value: 100.0 * net / f64::from(cases.max(1)), low, high }
}

fn mean(costs: &[f64]) -> Estimate {
    let all = f64::from(count(costs)).max(1.0);
    let value = costs.iter().sum::<f64>() / all;
    let variance = costs.iter().map(|cost| (cost - value).powi(2)).sum::<f64>() / (all - 1.0).max(1.0);
    let reach = Z * (variance / all).sqrt();
    Estimate { value, low: (value - reach).max(0.0), high: value + reach }
}

fn count<T>(items: &[T]) -> u32 {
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
        assert_eq!(shown(gain(20, 5, 100)), "15.0 5.3 24.1");
        assert_eq!(shown(mean(&[1.0, 2.0, 3.0, 6.0])), "3.0 0.9 5.1");
    }
}
