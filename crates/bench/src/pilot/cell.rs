//! Runs one cell of a pilot, which is one arm on one task. The arm works in a fresh clone, and its
//! patch is validated in a second clone.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use proofmark_exec::{Cancel, Exit, Job, Sandbox, SandboxHost, SandboxLayout};
use proofmark_repo::{Repository, StorageFolders};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::manifest::PilotTask;
use super::plan::PilotArm;
use crate::attempt::{self, AttemptFolder, AttemptHistory, StartRecord};
use crate::classify::classify_unmetered;
use crate::error::PathContext;
use crate::history::remove_later_history;
use crate::program::{self, git};
use crate::{Error, InstanceOutcome, Result, files};

pub const VALIDATION: &str = "validation.json";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Runs the cells of one pilot.
pub struct CellRunner<'a> {
    /// The manifest's path. A task's repository may be given relative to its folder.
    pub manifest: &'a Path,
    /// The Proofmark that both arms run, and the flags that both get.
    pub program: &'a Path,
    pub flags: &'a [String],
    pub host: &'a SandboxHost,
    pub cancel: &'a Cancel,
}

/// `validation.json`: the result of a task's validation commands on one patch.
#[derive(Serialize, Deserialize)]
pub struct PatchValidation {
    pub passed: bool,
    /// The commands that ran, up to and including the first that failed.
    commands: Vec<CommandRecord>,
}

#[derive(Serialize, Deserialize)]
struct CommandRecord {
    command: String,
    exit: Exit,
    output: String,
}

impl PatchValidation {
    /// The last command, if the shell could not find or execute it.
    pub fn unstartable(&self) -> Option<&str> {
        let last = self.commands.last().filter(|it| matches!(it.exit, Exit::Code(126 | 127)));
        last.map(|ran| &*ran.command)
    }
}

/// A temporary folder that holds a clone at a task's commit, and beside it the files that must stay
/// out of the clone.
struct TaskClone(TempDir);

impl TaskClone {
    fn root(&self) -> PathBuf {
        self.beside("repository")
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

impl CellRunner<'_> {
    pub fn run(&self, task: &PilotTask, arm: PilotArm, attempts: &AttemptHistory) -> Result<()> {
        // If the arm finished and only its validation was interrupted, keep the work that was paid
        // for and validate it now.
        if let Some(last) = attempts.all().pop().filter(|it| !it.file(attempt::RESULT).exists())
            && last.file(attempt::END_RECORD).exists()
            && classify_unmetered(&last, arm.kind())?.steps > 0
        {
            return self.conclude(task, arm, &last);
        }
        let attempt = &attempts.begin()?;
        let checkout = self.check_out(task)?;
        remove_later_history(&checkout.root())?;
        self.set_up(task, &checkout)?;
        let folders =
            StorageFolders { state: checkout.beside("own"), cache: checkout.beside("own") };
        let repository = Repository::open(&checkout.root(), &folders)?;
        let start = StartRecord::without_container(task.commit.clone(), repository.working_tree()?);
        files::write_json(&attempt.file(attempt::START_RECORD), &start)?;

        let started = Instant::now();
        let exit = self.run_arm(task, arm, &checkout, attempt)?;
        attempt.end(&repository, exit, started.elapsed())?;
        self.conclude(task, arm, attempt)
    }

    fn conclude(&self, task: &PilotTask, arm: PilotArm, attempt: &AttemptFolder) -> Result<()> {
        let result = classify_unmetered(attempt, arm.kind())?;
        if result.outcome == InstanceOutcome::SolverError && result.steps == 0 {
            let problem = format!("a cell failed before any model answered: {}", result.detail);
            return Err(
                Error::failed(problem).with_hint("Mend that, and run the same command again.")
            );
        } else if result.outcome == InstanceOutcome::Submitted {
            let validation = self.validate(task, &attempt.patch(result.outcome)?)?;
            files::write_json(&attempt.file(VALIDATION), &validation)?;
        }
        files::write_json(&attempt.file(attempt::RESULT), &result)
    }

    /// Runs the arm's command under the user's own config and sandbox.
    fn run_arm(
        &self,
        task: &PilotTask,
        arm: PilotArm,
        checkout: &TaskClone,
        attempt: &AttemptFolder,
    ) -> Result<Exit> {
        let Self { program, flags, .. } = *self;
        let text = checkout.beside("task.md");
        files::write(&text, task.text())?;
        // The receipt is first written outside the pilot's folder. The agent can read the command's
        // arguments, and they must not lead it to other cells.
        let receipt = checkout.beside(attempt::RECEIPT);
        let mut command = program::command(program);
        command.args(arm.kind().arguments(&receipt.to_string_lossy())).args(flags);
        // With the user's own state folder, `proofmark runs` would show a reviewer which arm made
        // which patch.
        command.env("XDG_STATE_HOME", checkout.beside("state")).current_dir(checkout.root());
        attempt.redirect_io(&mut command, File::open(&text).at(&text)?)?;
        let exit = program::wait(&mut command.spawn().at(program)?, self.cancel, || ())?;
        attempt.keep_receipt(&receipt).map(|()| exit)
    }

    /// Applies `patch` and runs the task's validation commands. The clone keeps its full history,
    /// so that a command can take tests from the real fix.
    pub fn validate(&self, task: &PilotTask, patch: &str) -> Result<PatchValidation> {
        let checkout = self.check_out(task)?;
        self.set_up(task, &checkout)?;
        let mut commands = Vec::new();
        if !patch.is_empty() {
            files::write(&checkout.root().join(".git/pilot.patch"), patch)?;
            commands.push("git apply --whitespace=nowarn .git/pilot.patch".into());
        }
        commands.extend(task.validation.iter().cloned());
        let commands = self.run_until_one_fails(&commands, &checkout)?;
        Ok(PatchValidation { passed: commands.iter().all(|ran| ran.exit.success()), commands })
    }

    fn check_out(&self, task: &PilotTask) -> Result<TaskClone> {
        let checkout = TaskClone(tempfile::tempdir().at("a temporary folder")?);
        let manifest = std::path::absolute(self.manifest).at(self.manifest)?;
        let (from, root) = (manifest.parent().unwrap_or(Path::new("/")), checkout.root());
        let clone = ["clone", "--quiet", "--no-local", "--no-checkout", "--", &task.repository];
        let mut command = program::command("git");
        // Turn off credential prompts. Git runs outside the terminal's process group, where a
        // prompt would wait forever.
        command
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env("SSH_ASKPASS", "false");
        let cloned = program::output(command.current_dir(from).args(clone).arg(&root));
        cloned
            .and_then(|_| git(&root, &["checkout", "--quiet", "-B", "main", &task.commit]))
            .map_err(|error| {
                let hint =
                    "Its `repository` must clone with no prompt, and have its `commit` on a branch or tag.";
                Error::usage(format!("task {}: {error}", task.id), hint)
            })?;
        Ok(checkout)
    }

    fn set_up(&self, task: &PilotTask, checkout: &TaskClone) -> Result<()> {
        let ran = self.run_until_one_fails(&task.setup, checkout)?;
        let Some(CommandRecord { command, exit, output }) =
            ran.last().filter(|it| !it.exit.success())
        else {
            return Ok(());
        };
        let why = program::last_line(output.as_bytes()).unwrap_or_default();
        let problem = format!("task {}: `{command}` failed ({exit}): {why}", task.id);
        Err(Error::usage(problem, "Its `setup` must work in a new clone."))
    }

    fn run_until_one_fails(
        &self,
        commands: &[String],
        checkout: &TaskClone,
    ) -> Result<Vec<CommandRecord>> {
        let layout = SandboxLayout::new(checkout.root(), checkout.beside("sandbox"));
        let (sandbox, mut ran) = (Sandbox::start(self.host, &layout)?, Vec::new());
        for command in commands {
            let finished =
                sandbox.run(&Job::shell(command).timeout(COMMAND_TIMEOUT), self.cancel)?;
            ran.push(CommandRecord {
                command: command.clone(),
                exit: finished.exit,
                output: finished.output,
            });
            if !finished.exit.success() {
                break;
            }
        }
        Ok(ran)
    }
}
