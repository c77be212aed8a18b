//! `proofmark watch`: follows a live run.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::thread;
use std::time::Duration;

use proofmark_app::{CommandError, Context, Result, exit, signals};
use proofmark_gate::ReceiptFolder;
use proofmark_solve::{Event, Journal, Role, RunEvent, RunPhase, RunStatus};

use crate::runs::{RUN_HELP, StoredRun};
use crate::terminal::{Dashboard, Terminal};

const PAUSE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = RUN_HELP)]
    run: Option<String>,
    /// Print only this role's lines: scout, worker, verifier, or one such as worker:api
    #[arg(long)]
    role: Option<String>,
}

pub fn watch(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    let StoredRun { journal, .. } =
        StoredRun::find(context, args.run.as_deref(), |it| it.phase == RunPhase::Running)?;
    let role = args.role.as_deref().map(known_role).transpose()?;
    let mut dashboard = (terminal.is_interactive() && role.is_none()).then(Dashboard::open);
    let status = follow(&journal, |events, status| match &mut dashboard {
        Some(dashboard) => {
            events.iter().for_each(|event| dashboard.record_event(event));
            dashboard.draw(status);
        }
        None => {
            let wanted =
                events.iter().filter(|event| role.iter().all(|role| belongs_to_role(role, event)));
            wanted.for_each(|event| terminal.event(event));
        }
    });
    drop(dashboard);
    let status = status?;
    let exit = exit::for_phase(&status.phase);
    if role.is_some() && terminal.is_interactive() {
        terminal.note("run", "over");
        return Ok(exit);
    }
    terminal.status(status).map(|()| exit)
}

/// Passes the run's events to `show`, from the start and then as they come, until the run ends.
fn follow(journal: &Journal, mut show: impl FnMut(&[Event], &RunStatus)) -> Result<RunStatus> {
    let (cancel, mut log, mut line) = (signals::listen(), None, Vec::new());
    loop {
        // Read the status before the events, so that no event from before the run's end is missed.
        let status = journal.status()?;
        let receipt = Path::new(&status.receipt);
        if log.is_none() && ReceiptFolder::is_free_for(receipt, &status.run) {
            log = File::open(ReceiptFolder::events_in(receipt)).ok().map(BufReader::new);
        }
        let mut events = Vec::new();
        while let Some(log) = &mut log
            && log.read_until(b'\n', &mut line).map_err(CommandError::at(receipt))? > 0
            && line.ends_with(b"\n")
        {
            events.extend(serde_json::from_slice::<Event>(&std::mem::take(&mut line)));
        }
        show(&events, &status);
        if status.phase != RunPhase::Running {
            return Ok(status);
        } else if cancel.is_cancelled() {
            let error = CommandError::new("interrupted").or_interrupted();
            return Err(error.and_hint("Only the watching has stopped. The run goes on.".into()));
        }
        thread::sleep(PAUSE);
    }
}

fn known_role(name: &str) -> Result<String> {
    let name = name.trim().to_lowercase();
    let roles = ["scout", "contract-scout", "scope-scout", "check-scout", "worker", "verifier"];
    if roles.contains(&name.as_str()) || name.starts_with("worker:") {
        return Ok(name);
    }
    let hint = format!("The roles are {}, and worker:ASSIGNMENT.", roles.join(", "));
    Err(CommandError::usage(format!("there is no role {name:?}"), hint))
}

fn belongs_to_role(name: &str, event: &Event) -> bool {
    let role = match event {
        Event::Agent(_) => &Role::worker(),
        Event::Run(
            RunEvent::Role { role, .. }
            | RunEvent::RoleStarted { role, .. }
            | RunEvent::RoleFinished { role }
            | RunEvent::AnswerRefused { role, .. },
        ) => role,
        _ => return false,
    };
    match name {
        "scout" => role.is_scout(),
        "worker" => role.is_worker(),
        _ => role.to_string() == name,
    }
}
