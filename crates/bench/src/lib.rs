//! Measures a binary from outside: datasets, containers, relay, grading, provenance, pilot.
//!
//! A [`Request`] makes a [`Run`]: for each instance, one container with no network, in which an
//! attendant runs one ordinary command. A [`Grader`] hands the patches to the official grader.
//! Outcomes and the [`Report`] are functions of the stored files, so [`validate`] derives them again.

mod arm;
mod attempt;
mod attendant;
mod audit;
mod bundle;
mod cluster;
mod conclude;
mod container;
mod dataset;
mod docker;
mod driver;
mod engine;
mod error;
mod evalscope;
mod event;
mod files;
mod grader;
mod guest;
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
mod run;
mod spec;
mod suite;
mod transfer;

pub use arm::{Arm, Invocation, Kind, Peer, Player};
pub use attendant::attend;
pub use bundle::{Validation, capture, validate};
pub use cluster::Kubernetes;
pub use container::ATTEND_ARGUMENT;
pub use dataset::selection::Selection;
pub use error::Error;
pub use evalscope::EvalScopeScore;
pub use event::Event;
pub use grader::Grader;
pub use guest::{Guest, Manners};
pub use identity::{Build, GraderVersion, IDENTIFY_ARGUMENT, Source};
pub use limits::{Limit, Limits};
pub use outcome::Outcome;
pub use plan::{DatasetVersion, Engine, Plan};
pub use report::comparison::Comparison;
pub use report::{GateRecord, Rate, Report, Row};
pub use request::{Request, Work};
pub use run::Run;
pub use suite::Suite;

pub type Result<T> = std::result::Result<T, Error>;
