//! `proofmark finding`: adds, lists and waives a run's findings.

use std::path::PathBuf;

use proofmark_app::display::summary::how_to_resume;
use proofmark_app::{CommandError, Context, Result, exit, input};
use proofmark_gate::FindingId;
use proofmark_gate::review::UserFinding;
use proofmark_solve::{RunPhase, RunStart};

use crate::runs::{self, RUN_HELP, StoredRun};
use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[arg(long, global = true, help = RUN_HELP)]
    run: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a finding. It blocks until a verifier finds it addressed, or you waive it
    Add {
        /// What is wrong, or what the patch must also do
        text: String,
        /// Where the repair belongs, so that it goes to that path's owner. Repeats
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// List the findings of the latest round, and those added since
    List,
    /// Let one finding pass. The receipt shows it
    Waive { id: FindingId },
}

pub fn finding(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let StoredRun { journal, status } = find_run(context, args.run.as_deref())?;
    let (id, waived) = match args.action {
        Action::List => return terminal.findings(status).map(|()| exit::SUCCESS),
        Action::Waive { id } => journal.waive(id.clone()).map(|()| (id, true))?,
        Action::Add { text, paths } => {
            let empty =
                || CommandError::usage("the finding is empty", "Say what is wrong with the patch.");
            let paths =
                paths.into_iter().map(|path| from_root(context, journal.start(), path)).collect();
            let raised = UserFinding { text: input::normalize(&text).ok_or_else(empty)?, paths };
            journal.raise(raised.clone()).map(|()| (raised.id(), false))?
        }
    };
    let run = status.run;
    let next = match journal.status()?.phase {
        RunPhase::Running => "It counts from the next judgement on.".into(),
        _ => how_to_resume(&run),
    };
    let text = format!("{} {id} in run {run}. {next}", if waived { "Waived" } else { "Added" });
    terminal.result(&JsonLine::Finding { run, id, waived }, &text)?;
    Ok(exit::SUCCESS)
}

/// Finds the run that is meant. If several are live, the user must name one.
fn find_run(context: &Context, name: Option<&str>) -> Result<StoredRun> {
    if name.is_none() {
        let live =
            runs::list(context, false)?.into_iter().filter(|it| it.1.phase == RunPhase::Running);
        if let count @ 2.. = live.count() {
            let hint = "Name one with --run. `proofmark runs` lists them.";
            return Err(CommandError::usage(format!("{count} runs are going here"), hint));
        }
    }
    StoredRun::find(context, name, |status| status.phase == RunPhase::Running)
}

/// Makes a typed path relative to the repository's root. It is read from the current folder if it
/// then lies in the run's repository, and otherwise from the root.
fn from_root(context: &Context, start: &RunStart, path: PathBuf) -> String {
    let typed = context.cwd.join(&path);
    let typed = typed.canonicalize().unwrap_or(typed);
    match typed.strip_prefix(&start.repository) {
        Ok(inside) => format!("./{}", inside.display()),
        Err(_) => path.display().to_string(),
    }
}
