//! The mechanisms that can confine a sandbox's processes, behind the [`SandboxBackend`] trait.
//!
//! To add one, implement the trait in a new module, add a variant to [`SandboxKind`], and say in
//! [`choose`] when it is used.

pub(crate) mod bubblewrap;
pub(crate) mod landlock;
mod unconfined;

use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::debug;

use self::bubblewrap::Bubblewrap;
use self::landlock::Landlock;
use self::unconfined::Unconfined;
use crate::masked_files::MaskContentFile;
use crate::{
    Error, Result, SERVE_ARGUMENT, SandboxHost, SandboxLayout, SandboxMode, SandboxSettings,
};

/// The mechanism that confined a run's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Confinement")]
pub enum SandboxKind {
    Bubblewrap,
    Landlock,
    Off,
}

/// One way to confine the sandbox's server, and with it every command that the server starts.
///
/// No method has a default, so that a new backend has to state each of its limits.
pub(crate) trait SandboxBackend: Debug + Send + Sync {
    /// The name under which the backend appears in receipts and messages.
    fn kind(&self) -> SandboxKind;

    /// Whether commands are restricted at all. If not, no file is hidden, masked or guarded, and
    /// commands use the user's own package caches.
    fn is_confined(&self) -> bool;

    /// Whether it can mount an overlay: a writable view of a folder, whose writes are discarded.
    fn has_overlays(&self) -> bool;

    /// Whether it can make a path inside the writable workspace read-only, or show another file there.
    fn can_mount_in_workspace(&self) -> bool;

    /// Refuses a layout in which commands could read one of the `hidden` paths.
    fn check_layout(&self, layout: &SandboxLayout, hidden: &[PathBuf]) -> Result<()>;

    /// The value of `TMPDIR` for commands, or `None` to keep the user's.
    fn temp_folder(&self, layout: &SandboxLayout) -> Option<PathBuf>;

    /// The path by which commands inside the sandbox can run `program`, Proofmark's own binary.
    fn program_inside<'a>(&self, program: &'a Path) -> &'a Path;

    /// Says how to start the server. `overlaid_caches` are the user's package caches that must be
    /// put under overlays, and `placeholders` are the files to show in place of files with secrets.
    fn server_command(
        &self,
        host: &SandboxHost,
        layout: &SandboxLayout,
        overlaid_caches: &[PathBuf],
        placeholders: &[MaskContentFile],
    ) -> io::Result<ServerCommand>;
}

/// How to start a sandbox's server. The caller sets the environment and the standard streams.
pub(crate) struct ServerCommand {
    pub command: Command,
    /// Environment variables to set on top of the sandbox's usual ones.
    pub variables: Vec<(&'static str, PathBuf)>,
    /// Rules that the server applies to itself before it serves a request.
    pub landlock: Option<landlock::LandlockRules>,
}

impl ServerCommand {
    /// Starts the server directly, with no wrapper program.
    fn direct(settings: &SandboxSettings) -> Self {
        let mut command = Command::new(&settings.program);
        command.arg(SERVE_ARGUMENT);
        Self { command, variables: Vec::new(), landlock: None }
    }
}

/// Probes this machine, and returns the strongest backend that works and that `settings` allow.
pub(crate) fn choose(settings: &SandboxSettings) -> Result<Arc<dyn SandboxBackend>> {
    if settings.mode == SandboxMode::Off {
        debug!("the config turns the sandbox off");
        return Ok(Arc::new(Unconfined));
    }
    let why = match Bubblewrap::probe(settings) {
        Ok(bubblewrap) => return Ok(Arc::new(bubblewrap)),
        Err(why) => why,
    };
    debug!(%why, "bubblewrap does not work here");
    if !settings.network {
        let need = "only bubblewrap can enforce `network = false`";
        Err(Error::Unavailable(format!("{why}, and {need}")))
    } else if landlock::is_supported() {
        Ok(Arc::new(Landlock))
    } else {
        Err(Error::Unavailable(format!("{why}, and Landlock is not enabled")))
    }
}

/// The backends that are worth starting without a probe, best first.
pub(crate) fn likely(settings: &SandboxSettings) -> Vec<Arc<dyn SandboxBackend>> {
    match settings.mode {
        SandboxMode::Auto if bubblewrap::is_installed() => {
            Bubblewrap::WITH_OVERLAYS.map(|backend| Arc::new(backend) as _).into()
        }
        SandboxMode::Auto | SandboxMode::Off => Vec::new(),
    }
}
