//! Sets up the sandbox, settings and MCP servers for an agent that works on the user's own files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use proofmark_agent::mcp::McpServers;
use proofmark_agent::{AgentSettings, skills};
use proofmark_exec::{self as exec, Mount, Sandbox, SandboxLayout, SandboxPurpose};
use proofmark_repo::{PooledFolder, Repository};

use crate::settings::config::Config;
use crate::settings::extensions::Extensions;
use crate::settings::sandbox;
use crate::{CommandError, Context, Result};

/// How long an MCP server may take to list its tools. `MCP_TIMEOUT`, in milliseconds, overrides it.
const SERVER_TIMEOUT: Duration = Duration::from_secs(30);

/// The sandbox and settings of the agent in `run`, `chat` and `acp`.
pub struct AgentEnvironment {
    pub settings: AgentSettings,
    pub sandbox: Sandbox,
    /// Holds the scratch folder of the agent's and the servers' sandboxes. It is the last field so
    /// that it is dropped after them.
    _slot: PooledFolder,
}

impl AgentEnvironment {
    pub fn set_up(
        context: &Context,
        config: &Config,
        repository: Option<&Repository>,
        mut settings: AgentSettings,
        extensions: Extensions,
    ) -> Result<Self> {
        let root = repository.map_or(&*context.cwd, Repository::root).to_owned();
        let git_mounts = repository.map(git_folder_mounts).unwrap_or_default();
        let sandbox_settings = sandbox::policy(context, config, &root, None)?;
        let slot = PooledFolder::for_scratch(&context.folders)?;
        let mut layout = slot.layout(root);
        layout.purpose = SandboxPurpose::Agent;
        layout.mounts = [user_skill_mounts(&layout.root), git_mounts].concat();
        // Servers start at the project's root, because their config files name programs relative to
        // it.
        settings.servers = servers(&extensions, &sandbox_settings, &layout)?;
        // The guard of the agent's sandbox also covers the servers while one of their tools is
        // called.
        (layout.cwd, layout.is_user_folder) = (context.cwd.clone(), true);
        let sandbox = Sandbox::start_unprobed(&sandbox_settings, &layout)?;
        settings.hooks = extensions.hooks;
        Ok(Self { settings, sandbox, _slot: slot })
    }
}

/// Mounts the git folder as writable, even where it lies outside the project, as that of a linked
/// worktree does. The mounts also stop commands from moving the folder or changing its hooks.
fn git_folder_mounts(repository: &Repository) -> Vec<Mount> {
    let (folder, hooks) = (repository.common_dir(), repository.common_dir().join("hooks"));
    let mut mounts = vec![Mount::Writable { source: folder.into(), target: folder.into() }];
    if hooks.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        mounts.push(Mount::ReadOnly { source: hooks.clone(), target: hooks });
    }
    mounts
}

/// Mounts the user's skill and command folders as read-only. They would otherwise be invisible,
/// because the sandbox hides the folders around them, which hold other agents' logins.
fn user_skill_mounts(root: &Path) -> Vec<Mount> {
    let (home, hidden) = (std::env::home_dir(), proofmark_solve::credentials());
    let folders = home.iter().flat_map(|home| skills::user_folders(home));
    let shown = |target: PathBuf| {
        let source =
            target.canonicalize().ok().filter(|it| it.is_dir() && !it.starts_with(root))?;
        let is_hidden = hidden.iter().any(|it| target.starts_with(it));
        is_hidden.then_some(Mount::ReadOnly { source, target })
    };
    folders.filter_map(shown).collect()
}

fn servers(
    extensions: &Extensions,
    sandbox_settings: &exec::SandboxSettings,
    layout: &SandboxLayout,
) -> Result<McpServers> {
    if extensions.servers.is_empty() {
        return Ok(McpServers::default());
    }
    let timeout = match std::env::var("MCP_TIMEOUT") {
        Err(_) => SERVER_TIMEOUT,
        Ok(text) => Duration::from_millis(text.trim().parse().map_err(|_| {
            CommandError::usage(
                format!("MCP_TIMEOUT is `{text}`"),
                "Set it in milliseconds, as 60000.",
            )
        })?),
    };
    // A server that `npx` or `uvx` starts would otherwise be downloaded at every start.
    let mut layout = layout.clone();
    (layout.caches, layout.keeps_downloads) = (layout.caches.with_file_name("server-caches"), true);
    let sandbox = Sandbox::start_unprobed(sandbox_settings, &layout)?;
    McpServers::start(extensions.servers.clone(), sandbox, timeout).map_err(CommandError::new)
}
