//! The entry point of a run: continues from the end of its journal until it has an outcome.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

use proofmark_agent::{self as agent, Budget, Limit};
use proofmark_exec::{Cancel, SandboxHost};
use proofmark_gate::review::ReviewBasis;
use proofmark_gate::{Judgement, PlanOptions, ReceiptFolder, RunId};
use proofmark_repo::{Isolation, Repository, Snapshot, TreeId};

use crate::error::{StepError, StepResult};
use crate::journal::{JournalEntry, StepKey, StoredJudgement};
use crate::{
    Delivery, Destination, Error, Event, GivenChange, Journal, Result, RoleBackends, RunEvent,
    rounds, standalone,
};

/// One task, and how it is to be worked on, judged and delivered.
#[derive(Clone, Debug)]
pub struct SolveRequest {
    pub run: RunId,
    pub task: String,
    /// The working tree when the run began.
    pub base: TreeId,
    pub began: SystemTime,
    /// The working tree now.
    pub snapshot: Snapshot,
    pub options: PlanOptions,
    /// `None` chooses the best isolation that works on this machine.
    pub isolation: Option<Isolation>,
    /// Whether scouts divide the task, and a verifier checks the patch against its requirements.
    pub team: bool,
    /// What a verifier holds the patch to, outside a team. `None` also in a run from an earlier
    /// release, which goes on with no verifier.
    pub review: Option<ReviewBasis>,
    /// If there is one, the run only reviews it.
    pub given: Option<GivenChange>,
    pub backends: RoleBackends,
    pub agent: agent::AgentSettings,
    /// The most rounds of work and judgement.
    pub max_rounds: u32,
    pub destination: Destination,
}

/// How a run ended, if it did not fail.
#[derive(Debug)]
pub enum SolveOutcome {
    /// The receipt is sealed. Only an accepted patch that the run itself wrote has a delivery.
    Judged { judgement: Box<Judgement>, delivery: Option<Delivery> },
    /// There is no verdict. `patch` holds the work so far, if there is any.
    Limit { limit: Limit, patch: Option<PathBuf> },
}

/// Works on one run, with the repository, budget, journal and receipt that it borrows.
pub struct Solver<'a> {
    pub(crate) repository: &'a Repository,
    pub(crate) host: &'a SandboxHost,
    pub(crate) budget: &'a Budget,
    pub(crate) journal: &'a Journal,
    pub(crate) receipt: &'a ReceiptFolder,
    pub(crate) cancel: &'a Cancel,
    /// The folder to which an in-place run's new or changed ignored files were moved.
    pub(crate) displaced: OnceLock<PathBuf>,
    events: &'a (dyn Fn(Event) + Sync),
}

impl<'a> Solver<'a> {
    /// Makes a solver. This process must own the `journal`.
    pub fn new(
        repository: &'a Repository,
        host: &'a SandboxHost,
        budget: &'a Budget,
        journal: &'a Journal,
        receipt: &'a ReceiptFolder,
        cancel: &'a Cancel,
        events: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        Self {
            repository,
            host,
            budget,
            journal,
            receipt,
            cancel,
            displaced: OnceLock::new(),
            events,
        }
    }

    /// Starts or resumes the run. However it ends, any work so far is saved in the receipt's
    /// folder.
    pub fn solve(&self, request: &SolveRequest) -> Result<SolveOutcome> {
        self.journal.append(JournalEntry::TakenUp { receipt: self.receipt.path().into() })?;
        self.report(RunEvent::TakenUp { run: request.run.clone() });
        if !request.task.is_empty() {
            self.receipt.keep_task(&request.task)?;
        }
        let mut work = Vec::new();
        let judged = self.reach_verdict(request, &mut work);
        let error = match judged.and_then(|judgement| self.conclude(request, judgement)) {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        let patch = self.keep(&work);
        let (reason, ended) = match error {
            StepError::Limit(limit) => {
                (format!("the {limit}"), patch.map(|patch| SolveOutcome::Limit { limit, patch }))
            }
            StepError::Failed(_) if self.cancel.is_cancelled() => {
                ("interrupted".into(), Err(agent::Error::Interrupted.into()))
            }
            StepError::Failed(error) => (error.to_string(), patch.and(Err(error))),
        };
        let recorded = self.journal.append(JournalEntry::Stopped { reason });
        ended.and_then(|outcome| recorded.map(|()| outcome))
    }

    /// Returns the run's judgement. Sets `work` to the latest patch, even on an error.
    fn reach_verdict(&self, request: &SolveRequest, work: &mut Vec<u8>) -> StepResult<Judgement> {
        if let Some(change) = &request.given {
            return self
                .with_workspaces(request, &request.snapshot, |it| standalone::review(it, change));
        }
        let store = self.repository.store();
        if let Some(accepted) = self.journal.recall::<StoredJudgement>(&StepKey::Accepted)? {
            let judgement = accepted.judgement(store)?;
            work.clone_from(&judgement.patch);
            return Ok(judgement);
        }
        let mut latest = request.base.clone();
        let judged =
            self.with_workspaces(request, &request.snapshot, |it| rounds::work(it, &mut latest));
        *work = match &judged {
            Ok(judgement) => judgement.patch.clone(),
            Err(_) => store.patch(&request.base, &latest)?,
        };
        let judgement = judged?;
        if judgement.verdict.is_accepted() {
            self.journal.remember(&StepKey::Accepted, &StoredJudgement::new(&judgement))?;
        }
        Ok(judgement)
    }

    /// Runs `work` with a token that the run's time limit cancels, and reports that as
    /// [`Limit::Time`].
    pub(crate) fn within_time_limit<T, E: Into<Error>>(
        &self,
        work: impl FnOnce(&Cancel) -> std::result::Result<T, E>,
    ) -> StepResult<T> {
        let within_time_limit = self.cancel.until(self.budget.deadline());
        match work(&within_time_limit) {
            Err(_) if within_time_limit.is_cancelled() && !self.cancel.is_cancelled() => {
                Err(StepError::Limit(Limit::Time))
            }
            done => Ok(done?),
        }
    }

    /// Saves a patch that has no verdict in the receipt's folder, and returns its path.
    fn keep(&self, patch: &[u8]) -> Result<Option<PathBuf>> {
        if patch.is_empty() {
            return Ok(None);
        }
        let path = self.receipt.keep_patch(patch)?;
        self.report(RunEvent::WorkKept { patch: path.display().to_string() });
        Ok(Some(path))
    }

    pub(crate) fn report(&self, event: RunEvent) {
        self.emit(Event::Run(event));
    }

    /// Reports an event, unless an earlier process has already reported it under this `key`.
    pub(crate) fn report_once(&self, key: &StepKey, event: RunEvent) -> StepResult<()> {
        self.journal.once(key, || {
            self.report(event);
            Ok(())
        })
    }

    pub(crate) fn emit_gate(&self, event: proofmark_gate::Event) {
        self.emit(Event::Gate(event));
    }

    pub(crate) fn emit(&self, event: Event) {
        // Text deltas are not recorded, because a later event has the whole message.
        if !matches!(&event, Event::Agent(event) if event.is_delta()) {
            self.receipt.record(&event);
        }
        (self.events)(event);
    }
}
