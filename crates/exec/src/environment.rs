//! The variables and package caches that a sandbox's commands get.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::{Caches, Confinement, Home, Host, Layout, home};

/// Git sets these for its hooks. Left in place, they would aim any `git` at the user's repository.
pub const GIT_LOCATION_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
];

struct Cache {
    variable: Option<&'static str>,
    under_home: Option<&'static str>,
    /// Whether an empty folder can stand in for it, at the cost of speed alone.
    disposable: bool,
}

const CACHES: [Cache; 11] = [
    Cache { variable: Some("XDG_CACHE_HOME"), under_home: Some(".cache"), disposable: true },
    Cache { variable: Some("npm_config_cache"), under_home: Some(".npm"), disposable: true },
    Cache { variable: Some("GOCACHE"), under_home: None, disposable: true },
    Cache { variable: Some("CARGO_TARGET_DIR"), under_home: None, disposable: true },
    Cache { variable: Some("CARGO_HOME"), under_home: Some(".cargo"), disposable: false },
    Cache { variable: Some("GOPATH"), under_home: Some("go"), disposable: false },
    Cache { variable: Some("GOMODCACHE"), under_home: None, disposable: false },
    Cache { variable: Some("GRADLE_USER_HOME"), under_home: Some(".gradle"), disposable: false },
    Cache { variable: None, under_home: Some(".m2"), disposable: false },
    Cache { variable: None, under_home: Some(".yarn"), disposable: false },
    Cache { variable: None, under_home: Some(".local/share/pnpm"), disposable: false },
];

pub(crate) struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    /// Package caches that commands may write to.
    pub caches: Vec<PathBuf>,
}

impl Environment {
    pub fn new(host: &Host, layout: &Layout) -> io::Result<Self> {
        let mut this = Self { variables: std::env::vars_os().collect(), caches: Vec::new() };
        let secrets = host.settings.secret_variables.iter().map(String::as_str);
        for name in secrets.chain(GIT_LOCATION_VARIABLES).chain(["OLDPWD"]) {
            this.variables.remove(&OsString::from(name));
        }
        this.set("PROOFMARK_SCRATCH", layout.scratch());
        this.set("PWD", &layout.cwd);
        match host.confinement() {
            Confinement::Bubblewrap => this.set("TMPDIR", "/tmp"),
            Confinement::Landlock => this.set("TMPDIR", layout.temp()),
            Confinement::Off => {}
        }
        if host.confinement() != Confinement::Off {
            this.variables.remove(&OsString::from("SSH_AUTH_SOCK"));
            CACHES.iter().for_each(|cache| this.place(cache, host, layout));
        }
        if let Some(real) = std::env::home_dir().filter(|_| layout.home == Home::Mirror) {
            this.mirror_home(&real, host, layout)?;
        }
        this.variables.extend(layout.env.iter().cloned());
        Ok(this)
    }

    fn mirror_home(&mut self, real: &Path, host: &Host, layout: &Layout) -> io::Result<()> {
        let stand_in = layout.temp().join("home");
        let mut linked = [&host.settings.hidden[..], std::slice::from_ref(&layout.root)].concat();
        for Cache { variable, under_home, .. } in &CACHES {
            let Some(usual) = under_home.map(|it| real.join(it)) else { continue };
            // With nothing to confine it, a tool may make its cache, which must outlast the home.
            let is_unset = |name: &&str| !self.variables.contains_key(&OsString::from(name));
            if let Some(name) = variable.filter(is_unset).filter(|_| !usual.exists()) {
                self.set(name, &usual);
            }
            linked.push(usual);
        }
        home::mirror(real, &stand_in, &linked)?;
        for name in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"] {
            let folder = std::env::var_os(name).map(PathBuf::from).unwrap_or_default();
            folder
                .strip_prefix(real)
                .iter()
                .for_each(|inside| self.set(name, stand_in.join(inside)));
        }
        self.set("HOME", stand_in);
        Ok(())
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    /// Makes one cache writable, or gives its tool a temporary folder instead.
    fn place(&mut self, cache: &Cache, host: &Host, layout: &Layout) {
        let configured = cache.variable.and_then(std::env::var_os).map(PathBuf::from);
        let usual = || Some(std::env::home_dir()?.join(cache.under_home?));
        let Some(folder) = configured.or_else(usual).filter(|path| path.is_absolute()) else {
            return;
        };
        if folder.starts_with(&layout.root) {
            return;
        }
        // Landlock cannot protect a folder inside a writable one.
        let holds_hidden = host.confinement() == Confinement::Landlock
            && host.settings.hidden.iter().any(|hidden| hidden.starts_with(&folder));
        let read_only = holds_hidden || (layout.caches == Caches::Protected && !host.has_layers());
        match (folder.canonicalize(), cache.variable) {
            (Ok(folder), _) if !read_only => self.caches.push(folder),
            (Ok(_), _) if !cache.disposable => {}
            (_, Some(variable)) => self.set(variable, layout.temp().join(variable.to_lowercase())),
            (_, None) => {}
        }
    }
}
