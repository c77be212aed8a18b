//! What one sandbox keeps from an agent, so that the agent can be told why.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::{Host, Layout, Mount, Occupant, credentials};

#[derive(Default)]
pub struct Withheld {
    variables: Vec<String>,
    paths: Vec<PathBuf>,
    cwd: PathBuf,
    /// The user's folders in which a `.env` file may be saved, and since when.
    watched: Option<(BTreeSet<PathBuf>, SystemTime)>,
}

impl Withheld {
    pub(crate) fn new(host: &Host, layout: &Layout, variables: Vec<String>) -> Self {
        let mut this = Self { variables, cwd: layout.cwd.clone(), ..Self::default() };
        if layout.occupant != Occupant::Agent {
            return this;
        }
        let masked = host.masks().iter().map(|mask| &mask.path);
        let folders =
            masked.clone().filter(|it| layout.holds(it)).filter_map(|it| Some(it.parent()?.into()));
        let since = SystemTime::now() - Duration::from_secs(1);
        this.watched =
            layout.is_users_own.then(|| (folders.chain([layout.root.clone()]).collect(), since));
        // Such as Proofmark's cache with the scratch folder, or `~/.claude` with its skills.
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

    /// The withheld variables that a command names.
    pub fn variables_in(&self, text: &str) -> Vec<&str> {
        let words: Vec<_> = text.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
        self.variables.iter().map(String::as_str).filter(|it| words.contains(it)).collect()
    }

    /// The withheld files and folders that a command or a path names: in full, from the home folder,
    /// or from the working folder.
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

    /// No mount can be added to a live sandbox, but a key that is saved meanwhile is redacted.
    pub(crate) fn learn_new_secrets(&self) {
        if let Some((folders, since)) = &self.watched {
            folders.iter().for_each(|folder| credentials::learn_saved_since(folder, *since));
        }
    }
}
