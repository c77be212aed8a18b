use proofmark_model::Usage;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Outcome;

/// What the harness reports as it works.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schemars(rename = "BenchEvent")]
#[non_exhaustive]
pub enum Event {
    /// A benchmark run begins, or goes on with `done` of its instances behind it.
    BenchStarted {
        run: String,
        selected: usize,
        done: usize,
    },
    InstanceStarted {
        instance: String,
    },
    /// The instance is stored, and is number `done` of `selected`.
    InstanceEnded {
        instance: String,
        outcome: Outcome,
        detail: String,
        usage: Usage,
        done: usize,
        selected: usize,
    },
    /// The official grader is given so many patches. Its output goes to `log`.
    GradingStarted {
        patches: usize,
        rejected: bool,
        log: String,
    },
    /// A pilot's cell begins. Its task and arm are not told, to keep the review blind.
    CellStarted {
        cell: usize,
        cells: usize,
    },
    Warning {
        message: String,
    },
}

pub(crate) type Events<'a> = &'a (dyn Fn(Event) + Sync);
