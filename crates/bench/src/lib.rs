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
mod dataset;
mod docker;
mod driver;
mod error;
mod evalscope;
mod event;
mod files;
mod grader;
mod guest;
mod history;
mod identity;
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
mod suite;

pub use arm::{Arm, Invocation, Kind, Peer, Player};
pub use attendant::{ATTEND_ARGUMENT, attend};
pub use bundle::{Validation, capture, validate};
pub use cluster::Kubernetes;
pub use dataset::Selection;
pub use error::Error;
pub use evalscope::EvalScopeScore;
pub use event::Event;
pub use grader::{Grader, GraderVersion};
pub use guest::{Guest, Manners};
pub use identity::{Build, IDENTIFY_ARGUMENT, Source};
pub use outcome::{Limit, Outcome};
pub use plan::{DatasetVersion, Engine, Limits, Plan};
pub use report::{Comparison, GateRecord, Rate, Report, Row};
pub use request::{Request, Work};
pub use run::Run;
pub use suite::Suite;

pub type Result<T> = std::result::Result<T, Error>;
