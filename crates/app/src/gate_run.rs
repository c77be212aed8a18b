//! Runs the gate on one change, from its two trees to a sealed receipt.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_exec::Cancel;
use proofmark_gate::{Gate, Judgement, Plan, ProofPolicy, RunId};
use proofmark_repo::{Repository, Snapshot, TreeId, Workspaces};
use proofmark_solve::{Event, RunEvent};

use crate::flags::GateFlags;
use crate::settings::config::Config;
use crate::settings::{project_config, sandbox};
use crate::{Context, Result, receipts};

/// The base and candidate trees to compare, and the snapshot that supplies their ignored files.
pub struct GateRun {
    pub snapshot: Snapshot,
    pub base: TreeId,
    pub base_time: SystemTime,
    pub candidate: TreeId,
    /// In a conversation, an earlier tree whose tests must still pass, besides those of the base.
    pub earlier: Option<TreeId>,
}

/// Callbacks for the gate's progress, and the token that cancels it.
pub struct GateObserver<'a> {
    pub started: &'a dyn Fn(&RunId, &Plan, &Path),
    pub events: &'a (dyn Fn(&Event) + Sync),
    pub cancel: &'a Cancel,
}

impl GateRun {
    /// Plans and runs the trials. Returns the judgement and the folder of its sealed receipt.
    pub fn judge(
        &self,
        context: &Context,
        repository: &mut Repository,
        flags: &GateFlags,
        observer: GateObserver,
    ) -> Result<(Judgement, PathBuf)> {
        let config = project_config::of_base(context, repository, &self.base)?;
        let plan = self.plan(repository, flags, &config)?;
        self.judge_by(plan, context, &config, repository, flags, observer)
    }

    /// The plan for a change that needs no proof, unless a flag or the config asks for it.
    pub fn plan(
        &self,
        repository: &Repository,
        flags: &GateFlags,
        config: &Config,
    ) -> Result<Plan> {
        let (options, proof) = (flags.options(config), ProofPolicy::Optional);
        Ok(Plan::new(repository, &self.base, Some(&self.candidate), &options, proof)?)
    }

    /// Like [`judge`](Self::judge), with a plan that the caller has already made.
    pub fn judge_by(
        &self,
        plan: Plan,
        context: &Context,
        config: &Config,
        repository: &mut Repository,
        flags: &GateFlags,
        GateObserver { started, events, cancel }: GateObserver,
    ) -> Result<(Judgement, PathBuf)> {
        let key = flags.signing_key(repository)?;
        let (host, run) =
            (sandbox::probe(context, config, repository.root(), key.as_ref())?, RunId::generate());
        let receipt = receipts::create(context, repository, flags, &run)?.signed_with(key);
        let workspaces = Workspaces::new(repository, &host, flags.isolation(), &self.snapshot)?;
        started(&run, &plan, receipt.path());
        let emit = |event: Event| {
            receipt.record(&event);
            events(&event);
        };
        let gate = Gate::new(&workspaces, run, plan, self.base.clone(), self.base_time)
            .with_earlier_tests(self.earlier.clone());
        let judged = gate.judge(&self.candidate, cancel, &|event| emit(Event::Gate(event)));
        for patch in workspaces.close()? {
            emit(Event::Run(RunEvent::EditsRescued { patch: patch.display().to_string() }));
        }

        let judgement = judged?;
        receipt.seal(&judgement, &[])?;
        Ok((judgement, receipt.path().into()))
    }
}
