//! Prepares and executes a run in this process, for `solve`, `resume` and `apply`.

use std::path::Path;

use proofmark_agent::hooks::HookEvent;
use proofmark_agent::{self as agent, Budget};
use proofmark_app::display::summary::VerdictOrigin;
use proofmark_app::settings::config::Config;
use proofmark_app::settings::extensions::Extensions;
use proofmark_app::settings::{agent as agent_settings, project_config, sandbox};
use proofmark_app::{CommandError, Context, Result, exit, receipts, signals};
use proofmark_exec::SandboxHost;
use proofmark_gate::{self as gate, Check, Plan, ProofPolicy, ReceiptFolder, SigningKey};
use proofmark_repo::{Isolation, Repository, Snapshot, TreeId};
use proofmark_solve::{
    AgentBackend, DEFAULT_MAX_ROUNDS, Destination, Journal, RoleBackends, SolveOutcome,
    SolveRequest, Solver,
};

use super::settings::RunSettings;
use crate::runs::tmux::Panes;
use crate::terminal::{Resumable, Terminal, how_to_resume};

/// Flags and config, resolved and checked. Making one starts nothing and stores nothing.
pub struct PreparedRun<'a> {
    context: &'a Context<'a>,
    terminal: &'a Terminal,
    pub settings: RunSettings,
    pub repository: Repository,
    pub snapshot: Snapshot,
    config: Config,
    backends: RoleBackends,
    /// The detected or named checks. Empty if a scout will propose them.
    checks: Vec<Check>,
    agent: agent::AgentSettings,
    key: Option<SigningKey>,
    host: SandboxHost,
    pub panes: Option<Panes>,
}

impl<'a> PreparedRun<'a> {
    /// Resolves and checks everything that the run needs. `settings` is called with the project's
    /// config. `base` is the base tree of a run that has already begun. `on_unavailable` handles a
    /// backend that cannot be created.
    pub fn prepare(
        context: &'a Context<'a>,
        terminal: &'a Terminal,
        settings: impl FnOnce(&Config) -> Result<RunSettings>,
        base: Option<&TreeId>,
        on_unavailable: fn(CommandError) -> Result<AgentBackend>,
    ) -> Result<Self> {
        let mut repository = context.repository()?;
        let config = project_config::load(context, repository.root())?;
        let settings = settings(&config)?;
        let backends = settings.roles.backends(&settings.model, &config, on_unavailable)?;
        let key = settings.gate.signing_key(&repository)?;
        settings
            .gate
            .out
            .iter()
            .for_each(|out| repository.exclude_from_snapshots(&context.cwd.join(out)));
        let snapshot = repository.snapshot()?;
        let (base, options) = (base.unwrap_or(&snapshot.tree), settings.gate.options(&config));
        let checks = match Plan::new(&repository, base, None, &options, ProofPolicy::Required) {
            Err(gate::Error::NoCheck) => Vec::new(),
            plan => plan?.checks,
        };
        let host = sandbox::probe(context, &config, repository.root(), key.as_ref())?;
        let mut agent = agent_settings::with_persona(context, &config, settings.persona.clone());
        agent.permissions = settings.permissions.resolve(&config);
        // Stop hooks are dropped, because the gate decides when an agent may stop. MCP servers are
        // not started, because they could not see the agent's private workspace.
        agent.hooks =
            Extensions::load_trusted(context, repository.root())?.print_warnings(context).hooks;
        agent.hooks.0.retain(|hook| hook.event != HookEvent::Stop);
        Ok(Self {
            context,
            terminal,
            settings,
            repository,
            snapshot,
            config,
            backends,
            checks,
            agent,
            key,
            host,
            panes: None,
        })
    }

    /// Goes on with a run that has begun. This process must own its `journal`.
    pub fn resume(mut self, journal: &Journal) -> Result<u8> {
        let (path, run) = (journal.status()?.receipt, &journal.start().run);
        let receipt = receipts::reopen(
            self.context,
            &mut self.repository,
            Path::new(&path),
            &self.settings.gate,
            run,
        )?;
        let receipt = receipt.signed_with(self.key.take());
        self.work(journal, &receipt)
            .map_err(|error| error.or_interrupted().and_hint(how_to_resume(run)))
    }

    /// Works on a new run. If it fails before any agent has done work, its journal and receipt are
    /// deleted.
    pub fn begin(mut self, journal: Journal, receipt: ReceiptFolder) -> Result<u8> {
        let receipt = receipt.signed_with(self.key.take());
        let error = match self.work(&journal, &receipt) {
            Err(error) => error.or_interrupted(),
            ended => return ended,
        };
        if signals::received().is_some() || journal.has_progress().unwrap_or(true) {
            return Err(error.and_hint(how_to_resume(&journal.start().run)));
        }
        let folder = journal.folder().to_owned();
        drop(journal);
        receipt.discard_if_empty();
        // An error in cleaning up must not hide the original error.
        let _ = Journal::remove(&folder);
        Err(error)
    }

    fn work(&self, journal: &Journal, receipt: &ReceiptFolder) -> Result<u8> {
        let (terminal, request) = (self.terminal, self.request(journal));
        let (cancel, budget) =
            (signals::listen(), Budget::new(self.settings.model.limits(&self.config)));
        // The cost limit covers the whole run, so count what earlier processes spent.
        budget.charge(journal.status()?.usage());
        budget.persist_to(journal.folder().join("spent"));
        terminal.started(&request.run, &self.checks, receipt.path(), Some(&self.backends));
        if !journal.has_accepted()? {
            self.warnings(&request)?.iter().for_each(|warning| terminal.warn(warning));
        }
        let events = |event| {
            terminal.event(&event);
            self.panes.iter().for_each(|panes| panes.follow(&event));
        };
        let solver =
            Solver::new(&self.repository, &self.host, &budget, journal, receipt, cancel, &events);
        match solver.solve(&request)? {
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

    fn request(&self, journal: &Journal) -> SolveRequest {
        let Self { settings, config, .. } = self;
        let start = journal.start();
        let configured_rounds = config.limits.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS);
        SolveRequest {
            run: start.run.clone(),
            task: start.task.clone(),
            base: start.base.clone(),
            began: start.began,
            snapshot: self.snapshot.clone(),
            options: settings.gate.options(config),
            isolation: settings.gate.isolation(),
            team: start.team,
            backends: self.backends.clone(),
            agent: self.agent.clone(),
            max_rounds: settings.max_rounds.unwrap_or(configured_rounds.get()),
            destination: settings.destination.clone(),
        }
    }

    fn warnings(&self, request: &SolveRequest) -> Result<Vec<&'static str>> {
        let RoleBackends { scout, worker, verifier } = &self.backends;
        let has_external_agent =
            [scout, worker, verifier].iter().any(|it| matches!(it, AgentBackend::External(_)));
        let policy = &request.agent.permissions.policy;
        let has_rules =
            !policy.deny.is_empty() || !policy.ask.is_empty() || policy.mode < Default::default();
        let is_to_branch = matches!(request.destination, Destination::Branch(_));
        let warnings = [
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
