//! The flags that say what the built-in agent may do.

use proofmark_agent::permissions::{PermissionMode, Permissions, Policy, Rule};
use serde::{Deserialize, Serialize};

use super::one_of;
use crate::settings::config::Config;

#[derive(clap::Args, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Permissions")]
pub struct PermissionFlags {
    /// What the agent may do where no rule speaks [default: auto; ask where you attend]
    #[arg(long = "permissions", value_name = "MODE", ignore_case = true)]
    #[arg(value_parser = one_of::<PermissionMode>(&["read-only", "ask", "auto", "yolo"]))]
    mode: Option<PermissionMode>,
    /// Allow what a rule matches, such as 'Bash(git push:*)' or 'Edit(src/**)'. Repeats
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Refuse what a rule matches in any mode, such as 'Read(.env)'. Repeats
    #[arg(long, value_name = "RULE")]
    deny: Vec<Rule>,
}

impl PermissionFlags {
    /// Combines the flags with the config. The flag's mode wins, and the rule lists are joined.
    pub fn resolve(&self, config: &Config) -> Permissions {
        let configured = &config.permissions;
        Permissions::new(Policy {
            mode: self.mode.or(configured.mode).unwrap_or_default(),
            allow: [&self.allow[..], &configured.allow].concat(),
            ask: configured.ask.clone(),
            deny: [&self.deny[..], &configured.deny].concat(),
            ..Policy::default()
        })
    }
}
