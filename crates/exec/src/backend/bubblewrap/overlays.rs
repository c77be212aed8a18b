//! Mounts overlays for bubblewrap before 0.11, which cannot do so itself.
//!
//! An outer `bwrap` starts Proofmark's binary in a new mount namespace, with the capability to
//! mount. The binary mounts the overlays, drops its capabilities, and executes the inner `bwrap`,
//! which bind-mounts the overlays into the sandbox. The binary does not create the namespace
//! itself, because Ubuntu's AppArmor allows that only to listed programs.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::SERVE_ARGUMENT;

/// The argument after [`SERVE_ARGUMENT`] that selects [`mount_and_exec`].
pub const SUBCOMMAND: &str = "overlays";

/// Where the overlays are mounted at first. Every machine has this folder, and covering it is
/// harmless because the inner `bwrap` creates its own `/dev`.
const MOUNT_FOLDER: &str = "/dev/pts";

/// The argument that starts each overlay's store and sources. No absolute path looks like it.
const NEXT_OVERLAY: &str = "overlay";

/// An overlay to mount.
pub struct Overlay {
    /// The read-only lower directories, the highest first.
    pub sources: Vec<PathBuf>,
    /// The folder that receives the writes. `None` keeps them in memory.
    pub store: Option<PathBuf>,
}

/// The path at which the inner `bwrap` finds the overlay with this index.
pub fn mounted_at(index: usize) -> PathBuf {
    Path::new(MOUNT_FOLDER).join(index.to_string())
}

/// A command that mounts `overlays`, and then runs `bubblewrap`.
pub fn wrap_command(bubblewrap: &Command, program: &Path, overlays: &[Overlay]) -> Command {
    let mut outer = Command::new(bubblewrap.get_program());
    outer.args(["--dev-bind", "/", "/", "--tmpfs", MOUNT_FOLDER, "--cap-add", "ALL"]);
    outer.arg(program).args([SERVE_ARGUMENT, SUBCOMMAND]);
    for Overlay { sources, store } in overlays {
        outer.arg(NEXT_OVERLAY).arg(store.as_deref().unwrap_or(Path::new(""))).args(sources);
    }
    outer.arg("--").arg(bubblewrap.get_program()).args(bubblewrap.get_args());
    outer
}

/// Mounts the overlays and executes the inner `bwrap`. `arguments` are those that [`wrap_command`]
/// put after [`SUBCOMMAND`].
#[cfg(target_os = "linux")]
pub fn mount_and_exec(arguments: &[OsString]) -> io::Result<()> {
    use std::ffi::CString;
    use std::fs::{self, File};
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;

    use rustix::mount::{MountFlags, mount};

    let end = arguments.iter().position(|it| it == "--").ok_or(io::ErrorKind::InvalidInput)?;
    for (index, paths) in arguments[..end].split(|it| it == NEXT_OVERLAY).skip(1).enumerate() {
        let (store, sources) = paths.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let target = mounted_at(index);
        let store = if store.is_empty() { target.with_extension("store") } else { store.into() };
        let (upper, work) = (store.join("upper"), store.join("work"));
        [&target, &upper, &work].into_iter().try_for_each(fs::create_dir_all)?;
        // The folders are named by file descriptor, because a path may contain the commas and
        // colons that separate mount options.
        let name = |folder: &File| format!("/proc/self/fd/{}", folder.as_raw_fd());
        let sources = sources.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
        let lower = Vec::from_iter(sources.iter().map(name)).join(":");
        let writable = [File::open(upper)?, File::open(work)?];
        let [upper, work] = writable.each_ref().map(name);
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
        mount("overlay", &target, "overlay", MountFlags::NOSUID, &*CString::new(options)?)?;
    }
    // Bubblewrap refuses to start with capabilities that its user does not have.
    rustix::thread::clear_ambient_capability_set()?;
    let (program, rest) = arguments[end + 1..].split_first().ok_or(io::ErrorKind::InvalidInput)?;
    Err(Command::new(program).args(rest).exec())
}

#[cfg(not(target_os = "linux"))]
pub fn mount_and_exec(_: &[OsString]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
