//! The progress events that the crate emits in place of printing.

use proofmark_model::Usage;
use schemars::JsonSchema;
use serde::Serialize;

use crate::InstanceOutcome;

/// A progress event of a benchmark run, a grading or a pilot.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum BenchEvent {
    /// A benchmark run starts or resumes. `done` of its instances had finished earlier.
    BenchStarted {
        run: String,
        selected: usize,
        done: usize,
    },
    InstanceStarted {
        instance: String,
    },
    /// An instance's result has been stored. `done` of the `selected` instances have now finished.
    InstanceEnded {
        instance: String,
        outcome: InstanceOutcome,
        detail: String,
        usage: Usage,
        done: usize,
        selected: usize,
    },
    /// The official grader starts on this many patches. Its output goes to the file `log`.
    GradingStarted {
        patches: usize,
        rejected: bool,
        log: String,
    },
    /// A pilot's cell starts. The event names neither its task nor its arm, to keep the review
    /// blind.
    CellStarted {
        cell: usize,
        cells: usize,
    },
    Warning {
        message: String,
    },
}

/// The callback that receives progress events, possibly from several threads.
pub(crate) type EventSink<'a> = &'a (dyn Fn(BenchEvent) + Sync);
