//! Compiles a project's dependencies once for all trials, where the user's build cache lacks them.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use proofmark_exec::{Cancel, Job};
use proofmark_repo::{BuildLayer, Isolation};

use super::Gate;
use super::runner::TrialSpec;
use crate::change::is_manifest;
use crate::detect::TreeIndex;
use crate::ecosystems::{self, DependencyBuild};
use crate::runners::in_folder;
use crate::{AttemptKind, Event, ExecutionPurpose, PlanStep, Result};

/// A layer is built anew this often, since a toolchain update would otherwise leave it useless.
const LIFETIME_SECONDS: u64 = 7 * 24 * 3600;

/// The layers for the plan's checks, filled if they were not yet.
pub fn for_checks(
    gate: &Gate,
    withheld: &[PathBuf],
    cancel: &Cancel,
    events: &dyn Fn(Event),
) -> Result<Vec<BuildLayer>> {
    let base = TreeIndex::new(gate.workspaces.repository(), &gate.base)?;
    let mut builds: Vec<DependencyBuild> = Vec::new();
    for check in gate.plan.checks.iter().filter(|_| gate.workspaces.isolation() == Isolation::Mount)
    {
        let commands = crate::wrappers::expand(base.repository.store(), base.tree, check)?;
        for ecosystem in ecosystems::ALL.iter().filter(|it| it.conventions().is_run_by(&commands)) {
            let build = ecosystem.dependency_build(&base, check)?;
            builds.extend(
                build.filter(|new| builds.iter().all(|it| it.cache.folder != new.cache.folder)),
            );
        }
    }
    let mut layers = Vec::new();
    for build in builds {
        layers.extend(open(gate, &base, build, withheld, cancel, events)?);
    }
    Ok(layers)
}

/// Opens the layer for `build`, and fills it from the base if it is new.
pub fn open(
    gate: &Gate,
    base: &TreeIndex,
    DependencyBuild { cache, folder, command }: DependencyBuild,
    withheld: &[PathBuf],
    cancel: &Cancel,
    events: &dyn Fn(Event),
) -> Result<Option<BuildLayer>> {
    if gate.workspaces.isolation() != Isolation::Mount {
        return Ok(None);
    }
    let period = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
        / LIFETIME_SECONDS;
    let mut content = format!("{period} {command}");
    for manifest in base.files_in(&folder).filter(|it| it.iter().count() == 1 && is_manifest(it)) {
        content += &base.read(&folder.join(manifest))?;
    }
    let Some(mut layer) = BuildLayer::open(base.repository, cache, &content)? else {
        return Ok(None);
    };
    if !layer.is_filled() {
        let runner = gate.runner(withheld.into(), std::slice::from_ref(&layer), cancel, events);
        let workspace = runner.supply.fresh(&gate.base, withheld)?;
        let spec = TrialSpec::new(ExecutionPurpose::Deps, &gate.base, AttemptKind::First);
        let job = Job::shell(in_folder(&folder.to_string_lossy(), &command));
        // The result does not matter. Whatever is missing from the layer, each trial builds.
        runner.emit_finished(&runner.execute(
            &workspace,
            &spec,
            PlanStep::Build(0),
            &command,
            job,
        )?);
        drop(workspace);
        drop(runner);
        layer.mark_filled()?;
    }
    Ok(Some(layer))
}
