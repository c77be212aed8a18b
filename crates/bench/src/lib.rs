//! Measures a Proofmark binary from outside, on SWE-bench or in a [`pilot`] on the user's own tasks.
//!
//! A [`BenchRequest`] starts or resumes a [`BenchRun`]. Each instance gets one container with no
//! network, which runs one ordinary Proofmark command and reaches its model through a relay. A
//! [`Grader`] passes the patches to the official grader. Outcomes and the [`BenchReport`] are
//! computed from stored files, so [`validate`] can compute them again from a bundle.
//!
//! Start reading at `request.rs` and `driver.rs`. `container_init/` is the code that runs inside a
//! container, and `classify.rs` decides each outcome.

mod adapter;
mod arm;
mod attempt;
mod audit;
mod bundle;
mod classify;
mod cluster;
mod container;
mod container_init;
mod dataset;
mod docker;
mod driver;
mod engine;
mod error;
mod evalscope;
mod event;
mod files;
mod grader;
mod history;
mod identity;
mod instance;
mod limits;
mod linking;
mod manifest;
mod outcome;
mod patch;
mod payload;
pub mod pilot;
mod plan;
mod program;
mod relay;
mod report;
mod request;
mod review_accuracy;
mod run;
mod spec;
mod suite;
mod transfer;

pub use adapter::{HarnessAdapter, RepoOptions};
pub use arm::{Arm, ArmInvocation, ArmKind, PeerProgram, RoleBackend};
pub use bundle::{BundleValidation, capture, validate};
pub use cluster::KubernetesOptions;
pub use container::CONTAINER_INIT_ARGUMENT;
pub use container_init::run_container_init;
pub use dataset::selection::InstanceSelection;
pub use error::Error;
pub use evalscope::EvalScopeScore;
pub use event::BenchEvent;
pub use grader::Grader;
pub use identity::{BinaryProvenance, GraderVersion, IDENTIFY_ARGUMENT, SourceVersion};
pub use limits::{BenchLimits, InstanceLimit};
pub use outcome::InstanceOutcome;
pub use plan::{BenchPlan, DatasetVersion, Engine};
pub use report::comparison::BenchComparison;
pub use report::{BenchReport, GateAccuracy, InstanceRow, Rate};
pub use request::{BenchRequest, BenchWorkload};
pub use review_accuracy::{PatchOutcome, ReviewAccuracy, ReviewMeasurement, ReviewedPatch, Spread};
pub use run::BenchRun;
pub use suite::BenchSuite;

pub type Result<T> = std::result::Result<T, Error>;
