//! Starts or resumes a pilot, and runs the cells that are left.

use std::path::PathBuf;

use proofmark_exec::{Cancel, SandboxHost};
use proofmark_gate::RunId;
use proofmark_repo::Sha256;

use super::cell::CellRunner;
use super::manifest::{self, PilotTask};
use super::plan::{PLAN, Pilot, PilotArm, PilotCell, PilotPlan, SCHEMA_VERSION};
use crate::attempt::AttemptHistory;
use crate::event::EventSink;
use crate::plan::{check_same, differing};
use crate::{BenchEvent, InstanceOutcome, Result, SourceVersion, files};

/// Everything that the user gave to `pilot run`.
pub struct PilotRequest {
    pub manifest: PathBuf,
    pub out: PathBuf,
    /// The Proofmark that both arms run, and what it was built from.
    pub program: PathBuf,
    pub source: SourceVersion,
    /// Flags that are added to both arms' commands.
    pub flags: Vec<String>,
    /// The random seed for the order of the cells. By default a new seed is drawn.
    pub seed: Option<u64>,
    /// The text of the user's config, which must stay the same for all cells. Only its hash is
    /// stored.
    pub config: String,
    /// Whether cells whose command failed, as when the provider is down, get another attempt.
    pub retry: bool,
}

impl PilotRequest {
    /// Runs every cell that has not ended yet. Set-up and validation commands run on `host`.
    pub fn execute(&self, host: &SandboxHost, cancel: &Cancel, events: EventSink) -> Result<Pilot> {
        let tasks = manifest::read(&self.manifest)?;
        let Self { manifest, program, flags, .. } = self;
        let runner = CellRunner { manifest, program, flags, host, cancel };
        let is_new = !self.out.join(PLAN).exists();
        if is_new {
            files::require_unused(&self.out, &[PLAN])?;
        }
        let plan = is_new.then(|| self.plan(&tasks, &runner, events)).transpose()?;
        let _lock = files::lock(&self.out)?;
        plan.iter().try_for_each(|plan| files::write_json(&self.out.join(PLAN), plan))?;
        let pilot = Pilot::open(&self.out)?;
        self.check_resumable(&pilot.plan, &tasks)?;
        let failure = |attempts: &AttemptHistory| -> Result<_> {
            let result = attempts.last_finished()?.map(|(_, result)| result);
            Ok(result.filter(|it| it.outcome == InstanceOutcome::SolverError).map(|it| it.detail))
        };
        for (index, (cell, task, attempts)) in pilot.cells().enumerate() {
            if attempts.last_finished()?.is_none() || self.retry && failure(&attempts)?.is_some() {
                events(BenchEvent::CellStarted { cell: index + 1, cells: pilot.plan.cells.len() });
                runner.run(task, cell.arm, &attempts)?;
            }
            if let Some(why) = failure(&attempts)? {
                let message =
                    format!("A cell's command failed. Add --retry to run it again: {why}");
                events(BenchEvent::Warning { message });
            }
        }
        Ok(pilot)
    }

    fn check_resumable(&self, plan: &PilotPlan, tasks: &[PilotTask]) -> Result<()> {
        let differences = differing([
            ("tasks", plan.tasks == tasks),
            ("model or flags", plan.flags == self.flags),
            ("config", plan.config_sha256 == Sha256::of(&self.config)),
            ("seed", self.seed.is_none_or(|seed| seed == plan.seed)),
            ("binary", plan.solver == self.source),
        ]);
        check_same("pilot", &self.out, &differences)
    }

    /// Makes the plan of a new pilot. Each task's repository and commands are tried first, so that
    /// a broken task is found before any money is spent.
    fn plan(
        &self,
        tasks: &[PilotTask],
        runner: &CellRunner,
        events: EventSink,
    ) -> Result<PilotPlan> {
        let mut unproving = Vec::new();
        for task in tasks {
            let unpatched = runner.validate(task, "")?;
            if let Some(command) = unpatched.unstartable() {
                let message =
                    format!("{}: `{command}` cannot be started, unless a patch adds it.", task.id);
                events(BenchEvent::Warning { message });
            } else if unpatched.passed {
                let message = format!("The validation of {} passes with no patch at all.", task.id);
                events(BenchEvent::Warning { message });
                unproving.push(task.id.clone());
            }
        }
        // The seed has 32 bits, because some JSON readers round larger integers.
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let mut random = fastrand::Rng::with_seed(seed);
        let pair = |task: &PilotTask| {
            [PilotArm::Baseline, PilotArm::Orchestrated]
                .map(|arm| PilotCell { task: task.id.clone(), arm })
        };
        // The two cells of a task run back to back, so that a slow or failing provider affects both
        // arms alike.
        let mut pairs: Vec<_> = tasks.iter().map(pair).collect();
        random.shuffle(&mut pairs);
        pairs.iter_mut().for_each(|pair| random.shuffle(pair));
        Ok(PilotPlan {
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
