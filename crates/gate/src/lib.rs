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
//! - **A new linter or type checker:** `linters.rs`.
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
mod linters;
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
    AddedSecret, BrokenImport, Change, ChangedFile, FileClass, FileEditKind, LoosenedCheck,
    SimilarCode, TestEdit, TestEditEffect, TestSelection,
};
pub use detect::DetectedCommands;
pub use error::Error;
pub use event::Event;
pub use evidence::{
    AttemptKind, Coverage, CoverageMethod, Diagnostic, EarlierTestTrees, Evidence, Execution,
    ExecutionPurpose, FileCoverage, PlanStep, RunId, SourceChangeKind, StaticCheckResult,
    TestCounts, TestFamily, TestId, TestReport, TestResult, TestScope, TestStatus, Trial,
    TrialTrees,
};
pub use finding::{Finding, FindingId, FindingKind};
pub use plan::{Check, CheckOrigin, Plan, PlanOptions, ProofPolicy, StaticCheck};
pub use receipt::{InTotoStatement, Receipt, ReceiptAccess, ReceiptFolder, SigningKey};
pub use runners::{SHIM_ARGUMENT, run_shim};
pub use trials::{Gate, Judgement};
pub use verdict::{
    ProofStrength, ProvingTest, RULES_VERSION, RequirementResult, RequirementStatus,
    UntestedCounts, Verdict, VerdictOutcome, verdict,
};

pub type Result<T> = std::result::Result<T, Error>;
