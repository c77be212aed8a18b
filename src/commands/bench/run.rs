//! `proofmark bench run`: runs an arm on a benchmark's instances.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use proofmark_app::display::text;
use proofmark_app::flags::one_of;
use proofmark_app::paths::own_program;
use proofmark_app::settings::config::{DEFAULT_MAX_STEPS, Dollars};
use proofmark_app::{CommandError, Context, exit, signals};
use proofmark_bench::{
    BenchLimits, BenchRequest, BenchSuite, BenchWorkload, Engine, InstanceOutcome,
    InstanceSelection, KubernetesOptions, PeerProgram,
};
use proofmark_gate::config::ConfigDuration;

use super::arm::ArmFlags;
use super::{BenchCommandError, GraderFlags, Result};
use crate::terminal::Terminal;

/// The flag groups that conflict with `--replay`, which takes their values from the recorded run.
const REPLAYED_FLAGS: [&str; 3] = ["InstanceFlags", "ArmFlags", "LimitFlags"];

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder. The same command goes on with a run that was stopped
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many instances to run at once
    #[arg(short, long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
    /// Give each infrastructure error another attempt. The report shows both
    #[arg(long)]
    retry: bool,
    /// Show the instances and all that a container would be given, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Run this run's instances and arm again, with its tapes in place of the provider
    #[arg(long, value_name = "RUN", conflicts_with_all = REPLAYED_FLAGS)]
    replay: Option<PathBuf>,
    /// The Proofmark to measure [default: this one]
    #[arg(long, value_name = "FILE")]
    solver: Option<PathBuf>,
    /// The program of Codex, for a role that has it [default: the one on PATH]
    #[arg(long, value_name = "FILE")]
    codex: Option<PathBuf>,
    /// The program of Claude Code, likewise
    #[arg(long, value_name = "FILE")]
    claude: Option<PathBuf>,
    #[command(flatten)]
    selection: InstanceFlags,
    #[command(flatten)]
    arm: ArmFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    grader: GraderFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
struct EngineFlags {
    /// What runs the containers
    #[arg(long, default_value = "docker", ignore_case = true)]
    #[arg(value_parser = one_of::<Engine>(&["docker", "kubernetes"]))]
    engine: Engine,
    /// For kubernetes [default: kubectl's current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// For kubernetes [default: the context's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// For kubernetes: the image of the relay and the init containers [default: busybox:1.37]
    #[arg(long, value_name = "IMAGE")]
    helper_image: Option<String>,
}

impl EngineFlags {
    fn cluster(self) -> Result<Option<KubernetesOptions>> {
        let Self { engine, context, namespace, helper_image } = self;
        if engine == Engine::Docker {
            let stray =
                CommandError::usage("those flags are for a cluster", "Add --engine kubernetes.");
            return context.or(namespace).or(helper_image).map_or(Ok(None), |_| Err(stray.into()));
        }
        let helper_image = helper_image.unwrap_or("busybox:1.37".into());
        Ok(Some(KubernetesOptions { context, namespace, helper_image }))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Instances")]
struct InstanceFlags {
    /// The benchmark
    #[arg(long, ignore_case = true, required_unless_present = "replay")]
    #[arg(value_parser = one_of::<BenchSuite>(&["swe-verified", "swe-pro"]))]
    suite: Option<BenchSuite>,
    /// A .jsonl, .parquet or .csv file, or OWNER/NAME[@REVISION] on the Hugging Face hub
    /// [default: the suite's own there]
    #[arg(long, value_name = "SOURCE")]
    dataset: Option<String>,
    /// Only so many, stratified by repository and difficulty. Always the same ones
    #[arg(long, value_name = "N")]
    subset: Option<NonZeroUsize>,
    /// Only this instance, or those of a list, as in "$(cat ids.txt)". Repeats
    #[arg(long = "instance", value_name = "ID", conflicts_with = "subset")]
    instances: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits of each instance")]
struct LimitFlags {
    /// The most time
    #[arg(long, value_name = "TIME", default_value = "1h")]
    timeout: ConfigDuration,
    /// The most requests to the model
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_STEPS)]
    max_steps: std::num::NonZeroU32,
    /// No request starts once this much is spent
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<Dollars>,
    /// As for `docker run`, such as 2
    #[arg(long, value_name = "N", value_parser = |text: &str| amount(text, &[]))]
    cpus: Option<String>,
    /// As for `docker run`, such as 8g
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| amount(text, &["m", "g", "mb", "gb"]))]
    memory: Option<String>,
}

/// Validates a positive number, followed by one of `units` if there are any. Docker would reject a
/// bad value only after the run has been stored with it.
fn amount(text: &str, units: &[&str]) -> std::result::Result<String, &'static str> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let is_valid = number.parse().is_ok_and(|it: f64| it > 0.0)
        && (units.contains(&unit) || units.is_empty() && unit.is_empty());
    let expected = if units.is_empty() {
        "expected a number such as 2"
    } else {
        "expected a size such as 512m or 8g"
    };
    if is_valid { Ok(text) } else { Err(expected) }
}

pub fn run(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let Args { selection: InstanceFlags { suite, dataset, subset, instances }, limits, .. } = args;
    let work = match (args.replay, suite) {
        (Some(run), _) => BenchWorkload::Replay(run),
        (None, suite) => {
            let selection = match subset {
                Some(count) => InstanceSelection::Subset(count.get()),
                None if instances.is_empty() => InstanceSelection::All,
                None => InstanceSelection::Named(instances),
            };
            let suite = suite.expect("clap requires it without --replay");
            let arm = args.arm.resolve(&context.user_config)?.into();
            BenchWorkload::Fresh { suite, dataset, selection, arm, limits: limits.into() }
        }
    };

    let peers = [(PeerProgram::Codex, args.codex), (PeerProgram::Claude, args.claude)];
    let request = BenchRequest {
        work,
        out: args.out.clone(),
        harness: own_program()?,
        solver: args.solver,
        peers: peers.into_iter().filter_map(|(peer, path)| Some((peer, path?))).collect(),
        grader: args.grader.into(),
        jobs: args.jobs.get(),
        retry: args.retry,
        cluster: args.engine.cluster()?,
    };

    let events = |event| terminal.bench_event(&event);
    if args.dry_run {
        terminal.bench_plan(request.plan(&events)?)?;
        return Ok(exit::SUCCESS);
    }
    let run = request.execute(signals::listen(), &events);
    let report = run.and_then(|run| run.report()).map_err(|error| match error {
        proofmark_bench::Error::Interrupted => CommandError::from(BenchCommandError::from(error))
            .or_interrupted()
            .and_hint("The same command goes on from here.".into()),
        other => BenchCommandError::from(other).into(),
    })?;
    let has_errors = report.outcomes.contains_key(&InstanceOutcome::InfrastructureError);
    let next = match has_errors {
        true => "mend what failed, and repeat the command with --retry".into(),
        false => format!("proofmark bench grade {}", text::path(&args.out)),
    };
    terminal.bench_report(report, Some(&next))?;
    Ok(if has_errors { exit::FAILURE } else { exit::SUCCESS })
}

impl From<LimitFlags> for BenchLimits {
    fn from(flags: LimitFlags) -> Self {
        let max_cost = flags.max_cost.map(Into::into);
        let limits = Self::new(flags.timeout.0, flags.max_steps.get(), max_cost);
        Self { cpus: flags.cpus, memory: flags.memory, ..limits }
    }
}
