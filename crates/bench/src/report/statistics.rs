//! The statistics of a report: Wilson's confidence interval and McNemar's exact test.

use std::f64::consts::LN_2;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959964;

/// A share, with Wilson's 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rate {
    pub count: usize,
    pub of: usize,
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

impl Rate {
    pub(crate) fn new(count: usize, of: usize) -> Self {
        let n = of.max(1) as f64;
        let rate = count as f64 / n;
        let (centre, scale) = (rate + Z * Z / (2.0 * n), 1.0 + Z * Z / n);
        let reach = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
        let (low, high) = ((centre - reach) / scale, (centre + reach) / scale);
        Self { count, of, rate, low: low.max(0.0), high: high.min(1.0) }
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [rate, low, high] = [self.rate, self.low, self.high].map(|it| it * 100.0);
        write!(f, "{} of {}, {rate:.1}% (95% interval {low:.1} to {high:.1})", self.count, self.of)
    }
}

/// The two-sided p-value of McNemar's exact test. The arguments count the tasks that only one side
/// resolved. The result is the probability of a split at least this uneven if neither side were
/// better.
pub(crate) fn exact_p(only_one: usize, only_other: usize) -> f64 {
    let n = (only_one + only_other) as f64;
    // The terms are kept as logarithms, because 2 to the power of -n underflows for a large n.
    let mut term = -n * LN_2;
    let mut tail = 0.0;
    for k in (0..=only_one.min(only_other)).map(|k| k as f64) {
        tail += term.exp();
        term += ((n - k) / (k + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are SciPy's, from `binomtest`.
    #[test]
    fn both_agree_with_an_independent_implementation() {
        for (count, of, low, high) in [
            (0, 50, 0.0, 0.0713476),
            (1, 3, 0.0614919, 0.7923404),
            (350, 500, 0.6584322, 0.7385181),
            (10, 10, 0.7224672, 1.0),
        ] {
            let rate = Rate::new(count, of);
            assert!((rate.low - low).abs() < 1e-6 && (rate.high - high).abs() < 1e-6, "{rate:?}");
        }
        for (one, other, p) in [
            (0, 6, 0.03125),
            (12, 3, 0.03515625),
            (5, 5, 1.0),
            (40, 61, 0.04604406693),
            (1000, 1100, 0.03072070786),
            (0, 0, 1.0),
        ] {
            assert!((exact_p(one, other) - p).abs() < 1e-9, "{one} {other}");
        }
    }
}
