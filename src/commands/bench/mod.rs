//! `proofmark bench`: its subcommands, and the conversion of the bench crate's errors.

mod arm;
mod harness_adapter;
mod results;
mod review;
mod run;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use proofmark_app::{CommandError, Context, StorageFault};
use proofmark_bench::{Grader, SourceVersion};
use proofmark_gate::config::ConfigDuration;

use crate::terminal::Terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run an arm on a benchmark's instances, each in a container with no network
    Run(Box<run::Args>),
    /// Hand a run's patches to the official grader
    Grade {
        /// The run's folder
        run: PathBuf,
        #[command(flatten)]
        grader: GraderFlags,
        /// How many patches to grade at once
        #[arg(short, long, value_name = "N", default_value = "4")]
        jobs: NonZeroUsize,
        /// The most time for one patch's tests [default: 30m for swe-verified, 1h for swe-pro]
        #[arg(long, value_name = "TIME")]
        timeout: Option<ConfigDuration>,
    },
    /// Show a run's resolve rate, outcomes and cost
    Report {
        /// A run's folder, or a bundle
        run: PathBuf,
        /// Also write a page with plots
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Test whether two arms differ on the same instances
    Compare {
        /// A run's folder, or a bundle
        first: PathBuf,
        /// Another, of the same instances
        second: PathBuf,
    },
    /// Copy a graded run into a bundle that anyone can validate
    Capture {
        /// The run's folder, or the work_dir of `proofmark-evalscope`
        run: PathBuf,
        /// The bundle's folder, which must be new or empty
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Check a bundle, derive its score again, and say whether it is publishable
    Validate {
        /// A folder that `bench capture` wrote
        bundle: PathBuf,
    },
    /// Measure how many wrong patches `review` catches, and how many right ones it blocks
    Review(Box<review::Args>),
    /// Make an attempt in a container that another harness runs
    #[command(subcommand, hide = true)]
    Guest(harness_adapter::Command),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Grader")]
pub struct GraderFlags {
    /// The Python that has the official grader's packages [default: python3]
    #[arg(long, value_name = "FILE")]
    grader_python: Option<PathBuf>,
    /// For swe-pro, a clone of scaleapi/SWE-bench_Pro-os
    #[arg(long, value_name = "DIR")]
    grader_checkout: Option<PathBuf>,
}

impl From<GraderFlags> for Grader {
    fn from(flags: GraderFlags) -> Self {
        Self { python: flags.grader_python, checkout: flags.grader_checkout, timeout: None }
    }
}

pub fn bench(context: &Context, terminal: &Terminal, command: Command) -> Result<u8> {
    match command {
        Command::Run(args) => run::run(context, terminal, *args),
        Command::Grade { run, grader, jobs, timeout } => {
            let grader = Grader { timeout: timeout.map(|span| span.0), ..grader.into() };
            results::grade(terminal, &run, grader, jobs)
        }
        Command::Report { run, html } => results::report(terminal, &run, html.as_deref()),
        Command::Compare { first, second } => results::compare(terminal, &first, &second),
        Command::Capture { run, out } => results::capture(terminal, &run, &out),
        Command::Validate { bundle } => results::validate(terminal, &bundle),
        Command::Review(args) => review::review(context, terminal, *args),
        Command::Guest(command) => harness_adapter::run(context, terminal, command),
    }
}

/// What this binary was built from, as `build.rs` found it.
pub fn source() -> SourceVersion {
    SourceVersion {
        version: env!("CARGO_PKG_VERSION").into(),
        source_sha256: env!("PROOFMARK_SOURCE_SHA256").into(),
        commit: option_env!("PROOFMARK_COMMIT").map(Into::into),
        modified: option_env!("PROOFMARK_MODIFIED") == Some("true"),
    }
}

/// Lets `?` convert the bench crate's errors. [`CommandError`] cannot, because its crate must not
/// depend on the bench crate.
pub struct BenchCommandError(CommandError);

pub type Result<T> = std::result::Result<T, BenchCommandError>;

impl From<proofmark_bench::Error> for BenchCommandError {
    fn from(error: proofmark_bench::Error) -> Self {
        use proofmark_bench::Error;
        let storage = match &error {
            Error::File { path, source } => StorageFault::in_io(path, source),
            Error::Failed { problem, .. } => StorageFault::in_program_output(problem),
            Error::Gate(error) => StorageFault::in_gate(error),
            Error::Repository(error) => StorageFault::in_repo(error),
            Error::Sandbox(error) => StorageFault::in_sandbox(error),
            _ => None,
        };
        Self(CommandError::from_library(&error, error.hint(), error.is_usage(), storage))
    }
}

impl From<CommandError> for BenchCommandError {
    fn from(error: CommandError) -> Self {
        Self(error)
    }
}

impl From<BenchCommandError> for CommandError {
    fn from(error: BenchCommandError) -> Self {
        error.0
    }
}
