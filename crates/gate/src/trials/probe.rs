//! Runs a verifier's probe scripts without the change and with it. Each tree is set up and built as
//! for a trial.

use std::time::Duration;

use proofmark_exec::{Cancel, Exit, Job, JobOutput};
use proofmark_repo::{Isolation, TreeId, Workspace};
use tracing::debug;

use super::runner::{TrialRunner, TrialSpec};
use super::{Gate, build_layers, disk_space};
use crate::change::SplitChange;
use crate::review::{Probe, ProbeRun};
use crate::{Event, Result, Trial, TrialTrees};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const OUTPUT_BYTES: usize = 8_000;

impl Gate<'_> {
    /// Runs each script on both trees. One that fails on the candidate would block the change, so it
    /// runs on both again, to tell a flaky script from a defect.
    pub fn probe(
        &self,
        trees: &TrialTrees,
        scripts: &[&str],
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Vec<Probe>> {
        let mut probes = self.probe_once(trees, scripts, cancel, events)?;
        // A script that times out on both trees shows nothing, so it is not waited for again.
        let has_failed = |it: &&mut Probe| !it.candidate.passed() && it.why_unusable().is_none();
        let failed: Vec<_> = probes.iter_mut().filter(has_failed).collect();
        let scripts: Vec<_> = failed.iter().map(|probe| probe.script.as_str()).collect();
        let second = self.probe_once(trees, &scripts, cancel, &|_| ())?;
        for (first, second) in failed.into_iter().zip(second) {
            first.is_flaky =
                second.candidate.passed() || second.base.passed() != first.base.passed();
        }
        Ok(probes)
    }

    /// Runs each script once on both trees while an agent is at work. In place, the agent has the
    /// user's folder, so the scripts run in copies.
    pub fn probe_beside_agent(
        &self,
        trees: &TrialTrees,
        scripts: &[&str],
        cancel: &Cancel,
    ) -> Result<Vec<Probe>> {
        let is_in_place = self.workspaces.isolation() == Isolation::InPlace;
        let copies = is_in_place.then(|| self.workspaces.as_copies()).transpose()?;
        let (run, plan, base) = (self.run.clone(), self.plan.clone(), self.base.clone());
        let gate =
            Gate::new(copies.as_ref().unwrap_or(self.workspaces), run, plan, base, self.base_time);
        gate.probe_once(trees, scripts, cancel, &|_| ())
    }

    /// Runs one script once without the change to `candidate`, and once with it.
    pub fn probe_tree(&self, candidate: &TreeId, script: &str, cancel: &Cancel) -> Result<Probe> {
        let store = self.workspaces.repository().store();
        let trees = SplitChange::new(store, &self.plan, &self.base, candidate)?.trees;
        Ok(self.probe_once(&trees, &[script], cancel, &|_| ())?.remove(0))
    }

    fn probe_once(
        &self,
        trees: &TrialTrees,
        scripts: &[&str],
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Vec<Probe>> {
        if scripts.is_empty() {
            return Ok(Vec::new());
        }
        let withheld = self.withheld(&self.workspaces.ignored()?, &trees.candidate)?;
        let layers = build_layers::for_checks(self, &withheld, cancel, events)?;
        let runner = self.runner(withheld, &layers, cancel, events);
        let on = |trial, scripts: &[&str]| runner.probe(trial, trees.of(trial), scripts);
        // Use the tree with the new tests. Otherwise a probe that runs a new test would fail only
        // because the test's file is missing.
        let without = if trees.red == trees.base { Trial::Base } else { Trial::Red };
        let (old, new) = (on(without, scripts)?, on(Trial::Candidate, scripts)?);
        let probe = |(script, (base, candidate)): (&&str, _)| Probe {
            script: script.to_string(),
            base,
            candidate,
            is_flaky: false,
        };
        let mut probes: Vec<_> =
            scripts.iter().zip(old.runs.into_iter().zip(new.runs)).map(probe).collect();

        // New tests that do not compile on the old source make any script fail there, which would
        // hide a regression. The base itself then says what the old code does.
        let is_in_doubt = |it: &&mut Probe| {
            let fails_on_both =
                !it.base.passed() && !it.candidate.passed() && it.base.exit != Exit::TimedOut;
            without == Trial::Red && (!old.is_built || fails_on_both)
        };
        let in_doubt: Vec<_> = probes.iter_mut().filter(is_in_doubt).collect();
        let on_base =
            on(Trial::Base, &Vec::from_iter(in_doubt.iter().map(|it| it.script.as_str())))?;
        for (probe, run) in in_doubt.into_iter().zip(on_base.runs) {
            if run.passed() || !old.is_built {
                probe.base = run;
            }
        }
        Ok(probes)
    }
}

/// The results of some scripts on one tree.
struct ProbeRuns {
    runs: Vec<ProbeRun>,
    /// If the tree could not be built, no script ran, and each has the build's failure.
    is_built: bool,
}

impl TrialRunner<'_> {
    fn probe(&self, trial: Trial, tree: &TreeId, scripts: &[&str]) -> Result<ProbeRuns> {
        let spec = &TrialSpec::first(trial, tree, &self.gate.plan);
        let (mut runs, mut is_built) = (Vec::new(), true);
        while runs.len() < scripts.len() {
            let workspace = self.supply.fresh(&spec.tree, &self.settings.withheld)?;
            let mut prepared = Vec::new();
            is_built = self.prepare(&workspace, spec, &mut prepared)?;
            for script in &scripts[runs.len()..] {
                let (exit, output) = match prepared.last().filter(|_| !is_built) {
                    Some(failed) => (failed.exit, format!("`{}` fails.", failed.command)),
                    None => {
                        let ran = self.run_script(&workspace, script)?;
                        workspace.attribute_edits(tree, &self.settings.withheld, |copy| {
                            self.run_silently(copy, spec, |it| {
                                it.run_script(copy, script).map(drop)
                            })
                        })?;
                        if !ran.exit.success() {
                            disk_space::ensure_failure_is_not_the_disks(
                                &workspace,
                                spec.trial,
                                script,
                                [&*ran.output],
                            )?;
                        }
                        (ran.exit, ran.output)
                    }
                };
                runs.push(ProbeRun { tree: spec.tree.clone(), exit, output });
                debug!(%trial, %tree, probe = runs.len(), ?exit, is_built, "probe finished");
                (self.events)(Event::ProbeFinished { trial, probe: runs.len(), exit });
                // If this probe changed files, the next probe gets a fresh workspace.
                if runs.len() < scripts.len() && !self.written(&workspace, &spec.tree)?.is_empty() {
                    break;
                }
            }
        }
        Ok(ProbeRuns { runs, is_built })
    }

    fn run_script(&self, workspace: &Workspace, script: &str) -> Result<JobOutput> {
        let limit = TIME_LIMIT.min(self.gate.plan.check_timeout());
        let job = Job::shell(workspace.localize(script)).timeout(limit).keep(OUTPUT_BYTES);
        Ok(workspace.sandbox().run(&job, self.cancel)?)
    }
}
