use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_agent::{self as agent, Budget, Limit};
use proofmark_exec::{Cancel, Host};
use proofmark_gate::{Gate, Judgement, Plan, ReceiptFolder, RunId};
use proofmark_model::Client;
use proofmark_repo::{Isolation, Repository, Snapshot, TreeId, Workspaces};

use crate::rounds::{Ending, Rounds};
use crate::{Delivery, Destination, Event, Progress, Result};

/// One task, and how it is to be judged and delivered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    pub run: RunId,
    pub task: String,
    /// The working tree at the start, which is the base.
    pub snapshot: Snapshot,
    pub plan: Plan,
    /// The best that works here, if none is given.
    pub isolation: Option<Isolation>,
    pub agent: agent::Settings,
    /// The folder in which the agents' conversations are logged, if any.
    pub conversations: Option<PathBuf>,
    /// How often the gate may judge the agent's work.
    pub max_rounds: u32,
    pub destination: Destination,
}

impl Request {
    pub fn new(run: RunId, task: String, snapshot: Snapshot, plan: Plan) -> Self {
        Self {
            run,
            task,
            snapshot,
            plan,
            isolation: None,
            agent: agent::Settings::default(),
            conversations: None,
            max_rounds: 5,
            destination: Destination::WorkingTree,
        }
    }
}

#[derive(Debug)]
pub enum Outcome {
    /// The receipt is sealed. Only an accepted patch has a delivery.
    Judged { judgement: Box<Judgement>, delivery: Option<Delivery> },
    /// There is no verdict. `patch` holds the work so far, if there is any.
    Limit { limit: Limit, patch: Option<PathBuf> },
}

/// What a run works with.
pub struct Solver<'a> {
    pub(crate) repository: &'a Repository,
    host: &'a Host,
    pub(crate) client: &'a Client,
    pub(crate) budget: &'a Budget,
    pub(crate) receipt: &'a ReceiptFolder,
    pub(crate) cancel: &'a Cancel,
    events: &'a (dyn Fn(Event) + Sync),
}

impl<'a> Solver<'a> {
    pub fn new(
        repository: &'a Repository,
        host: &'a Host,
        client: &'a Client,
        budget: &'a Budget,
        receipt: &'a ReceiptFolder,
        cancel: &'a Cancel,
        events: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        Self { repository, host, client, budget, receipt, cancel, events }
    }

    /// However this ends, the work that exists is in the receipt's folder.
    pub fn solve(&self, request: &Request) -> Result<Outcome> {
        self.receipt.keep_task(&request.task)?;
        let base = &request.snapshot.tree;
        let ending = self.with_gate(request, &request.snapshot, base, |workspaces, gate| {
            Rounds { solver: self, request, workspaces, gate }.work()
        })?;
        match ending {
            Ending::Judged(judgement) => self.conclude(request, *judgement),
            Ending::Limit { limit, patch } => Ok(Outcome::Limit { limit, patch }),
        }
    }

    /// Lends a gate for changes to `base`. The user has their tree back when this returns.
    pub(crate) fn with_gate<T>(
        &self,
        request: &Request,
        snapshot: &Snapshot,
        base: &TreeId,
        act: impl FnOnce(&Workspaces, &Gate) -> Result<T>,
    ) -> Result<T> {
        let workspaces = Workspaces::new(self.repository, self.host, request.isolation, snapshot)?;
        let (run, plan) = (request.run.clone(), request.plan.clone());
        let gate = Gate::new(&workspaces, run, plan, base.clone(), SystemTime::now());
        let result = act(&workspaces, &gate);
        for patch in workspaces.close()? {
            self.report(Progress::EditsRescued { patch: patch.display().to_string() });
        }
        result
    }

    /// Has the gate judge `candidate`. `None` if the run's time ran out first.
    pub(crate) fn judge(&self, gate: &Gate, candidate: &TreeId) -> Result<Option<Judgement>> {
        let in_time = self.cancel.until(self.budget.deadline());
        match gate.judge(candidate, &in_time, &|event| self.emit(Event::Gate(event))) {
            Err(_) if in_time.is_cancelled() && !self.cancel.is_cancelled() => Ok(None),
            judged => Ok(Some(judged?)),
        }
    }

    /// Stores work that will get no verdict.
    pub(crate) fn keep(&self, patch: &[u8]) -> Result<Option<PathBuf>> {
        if patch.is_empty() {
            return Ok(None);
        }
        let path = self.receipt.keep_patch(patch)?;
        self.report(Progress::WorkKept { patch: path.display().to_string() });
        Ok(Some(path))
    }

    pub(crate) fn report(&self, progress: Progress) {
        self.emit(Event::Run(progress));
    }

    pub(crate) fn emit(&self, event: Event) {
        // The whole message follows its deltas.
        if !matches!(event, Event::Agent(agent::Event::TextDelta { .. })) {
            self.receipt.record(&event);
        }
        (self.events)(event);
    }
}
