//! Runs one arm on one task, in a clone of its own, and validates the patch in another.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use proofmark_exec::{Cancel, Exit, Host, Job, Layout, Sandbox};
use proofmark_repo::{Folders, Repository};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::manifest::Task;
use super::plan::Arm;
use crate::attempt::{self, Attempt, Attempts, Setting};
use crate::conclude::conclude_unmetered;
use crate::error::At;
use crate::history::forget_the_future;
use crate::program::{self, git};
use crate::{Error, Outcome, Result, files};

pub const VALIDATION: &str = "validation.json";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub struct Workshop<'a> {
    /// The manifest's path. A task's repository may be given relative to its folder.
    pub manifest: &'a Path,
    /// The Proofmark that both arms run, and the flags that both get.
    pub program: &'a Path,
    pub flags: &'a [String],
    pub host: &'a Host,
    pub cancel: &'a Cancel,
}

#[derive(Serialize, Deserialize)]
pub struct Validation {
    pub passed: bool,
    /// Up to the first that failed.
    commands: Vec<Ran>,
}

#[derive(Serialize, Deserialize)]
struct Ran {
    command: String,
    exit: Exit,
    output: String,
}

impl Validation {
    /// A command that the shell could not find or run.
    pub fn unstartable(&self) -> Option<&str> {
        let last = self.commands.last().filter(|it| matches!(it.exit, Exit::Code(126 | 127)));
        last.map(|ran| &*ran.command)
    }
}

/// A clone at a task's commit, with room beside it.
struct Checkout(TempDir);

impl Checkout {
    fn root(&self) -> PathBuf {
        self.beside("repository")
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

impl Workshop<'_> {
    pub fn run(&self, task: &Task, arm: Arm, attempts: &Attempts) -> Result<()> {
        // Work that is paid for stands, though its validation was cut short.
        if let Some(last) = attempts.all().pop().filter(|it| !it.file(attempt::RESULT).exists())
            && last.file(attempt::ENDING).exists()
            && conclude_unmetered(&last, arm.kind())?.steps > 0
        {
            return self.conclude(task, arm, &last);
        }
        let attempt = &attempts.begin()?;
        let checkout = self.check_out(task)?;
        forget_the_future(&checkout.root())?;
        self.set_up(task, &checkout)?;
        let folders = Folders { state: checkout.beside("own"), cache: checkout.beside("own") };
        let repository = Repository::open(&checkout.root(), &folders)?;
        let setting = Setting::unattended(task.commit.clone(), repository.working_tree()?);
        files::write_json(&attempt.file(attempt::SETTING), &setting)?;

        let started = Instant::now();
        let exit = self.work(task, arm, &checkout, attempt)?;
        attempt.end(&repository, exit, started.elapsed())?;
        self.conclude(task, arm, attempt)
    }

    fn conclude(&self, task: &Task, arm: Arm, attempt: &Attempt) -> Result<()> {
        let conclusion = conclude_unmetered(attempt, arm.kind())?;
        if conclusion.outcome == Outcome::SolverError && conclusion.steps == 0 {
            let problem = format!("a cell failed before any model answered: {}", conclusion.detail);
            return Err(
                Error::failed(problem).with_hint("Mend that, and run the same command again.")
            );
        } else if conclusion.outcome == Outcome::Submitted {
            let validation = self.validate(task, &attempt.patch(conclusion.outcome)?)?;
            files::write_json(&attempt.file(VALIDATION), &validation)?;
        }
        files::write_json(&attempt.file(attempt::RESULT), &conclusion)
    }

    /// The arm's ordinary command, under the person's own config and sandbox.
    fn work(&self, task: &Task, arm: Arm, checkout: &Checkout, attempt: &Attempt) -> Result<Exit> {
        let (Self { program, flags, .. }, text) = (*self, checkout.beside("task.md"));
        files::write(&text, task.text())?;
        // Not in the pilot's folder, to which its arguments would then lead the agent.
        let receipt = checkout.beside(attempt::RECEIPT);
        let mut command = program::command(program);
        command.args(arm.kind().arguments(&receipt.to_string_lossy())).args(flags);
        // Or `proofmark runs` would show a reviewer whose patch is whose.
        command.env("XDG_STATE_HOME", checkout.beside("state")).current_dir(checkout.root());
        attempt.connect(&mut command, File::open(&text).at(&text)?)?;
        let exit = program::wait(&mut command.spawn().at(program)?, self.cancel, || ())?;
        attempt.keep_receipt(&receipt).map(|()| exit)
    }

    /// In a clone with all its history, so that a command can take tests from the real fix.
    pub fn validate(&self, task: &Task, patch: &str) -> Result<Validation> {
        let checkout = self.check_out(task)?;
        self.set_up(task, &checkout)?;
        let mut commands = Vec::new();
        if !patch.is_empty() {
            files::write(&checkout.root().join(".git/pilot.patch"), patch)?;
            commands.push("git apply --whitespace=nowarn .git/pilot.patch".into());
        }
        commands.extend(task.validation.iter().cloned());
        let commands = self.run_until_one_fails(&commands, &checkout)?;
        Ok(Validation { passed: commands.iter().all(|ran| ran.exit.success()), commands })
    }

    fn check_out(&self, task: &Task) -> Result<Checkout> {
        let checkout = Checkout(tempfile::tempdir().at("a temporary folder")?);
        let manifest = std::path::absolute(self.manifest).at(self.manifest)?;
        let (from, root) = (manifest.parent().unwrap_or(Path::new("/")), checkout.root());
        let clone = ["clone", "--quiet", "--no-local", "--no-checkout", "--", &task.repository];
        let mut command = program::command("git");
        // Outside the terminal's process group, a prompt would wait for ever.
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

    fn set_up(&self, task: &Task, checkout: &Checkout) -> Result<()> {
        let ran = self.run_until_one_fails(&task.setup, checkout)?;
        let Some(Ran { command, exit, output }) = ran.last().filter(|it| !it.exit.success()) else {
            return Ok(());
        };
        let why = program::last_line(output.as_bytes()).unwrap_or_default();
        let problem = format!("task {}: `{command}` failed ({exit}): {why}", task.id);
        Err(Error::usage(problem, "Its `setup` must work in a new clone."))
    }

    fn run_until_one_fails(&self, commands: &[String], checkout: &Checkout) -> Result<Vec<Ran>> {
        let layout = Layout::new(checkout.root(), checkout.beside("sandbox"));
        let (sandbox, mut ran) = (Sandbox::start(self.host, &layout)?, Vec::new());
        for command in commands {
            let finished =
                sandbox.run(&Job::shell(command).timeout(COMMAND_TIMEOUT), self.cancel)?;
            ran.push(Ran {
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
