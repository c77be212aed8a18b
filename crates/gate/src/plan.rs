//! Decides what the gate runs, before it looks at any result.

use std::path::Path;
use std::time::Duration;

use proofmark_repo::{Repository, TreeId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{self, GateConfig};
use crate::{Error, FindingId, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// What the person asked for. Anything left out comes from the base's config.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub checks: Vec<String>,
    pub must_pass: Vec<String>,
    pub build: Vec<String>,
    pub proof: Option<Proof>,
    pub check_timeout: Option<Duration>,
    pub waivers: Vec<FindingId>,
    /// The person's own `[gate]` table, which the base's overrides.
    pub defaults: GateConfig,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Proof {
    Required,
    Optional,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Plan {
    pub checks: Vec<Check>,
    pub origin: Origin,
    pub build: Vec<String>,
    /// Run before the build, where a manifest or lockfile differs from the base's.
    pub setup: Vec<String>,
    /// Globs for test files, beside the conventional ones.
    pub tests: Vec<String>,
    pub proof: Proof,
    pub check_timeout_ms: u64,
    pub waivers: Vec<FindingId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Check {
    pub command: String,
    /// Whether it must exit 0 even if it did not on the base.
    pub must_pass: bool,
    /// Where it runs, from the repository's root.
    pub folder: String,
}

/// Where the checks came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    Flags,
    Config,
}

impl Plan {
    /// Takes checks from `options`, else from the base's config, so that a patch cannot rewrite
    /// its own exam. `proof` applies where neither says.
    pub fn new(
        repository: &Repository,
        base: &TreeId,
        options: &Options,
        proof: Proof,
    ) -> Result<Self> {
        let stored = repository.store().read(base, Path::new(config::FILE))?.unwrap_or_default();
        let project = config::gate_table(&format!("the base's {}", config::FILE), &stored)?;
        let own = &options.defaults;

        let here = repository.subfolder().to_string_lossy();
        let sources = [
            (Origin::Flags, checks(&options.checks, &options.must_pass, &here)),
            (Origin::Config, checks(&project.checks.0, &project.must_pass.0, "")),
            (Origin::Config, checks(&own.checks.0, &own.must_pass.0, "")),
        ];
        let found = sources.into_iter().find(|(_, checks)| !checks.is_empty());
        let (origin, checks) = found.ok_or_else(no_check)?;
        if checks.iter().any(|check| check.command.is_empty()) {
            return Err(Error::usage("a check is empty", "Give the command that runs your tests."));
        }

        let build = match options.build.is_empty() {
            true => project.build.or(own.build.clone()).unwrap_or_default().0,
            false => options.build.clone(),
        };
        let configured_timeout = project.check_timeout.or(own.check_timeout).map(|span| span.0);
        let timeout = options.check_timeout.or(configured_timeout).unwrap_or(DEFAULT_TIMEOUT);
        let plan = Self {
            checks,
            origin,
            build,
            setup: project.setup.or(own.setup.clone()).unwrap_or_default().0,
            tests: [project.tests.0, own.tests.0.clone()].concat(),
            proof: options.proof.or(project.proof).or(own.proof).unwrap_or(proof),
            check_timeout_ms: timeout.as_millis() as u64,
            waivers: options.waivers.clone(),
        };
        crate::change::Sides::new(&plan)?;
        Ok(plan)
    }

    pub(crate) fn check_timeout(&self) -> Duration {
        Duration::from_millis(self.check_timeout_ms)
    }
}

fn checks(compared: &[String], must_pass: &[String], folder: &str) -> Vec<Check> {
    let check = |command: &String, must_pass| Check {
        command: command.trim().replace("\r\n", "\n"),
        must_pass,
        folder: folder.to_owned(),
    };
    let compared = compared.iter().map(|command| check(command, false));
    compared.chain(must_pass.iter().map(|command| check(command, true))).collect()
}

fn no_check() -> Error {
    Error::usage(
        "there is no check to run",
        "Name one, as in `--check \"python -m pytest\"`, or commit a proofmark.toml with \
         `checks = [\"…\"]` under [gate].",
    )
}
