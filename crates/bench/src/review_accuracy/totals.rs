//! Counts the results of a measurement.

use schemars::JsonSchema;
use serde::Serialize;

use super::{PatchOutcome, ReviewedPatch};
use crate::Rate;

/// How well the gate and a verifier told wrong patches from right ones. A patch with no verdict stays
/// in each total, and counts as not blocked.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReviewAccuracy {
    pub wrong_caught: Rate,
    pub wrong_caught_by_gate: Rate,
    pub right_blocked: Rate,
    pub right_blocked_by_gate: Rate,
    pub no_verdict: usize,
    /// For each review that reached the verifier. Null unless all of those reported the figure.
    pub requests: Option<Spread>,
    /// Input and output tokens together.
    pub tokens: Option<Spread>,
    pub dollars: Option<Spread>,
    pub patches: Vec<ReviewedPatch>,
}

/// The median of some values, the quartiles around it, and their sum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Spread {
    pub median: f64,
    pub low: f64,
    pub high: f64,
    pub total: f64,
}

impl ReviewAccuracy {
    pub(super) fn new(mut patches: Vec<ReviewedPatch>) -> Self {
        use PatchOutcome::{NoVerdict, RejectedByGate, RejectedByVerifier};
        patches.sort_by(|a, b| a.name.cmp(&b.name));
        let rate = |is_right, outcomes: &[PatchOutcome]| {
            let all = patches.iter().filter(|it| it.is_right == is_right);
            Rate::new(all.clone().filter(|it| outcomes.contains(&it.outcome)).count(), all.count())
        };
        let spread = |value: fn(&ReviewedPatch) -> Option<f64>| {
            let examined = patches.iter().filter(|it| it.was_examined);
            // A review that failed before its first reply has no figures, and spent nothing.
            let examined = examined.filter(|it| it.outcome != NoVerdict || it.usage.is_some());
            Spread::of(examined.map(value).collect::<Option<_>>()?)
        };
        Self {
            wrong_caught: rate(false, &[RejectedByGate, RejectedByVerifier]),
            wrong_caught_by_gate: rate(false, &[RejectedByGate]),
            right_blocked: rate(true, &[RejectedByGate, RejectedByVerifier]),
            right_blocked_by_gate: rate(true, &[RejectedByGate]),
            no_verdict: patches.iter().filter(|it| it.outcome == NoVerdict).count(),
            requests: spread(|it| it.requests.map(|count| count as f64)),
            tokens: spread(|it| {
                it.usage.map(|it| it.input_tokens as f64 + it.output_tokens as f64)
            }),
            dollars: spread(|it| it.usage?.cost),
            patches,
        }
    }
}

impl Spread {
    fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let quantile = |share: f64| {
            let place = share * last as f64;
            let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
            below + (above - below) * place.fract()
        };
        let total = values.iter().sum();
        Some(Self { median: quantile(0.5), low: quantile(0.25), high: quantile(0.75), total })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quartiles_lie_between_the_nearest_values() {
        let expected = Spread { median: 3.0, low: 1.75, high: 5.0, total: 15.0 };

        assert_eq!(Spread::of(vec![8.0, 1.0, 4.0, 2.0]), Some(expected));
        assert_eq!(Spread::of(Vec::new()), None);
    }
}
