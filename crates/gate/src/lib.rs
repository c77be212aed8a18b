//! Judges a change: checks, trials, findings, verdict and receipt.
//!
//! A [`Plan`] says what to run. [`Gate::judge`] runs it on up to four trees and collects
//! [`Evidence`]. [`verdict()`] is a pure function of that evidence, so a [`Receipt`] can be checked
//! by deriving its verdict again.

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
