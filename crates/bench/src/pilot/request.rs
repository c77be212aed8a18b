//! Starts or resumes a pilot, and runs the cells that are left.

use std::path::PathBuf;

use proofmark_exec::{Cancel, Host};
use proofmark_gate::RunId;
use proofmark_repo::Sha256;

use super::cell::Workshop;
use super::manifest::{self, Task};
use super::plan::{Arm, Cell, PLAN, Pilot, Plan, SCHEMA_VERSION};
use crate::attempt::Attempts;
use crate::event::Events;
use crate::plan::{confirm_same, differing};
use crate::{Event, Outcome, Result, Source, files};

#[non_exhaustive]
pub struct Request {
    pub manifest: PathBuf,
    pub out: PathBuf,
    /// The Proofmark that both arms run, and what it was built from.
    pub program: PathBuf,
    pub source: Source,
    /// What is added to both arms' commands.
    pub flags: Vec<String>,
    /// Settles the order of the cells. A new one is drawn by default.
    pub seed: Option<u64>,
    /// The person's config, which must stay the same from cell to cell. Only its hash is stored.
    pub config: String,
    /// Whether cells whose command failed, as when the provider is down, get another attempt.
    pub retry: bool,
}

impl Request {
    pub fn new(manifest: PathBuf, out: PathBuf, program: PathBuf, source: Source) -> Self {
        let (flags, config) = Default::default();
        Self { manifest, out, program, source, flags, seed: None, config, retry: false }
    }

    /// Runs every cell that has not ended yet. Set-up and validation commands run on `host`.
    pub fn carry_out(&self, host: &Host, cancel: &Cancel, events: Events) -> Result<Pilot> {
        let tasks = manifest::read(&self.manifest)?;
        let Self { manifest, program, flags, .. } = self;
        let workshop = Workshop { manifest, program, flags, host, cancel };
        let is_new = !self.out.join(PLAN).exists();
        if is_new {
            files::require_unused(&self.out, &[PLAN])?;
        }
        let plan = is_new.then(|| self.plan(&tasks, &workshop, events)).transpose()?;
        let _lock = files::lock(&self.out)?;
        plan.iter().try_for_each(|plan| files::write_json(&self.out.join(PLAN), plan))?;
        let pilot = Pilot::open(&self.out)?;
        self.confirm_it_goes_on_with(&pilot.plan, &tasks)?;
        let failure = |attempts: &Attempts| -> Result<_> {
            let conclusion = attempts.standing()?.map(|(_, conclusion)| conclusion);
            Ok(conclusion.filter(|it| it.outcome == Outcome::SolverError).map(|it| it.detail))
        };
        for (index, (cell, task, attempts)) in pilot.cells().enumerate() {
            if attempts.standing()?.is_none() || self.retry && failure(&attempts)?.is_some() {
                events(Event::CellStarted { cell: index + 1, cells: pilot.plan.cells.len() });
                workshop.run(task, cell.arm, &attempts)?;
            }
            if let Some(why) = failure(&attempts)? {
                let message =
                    format!("A cell's command failed. Add --retry to run it again: {why}");
                events(Event::Warning { message });
            }
        }
        Ok(pilot)
    }

    fn confirm_it_goes_on_with(&self, plan: &Plan, tasks: &[Task]) -> Result<()> {
        let differences = differing([
            ("tasks", plan.tasks == tasks),
            ("model or flags", plan.flags == self.flags),
            ("config", plan.config_sha256 == Sha256::of(&self.config)),
            ("seed", self.seed.is_none_or(|seed| seed == plan.seed)),
            ("binary", plan.solver == self.source),
        ]);
        confirm_same("pilot", &self.out, &differences)
    }

    /// Tries each task's repository and commands first, so that no cell is paid for in vain.
    fn plan(&self, tasks: &[Task], workshop: &Workshop, events: Events) -> Result<Plan> {
        let mut unproving = Vec::new();
        for task in tasks {
            let unpatched = workshop.validate(task, "")?;
            if let Some(command) = unpatched.unstartable() {
                let message =
                    format!("{}: `{command}` cannot be started, unless a patch adds it.", task.id);
                events(Event::Warning { message });
            } else if unpatched.passed {
                let message = format!("The validation of {} passes with no patch at all.", task.id);
                events(Event::Warning { message });
                unproving.push(task.id.clone());
            }
        }
        // Within what every reader of JSON keeps exactly.
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let mut random = fastrand::Rng::with_seed(seed);
        let pair = |task: &Task| {
            [Arm::Baseline, Arm::Orchestrated].map(|arm| Cell { task: task.id.clone(), arm })
        };
        // A pair stays together, so that a provider's bad hour falls on both arms.
        let mut pairs: Vec<_> = tasks.iter().map(pair).collect();
        random.shuffle(&mut pairs);
        pairs.iter_mut().for_each(|pair| random.shuffle(pair));
        Ok(Plan {
            schema_version: SCHEMA_VERSION,
            run: RunId::generate(),
            solver: self.source.clone(),
            flags: self.flags.clone(),
            config_sha256: Sha256::of(&self.config),
            tasks: tasks.into(),
            unproving,
            seed,
            cells: pairs.into_iter().flatten().collect(),
        })
    }
}
