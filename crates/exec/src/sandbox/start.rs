//! Starts a sandbox's server under the host's backend.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::{fs, thread};

use tracing::debug;

use super::{Sandbox, ServerHandle};
use crate::activity::Activity;
use crate::backend::{self, ServerCommand};
use crate::caches::CacheSetup;
use crate::environment::CommandEnvironment;
use crate::guard::HookGuard;
use crate::masked_files::{self, MaskContentFile};
use crate::protocol::{self, ServerReply, ServerSetup};
use crate::{
    Error, HiddenResources, HomeMode, Result, SandboxHost, SandboxLayout, SandboxSettings, server,
};

impl Sandbox {
    /// Starts a sandbox, and waits until its server is ready.
    pub fn start(host: &SandboxHost, layout: &SandboxLayout) -> Result<Self> {
        if layout.home != HomeMode::Overlay {
            return Self::start_exact(host, layout);
        }
        // The overlay can fail: some file systems do not support one, and the kernel refuses one
        // over a folder that has other mounts inside.
        if host.has_overlays() {
            match Self::start_exact(host, layout) {
                Ok(sandbox) => return Ok(sandbox),
                Err(error) => debug!(%error, "no overlay on the home folder; trying a mirror"),
            }
        }
        Self::start_exact(host, &SandboxLayout { home: HomeMode::Mirror, ..layout.clone() })
    }

    fn start_exact(host: &SandboxHost, layout: &SandboxLayout) -> Result<Self> {
        host.backend.check_layout(layout, &host.settings.hidden)?;
        let placeholders = masked_files::placeholders(host, layout)?;
        let spawned = Self::spawn(host, layout, &placeholders);
        let mut sandbox = spawned.map_err(|why| Error::Start(why.to_string()))?;
        if protocol::receive::<ServerReply>(&sandbox.control).is_ok() {
            return Ok(sandbox);
        }
        let mut why = String::new();
        if let ServerHandle::Process(Child { stderr: Some(stderr), .. }) = &mut sandbox.server {
            stderr.read_to_string(&mut why)?;
        }
        Err(Error::Start(why.trim().to_owned()))
    }

    /// Starts a sandbox without a [`SandboxHost`]. Probing the machine takes as long as starting a
    /// sandbox, so this tries the best backends directly and probes only if they fail.
    pub fn start_unprobed(settings: &SandboxSettings, layout: &SandboxLayout) -> Result<Self> {
        for backend in backend::likely(settings) {
            let host = SandboxHost::new(settings.clone(), backend);
            match Self::start(&host, layout) {
                Ok(sandbox) => {
                    debug!(backend = ?host.backend, "chose the sandbox backend without a probe");
                    return Ok(sandbox);
                }
                Err(error) => debug!(backend = ?host.backend, %error, "a backend did not start"),
            }
        }
        Self::start(&SandboxHost::probe(settings.clone())?, layout)
    }

    fn spawn(
        host: &SandboxHost,
        layout: &SandboxLayout,
        placeholders: &[MaskContentFile],
    ) -> io::Result<Self> {
        fs::create_dir_all(layout.scratch())?;
        fs::create_dir_all(layout.temp())?;
        let is_confined = host.backend.is_confined();
        let caches =
            if is_confined { CacheSetup::arrange(host, layout)? } else { CacheSetup::default() };
        let mut environment = CommandEnvironment::new(host, layout, &caches)?;
        let ServerCommand { mut command, variables, landlock } =
            host.backend.server_command(host, layout, &caches.overlaid, placeholders)?;
        variables.into_iter().for_each(|(name, value)| environment.set(name, value));
        let mut writable =
            vec![layout.root.clone(), layout.scratch(), layout.temp(), "/tmp".into()];
        writable.extend(host.settings.exceptions.writable.iter().cloned());
        let setup = ServerSetup {
            cwd: layout.cwd.clone(),
            writable,
            landlock,
            reports_orphans: layout.is_user_folder,
        };
        let guarded = (is_confined && layout.is_user_folder).then(|| HookGuard::new(host, layout));
        let (guard, liveness_pipe) = guarded.transpose()?.unzip();
        let CommandEnvironment { variables, withheld } = environment;
        let withheld = HiddenResources::new(host, layout, withheld);
        let (control, theirs) = UnixStream::pair()?;
        command.env_clear().envs(&variables);
        command.stdin(OwnedFd::from(theirs)).stderr(Stdio::piped());
        command.stdout(liveness_pipe.map_or_else(Stdio::null, Into::into));
        let server = ServerHandle::Process(command.spawn()?);
        drop(command);
        // This fails if the server has already exited. The caller then reports the server's stderr.
        let _ = protocol::send(&control, &setup);
        let (root, cwd) = (layout.root.clone(), layout.cwd.clone());
        let (scratch, activity) = (layout.scratch(), Activity::guarded_by(guard));
        Ok(Self { control, server, root, cwd, scratch, variables, withheld, activity })
    }

    /// Serves `root` from a thread of this process, with no confinement and no reaping of
    /// orphaned processes. Use it to look up paths, and in tests that have no binary.
    pub fn in_process(root: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let (root, scratch) = (root.canonicalize()?, folder.path().canonicalize()?);
        let writable = vec![root.clone(), scratch.clone()];
        let setup =
            ServerSetup { cwd: root.clone(), writable, landlock: None, reports_orphans: false };
        let (control, theirs) = UnixStream::pair()?;
        thread::spawn(move || server::serve_requests(&theirs, setup));
        let (server, variables) =
            (ServerHandle::Thread { _scratch: folder }, std::env::vars_os().collect());
        let (withheld, activity) = Default::default();
        Ok(Self {
            control,
            server,
            cwd: root.clone(),
            root,
            scratch,
            variables,
            withheld,
            activity,
        })
    }
}
