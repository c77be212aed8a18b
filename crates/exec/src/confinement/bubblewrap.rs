//! Turns a layout into a `bwrap` command.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use crate::{Caches, Home, Host, Layout, Mount, SERVE_ARGUMENT, Settings};

/// Our program's own path may be covered by the workspace.
pub const PROGRAM: &str = "/run/proofmark/sandbox";

/// Starts a real sandbox. Says whether it can have layers, or why it did not start.
pub fn probe(settings: &Settings) -> Result<bool, String> {
    let attempt = |layers: bool| {
        let mut bwrap = Bubblewrap::new(settings).map_err(|error| error.to_string())?;
        if layers {
            bwrap.layer_in_memory(Path::new("/usr/bin"), Path::new("/run/layer"));
        }
        let command = bwrap.command.args([PROGRAM, SERVE_ARGUMENT, "probe"]).stdin(Stdio::null());
        let output = command.output().map_err(|error| format!("bubblewrap: {error}"))?;
        match output.status.success() {
            true => Ok(layers),
            false => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        }
    };
    attempt(true).or_else(|_| attempt(false))
}

pub fn command(host: &Host, layout: &Layout, caches: &[PathBuf]) -> io::Result<Command> {
    let mut bwrap = Bubblewrap::new(&host.settings)?;
    let mount_table = fs::read_to_string("/proc/self/mountinfo")?;
    // The kernel refuses a layer over a folder with other mounts below it.
    let can_layer = |folder: &Path| {
        let mut points = mount_table.lines().filter_map(|line| line.split(' ').nth(4));
        host.has_layers() && !points.any(|at| at != folder && Path::new(at).starts_with(folder))
    };

    let tmp = Path::new("/tmp");
    if layout.home == Home::Layer {
        let home = std::env::home_dir().and_then(|it| it.canonicalize().ok());
        match home.filter(|it| can_layer(if it.starts_with(tmp) { tmp } else { it })) {
            Some(home) if home.starts_with(tmp) => {}
            Some(home) => bwrap.layer_in_memory(&home, &home),
            None => return Err(io::Error::other("the home folder cannot be under a layer")),
        }
    }
    // A layer keeps what the user has in /tmp readable, without its sockets.
    match can_layer(tmp) {
        true => bwrap.layer_in_memory(tmp, tmp),
        false => bwrap.option("--bind", [&layout.temp(), tmp]),
    }
    for cache in caches {
        if layout.caches == Caches::Shared || !host.has_layers() {
            bwrap.option("--bind", [cache, cache]);
        } else if can_layer(cache) {
            bwrap.layer_in_memory(cache, cache);
        }
    }
    let (inside, outside): (Vec<_>, Vec<_>) =
        host.settings.hidden.iter().partition(|hidden| layout.holds(hidden));
    outside.iter().for_each(|hidden| bwrap.hide(hidden));
    bwrap.option("--bind", [&layout.files, &layout.root]);
    for (index, mount) in layout.mounts.iter().enumerate() {
        match mount {
            Mount::ReadOnly { source, target } => bwrap.option("--ro-bind", [source, target]),
            Mount::Writable { source, target } => bwrap.option("--bind", [source, target]),
            Mount::Layer { source, target } if holds_layers(&layout.private) => {
                let store = layout.private.join(format!("layer-{index}"));
                bwrap.layer_on_disk(source, target, &store)?;
            }
            Mount::Layer { source, target } => bwrap.layer_in_memory(source, target),
        }
    }
    inside.iter().for_each(|hidden| bwrap.hide(hidden));
    // Last, since these lie in a hidden folder.
    for folder in [layout.scratch(), layout.temp()] {
        bwrap.option("--bind", [&folder, &folder]);
    }
    bwrap.option("--chdir", [&layout.cwd]);
    bwrap.command.args([PROGRAM, SERVE_ARGUMENT]);
    Ok(bwrap.command)
}

/// Whether the folder's file system can be an overlay's upper half. A container's own cannot.
fn holds_layers(folder: &Path) -> bool {
    const EXT4_XFS_BTRFS: [u32; 3] = [0xEF53, 0x5846_5342, 0x9123_683E];
    rustix::fs::statfs(folder).is_ok_and(|system| EXT4_XFS_BTRFS.contains(&(system.f_type as u32)))
}

struct Bubblewrap {
    command: Command,
}

impl Bubblewrap {
    fn new(settings: &Settings) -> io::Result<Self> {
        let program =
            which::which("bwrap").map_err(|_| io::Error::other("bubblewrap is not installed"))?;
        let mut command = Command::new(program);
        command.args(["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--cap-drop", "ALL"]);
        command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
        command.args(["--tmpfs", "/run"]);
        if !settings.network {
            command.arg("--unshare-net");
        }
        let mut this = Self { command };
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

    fn layer_in_memory(&mut self, source: &Path, target: &Path) {
        self.option("--overlay-src", [source]);
        self.option("--tmp-overlay", [target]);
    }

    fn layer_on_disk(&mut self, source: &Path, target: &Path, store: &Path) -> io::Result<()> {
        let (upper, work) = (store.join("upper"), store.join("work"));
        fs::create_dir_all(&upper)?;
        fs::create_dir_all(&work)?;
        self.option("--overlay-src", [source]);
        self.option("--overlay", [&upper, &work, target]);
        Ok(())
    }
}
