//! Layers for a bubblewrap before 0.11, which cannot mount an overlay.
//!
//! An outer bubblewrap only lends our program a mount namespace and the right to mount in it. That
//! mounts the overlays, gives the right up, and becomes the real bubblewrap, which binds them. It
//! could make the namespace itself, but Ubuntu's AppArmor grants that right program by program.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::SERVE_ARGUMENT;

/// Follows [`SERVE_ARGUMENT`].
pub const ROLE: &str = "overlays";

/// A folder that every machine has, and that the sandbox replaces with one of its own.
const STAGE: &str = "/dev/pts";

pub struct Overlay {
    pub source: PathBuf,
    /// A folder for the writes. With none, they are kept in memory.
    pub store: Option<PathBuf>,
}

/// Where the inner bubblewrap finds the overlay with this place in the list.
pub fn mounted_at(index: usize) -> PathBuf {
    Path::new(STAGE).join(index.to_string())
}

/// A command that mounts `overlays`, and then runs `bubblewrap`.
pub fn around(bubblewrap: &Command, program: &Path, overlays: &[Overlay]) -> Command {
    let mut outer = Command::new(bubblewrap.get_program());
    outer.args(["--dev-bind", "/", "/", "--tmpfs", STAGE, "--cap-add", "ALL"]);
    outer.arg(program).args([SERVE_ARGUMENT, ROLE]);
    for Overlay { source, store } in overlays {
        outer.arg(source).arg(store.as_deref().unwrap_or(Path::new("")));
    }
    outer.arg("--").arg(bubblewrap.get_program()).args(bubblewrap.get_args());
    outer
}

/// Carries out the `arguments` that [`around`] puts after [`ROLE`].
#[cfg(target_os = "linux")]
pub fn mount_and_go_on(arguments: &[OsString]) -> io::Result<()> {
    use std::ffi::CString;
    use std::fs::{self, File};
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;

    use rustix::mount::{MountFlags, mount};

    let end = arguments.iter().position(|it| it == "--").ok_or(io::ErrorKind::InvalidInput)?;
    for (index, pair) in arguments[..end].chunks_exact(2).enumerate() {
        let target = mounted_at(index);
        let store =
            if pair[1].is_empty() { target.with_extension("store") } else { (&pair[1]).into() };
        let (upper, work) = (store.join("upper"), store.join("work"));
        [&target, &upper, &work].into_iter().try_for_each(fs::create_dir_all)?;
        // By descriptor, since a path may hold the commas and colons that divide the options.
        let folders = [File::open(&pair[0])?, File::open(upper)?, File::open(work)?];
        let [lower, upper, work] =
            folders.each_ref().map(|it| format!("/proc/self/fd/{}", it.as_raw_fd()));
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
        mount("overlay", &target, "overlay", MountFlags::NOSUID, &*CString::new(options)?)?;
    }
    // Bubblewrap refuses to start with capabilities that its user does not have.
    rustix::thread::clear_ambient_capability_set()?;
    let (program, rest) = arguments[end + 1..].split_first().ok_or(io::ErrorKind::InvalidInput)?;
    Err(Command::new(program).args(rest).exec())
}

#[cfg(not(target_os = "linux"))]
pub fn mount_and_go_on(_: &[OsString]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
