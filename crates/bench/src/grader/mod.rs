//! Hands patches to a suite's official grader, and reads what it wrote. Nothing here grades.

mod pro;
mod verified;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use proofmark_exec::Cancel;
use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attempt::Conclusion;
use crate::dataset::Instance;
use crate::error::At;
use crate::event::Events;
use crate::{Error, Event, Outcome, Result, Run, Suite, docker, files, program};

const VERSION: &str = "grading/grader.json";
/// Written once the grader has been through a batch.
const GRADED: &str = "graded.json";
const LOG: &str = "grader.log";

/// Where the official grader is on this machine.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Grader {
    /// The Python that has its packages. `python3` by default.
    pub python: Option<PathBuf>,
    /// A clone of SWE-bench Pro's repository.
    pub checkout: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GraderVersion {
    pub name: String,
    /// A release, or a commit.
    pub version: String,
    /// Whether its files differ from that.
    pub modified: bool,
}

struct Prediction {
    id: String,
    instance: Instance,
    patch: String,
    /// Both graders reuse what they stored under a name, so it holds the patch's hash.
    name: String,
}

/// The patches of one outcome. Rejected ones are graded apart, and never count in the score.
pub(crate) struct Batch {
    suite: Suite,
    folder: PathBuf,
    graded: Vec<(String, Sha256)>,
}

impl Grader {
    /// A run may begin without a grader, unless one was named.
    pub(crate) fn at_the_start(
        &self,
        suite: Suite,
        events: Events,
    ) -> Result<Option<GraderVersion>> {
        match self.version(suite) {
            Err(error) if self.python.is_none() && self.checkout.is_none() => {
                let hint = error.hint().unwrap_or_default();
                let message = format!("This run will not be publishable, since {error}. {hint}");
                events(Event::Warning { message });
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    fn version(&self, suite: Suite) -> Result<GraderVersion> {
        match suite {
            Suite::SweVerified => verified::version(self),
            Suite::SwePro => pro::version(self),
        }
    }

    /// Grades each patch that has no official report yet.
    pub fn grade(&self, run: &Run, jobs: usize, cancel: &Cancel, events: Events) -> Result<()> {
        let _lock = run.lock()?;
        let version = self.version(run.plan.suite)?;
        if let Some(begun) =
            run.plan.grader.clone().or(run.graded_by()?).filter(|it| *it != version)
        {
            let problem = format!("the run's grader is {begun}, and this one is {version}");
            return Err(Error::usage(problem, "Use the one that the run began with."));
        }
        docker::confirm_running()?;
        files::write_json(&run.folder.join(VERSION), &version)?;
        for outcome in [Outcome::Submitted, Outcome::GateRejected] {
            let (batch, predictions) = (Batch::open(run, outcome)?, predictions(run, outcome)?);
            if predictions.is_empty() {
                continue;
            }
            let (log, rejected) = (batch.folder.join(LOG), outcome == Outcome::GateRejected);
            let mut command = match run.plan.suite {
                Suite::SweVerified => {
                    verified::command(self, run, &batch.folder, &predictions, jobs)
                }
                Suite::SwePro => pro::command(self, &batch.folder, &predictions, jobs),
            }?;
            let (patches, shown) = (predictions.len(), log.display().to_string());
            events(Event::GradingStarted { patches, rejected, log: shown });
            run_to_its_end(&mut command, &log, cancel)?;
            let graded: Vec<_> =
                predictions.iter().map(|it| (&it.id, Sha256::of(&it.patch))).collect();
            files::write_json(&batch.folder.join(GRADED), &graded)?;
        }
        Ok(())
    }

    /// Its path is made absolute but not followed, since a link is what makes a venv's Python.
    fn python(&self) -> Result<Command> {
        let named = self.python.as_deref().unwrap_or(Path::new("python3"));
        let found = which::which(named).map_err(|_| {
            let problem = format!("there is no program {}", named.display());
            Error::usage(problem, "Name the grader's Python with --grader-python.")
        })?;
        let mut command = program::command(std::path::absolute(&found).at(found)?);
        // Its log goes into the bundle.
        for key in proofmark_model::key_variables() {
            command.env_remove(key);
        }
        command.env("PYTHONUTF8", "1");
        Ok(command)
    }
}

fn predictions(run: &Run, outcome: Outcome) -> Result<Vec<Prediction>> {
    let mut predictions = Vec::new();
    for id in &run.plan.instances {
        let Some((attempt, conclusion)) = run.standing(id)? else { continue };
        let Some(sha256) = conclusion.patch_sha256.filter(|_| conclusion.outcome == outcome) else {
            continue;
        };
        let patch = attempt.patch(outcome)?;
        if Sha256::of(&patch) != sha256 {
            return Err(Error::failed(format!(
                "the patch of {id} has changed since it was stored"
            )));
        }
        let (instance, name) = (run.dataset.instance(id)?, name_of(&sha256));
        predictions.push(Prediction { id: id.clone(), instance, patch, name });
    }
    Ok(predictions)
}

fn name_of(patch: &Sha256) -> String {
    format!("proofmark-{:.16}", patch.as_str())
}

fn run_to_its_end(command: &mut Command, log: &Path, cancel: &Cancel) -> Result<()> {
    let out = std::fs::File::options().create(true).append(true).open(log).at(log)?;
    let mut child =
        command.stdout(out.try_clone().at(log)?).stderr(out).spawn().at("the grader")?;
    if program::wait(&mut child, cancel)?.success() {
        return Ok(());
    }
    let why = program::last_line(&files::read(log)?).unwrap_or_default();
    Err(Error::failed(format!("the grader failed: {why}"))
        .with_hint(format!("Read {}", log.display())))
}

impl Run {
    pub(crate) fn graded_by(&self) -> Result<Option<GraderVersion>> {
        files::read_json_if_there(&self.folder.join(VERSION))
    }
}

impl Batch {
    pub fn open(run: &Run, outcome: Outcome) -> Result<Self> {
        let name = if outcome == Outcome::GateRejected { "rejected" } else { "submitted" };
        let folder = run.folder.join("grading").join(name);
        let graded = files::read_json_if_there(&folder.join(GRADED))?.unwrap_or_default();
        Ok(Self { suite: run.plan.suite, folder, graded })
    }

    /// `Resolved`, `Unresolved` or `GraderError`, if the grader has been given this very patch.
    pub fn ruling(&self, run: &Run, id: &str, conclusion: &Conclusion) -> Result<Option<Outcome>> {
        let was_given =
            |patch: &&Sha256| self.graded.iter().any(|it| it.0 == id && it.1 == **patch);
        let Some(patch) = conclusion.patch_sha256.as_ref().filter(was_given) else {
            return Ok(None);
        };
        let (applied, resolved) = match self.suite {
            Suite::SweVerified => verified::ruling(run, &self.folder, id, &name_of(patch)),
            Suite::SwePro => pro::ruling(&self.folder, id, &name_of(patch)),
        }?;
        Ok(Some(match resolved {
            None => Outcome::GraderError,
            Some(_) if Sha256::of_file(&applied).at(&applied)? != *patch => {
                return Err(Error::failed(format!(
                    "the official report of {id} is of another patch"
                )));
            }
            Some(true) => Outcome::Resolved,
            Some(false) => Outcome::Unresolved,
        }))
    }
}

impl fmt::Display for GraderVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modified = if self.modified { ", modified" } else { "" };
        write!(f, "{} {}{modified}", self.name, self.version)
    }
}
