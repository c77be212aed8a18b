//! The variables that a sandbox's commands get.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, io};

use proofmark_secrets::is_secret_variable;

use crate::caches::{self, Caches};
use crate::{Home, Host, Layout, Occupant, home};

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

pub(crate) struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    /// The user's variables that were left out because they hold secrets.
    pub withheld: Vec<String>,
}

impl Environment {
    pub fn new(host: &Host, layout: &Layout, caches: &Caches) -> io::Result<Self> {
        let mut this = Self { variables: env::vars_os().collect(), withheld: Vec::new() };
        for name in GIT_LOCATION_VARIABLES.into_iter().chain(["OLDPWD"]) {
            this.variables.remove(&OsString::from(name));
        }
        this.set("PROOFMARK_SCRATCH", layout.scratch());
        this.set("PWD", &layout.cwd);
        if let Some(folder) = host.backend.temp_folder(layout) {
            this.set("TMPDIR", folder);
        }
        if host.backend.is_confined() {
            this.variables.remove(&OsString::from("SSH_AUTH_SOCK"));
        }
        this.variables.extend(caches.variables.clone());
        if let Some(real) = env::home_dir().filter(|_| layout.home == Home::Mirror) {
            this.mirror_home(&real, host, layout)?;
        }
        this.variables.extend(layout.env.iter().cloned());
        this.withhold_secrets(host, layout.occupant);
        if let Some(programs) = &caches.programs {
            let mut path = OsString::from(programs);
            path.extend([
                ":".into(),
                this.variables.remove(&OsString::from("PATH")).unwrap_or_default(),
            ]);
            this.set("PATH", path);
        }
        Ok(this)
    }

    fn withhold_secrets(&mut self, host: &Host, occupant: Occupant) {
        let settings = &host.settings;
        for (name, value) in env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            // Without its proxy, a command would have no network.
            let is_needed = name.to_lowercase().ends_with("_proxy");
            let is_secret = settings.secret_variables.iter().any(|it| *it == name)
                || occupant == Occupant::Agent && !is_needed && is_secret_variable(&name, &value);
            if !is_secret || settings.exceptions.variables.iter().any(|it| *it == name) {
                continue;
            }
            self.variables.remove(&OsString::from(&*name));
            if name.starts_with("GIT_CONFIG_VALUE_") {
                // Git refuses to start if one of its numbered settings is missing.
                self.set(&name, "");
            }
            self.withheld.push(name.into());
        }
    }

    fn mirror_home(&mut self, real: &Path, host: &Host, layout: &Layout) -> io::Result<()> {
        let stand_in = layout.temp().join("home");
        let mut linked = [&host.settings.hidden[..], std::slice::from_ref(&layout.root)].concat();
        linked.extend(host.settings.exceptions.writable.iter().cloned());
        for (variable, usual) in caches::usual(real) {
            // With nothing to confine it, a tool may make its cache, which must outlast the home.
            if !self.variables.contains_key(&OsString::from(variable)) && !usual.exists() {
                self.set(variable, &usual);
            }
            linked.push(usual);
        }
        home::mirror(real, &stand_in, &linked)?;
        for name in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"] {
            let folder = env::var_os(name).map(PathBuf::from).unwrap_or_default();
            folder
                .strip_prefix(real)
                .iter()
                .for_each(|inside| self.set(name, stand_in.join(inside)));
        }
        self.set("HOME", stand_in);
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }
}
