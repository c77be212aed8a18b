//! The bubblewrap backend, which turns a layout into a `bwrap` command line.

pub(crate) mod overlays;
mod setup_hint;

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use tracing::debug;

use super::{SandboxBackend, ServerCommand};
use crate::masked_files::MaskContentFile;
use crate::{
    HomeMode, Mount, SERVE_ARGUMENT, SandboxHost, SandboxKind, SandboxLayout, SandboxSettings,
};
use overlays::Overlay;
pub use setup_hint::bubblewrap_setup_hint;

/// Where Proofmark's binary is mounted in the sandbox. The workspace's mount may cover its real
/// path.
const PROGRAM: &str = "/run/proofmark/sandbox";

/// The preferred backend. Commands get their own mount, process and IPC namespaces, and optionally
/// their own network namespace.
#[derive(Clone, Copy, Debug)]
pub struct Bubblewrap {
    support: OverlaySupport,
}

/// Which program mounts a sandbox's overlays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OverlaySupport {
    /// Bubblewrap does, from version 0.11.
    Native,
    /// Proofmark does, for an older bubblewrap. See [`overlays`].
    Helper,
    /// Overlays do not work on this machine.
    None,
}

pub fn is_installed() -> bool {
    which::which("bwrap").is_ok()
}

impl Bubblewrap {
    /// The configurations that have overlays, best first.
    pub const WITH_OVERLAYS: [Self; 2] =
        [Self { support: OverlaySupport::Native }, Self { support: OverlaySupport::Helper }];

    /// Starts real sandboxes to find the best configuration. The error says why none started.
    pub fn probe(settings: &SandboxSettings) -> Result<Self, String> {
        let attempt = |support: OverlaySupport| {
            let mut bwrap =
                CommandBuilder::new(settings, support).map_err(|error| error.to_string())?;
            if support != OverlaySupport::None {
                bwrap.overlay_in_memory(Path::new("/usr/bin"), Path::new("/run/layer"));
            }
            let output = bwrap.finish(settings).arg("probe").stdin(Stdio::null()).output();
            let output = output.map_err(|error| format!("bubblewrap: {error}"))?;
            if output.status.success() {
                return Ok(Self { support });
            }
            let why = String::from_utf8_lossy(&output.stderr).trim().to_owned();
            debug!(overlays = ?support, %why, "a bubblewrap probe failed");
            Err(why)
        };
        attempt(OverlaySupport::Native)
            .or_else(|_| attempt(OverlaySupport::Helper))
            .or_else(|_| attempt(OverlaySupport::None))
    }
}

impl SandboxBackend for Bubblewrap {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Bubblewrap
    }

    fn is_confined(&self) -> bool {
        true
    }

    fn has_overlays(&self) -> bool {
        self.support != OverlaySupport::None
    }

    fn can_mount_in_workspace(&self) -> bool {
        true
    }

    fn check_layout(&self, _: &SandboxLayout, _: &[PathBuf]) -> crate::Result<()> {
        Ok(())
    }

    fn temp_folder(&self, _: &SandboxLayout) -> Option<PathBuf> {
        Some("/tmp".into())
    }

    fn program_inside<'a>(&self, _: &'a Path) -> &'a Path {
        Path::new(PROGRAM)
    }

    fn server_command(
        &self,
        host: &SandboxHost,
        layout: &SandboxLayout,
        overlaid_caches: &[PathBuf],
        placeholders: &[MaskContentFile],
    ) -> io::Result<ServerCommand> {
        let mut command = command(self.support, host, layout, overlaid_caches, placeholders)?;
        // Proofmark handles Ctrl-C, so the signal must not reach `bwrap`. Under the other backends
        // the server leaves the terminal's process group by itself.
        command.process_group(0);
        Ok(ServerCommand { command, variables: Vec::new(), landlock: None })
    }
}

/// Builds the mounts for `layout`. Their order matters, since a later mount covers an earlier one.
fn command(
    support: OverlaySupport,
    host: &SandboxHost,
    layout: &SandboxLayout,
    caches: &[PathBuf],
    placeholders: &[MaskContentFile],
) -> io::Result<Command> {
    let mut bwrap = CommandBuilder::new(&host.settings, support)?;
    if layout.is_offline && host.settings.network {
        bwrap.command.arg("--unshare-net");
    }
    let (can_overlay, tmp) = (host.overlay_predicate()?, Path::new("/tmp"));
    if layout.home == HomeMode::Overlay {
        let home = std::env::home_dir().and_then(|it| it.canonicalize().ok());
        match home.filter(|it| can_overlay(if it.starts_with(tmp) { tmp } else { it })) {
            Some(home) if home.starts_with(tmp) => {}
            Some(home) => bwrap.overlay_in_memory(&home, &home),
            None => return Err(io::Error::other("the home folder cannot be under a layer")),
        }
    }
    // An overlay lets commands read the user's files in /tmp, but not connect to the sockets there.
    match can_overlay(tmp) {
        true => bwrap.overlay_in_memory(tmp, tmp),
        false => bwrap.option("--bind", [&layout.temp(), tmp]),
    }
    // Mounting the workspace covers every earlier mount below it. So this runs twice: first for the
    // paths outside the workspace, and later for those inside.
    let add_mounts = |bwrap: &mut CommandBuilder, inside: bool| {
        let is_in_this_pass = |path: &&PathBuf| layout.contains(path) == inside;
        caches
            .iter()
            .filter(is_in_this_pass)
            .for_each(|cache| bwrap.overlay_in_memory(cache, cache));
        for path in host.settings.exceptions.writable.iter().filter(|_| !inside) {
            bwrap.option("--bind-try", [path, path]);
        }
        for MaskContentFile { mask, file } in placeholders.iter().filter(|_| inside) {
            bwrap.option("--ro-bind", [file, &mask.path]);
        }
        host.settings.hidden.iter().filter(is_in_this_pass).for_each(|hidden| bwrap.hide(hidden));
    };
    add_mounts(&mut bwrap, false);
    layout.readable_parent.iter().for_each(|folder| bwrap.option("--ro-bind", [folder, folder]));
    bwrap.option("--bind", [&layout.files, &layout.root]);
    for (index, mount) in layout.mounts.iter().enumerate() {
        match mount {
            Mount::ReadOnly { source, target } => bwrap.option("--ro-bind", [source, target]),
            Mount::Writable { source, target } => bwrap.option("--bind", [source, target]),
            Mount::Overlay { sources, target, store } => {
                let store = store.clone().unwrap_or(layout.private.join(format!("layer-{index}")));
                let store = can_hold_upper_dir(&layout.private).then_some(store);
                bwrap.overlay(Overlay { sources: sources.clone(), store }, target)?;
            }
        }
    }
    add_mounts(&mut bwrap, true);
    // These come last, because they are inside a folder that was hidden above.
    for folder in [&layout.scratch(), &layout.temp(), &layout.caches] {
        bwrap.option("--bind-try", [folder, folder]);
    }
    bwrap.option("--chdir", [&layout.cwd]);
    Ok(bwrap.finish(&host.settings))
}

/// Whether the folder's file system can hold an overlay's upper directory. A container's root file
/// system cannot.
fn can_hold_upper_dir(folder: &Path) -> bool {
    const EXT4_XFS_BTRFS: [u32; 3] = [0xEF53, 0x5846_5342, 0x9123_683E];
    rustix::fs::statfs(folder).is_ok_and(|system| EXT4_XFS_BTRFS.contains(&(system.f_type as u32)))
}

/// A `bwrap` command line under construction.
struct CommandBuilder {
    command: Command,
    support: OverlaySupport,
    /// The overlays that Proofmark has to mount itself, under [`OverlaySupport::Helper`].
    overlays: Vec<Overlay>,
}

impl CommandBuilder {
    fn new(settings: &SandboxSettings, support: OverlaySupport) -> io::Result<Self> {
        let program =
            which::which("bwrap").map_err(|_| io::Error::other("bubblewrap is not installed"))?;
        let mut command = Command::new(program);
        command.args(["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--cap-drop", "ALL"]);
        command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
        command.args(["--tmpfs", "/run"]);
        if !settings.network {
            command.arg("--unshare-net");
        }
        let mut this = Self { command, support, overlays: Vec::new() };
        // Name resolution and NixOS's programs live under the /run that was just hidden.
        let resolver = fs::canonicalize("/etc/resolv.conf").unwrap_or_default();
        for path in [&resolver, Path::new("/run/current-system")] {
            if path.starts_with("/run") {
                this.option("--ro-bind-try", [path, path]);
            }
        }
        this.option("--ro-bind", [&settings.program, Path::new(PROGRAM)]);
        Ok(this)
    }

    fn option<T: AsRef<OsStr>, const N: usize>(&mut self, name: &str, values: [T; N]) {
        self.command.arg(name).args(values);
    }

    fn hide(&mut self, path: &Path) {
        match path.is_file() {
            true => self.option("--ro-bind", [Path::new("/dev/null"), path]),
            false => self.option("--tmpfs", [path]),
        }
    }

    fn overlay_in_memory(&mut self, source: &Path, target: &Path) {
        // Only a store on disk can fail to be made.
        let _ = self.overlay(Overlay { sources: vec![source.into()], store: None }, target);
    }

    fn overlay(&mut self, overlay: Overlay, target: &Path) -> io::Result<()> {
        if self.support == OverlaySupport::Helper {
            self.option("--bind", [&overlays::mounted_at(self.overlays.len()), target]);
            self.overlays.push(overlay);
            return Ok(());
        }
        // Bubblewrap wants the lowest folder first.
        overlay.sources.iter().rev().for_each(|source| self.option("--overlay-src", [source]));
        let Some(store) = overlay.store else {
            self.option("--tmp-overlay", [target]);
            return Ok(());
        };
        let (upper, work) = (store.join("upper"), store.join("work"));
        fs::create_dir_all(&upper)?;
        fs::create_dir_all(&work)?;
        self.option("--overlay", [&upper, &work, target]);
        Ok(())
    }

    fn finish(mut self, settings: &SandboxSettings) -> Command {
        self.command.args([PROGRAM, SERVE_ARGUMENT]);
        match &self.overlays[..] {
            [] => self.command,
            some => overlays::wrap_command(&self.command, &settings.program, some),
        }
    }
}
