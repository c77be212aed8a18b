//! The sandbox settings, and the backend that carries them out on this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use schemars::JsonSchema;
use serde::Deserialize;
use tracing::debug;

use crate::backend::{self, SandboxBackend};
use crate::{FileMask, Result, SandboxExceptions, SandboxKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Mode")]
pub enum SandboxMode {
    /// Bubblewrap where it works, else Landlock, else a refusal.
    #[default]
    Auto,
    /// No confinement.
    Off,
}

/// What every sandbox of a run hides, allows and guards.
#[derive(Clone, Debug)]
pub struct SandboxSettings {
    /// A program that calls [`crate::serve`] when given [`crate::SERVE_ARGUMENT`].
    pub program: PathBuf,
    pub mode: SandboxMode,
    /// Whether commands may use the network.
    pub network: bool,
    /// Folders and files that commands can neither read nor write.
    pub hidden: Vec<PathBuf>,
    /// Environment variables that commands never get.
    pub secret_variables: Vec<String>,
    /// Files whose content is replaced for an agent's commands.
    pub(crate) masks: Vec<FileMask>,
    /// Each `.git` in the user's project, and each settings folder of a coding agent or an editor.
    pub(crate) project_settings: Vec<PathBuf>,
    /// More files to guard, beyond the built-in list of git's and coding agents' hook settings.
    pub guarded: Vec<PathBuf>,
    /// The folder in which the guard keeps a copy of each write that it reverts.
    pub reverted: PathBuf,
    pub exceptions: SandboxExceptions,
}

impl SandboxSettings {
    pub fn new(program: PathBuf, reverted: PathBuf) -> Self {
        Self {
            program,
            mode: SandboxMode::Auto,
            network: true,
            hidden: Vec::new(),
            secret_variables: Vec::new(),
            masks: Vec::new(),
            project_settings: Vec::new(),
            guarded: Vec::new(),
            reverted,
            exceptions: SandboxExceptions::default(),
        }
    }
}

/// The sandbox settings and the backend that works on this machine. Sandboxes are started from it.
#[derive(Clone, Debug)]
pub struct SandboxHost {
    pub(crate) settings: SandboxSettings,
    pub(crate) backend: Arc<dyn SandboxBackend>,
}

impl SandboxHost {
    /// Tries the backends, and takes the strongest one that works.
    pub fn probe(settings: SandboxSettings) -> Result<Self> {
        let backend = backend::choose(&settings)?;
        debug!(?backend, network = settings.network, "chose the sandbox backend");
        Ok(Self::new(settings, backend))
    }

    pub(crate) fn new(mut settings: SandboxSettings, backend: Arc<dyn SandboxBackend>) -> Self {
        settings.hidden = settings.hidden.iter().flat_map(|path| path.canonicalize()).collect();
        Self { settings, backend }
    }

    /// Which backend is in use.
    pub fn sandbox_kind(&self) -> SandboxKind {
        self.backend.kind()
    }

    /// The path by which a sandbox's commands can run [`SandboxSettings::program`].
    pub fn program_inside(&self) -> &Path {
        self.backend.program_inside(&self.settings.program)
    }

    /// Whether [`crate::Mount::Overlay`] works here.
    pub fn has_overlays(&self) -> bool {
        self.backend.has_overlays()
    }

    /// Whether the user lets commands write outside their workspace, where two sandboxes could
    /// meet.
    pub fn has_shared_folders(&self) -> bool {
        !self.settings.exceptions.writable.is_empty()
    }

    /// Whether a file inside the workspace can be masked by a mount. If not, the caller must replace
    /// the file on disk before it starts an agent's sandbox.
    pub fn can_mount_in_workspace(&self) -> bool {
        self.backend.can_mount_in_workspace()
    }

    /// Returns a predicate that says whether a folder can be put under an overlay. The kernel
    /// refuses an overlay on a folder that has other mounts inside.
    pub(crate) fn overlay_predicate(&self) -> io::Result<impl Fn(&Path) -> bool + use<>> {
        let table = self.has_overlays().then(|| fs::read("/proc/self/mountinfo")).transpose()?;
        let table = table.map(|bytes| String::from_utf8_lossy(&bytes).replace("\\040", "\0"));
        Ok(move |folder: &Path| {
            let is_below = |at: &str| {
                let at = PathBuf::from(at.replace('\0', " "));
                at != folder && at.starts_with(folder)
            };
            table
                .as_ref()
                .is_some_and(|it| !it.lines().filter_map(|it| it.split(' ').nth(4)).any(is_below))
        })
    }

    /// The files whose content is replaced for an agent's commands. Empty if the sandbox is off.
    pub fn masks(&self) -> &[FileMask] {
        if self.backend.is_confined() { &self.settings.masks } else { &[] }
    }
}
