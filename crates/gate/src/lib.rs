//! Judges a code change by running the project's checks, and stores the result in a receipt.
//!
//! A [`Plan`] lists the commands to run. [`Gate::judge`] runs them in up to four [`Trial`]s, which
//! combine old or new source with old or new tests, and collects [`Evidence`]. [`verdict()`] is a
//! pure function of that evidence, so a [`Receipt`] can be verified by computing its verdict again.
//! This crate never calls a model.
//!
//! Start reading at `trials/mod.rs` (what is run) and `verdict/classify_test.rs` (what one test's
//! four results mean).
//!
//! # Which file to change
//!
//! - **A new test runner or language:** `ecosystems/mod.rs` has the steps.
//! - **A new kind of finding:** `finding.rs` has the steps.
//! - **Which files count as tests:** `change/classify.rs`.
//! - **What a report shows:** `report/html/` and `report/markdown/`.

mod change;
pub mod config;
mod detect;
mod ecosystems;
mod error;
mod event;
mod evidence;
mod finding;
mod plan;
mod receipt;
pub mod report;
pub mod review;
mod runners;
mod syntax;
mod text;
mod trials;
mod verdict;
mod wrappers;

pub use change::{
    Change, ChangedFile, Edit, Effect, LoosenedCheck, Secret, Selection, Side, TestEdit,
};
pub use detect::Detected;
pub use error::Error;
pub use event::Event;
pub use evidence::{
    Attempt, Counts, Coverage, EarlierTests, Evidence, Execution, Family, FileCoverage, Method,
    Report, RunId, Scenario, Scope, Status, Step, Substance, TestId, TestResult, Trees, Trial,
};
pub use finding::{Finding, FindingId, Kind};
pub use plan::{Check, Options, Origin, Plan, Proof};
pub use receipt::{Readers, Receipt, ReceiptFolder, SigningKey, Statement};
pub use runners::{SHIM_ARGUMENT, stand_in};
pub use trials::{Gate, Judgement};
pub use verdict::{
    LedgerEntry, Outcome, RULES_VERSION, Standing, Strength, Untested, Verdict, Witness, verdict,
};

pub type Result<T> = std::result::Result<T, Error>;
