//! Remembers what a sandbox hides from an agent, so that the agent can be told why a command
//! failed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::{Mount, SandboxHost, SandboxLayout, SandboxPurpose, credentials};

/// The environment variables and paths that one sandbox hides from an agent.
#[derive(Default)]
pub struct HiddenResources {
    variables: Vec<String>,
    paths: Vec<PathBuf>,
    cwd: PathBuf,
    /// The folders in which the user may save a `.env` file, and the time from which a save counts
    /// as new.
    watched: Option<(BTreeSet<PathBuf>, SystemTime)>,
}

impl HiddenResources {
    pub(crate) fn new(host: &SandboxHost, layout: &SandboxLayout, variables: Vec<String>) -> Self {
        let mut this = Self { variables, cwd: layout.cwd.clone(), ..Self::default() };
        if layout.purpose != SandboxPurpose::Agent {
            return this;
        }
        let masked = host.masks().iter().map(|mask| &mask.path);
        let folders = masked
            .clone()
            .filter(|it| layout.contains(it))
            .filter_map(|it| Some(it.parent()?.into()));
        let since = SystemTime::now() - Duration::from_secs(1);
        this.watched =
            layout.is_user_folder.then(|| (folders.chain([layout.root.clone()]).collect(), since));
        // A hidden folder is not reported if a part of it is visible, such as the scratch folder in
        // Proofmark's cache, or the skills in `~/.claude`.
        let is_partly_shown = |hidden: &&PathBuf| {
            let shown = layout.mounts.iter().filter_map(|it| {
                if let Mount::ReadOnly { target, .. } = it { Some(target) } else { None }
            });
            shown.chain([&layout.root, &layout.private]).any(|it| it.starts_with(hidden))
        };
        if host.backend.is_confined() {
            this.paths = host
                .settings
                .hidden
                .iter()
                .filter(|it| !is_partly_shown(it))
                .chain(masked)
                .cloned()
                .collect();
        }
        this
    }

    /// The hidden variables that the command `text` mentions.
    pub fn variables_in(&self, text: &str) -> Vec<&str> {
        let words: Vec<_> = text.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
        self.variables.iter().map(String::as_str).filter(|it| words.contains(it)).collect()
    }

    /// The hidden files and folders that the command or path `text` mentions, by an absolute path
    /// or relative to the home folder or the working directory.
    pub fn paths_in(&self, text: &str) -> Vec<&Path> {
        let home = std::env::home_dir().unwrap_or_default();
        let words = text.split(|it: char| it.is_whitespace() || "\"'<>|;&()=".contains(it));
        let resolved = |word: &str| {
            let from_home = ["~", "$HOME", "${HOME}"]
                .iter()
                .find_map(|it| Path::new(word).strip_prefix(it).ok());
            from_home.map_or_else(|| self.cwd.join(word), |inside| home.join(inside))
        };
        let named: Vec<_> = words.chain([text]).map(resolved).collect();
        self.paths
            .iter()
            .map(PathBuf::as_path)
            .filter(|path| named.iter().any(|it| it.starts_with(path)))
            .collect()
    }

    /// Learns the secrets in `.env` files that were saved since the sandbox started. They cannot be
    /// masked, since a running sandbox takes no new mount, but they can still be redacted.
    pub(crate) fn learn_new_secrets(&self) {
        if let Some((folders, since)) = &self.watched {
            folders.iter().for_each(|folder| credentials::learn_saved_since(folder, *since));
        }
    }
}
