//! Prepares and executes a run in this process, for `solve`, `resume` and `apply`.

use std::path::Path;

use proofmark_agent::Budget;
use proofmark_app::display::summary::{VerdictOrigin, how_to_resume};
use proofmark_app::run_setup::{OnUnavailable, RunSettings, RunSetup, after_failure};
use proofmark_app::settings::config::Config;
use proofmark_app::settings::project_config;
use proofmark_app::{Context, Result, exit, receipts, signals};
use proofmark_gate::{self as gate, Check, Plan, ProofPolicy, ReceiptFolder};
use proofmark_repo::{Isolation, Repository, Snapshot};
use proofmark_solve::{
    AgentBackend, Destination, Journal, RoleBackends, RunStart, SolveOutcome, SolveRequest, Solver,
};

use crate::runs::tmux::Panes;
use crate::terminal::{Resumable, Terminal};

/// A run that is ready to begin or go on. Making one starts nothing and stores nothing.
pub struct PreparedRun<'a> {
    context: &'a Context<'a>,
    terminal: &'a Terminal,
    pub setup: RunSetup,
    pub repository: Repository,
    pub snapshot: Snapshot,
    /// The detected or named checks. Empty if a scout will propose them.
    checks: Vec<Check>,
    pub panes: Option<Panes>,
}

impl<'a> PreparedRun<'a> {
    /// Resolves and checks everything that the run needs. `settings` is called with the project's
    /// config. `start` is that of a run which has already begun.
    pub fn prepare(
        context: &'a Context<'a>,
        terminal: &'a Terminal,
        settings: impl FnOnce(&Config) -> Result<RunSettings>,
        start: Option<&RunStart>,
        on_unavailable: OnUnavailable,
    ) -> Result<Self> {
        let mut repository = context.repository()?;
        let given = start.and_then(|it| Some((&it.base, it.given.as_ref()?)));
        let config = match given {
            Some((base, change)) => {
                project_config::for_review(context, &repository, [base, &change.candidate])?
            }
            None => project_config::load(context, repository.root())?,
        };
        let settings = settings(&config)?;
        let options = settings.gate.options(&config);
        settings
            .gate
            .out
            .iter()
            .for_each(|out| repository.exclude_from_snapshots(&context.cwd.join(out)));
        let setup = RunSetup::new(context, &repository, config, settings, on_unavailable)?;
        let snapshot = repository.snapshot()?;
        let base = start.map_or(&snapshot.tree, |it| &it.base);
        let checks = match given {
            Some((_, change)) => change.plan.checks.clone(),
            None => match Plan::new(&repository, base, None, &options, ProofPolicy::Required) {
                Err(gate::Error::NoCheck) => Vec::new(),
                plan => plan?.checks,
            },
        };
        Ok(Self { context, terminal, setup, repository, snapshot, checks, panes: None })
    }

    /// Goes on with a run that has begun. This process must own its `journal`.
    pub fn resume(mut self, journal: &Journal) -> Result<u8> {
        let (path, run) = (journal.status()?.receipt, &journal.start().run);
        let receipt = receipts::reopen(
            self.context,
            &mut self.repository,
            Path::new(&path),
            &self.setup.settings.gate,
            run,
        )?;
        let receipt = receipt.signed_with(self.setup.key.take());
        self.work(journal, &receipt)
            .map_err(|error| error.or_interrupted().and_hint(how_to_resume(run)))
    }

    /// Works on a new run. If it fails before any agent has done work, its journal and receipt are
    /// deleted.
    pub fn begin(mut self, journal: Journal, receipt: ReceiptFolder) -> Result<u8> {
        let receipt = receipt.signed_with(self.setup.key.take());
        self.work(&journal, &receipt).map_err(|error| after_failure(error, journal, receipt))
    }

    fn work(&self, journal: &Journal, receipt: &ReceiptFolder) -> Result<u8> {
        let (terminal, request) =
            (self.terminal, self.setup.request(journal.start(), &self.snapshot));
        let (cancel, budget) =
            (signals::listen(), Budget::new(self.setup.settings.model.limits(&self.setup.config)));
        // The cost limit covers the whole run, so count what earlier processes spent.
        budget.charge(journal.status()?.usage());
        budget.persist_to(journal.folder().join("spent"));
        terminal.started(&request.run, &self.checks, receipt.path(), Some(&self.setup.backends));
        if !journal.has_accepted()? {
            self.warnings(&request)?.iter().for_each(|warning| terminal.warn(warning));
        }
        let events = |event| {
            terminal.event(&event);
            self.panes.iter().for_each(|panes| panes.follow(&event));
        };
        let solver = Solver::new(
            &self.repository,
            &self.setup.host,
            &budget,
            journal,
            receipt,
            cancel,
            &events,
        );
        match solver.solve(&request)? {
            SolveOutcome::Judged { judgement, .. } if request.given.is_some() => {
                terminal.verdict(&judgement, receipt.path(), VerdictOrigin::Gate)?;
                Ok(exit::for_verdict(&judgement.verdict))
            }
            SolveOutcome::Judged { judgement, delivery } => {
                terminal.verdict(
                    &judgement,
                    receipt.path(),
                    VerdictOrigin::Solve(delivery.as_ref()),
                )?;
                Ok(exit::for_delivery(delivery.as_ref()))
            }
            SolveOutcome::Limit { limit, patch } => {
                let refusals = request.agent.permissions.refusals();
                terminal.limit(
                    limit,
                    patch.as_deref(),
                    Resumable::Run(request.run),
                    &budget,
                    refusals,
                )?;
                Ok(exit::LIMIT)
            }
        }
    }

    fn warnings(&self, request: &SolveRequest) -> Result<Vec<&'static str>> {
        let RoleBackends { scout, worker, verifier } = &self.setup.backends;
        let has_external_agent =
            [scout, worker, verifier].iter().any(|it| matches!(it, AgentBackend::External(_)));
        let policy = &request.agent.permissions.policy;
        let has_rules =
            !policy.deny.is_empty() || !policy.ask.is_empty() || policy.mode < Default::default();
        let is_to_branch = matches!(request.destination, Destination::Branch(_));
        let has_moved_on =
            request.given.iter().any(|it| it.is_working_tree && it.candidate != self.snapshot.tree);
        let warnings = [
            (
                has_moved_on,
                "The working tree has changed since this review began. Its verdict is for the tree as it was.",
            ),
            (
                request.isolation == Some(Isolation::InPlace),
                "Until this run ends, the working tree may hold the agent's files or a trial's. What you save while one of the agent's commands runs counts as its work.",
            ),
            (
                is_to_branch && request.base != self.repository.head_tree()?,
                "The branch starts from HEAD, so the patch must also pass without your uncommitted work.",
            ),
            (
                has_external_agent && has_rules,
                "Your permissions bind only the built-in agent. An outside one is held by the sandbox alone.",
            ),
        ];
        Ok(warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect())
    }
}
