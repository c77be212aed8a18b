//! Loads the hooks and MCP servers that the user or a project declares, in other agents' formats.

use std::collections::BTreeMap;
use std::path::Path;

use proofmark_agent::hooks::{Hook, Hooks};
use proofmark_agent::mcp::ServerSpec;
use serde::{Deserialize, Serialize};

use crate::paths::config_folder;
use crate::settings::claude_rules;
use crate::settings::trust::ExtensionTrust;
use crate::{Context, Result, input};

pub const CODEX_HOOKS: &str = ".codex/hooks.json";

const UNTRUSTED: &str = "Some of this project's hooks and MCP servers are ignored. Read them, then \
                         allow them with `proofmark trust`.";

/// A set of MCP servers and hooks.
#[derive(Default, Serialize, Deserialize)]
pub struct Extensions {
    pub servers: BTreeMap<String, ServerSpec>,
    pub hooks: Hooks,
    /// Says which files or entries were ignored, and why.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Extensions {
    /// Loads the user's own extensions, and those of the project's that the user has approved.
    pub fn load_trusted(context: &Context, root: &Path) -> Result<Self> {
        let mut project = Self::load_project(root);
        let approved = ExtensionTrust::new(&context.folders.state, root).approved();
        let mut warnings = std::mem::take(&mut project.warnings);
        warnings.extend((!approved.contains_all(&project)).then(|| UNTRUSTED.into()));
        project.servers.retain(|name, spec| approved.servers.get(name) == Some(spec));
        project.hooks.0.retain(|hook| approved.hooks.0.contains(hook));

        let folder = config_folder()?;
        let mut servers = input::parsed(&folder.join("mcp.json"), ServerSpec::parse)?;
        servers.extend(project.servers);
        let mut all = Self { servers, hooks: Hooks::default(), warnings };
        all.add_hooks(input::parsed(&folder.join("hooks.json"), Hooks::parse)?);
        all.add_hooks(project.hooks);
        Ok(all)
    }

    /// Loads all that the project declares, approved or not. A broken file is only a warning,
    /// because it may be meant for another agent.
    pub fn load_project(root: &Path) -> Self {
        let (mut this, mut errors) = (Self::default(), Vec::new());
        let servers = input::parsed(&root.join(".mcp.json"), ServerSpec::parse);
        this.servers = servers.map_err(|error| errors.push(error)).unwrap_or_default();
        for file in claude_rules::FILES.into_iter().chain([CODEX_HOOKS]) {
            let hooks = input::parsed(&root.join(file), Hooks::parse);
            this.add_hooks(hooks.map_err(|error| errors.push(error)).unwrap_or_default());
        }
        let warnings = errors.iter().map(|it| format!("A file is ignored: {}", it.message));
        Self { warnings: warnings.collect(), ..this }
    }

    /// Whether every server and hook of `other` is also in this set, unchanged.
    pub fn contains_all(&self, other: &Self) -> bool {
        other.servers.iter().all(|(name, spec)| self.servers.get(name) == Some(spec))
            && other.hooks.0.iter().all(|hook| self.hooks.0.contains(hook))
    }

    /// Returns one line for each server and hook, with the full command that it would run.
    pub fn describe(&self) -> Vec<String> {
        let servers = self.servers.iter().map(|(name, spec)| format!("MCP server {name}: {spec}"));
        let hooks = self.hooks.0.iter().map(|it| format!("{} hook: {}", it.event, it.command));
        servers.chain(hooks).collect()
    }

    /// Prints the warnings. Headless commands use this, and interactive ones show them in the front
    /// end.
    pub fn print_warnings(self, context: &Context) -> Self {
        self.warnings.iter().for_each(|warning| context.notices.warn(warning));
        self
    }

    /// Adds hooks, skipping duplicates and Proofmark's own.
    fn add_hooks(&mut self, more: Hooks) {
        for hook in more.0 {
            if !self.hooks.0.contains(&hook) && !is_proofmark_hook(&hook) {
                self.hooks.0.push(hook);
            }
        }
    }
}

/// Whether the hook runs `proofmark hook`, which `init --hook` installs for other agents. That
/// command cannot run in our sandbox, and our own agent has `/goal` for the same purpose.
fn is_proofmark_hook(hook: &Hook) -> bool {
    let words = shlex::split(&hook.command).unwrap_or_default();
    let is_ours = |program: &String| Path::new(program).ends_with("proofmark");
    matches!(&words[..], [program, command, ..] if is_ours(program) && command == "hook")
}
