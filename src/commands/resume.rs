//! `proofmark resume`: continues a stopped or rejected run.

use std::path::Path;

use proofmark_app::display::summary::VerdictOrigin;
use proofmark_app::flags::{FormatFlag, ModelFlags, RoleFlags};
use proofmark_app::run_setup::RunSettings;
use proofmark_app::settings::config::Config;
use proofmark_app::{CommandError, Context, Result, exit};
use proofmark_gate::{FindingId, Receipt};
use proofmark_solve::{Destination, RunPhase, RunStatus};

use crate::runs::prepared::PreparedRun;
use crate::runs::tmux::{Panes, Tmux};
use crate::runs::{self, RUN_HELP, StoredRun, settings};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = RUN_HELP)]
    run: Option<String>,
    /// Let one finding pass. The receipt shows it. Repeats
    #[arg(long, value_name = "ID")]
    waive: Vec<FindingId>,
    /// Leave the run going in tmux, with a pane for each role
    #[arg(long)]
    tmux: bool,
    /// This process is in the run's tmux, and opens the other panes.
    #[arg(long, hide = true)]
    panes: bool,
    #[command(flatten)]
    pub changes: SettingOverrides,
    #[command(flatten)]
    pub output: FormatFlag,
}

/// What can change in a run that has begun. Its task, checks and permissions cannot.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct SettingOverrides {
    /// How often the gate may judge the work, earlier rounds included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_rounds: Option<u32>,
    #[command(flatten)]
    pub roles: RoleFlags,
    #[command(flatten)]
    pub model: ModelFlags,
}

impl SettingOverrides {
    pub fn applied_to(self, settings: RunSettings) -> RunSettings {
        RunSettings {
            max_rounds: self.max_rounds.or(settings.max_rounds),
            roles: settings.roles.overridden_by(self.roles),
            model: settings.model.overridden_by(self.model),
            ..settings
        }
    }
}

pub fn resume(context: Context, terminal: &Terminal, args: Args) -> Result<u8> {
    if args.changes.model.persona.is_some() {
        let hint = "Start a new run for another persona.";
        return Err(CommandError::usage("a run keeps the persona that it began with", hint));
    }
    let is_meant = |status: &RunStatus| match args.waive.first() {
        Some(id) => status.findings.iter().any(|finding| finding.id == *id),
        None => matches!(status.phase, RunPhase::Stopped { .. }),
    };
    let StoredRun { journal, .. } = StoredRun::find(&context, args.run.as_deref(), is_meant)?;
    journal.own()?;
    args.waive.into_iter().try_for_each(|id| journal.waive(id))?;
    let (status, has_changes) = (journal.status()?, args.changes != SettingOverrides::default());
    match status.phase {
        RunPhase::Accepted { .. } => return repeat_verdict(terminal, &status),
        RunPhase::Rejected { .. } if !status.has_unread_input() && !has_changes => {
            return repeat_verdict(terminal, &status);
        }
        _ => {}
    }

    let (context, start) = (runs::enter_start_folder(context, journal.start())?, journal.start());
    let tmux = args.tmux.then(|| Tmux::find(&start.run)).transpose()?;
    let settings = |config: &Config| {
        let mut settings = args.changes.applied_to(settings::load(&journal, config)?);
        if status.review_only {
            settings.roles = settings.roles.with_only_verifier(&settings.model, config);
        }
        Ok(settings)
    };
    let mut prepared = PreparedRun::prepare(&context, terminal, settings, Some(start), Err)?;
    let is_rejected = matches!(status.phase, RunPhase::Rejected { .. });
    if is_rejected
        && prepared.setup.settings.destination == Destination::Nowhere
        && journal.has_accepted()?
    {
        let problem = "the run's patch was accepted, and rejected only once it was merged";
        return Err(CommandError::usage(
            problem,
            format!("To try that again: proofmark apply {}", start.run),
        ));
    }
    if has_changes {
        journal.store_settings(&prepared.setup.settings)?;
    }
    if is_rejected {
        journal.reopen()?;
    }
    if let Some(tmux) = tmux {
        return tmux.take_over(&context, terminal, journal);
    }
    prepared.panes = args.panes.then(|| Tmux::find(&start.run).map(Panes::new)).transpose()?;
    prepared.resume(&journal)
}

/// Shows a finished run's verdict again, without delivering its patch a second time.
fn repeat_verdict(terminal: &Terminal, status: &RunStatus) -> Result<u8> {
    let folder = Path::new(&status.receipt);
    let receipt = Receipt::open(folder).ok().filter(|it| it.judgement.verdict.run == status.run);
    let Receipt { judgement, .. } = receipt.ok_or_else(|| {
        let problem = format!(
            "run {} is over, and its receipt is no longer in {}",
            status.run, status.receipt
        );
        CommandError::usage(problem, format!("`proofmark show {}` says how it ended.", status.run))
    })?;
    let delivery = match &status.phase {
        RunPhase::Accepted { delivery, .. } => delivery.as_ref(),
        _ => None,
    };
    terminal.note("run", &format!("{} is over, and this was its verdict", status.run));
    let origin =
        if status.review_only { VerdictOrigin::Gate } else { VerdictOrigin::Solve(delivery) };
    terminal.verdict(&judgement, folder, origin)?;
    Ok(exit::for_verdict(&judgement.verdict))
}
