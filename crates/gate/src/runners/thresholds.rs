//! Finds a runner's word that coverage is too low. With a failing test beside it, the exit status
//! does not show that.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::ecosystems;
use crate::text::pattern;

/// By how many points each measure falls short.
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
