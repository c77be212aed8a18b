//! Gives a stable label to a test whose name changes on every run, as when its parameter is a fresh
//! UUID.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use crate::Execution;
use crate::text::pattern;

/// Matches text that looks random: a UUID, a long number, a time, a hash or a temporary name.
static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9][-0-9T:. _]{4,}[0-9]{2}\b|\b[0-9a-f]{8,}\b|\btmp\w{6,}",
    )
});

/// Replaces the random parts of labels with `<random>`. A label counts as random only if no other
/// execution has it, and another execution has a label that differs only in such parts.
pub fn stabilize(executions: &mut [Execution]) {
    let labels = || {
        executions.iter().enumerate().flat_map(|(run, it)| {
            it.report.iter().flat_map(|it| it.tests.keys()).map(move |it| (run, it))
        })
    };
    let mut times_seen: HashMap<&str, usize> = HashMap::new();
    labels().for_each(|(_, label)| *times_seen.entry(label).or_default() += 1);
    let mut shapes: HashMap<String, BTreeMap<usize, Vec<String>>> = HashMap::new();
    for (run, label) in
        labels().filter(|(_, label)| times_seen[label.as_str()] == 1 && RANDOM.is_match(label))
    {
        let shape = RANDOM.replace_all(label, "<random>").into_owned();
        shapes.entry(shape).or_default().entry(run).or_default().push(label.clone());
    }
    shapes.retain(|shape, runs| runs.len() > 1 || times_seen.contains_key(shape.as_str()));
    for (shape, runs) in shapes {
        for (run, labels) in runs {
            let Some(report) = &mut executions[run].report else { continue };
            let mut results: Vec<_> =
                labels.iter().filter_map(|label| report.tests.remove(label)).collect();
            // Such cases cannot be told apart, so they are numbered failures first. That lines up
            // one execution's failures with another's.
            results.sort_by_key(|result| std::cmp::Reverse(result.status));
            for (number, mut result) in (1..).zip(results) {
                let mark =
                    if number == 1 { "<random>".into() } else { format!("<random {number}>") };
                for part in [&mut result.id.name].into_iter().chain(&mut result.id.case) {
                    *part = RANDOM.replace_all(part, &*mark).into_owned();
                }
                report.tests.insert(shape.replace("<random>", &mark), result);
            }
        }
    }
}
