//! The receipt: a folder with a verdict, its patch and its evidence. `write` creates a receipt, and
//! `read` opens and verifies one.

mod manifest;
mod read;
mod rerun;
mod signature;
mod statement;
mod write;

pub use read::Receipt;
pub use signature::SigningKey;
pub use statement::InTotoStatement;
pub use write::{ReceiptAccess, ReceiptFolder};

use serde::Serialize;

use crate::{Execution, FindingId};

pub(crate) const VERDICT: &str = "verdict.json";
pub(crate) const PATCH: &str = "change.patch";
const TASK: &str = "task.md";
const CONTRACT: &str = "contract.json";
const EVENTS: &str = "events.jsonl";
pub(crate) const EVIDENCE: &str = "evidence/evidence.json";
const REPORT: &str = "report.html";
const MANIFEST: &str = "manifest.json";
const SIGNATURE: &str = "manifest.json.sig";

/// The path in a receipt of the log of the execution at `index`.
pub(crate) fn log_name(index: usize, execution: &Execution) -> String {
    format!("evidence/{:02}-{}.log", index + 1, execution.trial)
}

/// The path in a receipt of the script that shows a finding.
fn probe_name(finding: &FindingId) -> String {
    format!("evidence/{finding}.sh")
}

/// Serializes `value` as a receipt stores it: indented JSON with a final newline.
fn json(value: &impl Serialize) -> Vec<u8> {
    let text = serde_json::to_string_pretty(value).expect("every key of ours is a string");
    (text + "\n").into_bytes()
}
