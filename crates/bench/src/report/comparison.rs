//! Compares two runs on the same tasks, instance by instance.

use schemars::JsonSchema;
use serde::Serialize;

use super::{BenchReport, InstanceRow, Rate, exact_p};
use crate::{BenchRun, Error, Result};

/// The result of `bench compare`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BenchComparison {
    pub first: Rate,
    pub second: Rate,
    /// The instances that only the first run resolved. `only_second` is the reverse.
    pub only_first: Vec<String>,
    pub only_second: Vec<String>,
    /// The two-sided p-value of McNemar's exact test.
    pub p_value: f64,
}

impl BenchRun {
    pub fn compare(&self, second: &BenchRun) -> Result<BenchComparison> {
        let mut differences = self.plan.task_set_differences(&second.plan);
        if self.graded_by()?.zip(second.graded_by()?).is_some_and(|(one, other)| one != other) {
            differences.push("grader");
        }
        if !differences.is_empty() {
            return Err(Error::usage(
                format!("the runs differ in their {}", differences.join(", ")),
                "Only the arm may differ. To compare two releases, run both by one with --solver.",
            ));
        }
        let (first, second) = (self.complete_report()?, second.complete_report()?);
        let only = |one: &BenchReport, other: &BenchReport| -> Vec<_> {
            let pairs = one.instances.iter().zip(&other.instances);
            let won = |(one, other): &(&InstanceRow, &InstanceRow)| {
                one.is_resolved() && !other.is_resolved()
            };
            pairs.filter(won).map(|(one, _)| one.id.clone()).collect()
        };
        let (only_first, only_second) = (only(&first, &second), only(&second, &first));
        let p_value = exact_p(only_first.len(), only_second.len());
        Ok(BenchComparison {
            first: first.resolved,
            second: second.resolved,
            only_first,
            only_second,
            p_value,
        })
    }

    pub(crate) fn complete_report(&self) -> Result<BenchReport> {
        Some(self.report()?).filter(|report| report.complete).ok_or_else(|| {
            let problem = format!("{} is not run and graded to its end", self.folder.display());
            Error::usage(problem, "Repeat its `bench run` command, and then run `bench grade`.")
        })
    }
}
