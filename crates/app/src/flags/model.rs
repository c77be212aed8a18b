//! The flags that choose the model and limit what it may spend.

use std::path::{Path, PathBuf};

use proofmark_agent::Limits;
use proofmark_gate::config::ConfigDuration;
use proofmark_model::{Client, ModelSettings};
use serde::{Deserialize, Serialize};

use crate::settings::config::{Config, DEFAULT_MAX_STEPS, Dollars};
use crate::settings::keys;
use crate::{CommandError, Result};

#[derive(clap::Args, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The provider is anthropic, azure, bedrock, deepseek, gemini, groq, mistral, ollama, openai,
    /// openrouter, vertex, xai, one from your config, or local for any chat-completions server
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
    timeout: Option<ConfigDuration>,
    /// No request starts that could take the total past this
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<Dollars>,
    /// A file whose text replaces the built-in persona
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub persona: Option<PathBuf>,
}

impl ModelFlags {
    pub fn for_model(
        model: Option<String>,
        base_url: Option<String>,
        effort: Option<String>,
    ) -> Self {
        Self { model, base_url, effort, ..Self::default() }
    }

    /// Returns these flags as arguments for a child process. Paths are made absolute against `cwd`,
    /// because the child starts in another folder.
    pub fn arguments(&self, cwd: &Path) -> Vec<String> {
        let flags = [
            ("model", self.model.clone()),
            ("base-url", self.base_url.clone()),
            ("effort", self.effort.clone()),
            ("max-steps", self.max_steps.map(|steps| steps.to_string())),
            ("timeout", self.timeout.map(|span| span.0.as_secs_f64().to_string())),
            ("max-cost", self.max_cost.map(|dollars| f64::from(dollars).to_string())),
            ("persona", self.persona.as_ref().map(|file| cwd.join(file).display().to_string())),
        ];
        flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect()
    }

    /// Overrides these flags with each flag that `later` sets. A change of provider drops the old
    /// address and effort.
    pub fn overridden_by(self, later: Self) -> Self {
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

    /// Fills in the model, its address and its effort from `config`, where no flag gives them.
    pub fn resolved(self, config: &Config) -> Self {
        let ModelSettings { model, base_url, effort, .. } = self.main_model_settings(config);
        match model {
            Some(_) => Self { model, base_url, effort, ..self },
            // The config may name a model later, whose key must not go to today's address.
            None => self,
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

    /// Makes a client for the chosen model, or for the `other` model that a role names.
    pub fn client(&self, config: &Config, other: Option<&str>) -> Result<Client> {
        let client = Client::new(&self.model_settings(config, other), &keys::variable)?;
        if self.limits(config).max_cost.is_some() && !client.can_count_cost() {
            let hint = "Set `price = { input = …, output = … }`, in dollars per million tokens, in \
                        ~/.config/proofmark/config.toml.";
            return Err(CommandError::usage(
                format!("a cost limit cannot be kept, since {} has no known price", client.name()),
                client.suggestion().map_or(hint.into(), |it| format!("{it}\n{hint}")),
            ));
        }
        Ok(client)
    }

    /// Resolves the settings of the chosen model, or of the `other` model that a role names. The
    /// other model inherits the address and effort only if it has the same provider.
    pub fn model_settings(&self, config: &Config, other: Option<&str>) -> ModelSettings {
        let (mut settings, other) = (self.main_model_settings(config), other.map(String::from));
        if other.is_some() && other != settings.model {
            let shares_provider = provider(&other) == provider(&settings.model);
            settings = ModelSettings {
                model: other,
                base_url: settings.base_url.filter(|_| shares_provider),
                effort: settings.effort.filter(|_| shares_provider),
                providers: settings.providers,
                shows_reasoning: settings.shows_reasoning,
                ..ModelSettings::default()
            };
        }
        settings
    }

    fn main_model_settings(&self, config: &Config) -> ModelSettings {
        // An address, a price and limits belong to the model that they were configured with.
        let same_model =
            self.model.is_none() || config.model.is_none() || self.model == config.model;
        ModelSettings {
            model: self.model.clone().or(config.model.clone()),
            base_url: self.base_url.clone().or(config
                .base_url
                .clone()
                .filter(|_| same_model || provider(&self.model) == provider(&config.model))),
            effort: self.effort.clone().or(config.effort.clone()),
            shows_reasoning: config.show_reasoning.unwrap_or(false),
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
