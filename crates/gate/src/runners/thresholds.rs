//! Finds "coverage is below the threshold" messages in a runner's output. When a test also fails,
//! the exit status does not reveal them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::ecosystems;
use crate::text::pattern;

/// Each missed threshold in `log`, with the number of percentage points by which it was missed.
pub fn shortfalls(log: &str) -> BTreeMap<String, f64> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        ecosystems::languages()
            .flat_map(|it| it.coverage_thresholds)
            .map(|it| pattern(it))
            .collect()
    });
    let shortfall = |found: Captures| {
        let [wanted, actual] = ["wanted", "actual"].map(|name| found[name].parse::<f64>().ok());
        let measure = found.name("measure").map(|it| format!(" ({})", it.as_str()));
        Some((format!("its coverage threshold{}", measure.unwrap_or_default()), wanted? - actual?))
    };
    PATTERNS.iter().flat_map(|it| it.captures_iter(log)).filter_map(shortfall).collect()
}
