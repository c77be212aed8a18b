//! The Landlock backend. The server starts unconfined, and applies the rules to itself before it
//! serves a request.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{SandboxBackend, ServerCommand};
use crate::masked_files::MaskContentFile;
use crate::{Error, Mount, SandboxHost, SandboxKind, SandboxLayout};

/// The fallback where bubblewrap does not work. Landlock only grants access to whole folders. It
/// cannot mount, cut off the network, or protect a path inside a writable folder.
#[derive(Debug)]
pub struct Landlock;

impl SandboxBackend for Landlock {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Landlock
    }

    fn is_confined(&self) -> bool {
        true
    }

    fn has_overlays(&self) -> bool {
        false
    }

    fn can_mount_in_workspace(&self) -> bool {
        false
    }

    fn check_layout(&self, layout: &SandboxLayout, hidden: &[PathBuf]) -> crate::Result<()> {
        let exposed = hidden.iter().find(|path| layout.contains(path));
        exposed.map_or(Ok(()), |path| Err(Error::CannotHide(path.clone())))
    }

    fn temp_folder(&self, layout: &SandboxLayout) -> Option<PathBuf> {
        Some(layout.temp())
    }

    fn program_inside<'a>(&self, program: &'a Path) -> &'a Path {
        program
    }

    fn server_command(
        &self,
        host: &SandboxHost,
        layout: &SandboxLayout,
        _: &[PathBuf],
        placeholders: &[MaskContentFile],
    ) -> io::Result<ServerCommand> {
        // A placeholder cannot be mounted over the real file, so a variable points to it.
        let variables =
            placeholders.iter().filter_map(|it| Some((it.mask.variable?, it.file.clone())));
        Ok(ServerCommand {
            variables: variables.collect(),
            landlock: Some(LandlockRules::new(host, layout, placeholders)),
            ..ServerCommand::direct(&host.settings)
        })
    }
}

/// The paths under which commands may read, and those under which they may also write.
#[derive(Serialize, Deserialize)]
pub struct LandlockRules {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
}

impl LandlockRules {
    fn new(host: &SandboxHost, layout: &SandboxLayout, placeholders: &[MaskContentFile]) -> Self {
        let mut protected = host.settings.hidden.clone();
        protected.extend(placeholders.iter().map(|it| it.mask.path.clone()));
        let mut readable = all_but(Path::new("/"), &protected);
        readable.extend(placeholders.iter().map(|it| it.file.clone()));
        let mut writable =
            vec![layout.root.clone(), layout.scratch(), layout.temp(), layout.caches.clone()];
        for mount in &layout.mounts {
            match mount {
                Mount::Writable { source, .. } => writable.push(source.clone()),
                // Landlock has no overlays, so no layout for it has one.
                Mount::Overlay { .. } => {}
                Mount::ReadOnly { source, .. } => {
                    readable.push(source.clone());
                    protected.push(source.clone());
                }
            }
        }
        // The home folder holds programs and settings, so it must not become writable by being
        // under /tmp.
        protected.extend(std::env::home_dir());
        let devices = ["null", "zero", "full", "tty", "ptmx", "pts", "shm"];
        writable.extend(devices.map(|name| Path::new("/dev").join(name)));
        let shared = host.settings.exceptions.writable.iter().cloned().chain(["/tmp".into()]);
        writable.extend(shared.filter(|open| !protected.iter().any(|path| path.starts_with(open))));
        Self { readable, writable }
    }
}

/// The paths that together cover all of `folder` except `hidden`. Landlock can only grant access,
/// so a path is hidden by granting everything beside it.
fn all_but(folder: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if hidden.iter().any(|path| path == folder) {
        return Vec::new();
    }
    if !hidden.iter().any(|path| path.starts_with(folder)) {
        return vec![folder.to_owned()];
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries
        .filter(|path| !path.is_symlink() && path.to_str().is_some())
        .flat_map(|path| all_but(&path, hidden))
        .collect()
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::io;

    use landlock::{
        ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        RulesetError, RulesetStatus, Scope, path_beneath_rules,
    };

    /// Whether the kernel has Landlock version 2 or later. Version 1 forbids moving a file between
    /// folders, which builds do.
    pub fn is_supported() -> bool {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        ruleset.handle_access(AccessFs::from_all(ABI::V2)).and_then(Ruleset::create).is_ok()
    }

    /// Restricts the calling thread and everything that it starts. This cannot be undone.
    pub fn enforce(rules: &super::LandlockRules) -> io::Result<()> {
        let restrict = || -> Result<_, RulesetError> {
            Ruleset::default()
                .handle_access(AccessFs::from_all(ABI::V3))?
                // On kernels that support it, this keeps commands from reaching a process outside
                // the sandbox by a signal or an abstract socket.
                .scope(Scope::from_all(ABI::V6))?
                .create()?
                .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
                .add_rules(path_beneath_rules(&rules.readable, AccessFs::from_read(ABI::V3)))?
                .add_rules(path_beneath_rules(&rules.writable, AccessFs::from_all(ABI::V3)))?
                .restrict_self()
        };
        match restrict().map_err(io::Error::other)?.ruleset {
            RulesetStatus::NotEnforced => Err(io::Error::other("Landlock is not enforced")),
            _ => Ok(()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub fn is_supported() -> bool {
        false
    }

    pub fn enforce(_: &super::LandlockRules) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

pub use kernel::{enforce, is_supported};
