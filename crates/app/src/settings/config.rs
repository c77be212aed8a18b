//! The keys of the user's `config.toml`, and which of them a project's `proofmark.toml` may set.
//!
//! To add a config key:
//!
//! - Add a field to [`Config`] or one of its tables. Its doc comment appears in `proofmark schema
//!   config`. Keys under `[gate]` are in the gate crate's `GateConfig`.
//! - In [`Config::apply_untrusted`], either let an untrusted project tighten the key, or list it as
//!   ignored.
//! - Read it where it takes effect, usually in `flags/` or another file of `settings/`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use proofmark_agent::permissions::{self, Rule};
use proofmark_exec::SandboxMode;
use proofmark_gate::config::{ConfigDuration, FILE, GateConfig, parse};
use proofmark_gate::review::ReviewBasis;
use proofmark_model::{Price, ProviderConfig};
use proofmark_solve::{BackendSpec, DEFAULT_MAX_ROUNDS};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, input};

/// The most requests to the model when the user sets no limit.
pub const DEFAULT_MAX_STEPS: NonZeroU32 = NonZeroU32::new(500).unwrap();

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The model to use, as `PROVIDER/NAME`.
    pub model: Option<String>,
    /// The base URL of the provider's API.
    pub base_url: Option<String>,
    /// The model's reasoning effort, as a value that the provider accepts.
    pub effort: Option<String>,
    /// Whether the interactive agent shows the model's reasoning, and `--json` reports it.
    pub show_reasoning: Option<bool>,
    pub price: Option<Price>,
    /// A file whose text replaces the built-in persona. A relative path is resolved from the folder
    /// of the config file that sets it.
    pub persona: Option<PathBuf>,
    /// The model's context window: the maximum number of input and output tokens together.
    pub context_window: Option<NonZeroU32>,
    /// The maximum number of tokens in one reply.
    pub max_output_tokens: Option<NonZeroU32>,
    /// Providers in addition to the built-in ones, and further settings for those, by name.
    pub providers: BTreeMap<String, ProviderConfig>,
    pub roles: RolesConfig,
    pub review: ReviewConfig,
    pub limits: LimitsConfig,
    pub gate: GateConfig,
    pub permissions: PermissionsConfig,
    pub sandbox: SandboxConfig,
    pub environment: EnvironmentConfig,
    pub state: StateConfig,
}

/// The model or external agent that fills each role of `solve`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RolesConfig {
    pub worker: Option<BackendSpec>,
    pub verifier: Option<BackendSpec>,
    pub scout: Option<BackendSpec>,
    /// Environment variables with a provider's API key that are passed to an external agent.
    pub keys: Vec<String>,
    /// Folders that an external agent may write to, such as its own home. Each path is absolute or
    /// starts with `~`.
    pub folders: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewConfig {
    /// Whether a verifier holds the patch to the task at the end of a solo `solve` and of `/goal`.
    /// The default is true.
    pub enabled: Option<bool>,
}

impl ReviewConfig {
    /// What the patch of a solo run or a goal is held to.
    pub fn basis(&self) -> ReviewBasis {
        if self.enabled.unwrap_or(true) { ReviewBasis::Task } else { ReviewBasis::Off }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsConfig {
    /// The maximum number of requests to the model.
    pub max_steps: Option<NonZeroU32>,
    /// The time limit for a whole run.
    pub timeout: Option<ConfigDuration>,
    pub max_cost: Option<Dollars>,
    /// The maximum number of rounds. In each round the agent works, and then the gate judges the
    /// work.
    pub max_rounds: Option<NonZeroU32>,
}

/// Rules for the agent's tool calls. `deny` overrides `ask`, and `ask` overrides `allow`. When
/// there is no user to ask, a call that matches `ask` is denied.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PermissionsConfig {
    pub mode: Option<permissions::PermissionMode>,
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub mode: Option<SandboxMode>,
    /// Whether commands may use the network.
    pub network: Option<bool>,
    /// Environment variables that are passed to an agent's commands even though they look like
    /// secrets.
    pub allow_env: Vec<String>,
    /// Credential files and folders, and `.env` files, that commands may read. Each path is
    /// absolute, starts with `~`, or is relative to the project's root.
    pub allow_read: Vec<PathBuf>,
    /// Files and folders, such as a package cache, in which commands may make lasting changes, even
    /// though their content may later run outside the sandbox.
    pub allow_write: Vec<PathBuf>,
}

impl SandboxConfig {
    pub fn has_exceptions_of(&self, other: &Self) -> bool {
        (&self.allow_env, &self.allow_read, &self.allow_write)
            == (&other.allow_env, &other.allow_read, &other.allow_write)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StateConfig {
    /// How long conversations, finished runs and snapshots are kept after their last use.
    pub keep: Option<ConfigDuration>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EnvironmentConfig {
    /// Whether the versions of common programs are probed, and told to the agent.
    pub enabled: Option<bool>,
    /// Tells the agent that this machine has no network.
    pub offline: Option<bool>,
}

/// An amount in US dollars, above zero.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Dollars(f64);

impl Config {
    /// Reads a config file. A missing file gives the defaults.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(parse(&path.display().to_string(), &input::optional_file(path)?)?)
    }

    /// Applies an untrusted project's file, which may only tighten the settings. Returns the keys
    /// that were ignored. `[gate]` is skipped, because the gate reads it from the base tree.
    pub fn apply_untrusted(&mut self, project: &[u8]) -> Result<Vec<&'static str>> {
        let project: Self = parse(FILE, project)?;
        let loosens_sandbox = project.sandbox.mode == Some(SandboxMode::Off)
            && self.sandbox.mode != Some(SandboxMode::Off);
        if project.sandbox.mode == Some(SandboxMode::Auto) {
            self.sandbox.mode = Some(SandboxMode::Auto);
        }
        self.permissions.ask.extend(project.permissions.ask);
        self.permissions.deny.extend(project.permissions.deny);
        self.effort = project.effort.or(self.effort.take());
        self.environment.offline = project.environment.offline.or(self.environment.offline);

        let (own, theirs) = (&mut self.limits, project.limits);
        let steps = tighten(&mut own.max_steps, Some(DEFAULT_MAX_STEPS), theirs.max_steps);
        let rounds = tighten(&mut own.max_rounds, Some(DEFAULT_MAX_ROUNDS), theirs.max_rounds);
        let timeout = tighten(&mut own.timeout, None, theirs.timeout);
        let cost = tighten(&mut own.max_cost, None, theirs.max_cost);
        let usual_mode = Some(permissions::PermissionMode::default());
        let mode = tighten(&mut self.permissions.mode, usual_mode, project.permissions.mode);
        let network = tighten(&mut self.sandbox.network, None, project.sandbox.network);
        let probes = tighten(&mut self.environment.enabled, None, project.environment.enabled);
        let ignored = [
            ("model", project.model.is_some()),
            ("base_url", project.base_url.is_some()),
            ("show_reasoning", project.show_reasoning.is_some()),
            ("price", project.price.is_some()),
            ("persona", project.persona.is_some()),
            ("context_window", project.context_window.is_some()),
            ("max_output_tokens", project.max_output_tokens.is_some()),
            ("providers", !project.providers.is_empty()),
            ("roles", project.roles != RolesConfig::default()),
            (
                "review.enabled",
                project
                    .review
                    .enabled
                    .is_some_and(|_| project.review.basis() != self.review.basis()),
            ),
            ("limits.max_steps", steps.is_err()),
            ("limits.max_rounds", rounds.is_err()),
            ("limits.timeout", timeout.is_err()),
            ("limits.max_cost", cost.is_err()),
            ("permissions.mode", mode.is_err()),
            ("permissions.allow", !project.permissions.allow.is_empty()),
            ("sandbox.mode", loosens_sandbox),
            ("sandbox.allow_env", !project.sandbox.allow_env.is_empty()),
            ("sandbox.allow_read", !project.sandbox.allow_read.is_empty()),
            ("sandbox.allow_write", !project.sandbox.allow_write.is_empty()),
            ("sandbox.network", network.is_err()),
            ("state.keep", project.state.keep.is_some()),
            ("environment.enabled", probes.is_err()),
        ];
        Ok(ignored.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key).collect())
    }
}

/// The error of [`tighten`]: the project's value is less strict than the user's.
struct LessStrictError;

/// Sets `own` to `other`, unless `other` is greater than `own`, or than `default` when `own` is
/// unset.
fn tighten<T: PartialOrd + Copy>(
    own: &mut Option<T>,
    default: Option<T>,
    other: Option<T>,
) -> std::result::Result<(), LessStrictError> {
    if own.or(default).is_some_and(|ceiling| other > Some(ceiling)) {
        return Err(LessStrictError);
    }
    *own = other.or(*own);
    Ok(())
}

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> std::result::Result<Self, Self::Error> {
        let is_valid = amount.is_finite() && amount > 0.0;
        is_valid.then_some(Self(amount)).ok_or("expected dollars above zero, such as 2.50")
    }
}

impl std::str::FromStr for Dollars {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        text.trim().trim_start_matches('$').parse().unwrap_or(f64::NAN).try_into()
    }
}

impl From<Dollars> for f64 {
    fn from(dollars: Dollars) -> Self {
        dollars.0
    }
}
