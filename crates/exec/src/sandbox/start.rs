//! Starts a sandbox's server, confined as the machine allows.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::{fs, thread};

use tracing::debug;

use super::{Sandbox, Server};
use crate::activity::Activity;
use crate::caches::Caches;
use crate::backend::{self, ServerCommand};
use crate::masked_files::{self, StandIn};
use crate::environment::Environment;
use crate::guard::Guard;
use crate::wire::{self, Reply, Setup};
use crate::{
    Error, Home, Host, Layout, Result, Settings, Withheld, server,
};

impl Sandbox {
    pub fn start(host: &Host, layout: &Layout) -> Result<Self> {
        if layout.home != Home::Layer {
            return Self::start_as_laid_out(host, layout);
        }
        // Not every file system can be under a layer, nor a folder with other mounts in it.
        if host.has_layers() {
            match Self::start_as_laid_out(host, layout) {
                Ok(sandbox) => return Ok(sandbox),
                Err(error) => debug!(%error, "no overlay on the home folder; trying a mirror"),
            }
        }
        Self::start_as_laid_out(host, &Layout { home: Home::Mirror, ..layout.clone() })
    }

    fn start_as_laid_out(host: &Host, layout: &Layout) -> Result<Self> {
        host.backend.check_layout(layout, &host.settings.hidden)?;
        let stand_ins = masked_files::stand_ins(host, layout)?;
        let spawned = Self::spawn(host, layout, &stand_ins);
        let mut sandbox = spawned.map_err(|why| Error::Start(why.to_string()))?;
        if wire::receive::<Reply>(&sandbox.control).is_ok() {
            return Ok(sandbox);
        }
        let mut why = String::new();
        if let Server::Process(Child { stderr: Some(stderr), .. }) = &mut sandbox.server {
            stderr.read_to_string(&mut why)?;
        }
        Err(Error::Start(why.trim().to_owned()))
    }

    /// For a sandbox that needs no [`Host`] beforehand. A probe takes as long as a start, so the
    /// machine is probed only if the best confinement does not start.
    pub fn start_unprobed(settings: &Settings, layout: &Layout) -> Result<Self> {
        for backend in backend::likely(settings) {
            let host = Host::new(settings.clone(), backend);
            match Self::start(&host, layout) {
                Ok(sandbox) => {
                    debug!(backend = ?host.backend, "chose the sandbox backend without a probe");
                    return Ok(sandbox);
                }
                Err(error) => debug!(backend = ?host.backend, %error, "a backend did not start"),
            }
        }
        Self::start(&Host::probe(settings.clone())?, layout)
    }

    fn spawn(host: &Host, layout: &Layout, stand_ins: &[StandIn]) -> io::Result<Self> {
        fs::create_dir_all(layout.scratch())?;
        fs::create_dir_all(layout.temp())?;
        let is_confined = host.backend.is_confined();
        let caches = if is_confined { Caches::arrange(host, layout)? } else { Caches::default() };
        let mut environment = Environment::new(host, layout, &caches)?;
        let ServerCommand { mut command, variables, landlock } =
            host.backend.server_command(host, layout, &caches.layered, stand_ins)?;
        variables.into_iter().for_each(|(name, value)| environment.set(name, value));
        let mut writable =
            vec![layout.root.clone(), layout.scratch(), layout.temp(), "/tmp".into()];
        writable.extend(host.settings.exceptions.writable.iter().cloned());
        let setup = Setup {
            cwd: layout.cwd.clone(),
            writable,
            landlock,
            reports_strays: layout.is_users_own,
        };
        let guarded = (is_confined && layout.is_users_own).then(|| Guard::new(host, layout));
        let (guard, sign_of_life) = guarded.transpose()?.unzip();
        let Environment { variables, withheld } = environment;
        let withheld = Withheld::new(host, layout, withheld);
        let (control, theirs) = UnixStream::pair()?;
        command.env_clear().envs(&variables);
        command.stdin(OwnedFd::from(theirs)).stderr(Stdio::piped());
        command.stdout(sign_of_life.map_or_else(Stdio::null, Into::into));
        let server = Server::Process(command.spawn()?);
        drop(command);
        // If the server is already dead, `start` reports its last words.
        let _ = wire::send(&control, &setup);
        let (top, root) = (layout.root.clone(), layout.cwd.clone());
        let (scratch, activity) = (layout.scratch(), Activity::guarded_by(guard));
        Ok(Self { control, server, top, root, scratch, variables, withheld, activity })
    }

    /// Serves `root` from a thread of this process, with no confinement and no reaping of
    /// stray processes. For looking up paths, and for tests of code that has no binary.
    pub fn in_process(root: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let (root, scratch) = (root.canonicalize()?, folder.path().canonicalize()?);
        let writable = vec![root.clone(), scratch.clone()];
        let setup = Setup { cwd: root.clone(), writable, landlock: None, reports_strays: false };
        let (control, theirs) = UnixStream::pair()?;
        thread::spawn(move || server::answer_all(&theirs, setup));
        let (server, variables) =
            (Server::Thread { _scratch: folder }, std::env::vars_os().collect());
        let (withheld, activity) = Default::default();
        Ok(Self {
            control,
            server,
            top: root.clone(),
            root,
            scratch,
            variables,
            withheld,
            activity,
        })
    }
}
