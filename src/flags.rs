//! Flags that several commands share, and how each combines with config.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use proofmark_agent::Limits;
use proofmark_agent::permissions::{Mode, Permissions, Policy, Rule};
use proofmark_gate::config::Span;
use proofmark_gate::{FindingId, Options, Proof, Readers, SigningKey};
use proofmark_model::{Client, ModelChoice};
use proofmark_repo::{Isolation, Repository};

use crate::config::{Config, DEFAULT_MAX_STEPS, Dollars};
use crate::conversations::ResumeFlags;
use crate::failure::{Failure, Result};
use crate::keys;
use crate::terminal::Format;

// For the one agent of `run` and `chat`.
#[derive(clap::Args, Default, PartialEq)]
pub struct AgentFlags {
    #[command(flatten)]
    pub resume: ResumeFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub permissions: PermissionFlags,
}

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The provider is anthropic, deepseek, gemini, ollama, openai, openrouter, one from your
    /// config, or local for any chat-completions server
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// The provider's address, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// How hard the model should reason, in the provider's words
    #[arg(long)]
    effort: Option<String>,
    /// The most requests to the model [default: 500]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: Option<u32>,
    /// The most time for the whole run, such as 90s or 30m
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
    /// No request starts that could take the total past this
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<Dollars>,
    /// A file whose text replaces the built-in persona
    #[arg(long, value_name = "FILE")]
    pub persona: Option<PathBuf>,
}

impl ModelFlags {
    pub fn naming(model: Option<String>, base_url: Option<String>, effort: Option<String>) -> Self {
        Self { model, base_url, effort, ..Self::default() }
    }

    /// The same flags, for another process that starts in another folder than `here`.
    pub fn arguments(&self, here: &Path) -> Vec<String> {
        let flags = [
            ("model", self.model.clone()),
            ("base-url", self.base_url.clone()),
            ("effort", self.effort.clone()),
            ("max-steps", self.max_steps.map(|steps| steps.to_string())),
            ("timeout", self.timeout.map(|span| span.0.as_secs_f64().to_string())),
            ("max-cost", self.max_cost.map(|dollars| f64::from(dollars).to_string())),
            ("persona", self.persona.as_ref().map(|file| here.join(file).display().to_string())),
        ];
        flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect()
    }

    /// These, but for what `later` sets.
    pub fn amended(self, later: Self) -> Self {
        let keeps_provider =
            later.model.is_none() || provider(&later.model) == provider(&self.model);
        Self {
            base_url: later.base_url.or(self.base_url.filter(|_| keeps_provider)),
            effort: later.effort.or(self.effort.filter(|_| keeps_provider)),
            model: later.model.or(self.model),
            max_steps: later.max_steps.or(self.max_steps),
            timeout: later.timeout.or(self.timeout),
            max_cost: later.max_cost.or(self.max_cost),
            persona: later.persona.or(self.persona),
        }
    }

    pub fn limits(&self, config: &Config) -> Limits {
        let max_steps = self.max_steps.or(config.limits.max_steps.map(Into::into));
        Limits {
            max_steps: max_steps.or(Some(DEFAULT_MAX_STEPS.get())),
            timeout: self.timeout.or(config.limits.timeout).map(|span| span.0),
            max_cost: self.max_cost.or(config.limits.max_cost).map(Into::into),
        }
    }

    /// A client for the chosen model, or for an `other` one beside it.
    pub fn client(&self, config: &Config, other: Option<&str>) -> Result<Client> {
        let client = Client::new(&self.choice(config, other), &keys::variable)?;
        if self.limits(config).max_cost.is_some() && !client.can_count_cost() {
            return Err(Failure::usage(
                format!("a cost limit cannot be kept, since {} has no known price", client.name()),
                "Set `price = { input = …, output = … }`, in dollars per million tokens, in \
                 ~/.config/proofmark/config.toml.",
            ));
        }
        Ok(client)
    }

    /// The chosen model, or an `other` one beside it.
    pub fn choice(&self, config: &Config, other: Option<&str>) -> ModelChoice {
        let (mut choice, other) = (self.own_choice(config), other.map(String::from));
        if other.is_some() && other != choice.model {
            let shares_provider = provider(&other) == provider(&choice.model);
            choice = ModelChoice {
                model: other,
                base_url: choice.base_url.filter(|_| shares_provider),
                effort: choice.effort.filter(|_| shares_provider),
                providers: choice.providers,
                ..ModelChoice::default()
            };
        }
        choice
    }

    fn own_choice(&self, config: &Config) -> ModelChoice {
        // An address, a price and limits belong to the model that they were configured with.
        let same_model =
            self.model.is_none() || config.model.is_none() || self.model == config.model;
        ModelChoice {
            model: self.model.clone().or(config.model.clone()),
            base_url: self.base_url.clone().or(config
                .base_url
                .clone()
                .filter(|_| same_model || provider(&self.model) == provider(&config.model))),
            effort: self.effort.clone().or(config.effort.clone()),
            price: config.price.filter(|_| same_model),
            context_window: config.context_window.filter(|_| same_model),
            max_output_tokens: config.max_output_tokens.filter(|_| same_model),
            providers: config.providers.clone(),
        }
    }
}

fn provider(model: &Option<String>) -> Option<&str> {
    model.as_deref()?.split('/').next()
}

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Permissions")]
pub struct PermissionFlags {
    /// What the agent may do where no rule speaks [default: auto; ask where you attend]
    #[arg(long = "permissions", value_name = "MODE", ignore_case = true)]
    #[arg(value_parser = one_of::<Mode>(&["read-only", "ask", "auto", "yolo"]))]
    mode: Option<Mode>,
    /// Allow what a rule matches, such as 'Bash(git push:*)' or 'Edit(src/**)'. Repeats
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Refuse what a rule matches in any mode, such as 'Read(.env)'. Repeats
    #[arg(long, value_name = "RULE")]
    deny: Vec<Rule>,
}

impl PermissionFlags {
    /// The rules of flags and config add up.
    pub fn resolve(&self, config: &Config) -> Permissions {
        let configured = &config.permissions;
        let mut policy = Policy::default();
        policy.mode = self.mode.or(configured.mode).unwrap_or_default();
        policy.allow = [&self.allow[..], &configured.allow].concat();
        policy.ask = configured.ask.clone();
        policy.deny = [&self.deny[..], &configured.deny].concat();
        Permissions::new(policy)
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// A command whose tests are compared with the base, one by one. Repeats
    #[arg(long = "check", value_name = "CMD")]
    pub checks: Vec<String>,
    /// A command that must exit 0. Repeats
    #[arg(long, value_name = "CMD")]
    must_pass: Vec<String>,
    /// A command that every trial runs first. Repeats
    #[arg(long, value_name = "CMD")]
    build: Vec<String>,
    /// Whether a test must fail without the change [default: required in solve, optional in gate]
    #[arg(long, ignore_case = true, value_parser = one_of::<Proof>(&["required", "optional"]))]
    proof: Option<Proof>,
    /// Let one finding pass. The receipt shows it. Repeats
    #[arg(long, value_name = "ID")]
    waive: Vec<FindingId>,
    /// The time limit of each check [default: 30m]
    #[arg(long, value_name = "TIME")]
    check_timeout: Option<Span>,
    /// Where the work and the trials run [default: mount where it works, else copy]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    #[arg(value_parser = one_of::<Isolation>(&["mount", "copy", "in-place"]))]
    isolation: Option<Isolation>,
    /// Use the working tree itself, and restore it afterwards. For containers and CI
    #[arg(long, conflicts_with = "isolation")]
    in_place: bool,
    /// The receipt's folder [default: under ~/.local/state/proofmark/runs]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Let other users read the receipt, as your umask allows
    #[arg(long)]
    share_receipt: bool,
    /// Sign the receipt with an SSH key [default: the one that git signs with]
    #[arg(long, value_name = "KEY_FILE", require_equals = true)]
    sign: Option<Option<PathBuf>>,
    #[command(flatten)]
    pub output: FormatFlag,
}

impl GateFlags {
    pub fn options(&self, config: &Config) -> Options {
        let mut options = Options::default();
        options.checks = self.checks.clone();
        options.must_pass = self.must_pass.clone();
        options.build = self.build.clone();
        options.proof = self.proof;
        options.check_timeout = self.check_timeout.map(|span| span.0);
        options.waivers = self.waive.clone();
        options.defaults = config.gate.clone();
        options
    }

    pub fn readers(&self) -> Readers {
        if self.share_receipt { Readers::Others } else { Readers::Owner }
    }

    pub fn isolation(&self) -> Option<Isolation> {
        self.in_place.then_some(Isolation::InPlace).or(self.isolation)
    }

    pub fn signing_key(&self, repository: &Repository) -> Result<Option<SigningKey>> {
        let key = self.sign.as_ref().map(|named| SigningKey::new(named.as_deref(), repository));
        Ok(key.transpose()?)
    }
}

#[derive(clap::Args, Clone, Default)]
pub struct FormatFlag {
    /// Print the verdict as a few lines, or as a pull request's comment
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Output")]
    pub format: Format,
}

/// Parses a library's enum by its names in JSON, so that libraries need not know of clap.
pub fn one_of<T>(names: &[&'static str]) -> impl TypedValueParser<Value = T>
where
    T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names)
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}
