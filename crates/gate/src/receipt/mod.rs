//! The receipt: a folder that holds a verdict and all that it rests on.

mod manifest;
mod read;
mod write;

pub use read::Receipt;
pub use write::ReceiptFolder;

use crate::Execution;

const VERDICT: &str = "verdict.json";
const PATCH: &str = "change.patch";
const TASK: &str = "task.md";
const EVENTS: &str = "events.jsonl";
const EVIDENCE: &str = "evidence/evidence.json";
const MANIFEST: &str = "manifest.json";

/// Where the output of the execution at `index` is kept.
fn log_name(index: usize, execution: &Execution) -> String {
    format!("evidence/{:02}-{}.log", index + 1, execution.trial)
}
