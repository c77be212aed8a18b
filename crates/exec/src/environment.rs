//! Builds the environment variables that a sandbox's commands get.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, io};

use proofmark_secrets::is_secret_variable;

use crate::caches::{self, CacheSetup};
use crate::{HomeMode, SandboxHost, SandboxLayout, SandboxPurpose, home};

/// Variables that git sets for its hooks. If Proofmark runs from a hook and passes them on, they
/// point every `git` command at the user's repository.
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

/// The user's environment, adjusted for one sandbox.
pub(crate) struct CommandEnvironment {
    pub variables: BTreeMap<OsString, OsString>,
    /// The user's variables that were left out because they hold secrets.
    pub withheld: Vec<String>,
}

impl CommandEnvironment {
    pub fn new(
        host: &SandboxHost,
        layout: &SandboxLayout,
        caches: &CacheSetup,
    ) -> io::Result<Self> {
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
        if let Some(real) = env::home_dir().filter(|_| layout.home == HomeMode::Mirror) {
            this.mirror_home(&real, host, layout)?;
        }
        this.variables.extend(layout.env.iter().cloned());
        this.withhold_secrets(host, layout.purpose);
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

    fn withhold_secrets(&mut self, host: &SandboxHost, purpose: SandboxPurpose) {
        let settings = &host.settings;
        for (name, value) in env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            // A proxy variable is kept even if it has a password, since commands need it to reach
            // the network.
            let is_needed = name.to_lowercase().ends_with("_proxy");
            let is_secret = settings.secret_variables.iter().any(|it| *it == name)
                || purpose == SandboxPurpose::Agent
                    && !is_needed
                    && is_secret_variable(&name, &value);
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

    fn mirror_home(
        &mut self,
        real: &Path,
        host: &SandboxHost,
        layout: &SandboxLayout,
    ) -> io::Result<()> {
        let temp_home = layout.temp().join("home");
        let mut linked = [&host.settings.hidden[..], std::slice::from_ref(&layout.root)].concat();
        linked.extend(host.settings.exceptions.writable.iter().cloned());
        for (variable, usual) in caches::default_folders(real) {
            // An unconfined tool may create its cache. Point it to the real location, so that the
            // cache outlasts the temporary home folder.
            if !self.variables.contains_key(&OsString::from(variable)) && !usual.exists() {
                self.set(variable, &usual);
            }
            linked.push(usual);
        }
        home::mirror(real, &temp_home, &linked)?;
        for name in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"] {
            let folder = env::var_os(name).map(PathBuf::from).unwrap_or_default();
            folder
                .strip_prefix(real)
                .iter()
                .for_each(|inside| self.set(name, temp_home.join(inside)));
        }
        self.set("HOME", temp_home);
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }
}
