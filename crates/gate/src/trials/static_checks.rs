//! Runs the project's linters and type checkers on the candidate, under the base's settings, and on
//! the base if there is anything to compare.

use std::collections::HashMap;
use std::path::Path;

use proofmark_exec::Job;
use proofmark_repo::{ObjectStore, TreeId};

use super::build_layers;
use super::runner::{TrialRunner, TrialSpec};
use crate::detect::TreeIndex;
use crate::ecosystems::DependencyBuild;
use crate::linters::{self, Linter};
use crate::runners::in_folder;
use crate::verdict::new_diagnostics;
use crate::{
    AttemptKind, Diagnostic, Evidence, ExecutionPurpose, PlanStep, Result, StaticCheckResult, text,
};

pub fn run(runner: &TrialRunner, evidence: &mut Evidence) -> Result<()> {
    let TrialRunner { gate, cancel, events, settings, .. } = runner;
    let repository = gate.workspaces.repository();
    for (index, check) in gate.plan.static_checks.iter().enumerate() {
        let Some(linter) = linters::named(&check.tool) else { continue };
        let mut changed = evidence.change.files.iter().map(|file| Path::new(&file.path));
        if !changed.any(|path| path.starts_with(&check.folder) && linter.reads(path)) {
            continue;
        }
        let base = TreeIndex::new(repository, &gate.base)?;
        let mut layers = Vec::new();
        if let Some(cache) = (linter.cache)(&base, check.folder.as_ref())? {
            let build = DependencyBuild {
                cache,
                folder: (&check.folder).into(),
                command: check.command.clone(),
            };
            layers.extend(build_layers::open(
                gate,
                &base,
                build,
                &settings.withheld,
                cancel,
                events,
            )?);
        }
        let runner = gate.runner(settings.withheld.clone(), &layers, cancel, events);
        let (tree, changed_settings) = linter.with_settings_of(&base, &evidence.trees.candidate)?;
        let mut diagnose = |purpose, tree: &TreeId| {
            diagnose(
                &runner,
                linter,
                index,
                &TrialSpec::new(purpose, tree, AttemptKind::First),
                evidence,
            )
        };
        let candidate = diagnose(ExecutionPurpose::Lint, &tree)?;

        // The tool may have been updated since, so cached diagnostics can excuse but never convict.
        let excuses_all = |old: &Vec<Diagnostic>| {
            candidate.as_ref().is_some_and(|it| new_diagnostics(old, it).is_empty())
        };
        let base = if candidate.as_ref().is_some_and(Vec::is_empty) {
            None
        } else {
            let cache = runner.cache(&gate.base)?.of_static_check(check);
            let mut base = cache.read().filter(|it| gate.uses_cache && excuses_all(it));
            if base.is_none() {
                base = diagnose(ExecutionPurpose::LintBase, &gate.base)?;
                base.iter().try_for_each(|it| cache.store(it))?;
            }
            base
        };
        if let Some(found) = candidate.as_ref().filter(|it| !it.is_empty()) {
            runner.cache(&tree)?.of_static_check(check).store(found)?;
        }
        evidence.static_checks.push(StaticCheckResult {
            check: index,
            candidate,
            base,
            changed_settings,
        });
    }
    Ok(())
}

/// Runs the static check at `index` on one tree. `None` if it fails without naming a line.
fn diagnose(
    runner: &TrialRunner,
    linter: &Linter,
    index: usize,
    spec: &TrialSpec,
    evidence: &mut Evidence,
) -> Result<Option<Vec<Diagnostic>>> {
    let check = &runner.gate.plan.static_checks[index];
    let workspace = runner.supply.fresh(&spec.tree, &runner.settings.withheld)?;
    runner.prepare(&workspace, spec, &mut Vec::new())?;
    let job = Job::shell(in_folder(&check.folder, &check.command)).env("NO_COLOR", "1");
    let execution =
        runner.execute(&workspace, spec, PlanStep::Static(index), &check.command, job)?;
    runner.emit_finished(&execution);
    let mut found = linter.parse(&execution.log, workspace.sandbox().cwd(), check.folder.as_ref());
    add_source_lines(runner.gate.workspaces.repository().store(), &spec.tree, &mut found)?;
    let has_ended = matches!(execution.exit, proofmark_exec::Exit::Code(_));
    let is_usable = execution.exit.success() || has_ended && !found.is_empty();
    evidence.executions.push(execution);
    Ok(is_usable.then_some(found))
}

fn add_source_lines(
    store: &ObjectStore,
    tree: &TreeId,
    diagnostics: &mut [Diagnostic],
) -> Result<()> {
    /// Reading a file runs git twice. Beyond this many files, diagnostics are matched by message
    /// alone.
    const MOST_FILES: usize = 200;
    const LONGEST_LINE: usize = 200;
    let mut texts: HashMap<String, String> = HashMap::new();
    for diagnostic in diagnostics.iter_mut().filter(|it| !it.file.starts_with(['/', '.'])) {
        if texts.len() < MOST_FILES && !texts.contains_key(&diagnostic.file) {
            texts.insert(
                diagnostic.file.clone(),
                text::read(store, tree, diagnostic.file.as_ref())?,
            );
        }
        let line = texts
            .get(&diagnostic.file)
            .and_then(|it| it.lines().nth(diagnostic.line.wrapping_sub(1)));
        diagnostic.source = line.unwrap_or_default().trim().chars().take(LONGEST_LINE).collect();
    }
    Ok(())
}
