//! Decides which commands the gate runs, before any result is known.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use proofmark_repo::{Repository, TreeId};
use proofmark_secrets::redact;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::config::{self, GateConfig, StringList};
use crate::detect::{ChosenChecks, DetectedProjects};
use crate::{Error, FindingId, PlanStep, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The user's options for a [`Plan`]. Anything left out comes from the base's config.
#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    pub checks: Vec<String>,
    pub must_pass: Vec<String>,
    /// Checks that a scout (a model) proposed. They run from the repository's root, and replace
    /// detected checks.
    pub scouted: Vec<String>,
    pub build: Vec<String>,
    pub proof: Option<ProofPolicy>,
    pub check_timeout: Option<Duration>,
    pub waivers: Vec<FindingId>,
    pub no_static_checks: bool,
    pub no_shortcuts: bool,
    /// The `[gate]` table of the user's own config. The base's `proofmark.toml` overrides it.
    pub defaults: GateConfig,
}

/// Whether a change to source is rejected unless some test fails without it and passes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProofPolicy {
    Required,
    Optional,
}

/// The commands that every trial runs, and the settings of the verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub checks: Vec<Check>,
    pub origin: CheckOrigin,
    /// Checks that were detected in the candidate but not in the base, and so are not run.
    pub not_run: Vec<String>,
    pub build: Vec<String>,
    /// Commands that install dependencies. They run before the build, when a manifest or lockfile
    /// differs from the base's.
    pub setup: Vec<String>,
    /// The set-up and build steps that were auto-detected and not configured. A detected set-up
    /// step is allowed to fail, and so is a detected build that also fails on the base.
    pub detected: Vec<PlanStep>,
    /// Globs for test files, in addition to the conventional names.
    pub tests: Vec<String>,
    pub proof: ProofPolicy,
    pub check_timeout_ms: u64,
    pub waivers: Vec<FindingId>,
    /// The project's linters and type checkers. Each runs only if the change has files for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_checks: Vec<StaticCheck>,
    /// Whether trials may run side by side, and the base may leave out tests that cannot affect the
    /// verdict.
    #[serde(default)]
    pub shortcuts: bool,
    /// Why detection chose these checks and left out others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A linter or type checker, whose diagnostics are compared with the base's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StaticCheck {
    /// The tool's name, such as `ruff`.
    pub tool: String,
    pub command: String,
    /// The folder that the command runs in, relative to the repository's root.
    pub folder: String,
}

/// A shell command that tests the project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub command: String,
    /// Whether the command must exit 0 even if it failed on the base.
    pub must_pass: bool,
    /// The folder that the command runs in, relative to the repository's root.
    pub folder: String,
}

/// Where the checks came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckOrigin {
    Flags,
    Config,
    Detected,
    Scouted,
}

impl Plan {
    /// Takes the checks from `options`, else from the base's config, else by detection in the base.
    /// Reading the base means that a patch cannot choose its own checks. Detection falls back to
    /// the `candidate` only if the base has no checks. `proof` is the default when neither options
    /// nor config set one.
    pub fn new(
        repository: &Repository,
        base: &TreeId,
        candidate: Option<&TreeId>,
        options: &PlanOptions,
        proof: ProofPolicy,
    ) -> Result<Self> {
        let stored = repository.store().read(base, Path::new(config::FILE))?.unwrap_or_default();
        let project = config::gate_table(&format!("the base's {}", config::FILE), &stored)?;
        let own = &options.defaults;

        let (here, root) = (repository.subfolder(), Path::new(""));
        let sources = [
            (CheckOrigin::Flags, checks(&options.checks, &options.must_pass, here)),
            (CheckOrigin::Config, checks(&project.checks.0, &project.must_pass.0, root)),
            (CheckOrigin::Config, checks(&own.checks.0, &own.must_pass.0, root)),
            (CheckOrigin::Scouted, checks(&options.scouted, &[], root)),
        ];
        let changed = candidate.map(|tree| repository.store().changes(base, tree)).transpose()?;
        changed.iter().try_for_each(|it| repository.refuse_installed_packages(it))?;
        let (old, new) = thread::scope(|scope| {
            let new =
                scope.spawn(|| candidate.map(|tree| DetectedProjects::find(repository, tree)));
            (
                DetectedProjects::find(repository, base),
                new.join().unwrap_or_else(|it| resume_unwind(it)),
            )
        });
        let (old, new) = (old?, new.transpose()?);
        let newest = new.as_ref().unwrap_or(&old);
        let changed = changed.map(|all| Vec::from_iter(all.into_iter().map(|it| it.path)));
        let detect = |projects: &DetectedProjects| projects.choose(changed.as_deref(), newest);
        let (origin, ChosenChecks { checks, notes, left_out }, examined) = match sources
            .into_iter()
            .find(|it| !it.1.is_empty())
        {
            Some((origin, checks)) => (origin, ChosenChecks { checks, ..Default::default() }, &old),
            None => match detect(&old)? {
                none if none.checks.is_empty() => (CheckOrigin::Detected, detect(newest)?, newest),
                chosen => (CheckOrigin::Detected, chosen, &old),
            },
        };
        if checks.is_empty() {
            return Err(Error::NoCheck);
        }
        if checks.iter().any(|check| check.command.is_empty()) {
            return Err(Error::usage("a check is empty", "Give the command that runs your tests."));
        }

        let in_candidate = new.as_ref().filter(|_| origin == CheckOrigin::Detected).map(detect);
        let not_run = in_candidate.transpose()?.into_iter().flat_map(|it| it.checks);
        let not_run = not_run.filter(|it| !checks.contains(it) && !left_out.contains(it));
        let not_run = not_run.map(|check| check.command).collect();

        let flagged = (!options.build.is_empty()).then(|| StringList(options.build.clone()));
        let mut detected = Vec::new();
        let mut guess = |commands: Vec<String>, step: fn(usize) -> PlanStep| {
            detected.extend((0..commands.len()).map(step));
            commands
        };
        let build = match flagged.or(project.build.clone()).or(own.build.clone()) {
            Some(StringList(commands)) => commands,
            None => guess(examined.build_for(&checks)?, PlanStep::Build),
        };
        let setup = match project.setup.clone().or(own.setup.clone()) {
            Some(StringList(commands)) => commands,
            None => guess(newest.setup_for(&checks)?, PlanStep::Setup),
        };
        let configured_timeout = project.check_timeout.or(own.check_timeout).map(|span| span.0);
        let timeout = options.check_timeout.or(configured_timeout).unwrap_or(DEFAULT_TIMEOUT);
        let is_on = |flagged_off: bool, key: fn(&GateConfig) -> Option<bool>| {
            !flagged_off && key(&project).or(key(own)).unwrap_or(true)
        };
        let static_checks = match is_on(options.no_static_checks, |it| it.static_checks) {
            true => old.static_checks(&checks)?,
            false => Vec::new(),
        };
        let plan = Self {
            static_checks,
            shortcuts: is_on(options.no_shortcuts, |it| it.shortcuts),
            notes,
            checks,
            origin,
            not_run,
            build,
            setup,
            detected,
            tests: [project.tests.0.clone(), own.tests.0.clone()].concat(),
            proof: options.proof.or(project.proof).or(own.proof).unwrap_or(proof),
            check_timeout_ms: timeout.as_millis() as u64,
            waivers: options.waivers.clone(),
        };
        crate::change::FileClassifier::new(&plan)?;
        plan.log();
        Ok(plan)
    }

    /// Writes the plan to the debug log.
    fn log(&self) {
        for Check { command, must_pass, folder } in &self.checks {
            let (command, origin) = (redact(command), self.origin);
            debug!(?command, must_pass, folder, ?origin, "planned a check");
        }
        let setup = self.setup.iter().enumerate().map(|(at, it)| (PlanStep::Setup(at), it));
        let build = self.build.iter().enumerate().map(|(at, it)| (PlanStep::Build(at), it));
        for (step, command) in setup.chain(build) {
            let detected = self.detected.contains(&step);
            debug!(?step, command = ?redact(command), detected, "planned a preparation step");
        }
        for StaticCheck { command, folder, .. } in &self.static_checks {
            debug!(?command, folder, "planned a static check");
        }
        for command in &self.not_run {
            debug!(command = ?redact(command), "left out a check that only the candidate has");
        }
        debug!(
            proof = ?self.proof,
            check_timeout_ms = self.check_timeout_ms,
            test_globs = ?self.tests,
            waivers = ?self.waivers,
            "planned the gate's settings"
        );
    }

    pub fn check_timeout(&self) -> Duration {
        Duration::from_millis(self.check_timeout_ms)
    }
}

impl Check {
    pub(crate) fn new(command: &str, folder: &Path) -> Self {
        let command = command.trim().replace("\r\n", "\n");
        Self { command, must_pass: false, folder: folder.to_string_lossy().into_owned() }
    }

    /// The check's folder or, if its command starts with `cd FOLDER &&`, that folder.
    pub(crate) fn working_folder(&self) -> PathBuf {
        let entered = match shlex::split(&self.command).as_deref() {
            Some([cd, folder, and, ..]) if cd == "cd" && and == "&&" => PathBuf::from(folder),
            _ => PathBuf::new(),
        };
        let below = entered.strip_prefix(".").unwrap_or(&entered);
        let is_below = below.is_relative() && !below.iter().any(|name| name == "..");
        Path::new(&self.folder).iter().chain(below.iter().filter(|_| is_below)).collect()
    }
}

fn checks(compared: &[String], must_pass: &[String], folder: &Path) -> Vec<Check> {
    let compared = compared.iter().map(|command| Check::new(command, folder));
    let must_pass = must_pass.iter().map(|it| Check { must_pass: true, ..Check::new(it, folder) });
    compared.chain(must_pass).collect()
}
