//! An arm: the one ordinary command that runs in each container, and all that it is given.

use std::collections::BTreeMap;
use std::fmt;

use proofmark_model::Upstream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::container::{RECEIPT_FOLDER, RELAY_ADDRESS};
use crate::{Error, Limits, Result};

/// The container is the sandbox. Any other key would be help that a user does not get.
const CONFIG: &str = "[sandbox]\nmode = \"off\"\n";

/// Clients refuse to start without a key. The relay puts the real one in its place.
const PLACEHOLDER_KEY: &str = "held-by-the-relay";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ArmKind")]
#[non_exhaustive]
pub enum Kind {
    Run,
    Solve,
    /// `solve --team`.
    Team,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Peer {
    Codex,
    Claude,
}

/// Who fills a role: the built-in agent or a peer, with a model.
pub struct Player {
    pub(crate) upstream: Upstream,
    pub(crate) peer: Option<Peer>,
}

/// The arm that a person asks for.
#[non_exhaustive]
pub struct Arm {
    pub kind: Kind,
    /// For every role that has no player of its own.
    pub model: Option<Upstream>,
    pub effort: Option<String>,
    /// By the role's flag, such as `worker`.
    pub roles: Vec<(&'static str, Player)>,
}

/// An arm's effective config, as each container gets it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Invocation {
    pub kind: Kind,
    /// What follows `proofmark`. The task is on stdin.
    pub arguments: Vec<String>,
    /// What is added to the image's own variables.
    pub environment: BTreeMap<String, String>,
    /// The whole of the person's `config.toml`.
    pub config: String,
    /// The peers' settings, by their paths from the home folder.
    pub home_files: BTreeMap<String, String>,
}

impl Kind {
    pub fn is_gated(self) -> bool {
        self != Self::Run
    }

    /// The command, with the task on stdin and events on stdout.
    pub(crate) fn arguments(self, receipt: &str) -> Vec<String> {
        let solve = ["solve", "--task-file", "-", "--out", receipt, "--json"];
        let words = match self {
            Self::Run => vec!["run", "-", "--json"],
            Self::Solve => solve.into(),
            Self::Team => [&solve[..], &["--team"]].concat(),
        };
        words.into_iter().map(Into::into).collect()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Run => "run",
            Self::Solve => "solve",
            Self::Team => "solve --team",
        })
    }
}

impl Peer {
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

    /// The provider whose wire format it speaks.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Codex => "openai",
            Self::Claude => "anthropic",
        }
    }
}

impl Player {
    pub fn builtin(upstream: Upstream) -> Self {
        Self { upstream, peer: None }
    }

    /// `upstream` must be at the peer's [provider](Peer::provider).
    pub fn peer(peer: Peer, upstream: Upstream) -> Self {
        Self { upstream, peer: Some(peer) }
    }
}

impl Arm {
    pub fn new(kind: Kind) -> Self {
        Self { kind, model: None, effort: None, roles: Vec::new() }
    }

    pub(crate) fn peers(&self) -> Vec<Peer> {
        let plays = |peer: &Peer| self.roles.iter().any(|(_, player)| player.peer == Some(*peer));
        Peer::ALL.into_iter().filter(plays).collect()
    }

    pub(crate) fn confirm_measurable(&self, limits: &Limits) -> Result<()> {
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
        self.model.iter().chain(self.roles.iter().map(|(_, player)| &player.upstream))
    }

    pub(crate) fn into_upstreams(self) -> Vec<Upstream> {
        self.model.into_iter().chain(self.roles.into_iter().map(|(_, it)| it.upstream)).collect()
    }

    /// All that a container gets, but for its task.
    pub fn invocation(&self, limits: &Limits) -> Invocation {
        let mut it = Invocation {
            kind: self.kind,
            arguments: self.kind.arguments(RECEIPT_FOLDER),
            environment: BTreeMap::new(),
            config: CONFIG.into(),
            home_files: BTreeMap::new(),
        };
        it.arguments.extend(self.kind.is_gated().then(|| "--in-place".into()));
        // Or its own default would cut a higher limit short.
        it.flag("max-steps", limits.max_steps);
        self.model.iter().for_each(|model| it.flag("model", model.stand_in().model));
        self.effort.iter().for_each(|effort| it.flag("effort", effort));
        self.upstreams().for_each(|upstream| it.aim_at(upstream));
        for (role, Player { upstream, peer }) in &self.roles {
            match peer {
                None => it.flag(role, upstream.stand_in().model),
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
    format!("/{}", upstream.stand_in().model.split('/').next().unwrap_or_default())
}

impl Invocation {
    fn flag(&mut self, name: &str, value: impl fmt::Display) {
        self.arguments.push(format!("--{name}={value}"));
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.environment.insert(name.into(), value.into());
    }

    fn aim_at(&mut self, upstream: &Upstream) {
        let stand_in = upstream.stand_in();
        self.set(stand_in.base_url_variable, format!("http://{RELAY_ADDRESS}{}", route(upstream)));
        self.set(stand_in.key_variable, PLACEHOLDER_KEY);
    }

    /// Aims a peer at the relay, and turns off what it would need any other address for.
    fn set_up(&mut self, peer: Peer, upstream: &Upstream) {
        match peer {
            Peer::Codex => {
                let base_url = format!("http://{RELAY_ADDRESS}{}", route(upstream));
                let config = include_str!("codex.toml").replace("{base_url}", &base_url);
                self.home_files.insert(".codex/config.toml".into(), config);
            }
            Peer::Claude => {
                self.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
                // It gives small jobs to another model, which is no part of the arm.
                self.set("ANTHROPIC_DEFAULT_HAIKU_MODEL", upstream.model());
            }
        }
    }
}
