//! Caches the results of the `base` trial on disk, keyed by tree, plan and environment. A
//! candidate's results are cached too, since it becomes the base once it is committed.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmark_exec::Exit;
use proofmark_repo::{IgnoredKind, Sha256, TreeId, Workspaces};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug;
use walkdir::WalkDir;

use super::runner::{TrialRunner, TrialSpec};
use crate::error::PathContext;
use crate::{Execution, Plan, PlanStep, RULES_VERSION, Result, StaticCheck, TestSelection, Trial};

/// Prefixes of environment variables that differ between terminals without affecting tests. They
/// are left out of the cache key.
const VOLATILE: [&str; 12] = [
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "TERM",
    "TMUX",
    "SSH_",
    "WINDOW",
    "COLUMNS",
    "LINES",
    "GIT_",
    "XDG_SESSION",
];

/// How deep the cache key looks into a dependency folder. This reaches
/// `.venv/lib/python3.12/site-packages`, whose modification time changes with each install.
const DEPENDENCY_DEPTH: usize = 3;

/// How many entries are kept for one repository. Every run adds one, and one for each static
/// check that reports something.
const MOST_ENTRIES: usize = 60;

impl TrialRunner<'_> {
    pub fn cached_base(&self) -> Result<Option<Vec<Execution>>> {
        let cache = self.gate.uses_cache.then(|| self.cache(&self.gate.base)).transpose()?;
        let cached = cache.and_then(|cache| cache.load());
        debug!(tree = %self.gate.base, "base trial cache {}", if cached.is_some() { "hit" } else { "miss" });
        Ok(cached)
    }

    /// Runs `spec` and replaces its cached results.
    pub fn run_into_cache(&self, spec: &TrialSpec) -> Result<Vec<Execution>> {
        self.cache(&spec.tree)?.keep(self.run(spec)?)
    }

    /// Caches the first run of a tree as its `base` trial, if all is green. Results after a set-up
    /// step are not cached, since a base runs on the user's own installation.
    pub fn cache_as_base(&self, tree: &TreeId, executions: &[Execution]) -> Result<()> {
        if executions.iter().all(|it| it.is_green() && !matches!(it.step, PlanStep::Setup(_))) {
            let as_base = |it: &Execution| Execution {
                trial: Trial::Base.into(),
                wrote: Vec::new(),
                ..it.clone()
            };
            self.cache(tree)?.keep(executions.iter().map(as_base).collect())?;
        }
        Ok(())
    }

    pub fn cache(&self, tree: &TreeId) -> Result<BaseTrialCache> {
        let (gate, settings) = (self.gate, &self.settings);
        BaseTrialCache::new(
            gate.workspaces,
            &gate.plan,
            &settings.selections,
            tree,
            &settings.withheld,
        )
    }
}

/// The cache entry for one combination of tree, plan, environment and ignored files.
pub struct BaseTrialCache {
    file: PathBuf,
}

impl BaseTrialCache {
    pub fn new(
        workspaces: &Workspaces,
        plan: &Plan,
        selections: &[TestSelection],
        tree: &TreeId,
        withheld: &[PathBuf],
    ) -> Result<Self> {
        let repository = workspaces.repository();
        let mut variables: Vec<_> = std::env::vars_os().collect();
        variables
            .retain(|(name, _)| !VOLATILE.iter().any(|it| name.to_string_lossy().starts_with(it)));
        variables.sort();
        let machine = (workspaces.isolation(), workspaces.host());
        let commands =
            (&plan.checks, selections, &plan.build, plan.check_timeout_ms, plan.shortcuts);
        let mut key = format!(
            "{:?}",
            (env!("CARGO_PKG_VERSION"), RULES_VERSION, tree, commands, machine, variables)
        );
        for entry in workspaces.ignored()?.iter().filter(|entry| !withheld.contains(&entry.path)) {
            let depth = match entry.kind {
                // Build tools keep these in step with the source, so they cannot change a result.
                IgnoredKind::Disposable | IgnoredKind::BuildCache => continue,
                IgnoredKind::Dependencies => DEPENDENCY_DEPTH,
                _ => usize::MAX,
            };
            add_modification_times(&mut key, &repository.root().join(&entry.path), depth);
        }
        Ok(Self { file: repository.state().join(format!("base-trials/{}.json", Sha256::of(key))) })
    }

    /// The cached executions. An entry that cannot be read counts as a miss.
    pub fn load(&self) -> Option<Vec<Execution>> {
        let stored: Vec<(Execution, String)> = self.read()?;
        Some(stored.into_iter().map(|(it, log)| Execution { log, cached: true, ..it }).collect())
    }

    /// Stores and returns `executions`. A trial that did not run to its end is not cached, since
    /// the cause may be gone next time.
    pub fn keep(&self, executions: Vec<Execution>) -> Result<Vec<Execution>> {
        let ended = |execution: &Execution| match &execution.report {
            Some(report) => report.complete && execution.exit != Exit::TimedOut,
            None => execution.exit.success(),
        };
        if !executions.iter().all(ended) {
            debug!("not caching the base trial: it did not run to its end");
            let _ = fs::remove_file(&self.file);
            return Ok(executions);
        }
        let stored: Vec<_> =
            executions.iter().map(|execution| (execution, &execution.log)).collect();
        self.store(&stored)?;
        Ok(executions)
    }

    /// The entry for one static check's diagnostics on the same tree.
    pub fn of_static_check(&self, check: &StaticCheck) -> Self {
        let key = Sha256::of(format!("{:?}", (&self.file, check)));
        Self { file: self.file.with_file_name(format!("{key}.json")) }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let stored = serde_json::from_slice(&fs::read(&self.file).ok()?).ok()?;
        let _ = File::open(&self.file).and_then(|it| it.set_modified(SystemTime::now()));
        Some(stored)
    }

    pub fn store(&self, results: &impl Serialize) -> Result<()> {
        let folder = self.file.with_file_name("");
        fs::create_dir_all(&folder).at(&folder)?;
        let json = serde_json::to_string(results).at(&folder)?;
        if proofmark_secrets::redact_json(&json) != json {
            // The results contain a secret, which must not be stored. A redacted test name would
            // not match the same test in other trials, so nothing is cached.
            return Ok(());
        }
        let draft = tempfile::NamedTempFile::new_in(&folder).at(&folder)?;
        fs::write(&draft, json).at(&folder)?;
        draft.persist(&self.file).at(&self.file)?;
        remove_least_used(&folder);
        Ok(())
    }
}

fn remove_least_used(folder: &Path) {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    entries.sort_by_cached_key(|it| {
        std::cmp::Reverse(it.metadata().and_then(|it| it.modified()).ok())
    });
    entries.iter().skip(MOST_ENTRIES).for_each(|entry| drop(fs::remove_file(entry.path())));
}

fn add_modification_times(key: &mut String, path: &Path, depth: usize) {
    let walk = WalkDir::new(path).max_depth(depth).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != "__pycache__").flatten() {
        let modified = entry.metadata().ok().and_then(|metadata| metadata.modified().ok());
        let _ = write!(key, "{:?}", (entry.path(), modified));
    }
    *key = Sha256::of(&key).to_string();
}
