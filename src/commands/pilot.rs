//! `proofmark pilot`: compares `run` with `solve --team` on the user's own tasks.

use std::path::PathBuf;

use proofmark_app::flags::ModelFlags;
use proofmark_app::paths::own_program;
use proofmark_app::settings::{agent as agent_settings, sandbox};
use proofmark_app::{Context, exit, signals};
use proofmark_bench::pilot::{Pilot, PilotRequest, PilotReview};

use super::bench::{Result, source};
use crate::terminal::Terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Do each of a manifest's tasks twice: with `run`, and with `solve --team`
    Run(Box<RunArgs>),
    /// Show the next patch to review, blind to its arm, or record a review
    Review(ReviewArgs),
    /// Compare the two arms, once every patch is reviewed
    Report {
        /// The pilot's folder
        pilot: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// A TOML file with 5 to 10 tasks
    manifest: PathBuf,
    /// The pilot's folder. The same command goes on with a pilot that was stopped
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Settles the order of the cells [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run each cell again whose command failed. The report shows both
    #[arg(long)]
    retry: bool,
    #[command(flatten)]
    model: ModelFlags,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("word").requires_all(["label", "reviewer"]))]
pub struct ReviewArgs {
    /// The pilot's folder
    pilot: PathBuf,
    /// The patch's label [default: the next that has no review]
    label: Option<String>,
    /// You would merge this patch as it is
    #[arg(long, group = "word")]
    accept: bool,
    /// You would not
    #[arg(long, group = "word")]
    reject: bool,
    /// Your name
    #[arg(long, value_name = "NAME", requires = "word")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reviewer: Option<String>,
    /// Why
    #[arg(long, value_name = "TEXT", requires = "word")]
    note: Option<String>,
    /// How long the review took
    #[arg(long, value_name = "N", requires = "word")]
    minutes: Option<u16>,
}

pub fn pilot(context: &Context, terminal: &Terminal, command: Command) -> Result<u8> {
    match command {
        Command::Run(args) => run(context, terminal, *args),
        Command::Review(args) => review(terminal, args),
        Command::Report { pilot } => Ok(terminal.pilot_report(Pilot::open(&pilot)?.report()?)?),
    }
    .map(|()| exit::SUCCESS)
}

fn run(context: &Context, terminal: &Terminal, mut args: RunArgs) -> Result<()> {
    // Check the model and persona now, before a pilot is stored with flags that fail in every cell.
    args.model.model = Some(args.model.client(&context.user_config, None)?.name().into());
    agent_settings::resolve(context, &context.user_config, args.model.persona.as_deref())?;
    let request = PilotRequest {
        manifest: args.manifest,
        out: args.out.clone(),
        program: own_program()?,
        source: source(),
        flags: args.model.arguments(&context.cwd),
        seed: args.seed,
        config: context.user_config_table.to_string(),
        retry: args.retry,
    };
    let host = sandbox::probe(context, &context.user_config, &context.cwd, None)?;
    let pilot = request.execute(&host, signals::listen(), &|event| terminal.bench_event(&event));
    let waiting = pilot?.unreviewed()?.len();
    Ok(terminal.pilot_ran(&args.out, waiting)?)
}

fn review(terminal: &Terminal, args: ReviewArgs) -> Result<()> {
    let pilot = Pilot::open(&args.pilot)?;
    let mut shown = args.label.map(|label| pilot.case(&label)).transpose()?;
    if let Some(reviewer) = args.reviewer
        && let Some(case) = shown.take()
    {
        let review = PilotReview {
            accepted: args.accept,
            reviewer,
            note: args.note,
            minutes: args.minutes.map(Into::into),
        };
        pilot.review(&case, review)?;
    }
    let waiting = pilot.unreviewed()?;
    Ok(terminal.pilot_case(&args.pilot, waiting.len(), shown.or(waiting.into_iter().next()))?)
}
