//! An arm is the Proofmark command that a benchmark measures, with its models and its config.

use std::collections::BTreeMap;
use std::fmt;

use proofmark_model::Upstream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::container::{RECEIPT_FOLDER, RELAY_ADDRESS};
use crate::{BenchLimits, Error, Result};

/// The only config that an arm gets. The container already isolates the agent, and any other
/// setting would give the benchmark an advantage over a default install.
const CONFIG: &str = "[sandbox]\nmode = \"off\"\n";

/// Model clients refuse to start without an API key. The relay replaces this placeholder with the
/// real key.
const PLACEHOLDER_KEY: &str = "held-by-the-relay";

/// Which Proofmark command an arm runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ArmKind {
    Run,
    Solve,
    /// `solve --team`.
    Team,
}

/// Another vendor's coding agent that can fill a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerProgram {
    Codex,
    Claude,
}

/// The agent backend that fills one role, with its model: the built-in agent, or a peer program.
pub struct RoleBackend {
    pub(crate) upstream: Upstream,
    pub(crate) peer: Option<PeerProgram>,
}

/// The arm that the user asked for on the command line.
pub struct Arm {
    pub kind: ArmKind,
    /// The model for every role that `roles` does not list.
    pub model: Option<Upstream>,
    pub effort: Option<String>,
    /// The agent backends that were chosen for single roles, each with the name of the role's flag,
    /// such as `worker`.
    pub roles: Vec<(&'static str, RoleBackend)>,
}

/// The command line, environment and config files with which each container runs an arm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Invocation")]
pub struct ArmInvocation {
    pub kind: ArmKind,
    /// The arguments of `proofmark`. The task is given on stdin.
    pub arguments: Vec<String>,
    /// Environment variables that are set in addition to the image's own.
    pub environment: BTreeMap<String, String>,
    /// The full text of the user-level `config.toml`.
    pub config: String,
    /// The peer programs' config files, by their paths relative to the home folder.
    pub home_files: BTreeMap<String, String>,
}

impl ArmKind {
    /// Whether the command ends with a verdict from the gate.
    pub fn is_gated(self) -> bool {
        self != Self::Run
    }

    /// The arguments that make Proofmark read its task from stdin, print events to stdout and, if
    /// it has a gate, write its receipt to the folder `receipt`.
    pub(crate) fn arguments(self, receipt: &str) -> Vec<String> {
        let solve = ["solve", "--task-file", "-", "--out", receipt, "--json"];
        let arguments = match self {
            Self::Run => vec!["run", "-", "--json"],
            Self::Solve => solve.into(),
            Self::Team => [&solve[..], &["--team"]].concat(),
        };
        arguments.into_iter().map(Into::into).collect()
    }
}

impl fmt::Display for ArmKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Run => "run",
            Self::Solve => "solve",
            Self::Team => "solve --team",
        })
    }
}

impl PeerProgram {
    pub(crate) const ALL: [Self; 2] = [Self::Codex, Self::Claude];

    pub fn named(program: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|peer| peer.program() == program)
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
        }
    }

    /// The provider whose wire format this program uses.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Codex => "openai",
            Self::Claude => "anthropic",
        }
    }
}

impl RoleBackend {
    pub fn builtin(upstream: Upstream) -> Self {
        Self { upstream, peer: None }
    }

    /// `upstream` must be at the peer's [provider](PeerProgram::provider).
    pub fn peer(peer: PeerProgram, upstream: Upstream) -> Self {
        Self { upstream, peer: Some(peer) }
    }
}

impl Arm {
    pub(crate) fn peers(&self) -> Vec<PeerProgram> {
        let is_used =
            |peer: &PeerProgram| self.roles.iter().any(|(_, backend)| backend.peer == Some(*peer));
        PeerProgram::ALL.into_iter().filter(is_used).collect()
    }

    /// Refuses roles for an arm that has none, and a cost limit for a model with no known price.
    pub(crate) fn check_measurable(&self, limits: &BenchLimits) -> Result<()> {
        if !self.kind.is_gated() && !self.roles.is_empty() {
            let hint = "Leave the roles out, or use --arm solve or --arm team.";
            return Err(Error::usage("the arm `run` has no roles", hint));
        }
        match self.upstreams().find(|it| limits.max_cost.is_some() && !it.can_count_cost()) {
            None => Ok(()),
            Some(unpriced) => Err(Error::usage(
                format!(
                    "a cost limit cannot be kept, since {} has no known price",
                    unpriced.name()
                ),
                "Set `model` and `price = { input = …, output = … }` in your config.toml.",
            )),
        }
    }

    fn upstreams(&self) -> impl Iterator<Item = &Upstream> {
        self.model.iter().chain(self.roles.iter().map(|(_, backend)| &backend.upstream))
    }

    pub(crate) fn into_upstreams(self) -> Vec<Upstream> {
        self.model.into_iter().chain(self.roles.into_iter().map(|(_, it)| it.upstream)).collect()
    }

    /// Builds everything that a container needs to run this arm, apart from the task.
    pub fn invocation(&self, limits: &BenchLimits) -> ArmInvocation {
        let mut it = ArmInvocation {
            kind: self.kind,
            arguments: self.kind.arguments(RECEIPT_FOLDER),
            environment: BTreeMap::new(),
            config: CONFIG.into(),
            home_files: BTreeMap::new(),
        };
        it.arguments.extend(self.kind.is_gated().then(|| "--in-place".into()));
        // The relay enforces the step limit, but Proofmark's own default would stop the run before
        // a higher limit is reached.
        it.flag("max-steps", limits.max_steps);
        self.model.iter().for_each(|model| it.flag("model", model.client_settings().model));
        self.effort.iter().for_each(|effort| it.flag("effort", effort));
        self.upstreams().for_each(|upstream| it.point_at_relay(upstream));
        for (role, RoleBackend { upstream, peer }) in &self.roles {
            match peer {
                None => it.flag(role, upstream.client_settings().model),
                Some(peer) => {
                    it.flag(role, format!("{}:{}", peer.program(), upstream.model()));
                    it.set_up(*peer, upstream);
                }
            }
        }
        it
    }
}

/// The path under which the relay serves `upstream`'s provider.
pub(crate) fn route(upstream: &Upstream) -> String {
    format!("/{}", upstream.client_settings().model.split('/').next().unwrap_or_default())
}

impl ArmInvocation {
    fn flag(&mut self, name: &str, value: impl fmt::Display) {
        self.arguments.push(format!("--{name}={value}"));
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.environment.insert(name.into(), value.into());
    }

    fn point_at_relay(&mut self, upstream: &Upstream) {
        let stand_in = upstream.client_settings();
        self.set(stand_in.base_url_variable, format!("http://{RELAY_ADDRESS}{}", route(upstream)));
        self.set(stand_in.key_variable, PLACEHOLDER_KEY);
    }

    /// Points a peer program at the relay, and turns off its features that need any other network
    /// address.
    fn set_up(&mut self, peer: PeerProgram, upstream: &Upstream) {
        match peer {
            PeerProgram::Codex => {
                let base_url = format!("http://{RELAY_ADDRESS}{}", route(upstream));
                let config = include_str!("codex.toml").replace("{base_url}", &base_url);
                self.home_files.insert(".codex/config.toml".into(), config);
            }
            PeerProgram::Claude => {
                self.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
                // Claude Code sends small jobs to a second model. The relay allows only the arm's
                // models, so name the same model for those jobs.
                self.set("ANTHROPIC_DEFAULT_HAIKU_MODEL", upstream.model());
            }
        }
    }
}
