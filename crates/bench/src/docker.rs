//! Derived images and containers, by the `docker` program.

use std::collections::HashMap;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use proofmark_exec::Cancel;
use serde::Deserialize;

use crate::attempt::{self, Images};
use crate::container::{ATTEND_ARGUMENT, GRACE, HOME, RELAY_SOCKET};
use crate::engine::{Assignment, Runner};
use crate::error::At;
use crate::payload::Payload;
use crate::program::{self, POLL};
use crate::relay::Relay;
use crate::spec::Order;
use crate::{Error, Plan, Result, files, transfer};

const RUN_LABEL: &str = "dev.proofmark.bench";
const SOURCE_LABEL: &str = "dev.proofmark.source-sha256";

pub struct Docker<'a> {
    plan: &'a Plan,
    payload: &'a Payload,
    images: HashMap<String, Mutex<Shared>>,
    relay: Relay,
}

/// An image, and how many instances are still to run in it.
#[derive(Default)]
struct Shared {
    derived: Option<Arc<Images>>,
    users: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inspected {
    id: String,
    repo_digests: Option<Vec<String>>,
}

fn docker(arguments: &[&str]) -> Command {
    let mut command = program::command("docker");
    command.args(arguments);
    command
}

fn ask(arguments: &[&str]) -> Result<String> {
    program::text(&mut docker(arguments))
}

pub fn confirm_running() -> Result<()> {
    ask(&["version", "--format={{.Server.Version}}"]).map(drop).map_err(|error| {
        error.with_hint("Install Docker, start it, and check that `docker ps` works for you.")
    })
}

/// The running containers whose name or mounts hold one of `marks`.
pub fn containers_with(marks: &[String]) -> Result<Vec<String>> {
    let listed = ask(&["ps", "--no-trunc", "--format={{.ID}} {{.Names}} {{.Mounts}}"])?;
    let marked = listed.lines().filter(|line| marks.iter().any(|mark| line.contains(mark)));
    Ok(marked.filter_map(|line| line.split(' ').next().map(Into::into)).collect())
}

/// One that is gone already, or is removing itself, is no error.
pub fn remove(container: &str) {
    let _ = ask(&["rm", "--force", container]);
}

/// Whether this machine has another image under the same name.
pub fn has_another(Images { name, base_id, base_digests, .. }: &Images) -> bool {
    let Ok(Inspected { id, repo_digests }) = inspect(name) else { return false };
    let hash = |digest: &String| digest.rsplit('@').next().map(String::from);
    let is_pulled_from = |digest| base_digests.iter().any(|it| hash(it) == hash(digest));
    id != *base_id && !repo_digests.iter().flatten().any(is_pulled_from)
}

fn inspect(image: &str) -> Result<Inspected> {
    serde_json::from_str(&ask(&["image", "inspect", "--format={{json .}}", image])?).at(image)
}

impl Runner for Docker<'_> {
    fn prepare(&self, _: &Cancel) -> Result<()> {
        self.clear()
    }

    fn attend(
        &self,
        Assignment { attempt, order, image, earlier, .. }: Assignment,
        cancel: &Cancel,
    ) -> Result<()> {
        self.with_image(image, cancel, |images| {
            files::write_json(&attempt.file(attempt::IMAGES), images)?;
            let line = self.relay.open(&attempt.file(attempt::TAPE), earlier.as_deref())?;
            let attended = self.run(images, &order, &line.socket(), &attempt.0, cancel);
            line.close().and(attended)
        })
    }

    fn clear(&self) -> Result<()> {
        let filter = format!("--filter=label={}", self.label());
        for kind in ["container", "image"] {
            for id in ask(&[kind, "ls", "--all", "--quiet", &filter])?.lines() {
                // A container may be removing itself.
                let _ = ask(&[kind, "rm", "--force", id]);
            }
        }
        Ok(())
    }
}

impl<'a> Docker<'a> {
    /// `images` has the image's name for each instance that is to run, so a name may repeat.
    pub fn new(plan: &'a Plan, payload: &'a Payload, images: Vec<&str>, relay: Relay) -> Self {
        let mut shared = HashMap::<_, Shared>::new();
        images.into_iter().for_each(|name| shared.entry(name.to_owned()).or_default().users += 1);
        let images = shared.into_iter().map(|(name, it)| (name, Mutex::new(it))).collect();
        Self { plan, payload, images, relay }
    }

    /// Lends the image derived from `name`, and removes it after its last user.
    fn with_image<T>(
        &self,
        name: &str,
        cancel: &Cancel,
        work: impl FnOnce(&Images) -> Result<T>,
    ) -> Result<T> {
        let shared = || self.images[name].lock().unwrap_or_else(PoisonError::into_inner);
        let derived = || {
            let mut shared = shared();
            match &shared.derived {
                Some(images) => Ok(images.clone()),
                None => Ok(shared.derived.insert(self.derive(name, cancel)?.into()).clone()),
            }
        };
        let done = derived().and_then(|images: Arc<_>| work(&images));
        let mut shared = shared();
        shared.users -= 1;
        if shared.users == 0 {
            // What this leaves, `clear` takes.
            let _ =
                shared.derived.take().map(|it| ask(&["image", "rm", "--force", &it.derived_id]));
        }
        done
    }

    /// By a commit and not a build, since only that can name its base by id in every engine.
    fn derive(&self, name: &str, cancel: &Cancel) -> Result<Images> {
        let base = inspect(name).or_else(|_| pull(name, cancel).and_then(|()| inspect(name)))?;
        let source = format!("--label={SOURCE_LABEL}={}", self.plan.solver.source.source_sha256);
        let entrypoint = format!("--entrypoint={}", self.payload.harness);
        let run = format!("--label={}", self.label());
        let container = ask(&["create", &run, &source, &entrypoint, &base.id, ATTEND_ARGUMENT])?;
        let mut copy = docker(&["cp"]);
        copy.arg(self.payload.folder().join(".")).arg(format!("{container}:{HOME}"));
        let tag = format!("proofmark-bench:{}-{container:.12}", self.plan.run);
        let derived_id =
            program::output(&mut copy).and_then(|_| ask(&["commit", &container, &tag]));
        ask(&["rm", "--volumes", &container])?;
        let base_digests = base.repo_digests.unwrap_or_default();
        Ok(Images { name: name.into(), base_id: base.id, base_digests, derived_id: derived_id? })
    }

    /// Runs one container to its end, and stores what it sends in `folder`.
    fn run(
        &self,
        images: &Images,
        order: &Order,
        relay: &Path,
        folder: &Path,
        cancel: &Cancel,
    ) -> Result<()> {
        let name = format!("proofmark-{}-{:08x}", self.plan.run, fastrand::u32(..));
        let mut errors = tempfile::tempfile().at("a temporary file")?;
        let mut command = self.container(&name, relay);
        command.arg(&images.derived_id).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut client = command.stderr(errors.try_clone().at("docker")?).spawn().at("docker")?;
        // Held open to the end: the container ends when this closes, as it does if we are killed.
        let mut input = client.stdin.take().expect("it is piped");
        let output = client.stdout.take().expect("it is piped");
        let patience = cancel.until(Some(Instant::now() + self.plan.limits.timeout() + GRACE));
        let received = thread::scope(|scope| {
            // A container that dies before it reads says why on stderr.
            scope.spawn(|| input.write_all(files::json_line(order).as_bytes()));
            let receiver = scope.spawn(|| transfer::receive(output, folder));
            while !receiver.is_finished() && !patience.is_cancelled() {
                thread::sleep(POLL);
            }
            if !receiver.is_finished() {
                // The container itself, and not just its client.
                remove(&name);
                let _ = client.kill();
            }
            receiver.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        drop(input);
        let status = client.wait().at("docker")?;
        match received {
            Ok(true) => Ok(()),
            _ if cancel.is_cancelled() => Err(Error::Interrupted),
            _ if patience.is_cancelled() => Err(Error::failed("the container outlived its time")),
            Err(error) => Err(error),
            Ok(false) => {
                let mut said = Vec::new();
                errors.rewind().and_then(|()| errors.read_to_end(&mut said)).at("docker")?;
                let why = program::complaint(&said);
                Err(Error::failed(why.unwrap_or(format!("the container ended early ({status})"))))
            }
        }
    }

    fn container(&self, name: &str, relay: &Path) -> Command {
        let mut command = docker(&["run", "--rm", "--interactive", "--name", name]);
        command.args(["--network=none", "--user=0", "--init=false", "--log-driver=none"]);
        command.arg(format!("--volume={}:{RELAY_SOCKET}", relay.display()));
        command.args(self.plan.limits.cpus.iter().map(|cpus| format!("--cpus={cpus}")));
        command.args(self.plan.limits.memory.iter().map(|memory| format!("--memory={memory}")));
        command
    }

    fn label(&self) -> String {
        format!("{RUN_LABEL}={}", self.plan.run)
    }
}

fn pull(name: &str, cancel: &Cancel) -> Result<()> {
    let mut command = docker(&["pull", "--quiet", name]);
    let mut client = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().at("docker")?;
    if program::wait(&mut client, cancel, || ())?.success() {
        return Ok(());
    }
    let why = program::last_line(&client.wait_with_output().at("docker")?.stderr);
    Err(Error::failed(format!("{name} cannot be pulled: {}", why.unwrap_or_default())))
}
