//! Chooses how this machine confines commands.

pub(crate) mod bubblewrap;
pub(crate) mod landlock;
pub(crate) mod overlays;
mod remedy;
pub(crate) mod view;

use std::path::{Path, PathBuf};
use std::{fs, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Exceptions, Mask, Result};
pub use remedy::remedy;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confinement {
    Bubblewrap,
    Landlock,
    Off,
}

/// Who mounts the layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layers {
    /// Bubblewrap 0.11 and later can.
    Bubblewrap,
    /// We do, for an older one. See [`overlays`].
    Own,
    None,
}

/// This machine's means of confinement, found by trying them.
#[derive(Clone, Debug)]
pub struct Host {
    pub(crate) settings: Settings,
    confinement: Confinement,
    pub(crate) layers: Layers,
}

impl Host {
    pub fn probe(settings: Settings) -> Result<Self> {
        let (confinement, layers) = match settings.mode {
            Mode::Off => (Confinement::Off, Layers::None),
            Mode::Auto => match bubblewrap::probe(&settings) {
                Ok(layers) => (Confinement::Bubblewrap, layers),
                Err(why) if !settings.network => {
                    let need = "only bubblewrap can enforce `network = false`";
                    return Err(Error::Unavailable(format!("{why}, and {need}")));
                }
                Err(_) if landlock::works() => (Confinement::Landlock, Layers::None),
                Err(why) => {
                    return Err(Error::Unavailable(format!("{why}, and Landlock is not enabled")));
                }
            },
        };
        Ok(Self::new(settings, confinement, layers))
    }

    /// A machine with bubblewrap and these `layers`, untried.
    pub(crate) fn presumed(settings: Settings, layers: Layers) -> Self {
        match settings.mode {
            Mode::Auto => Self::new(settings, Confinement::Bubblewrap, layers),
            Mode::Off => Self::new(settings, Confinement::Off, Layers::None),
        }
    }

    fn new(mut settings: Settings, confinement: Confinement, layers: Layers) -> Self {
        settings.hidden = settings.hidden.iter().flat_map(|path| path.canonicalize()).collect();
        Self { settings, confinement, layers }
    }

    pub fn confinement(&self) -> Confinement {
        self.confinement
    }

    /// The path by which a sandbox's commands can run [`Settings::program`].
    pub fn program_inside(&self) -> &Path {
        match self.confinement {
            Confinement::Bubblewrap => Path::new(bubblewrap::PROGRAM),
            Confinement::Landlock | Confinement::Off => &self.settings.program,
        }
    }

    /// Whether [`crate::Mount::Layer`] works here.
    pub fn has_layers(&self) -> bool {
        self.layers != Layers::None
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
        if self.confinement == Confinement::Off { &[] } else { &self.settings.masks }
    }
}
