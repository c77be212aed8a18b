//! The sandbox settings, and the backend that carries them out on this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use schemars::JsonSchema;
use serde::Deserialize;
use tracing::debug;

use crate::backend::{self, SandboxBackend};
use crate::{Confinement, Exceptions, Mask, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Mode")]
pub enum Mode {
    /// Bubblewrap where it works, else Landlock, else a refusal.
    #[default]
    Auto,
    /// No confinement.
    Off,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// A program that calls [`crate::serve`] when given [`crate::SERVE_ARGUMENT`].
    pub program: PathBuf,
    pub mode: Mode,
    pub network: bool,
    /// Folders and files that commands can neither read nor write.
    pub hidden: Vec<PathBuf>,
    /// Variables that commands never get.
    pub secret_variables: Vec<String>,
    /// Files that an agent's commands do not see as they are.
    pub(crate) masks: Vec<Mask>,
    /// Each `.git` in the user's project, and each folder of an agent's or an editor's settings.
    pub(crate) project_settings: Vec<PathBuf>,
    /// Files that name programs to run, beside git's and other agents'.
    pub guarded: Vec<PathBuf>,
    /// Where to keep a write to such a file that was taken back.
    pub reverted: PathBuf,
    pub exceptions: Exceptions,
}

impl Settings {
    pub fn new(program: PathBuf, reverted: PathBuf) -> Self {
        Self {
            program,
            mode: Mode::Auto,
            network: true,
            hidden: Vec::new(),
            secret_variables: Vec::new(),
            masks: Vec::new(),
            project_settings: Vec::new(),
            guarded: Vec::new(),
            reverted,
            exceptions: Exceptions::default(),
        }
    }
}

/// The sandbox settings and the backend that works on this machine. Sandboxes are started from it.
#[derive(Clone, Debug)]
pub struct Host {
    pub(crate) settings: Settings,
    pub(crate) backend: Arc<dyn SandboxBackend>,
}

impl Host {
    /// Tries the backends, and takes the strongest one that works.
    pub fn probe(settings: Settings) -> Result<Self> {
        let backend = backend::choose(&settings)?;
        debug!(?backend, network = settings.network, "chose the sandbox backend");
        Ok(Self::new(settings, backend))
    }

    pub(crate) fn new(mut settings: Settings, backend: Arc<dyn SandboxBackend>) -> Self {
        settings.hidden = settings.hidden.iter().flat_map(|path| path.canonicalize()).collect();
        Self { settings, backend }
    }

    /// Which backend is in use.
    pub fn confinement(&self) -> Confinement {
        self.backend.kind()
    }

    /// The path by which a sandbox's commands can run [`Settings::program`].
    pub fn program_inside(&self) -> &Path {
        self.backend.program_inside(&self.settings.program)
    }

    /// Whether [`crate::Mount::Layer`] works here.
    pub fn has_layers(&self) -> bool {
        self.backend.has_overlays()
    }

    /// Whether a file inside the workspace can be masked by a mount. If not, the caller must replace
    /// the file on disk before it starts an agent's sandbox.
    pub fn can_mount_in_workspace(&self) -> bool {
        self.backend.can_mount_in_workspace()
    }

    /// Says of a folder whether it can be under a layer. The kernel refuses one over a folder with
    /// other mounts below it.
    pub(crate) fn layer_test(&self) -> io::Result<impl Fn(&Path) -> bool + use<>> {
        let table = self.has_layers().then(|| fs::read("/proc/self/mountinfo")).transpose()?;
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

    /// The files that an agent's commands do not see as they are.
    pub fn masks(&self) -> &[Mask] {
        if self.backend.is_confined() { &self.settings.masks } else { &[] }
    }
}
