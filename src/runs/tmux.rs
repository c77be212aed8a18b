//! Leaves a run going in tmux. Each run has its own tmux server, which inherits this process's
//! environment, so that no key is ever on a command line or in the user's other sessions.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use proofmark_app::display::summary::how_to_resume;
use proofmark_app::paths::own_program;
use proofmark_app::{CommandError, Context, Result, exit};
use proofmark_gate::RunId;
use proofmark_solve::{Event, Journal, Role, RunEvent, RunPhase};

use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

/// The first pane's process is the run.
const RUN_PANE: &str = "%0";

const OPTIONS: [[&str; 2]; 6] = [
    ["remain-on-exit", "on"],
    ["destroy-unattached", "off"],
    ["exit-unattached", "off"],
    ["pane-border-status", "top"],
    ["pane-border-format", " #{pane_title} "],
    ["status-right", " #{prefix} d detaches "],
];

/// Controls the tmux server of one run.
pub struct Tmux {
    run: RunId,
    proofmark: PathBuf,
}

impl Tmux {
    pub fn find(run: &RunId) -> Result<Self> {
        Command::new("tmux").arg("-V").output().map_err(|error| {
            CommandError::usage(
                format!("tmux cannot be run: {error}"),
                "Install it, or leave out --tmux.",
            )
        })?;
        Ok(Self { run: run.clone(), proofmark: own_program()? })
    }

    /// Hands the run to a `resume` process in tmux, and attaches to it if there is a terminal.
    pub fn take_over(
        &self,
        context: &Context,
        terminal: &Terminal,
        journal: Journal,
    ) -> Result<u8> {
        let (folder, run) = (journal.folder().to_owned(), self.run.to_string());
        drop(journal);
        close(&run);
        let mut start = self.command();
        start.arg("start-server").current_dir(&context.cwd);
        for option in OPTIONS {
            start.args([";", "set-option", "-g"]).args(option);
        }
        start.args([";", "new-session", "-d", "-s", "proofmark", "-n", &run]);
        start.args(["-x", "200", "-y", "50"]).arg(&self.proofmark);
        start.args(["resume", &run, "--panes"]).args([";", "select-pane", "-T", "run"]);
        succeed(&mut start).map_err(|error| error.and_hint(how_to_resume(&self.run)))?;

        let journal = Journal::open(&folder)?;
        while journal.status()?.phase != RunPhase::Running && self.is_working() {
            thread::sleep(Duration::from_millis(20));
        }
        if terminal.is_interactive() && std::io::stdin().is_terminal() {
            self.command().arg("attach").status().map_err(CommandError::at(Path::new("tmux")))?;
            if let status = journal.status()?
                && status.phase != RunPhase::Running
            {
                close(&run);
                let exit = exit::for_phase(&status.phase);
                return terminal.status(status).map(|()| exit);
            }
        }
        let attach = ["tmux", "-L", &server(&run), "attach"].map(String::from).to_vec();
        let text = format!(
            "Run {run} is in tmux.\n  To see it:        {}\n  To wait for it:   proofmark watch {run}",
            attach.join(" ")
        );
        terminal.result(&JsonLine::Detached { run: self.run.clone(), attach }, &text)?;
        Ok(exit::SUCCESS)
    }

    fn is_working(&self) -> bool {
        let asked =
            succeed(self.command().args(["display-message", "-pt", RUN_PANE, "#{pane_dead}"]));
        asked.is_ok_and(|is_dead| is_dead == "0")
    }

    /// Runs `proofmark watch` in a new pane, or in a new window if no pane fits.
    fn watch(&self, title: &str, flags: &[&str]) -> Result<()> {
        let open = |how: &[&str]| {
            let mut command = self.command();
            command.args(how).args(["-dPF", "#{pane_id}"]).arg(&self.proofmark);
            succeed(command.args(["watch", &self.run.to_string()]).args(flags))
        };
        let pane = open(&["split-window", "-ft", RUN_PANE])
            .or_else(|_| open(&["new-window", "-n", title]))?;
        let name = ["select-pane", "-t", &pane, "-T", title];
        succeed(self.command().args(name).args([";", "select-layout", "-t", RUN_PANE, "tiled"]))
            .map(drop)
    }

    fn command(&self) -> Command {
        command(&self.run.to_string())
    }
}

/// Opens the overview, and then a pane for each role as it first comes up.
pub struct Panes {
    tmux: Tmux,
    open: Mutex<HashSet<Role>>,
}

impl Panes {
    pub fn new(tmux: Tmux) -> Self {
        Self { tmux, open: Mutex::default() }
    }

    pub fn follow(&self, event: &Event) {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        // The first pane shows everything, so a missing one is no reason to stop the run.
        let _ = match event {
            Event::Run(RunEvent::TakenUp { .. }) => self.tmux.watch("overview", &[]),
            Event::Run(RunEvent::RoleStarted { role, .. }) if open.insert(role.clone()) => {
                self.tmux.watch(&role.to_string(), &["--role", &role.to_string()])
            }
            _ => Ok(()),
        };
    }
}

/// Ends the run's server, if it has one.
pub fn close(run: &str) {
    let _ = command(run).arg("kill-server").output();
    // Wait for the server to exit, because until then it refuses new sessions.
    for _ in 0..100 {
        if succeed(command(run).arg("list-clients")).is_err() {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
}

fn server(run: &str) -> String {
    format!("proofmark-{run}")
}

fn command(run: &str) -> Command {
    let mut command = Command::new("tmux");
    command.args(["-L", &server(run)]).env_remove("TMUX").env_remove("TMUX_PANE");
    command
}

fn succeed(command: &mut Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().map_err(CommandError::at(Path::new("tmux")))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(CommandError::new(format!("tmux failed: {}", text(&output.stderr)))),
    }
}
