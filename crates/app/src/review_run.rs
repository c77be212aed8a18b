//! Reviews one change: the gate, and then a verifier. `proofmark review`, `/review`, `/goal` and the
//! stop hook all come here.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::SystemTime;

use proofmark_agent::{Budget, Limit};
use proofmark_gate::review::ReviewBasis;
use proofmark_gate::{Judgement, Plan, RunId};
use proofmark_repo::Repository;
use proofmark_secrets::redact;
use proofmark_solve::{Destination, GivenChange, Journal, RunStart, SolveOutcome, Solver};
use regex::Regex;

use crate::flags::{GateFlags, PermissionFlags, RoleFlags, VerifierFlags};
use crate::gate_run::{GateObserver, GateRun};
use crate::run_setup::{RunSettings, RunSetup, after_failure};
use crate::settings::agent;
use crate::settings::config::Config;
use crate::{Context, Result, paths, receipts};

/// The most of a user's prompts that make up a task.
pub const MOST_PROMPTS: usize = 5;

/// What the verifier holds a change to.
#[derive(Clone)]
pub struct ReviewTask {
    pub text: String,
    pub basis: ReviewBasis,
}

impl ReviewTask {
    pub fn given(text: String) -> Self {
        Self { text, basis: ReviewBasis::Task }
    }

    /// Uses the prompts that led to a change, oldest first. The last alone may be only "go ahead".
    pub fn from_prompts(prompts: &[String]) -> Self {
        let latest = &prompts[prompts.len().saturating_sub(MOST_PROMPTS)..];
        let text =
            latest.join("\n\n(The user's next message, which may overrule those above:)\n\n");
        Self::unless_empty(text, ReviewBasis::Task)
    }

    pub fn from_commit_messages(messages: &[String]) -> Self {
        static TRAILER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?im)^[a-z-]+-(by|id): .*").expect("it is valid"));
        let messages = messages.iter().map(|it| TRAILER.replace_all(it, "").trim().to_owned());
        let text = messages.collect::<Vec<_>>().join("\n\n");
        Self::unless_empty(text, ReviewBasis::CommitMessages)
    }

    fn unless_empty(text: String, basis: ReviewBasis) -> Self {
        let text = text.trim().replace("\r\n", "\n");
        Self { basis: if text.is_empty() { ReviewBasis::OldBehaviour } else { basis }, text }
    }
}

impl RunSettings {
    /// The settings of a run that only reviews.
    pub fn for_review(
        VerifierFlags { verifier, model }: VerifierFlags,
        gate: GateFlags,
        permissions: PermissionFlags,
        config: &Config,
    ) -> Result<Self> {
        Ok(Self {
            persona: agent::read_persona(config, model.persona.as_deref())?,
            roles: RoleFlags::only_verifier(verifier, &model, config),
            model: model.resolved(config),
            gate,
            permissions,
            max_rounds: None,
            destination: Destination::Nowhere,
        })
    }
}

/// One change to review. It is a run with a journal, so `proofmark resume` can finish it.
pub struct ReviewRun {
    pub change: GateRun,
    pub plan: Plan,
    pub task: ReviewTask,
    /// The judgement of the previous attempt, if this change repairs one. Its probes carry over, and
    /// so do the user's waivers of what its verifier found.
    pub earlier: Option<Judgement>,
    pub setup: RunSetup,
}

pub enum ReviewOutcome {
    Judged { judgement: Box<Judgement>, receipt: PathBuf },
    Limit { limit: Limit, run: RunId },
}

impl ReviewRun {
    /// `budget` must be this review's own, since it is stored with the run.
    pub fn run(
        mut self,
        context: &Context,
        repository: &mut Repository,
        budget: &Budget,
        GateObserver { started, events, cancel }: GateObserver,
    ) -> Result<ReviewOutcome> {
        let run = RunId::generate();
        let receipt = receipts::create(context, repository, &self.setup.settings.gate, &run)?;
        let receipt = receipt.signed_with(self.setup.key.take());
        started(&run, &self.plan, receipt.path());
        let GateRun { snapshot, base, base_time, candidate, earlier: earlier_tests } = self.change;
        let (mut plan, is_working_tree) = (self.plan, candidate == snapshot.tree);
        let findings = self.earlier.iter().flat_map(|it| &it.verdict.findings);
        let waived = findings.filter(|it| it.waived && it.kind.is_from_a_verifier());
        plan.waivers.extend(waived.map(|it| it.id.clone()));
        let earlier_review = self.earlier.and_then(|it| it.evidence.review);
        let start = RunStart {
            run,
            began: SystemTime::now(),
            task: redact(&self.task.text).into(),
            team: false,
            review: Some(self.task.basis),
            given: Some(GivenChange {
                candidate,
                is_working_tree,
                base_time,
                earlier_tests,
                plan,
                earlier_review,
            }),
            repository: repository.root().into(),
            subfolder: repository.subfolder().into(),
            base,
            receipt: receipt.path().into(),
        };
        let journal =
            Journal::create(&paths::journals(&context.folders), &start, &self.setup.settings)?;
        budget.persist_to(journal.folder().join("spent"));
        let events = |event| events(&event);
        let solver =
            Solver::new(repository, &self.setup.host, budget, &journal, &receipt, cancel, &events);
        match solver.solve(&self.setup.request(&start, &snapshot)) {
            Ok(SolveOutcome::Judged { judgement, .. }) => {
                Ok(ReviewOutcome::Judged { judgement, receipt: receipt.path().into() })
            }
            Ok(SolveOutcome::Limit { limit, .. }) => {
                Ok(ReviewOutcome::Limit { limit, run: start.run })
            }
            Err(error) => Err(after_failure(error.into(), journal, receipt)),
        }
    }
}
