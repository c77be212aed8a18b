//! Runs a verifier's probe scripts without the change and with it. Each tree is set up and built as
//! for a trial.

use std::time::Duration;

use proofmark_exec::{Cancel, Job, JobOutput};
use proofmark_repo::{TreeId, Workspace};
use tracing::debug;

use super::runner::{TrialRunner, TrialSpec};
use super::{Gate, disk_space};
use crate::review::{Probe, ProbeRun};
use crate::{Event, Result, Trial, TrialTrees};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const OUTPUT_BYTES: usize = 8_000;

impl Gate<'_> {
    pub fn probe(
        &self,
        trees: &TrialTrees,
        scripts: &[&str],
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Vec<Probe>> {
        let runner = self.runner(&self.workspaces.ignored()?, &trees.candidate, cancel, events)?;
        let on = |trial| runner.probe(trial, trees.of(trial), scripts);
        // Use the tree with the new tests. Otherwise a probe that runs a new test would fail only
        // because the test's file is missing.
        let without = if trees.red == trees.base { Trial::Base } else { Trial::Red };
        let runs = on(without)?.into_iter().zip(on(Trial::Candidate)?);
        let probe = |(script, (base, candidate)): (&&str, _)| Probe {
            script: script.to_string(),
            base,
            candidate,
        };
        Ok(scripts.iter().zip(runs).map(probe).collect())
    }
}

impl TrialRunner<'_> {
    fn probe(&self, trial: Trial, tree: &TreeId, scripts: &[&str]) -> Result<Vec<ProbeRun>> {
        let spec = &TrialSpec::first(trial, tree, &self.gate.plan);
        let mut runs = Vec::new();
        while runs.len() < scripts.len() {
            let workspace = self.gate.workspaces.for_trial(&spec.tree, &self.withheld)?;
            let mut prepared = Vec::new();
            let is_built = self.prepare(&workspace, spec, &mut prepared)?;
            for script in &scripts[runs.len()..] {
                let (exit, output) = match prepared.last().filter(|_| !is_built) {
                    Some(failed) => (failed.exit, format!("`{}` fails.", failed.command)),
                    None => {
                        let ran = self.run_script(&workspace, script)?;
                        workspace.attribute_edits(tree, &self.withheld, |copy| {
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
        Ok(runs)
    }

    fn run_script(&self, workspace: &Workspace, script: &str) -> Result<JobOutput> {
        let limit = TIME_LIMIT.min(self.gate.plan.check_timeout());
        let job = Job::shell(workspace.localize(script)).timeout(limit).keep(OUTPUT_BYTES);
        Ok(workspace.sandbox().run(&job, self.cancel)?)
    }
}
