//! Runs attempts in this machine's Docker, through the `docker` program.

use std::collections::HashMap;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use proofmark_exec::Cancel;
use serde::Deserialize;

use crate::attempt::{self, ImageIds};
use crate::container::{CONTAINER_INIT_ARGUMENT, INSTALL_FOLDER, RELAY_SOCKET, SETUP_ALLOWANCE};
use crate::engine::{AttemptJob, ContainerEngine};
use crate::error::PathContext;
use crate::payload::InstallFiles;
use crate::program::{self, POLL_INTERVAL};
use crate::relay::Relay;
use crate::spec::AttemptSpec;
use crate::{BenchPlan, Error, Result, files, transfer};

const RUN_LABEL: &str = "dev.proofmark.bench";
const SOURCE_LABEL: &str = "dev.proofmark.source-sha256";

/// The Docker engine of one run. It adds the payload to each task's image, and runs one container
/// with no network for each attempt.
pub struct Docker<'a> {
    plan: &'a BenchPlan,
    payload: &'a InstallFiles,
    images: HashMap<String, Mutex<SharedImage>>,
    relay: Relay,
}

/// A derived image that several instances may use, and the number of those that have yet to finish.
#[derive(Default)]
struct SharedImage {
    derived: Option<Arc<ImageIds>>,
    users: usize,
}

/// The fields that are needed from `docker image inspect`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InspectedImage {
    id: String,
    repo_digests: Option<Vec<String>>,
}

fn docker(arguments: &[&str]) -> Command {
    let mut command = program::command("docker");
    command.args(arguments);
    command
}

fn docker_text(arguments: &[&str]) -> Result<String> {
    program::text(&mut docker(arguments))
}

pub fn check_running() -> Result<()> {
    docker_text(&["version", "--format={{.Server.Version}}"]).map(drop).map_err(|error| {
        error.with_hint("Install Docker, start it, and check that `docker ps` works for you.")
    })
}

/// The ids of the running containers whose name or mounts contain one of `markers`.
pub fn containers_with(markers: &[String]) -> Result<Vec<String>> {
    let listed = docker_text(&["ps", "--no-trunc", "--format={{.ID}} {{.Names}} {{.Mounts}}"])?;
    let marked = listed.lines().filter(|line| markers.iter().any(|mark| line.contains(mark)));
    Ok(marked.filter_map(|line| line.split(' ').next().map(Into::into)).collect())
}

/// Removes a container. Errors are ignored, because the container may be gone already or may be
/// removing itself.
pub fn remove(container: &str) {
    let _ = docker_text(&["rm", "--force", container]);
}

/// Whether the image's name now refers to a different image on this machine.
pub fn name_has_moved(ImageIds { name, base_id, base_digests, .. }: &ImageIds) -> bool {
    let Ok(InspectedImage { id, repo_digests }) = inspect(name) else { return false };
    let hash = |digest: &String| digest.rsplit('@').next().map(String::from);
    let is_pulled_from = |digest| base_digests.iter().any(|it| hash(it) == hash(digest));
    id != *base_id && !repo_digests.iter().flatten().any(is_pulled_from)
}

fn inspect(image: &str) -> Result<InspectedImage> {
    serde_json::from_str(&docker_text(&["image", "inspect", "--format={{json .}}", image])?)
        .at(image)
}

impl ContainerEngine for Docker<'_> {
    fn prepare(&self, _: &Cancel) -> Result<()> {
        self.clear()
    }

    fn run_attempt(
        &self,
        AttemptJob { attempt, spec, image, replay_tape, .. }: AttemptJob,
        cancel: &Cancel,
    ) -> Result<()> {
        self.with_image(image, cancel, |images| {
            files::write_json(&attempt.file(attempt::IMAGES), images)?;
            let socket = self.relay.open(&attempt.file(attempt::TAPE), replay_tape.as_deref())?;
            let ran = self.run(images, &spec, &socket.path(), &attempt.0, cancel);
            socket.close().and(ran)
        })
    }

    fn clear(&self) -> Result<()> {
        let filter = format!("--filter=label={}", self.label());
        for kind in ["container", "image"] {
            for id in docker_text(&[kind, "ls", "--all", "--quiet", &filter])?.lines() {
                // Removal fails for a container that is already removing itself.
                let _ = docker_text(&[kind, "rm", "--force", id]);
            }
        }
        Ok(())
    }
}

impl<'a> Docker<'a> {
    /// `images` has the image's name for each instance that is to run, so a name may repeat.
    pub fn new(
        plan: &'a BenchPlan,
        payload: &'a InstallFiles,
        images: Vec<&str>,
        relay: Relay,
    ) -> Self {
        let mut shared = HashMap::<_, SharedImage>::new();
        images.into_iter().for_each(|name| shared.entry(name.to_owned()).or_default().users += 1);
        let images = shared.into_iter().map(|(name, it)| (name, Mutex::new(it))).collect();
        Self { plan, payload, images, relay }
    }

    /// Calls `work` with the image derived from `name`. The first instance that needs the image
    /// creates it, and the last removes it.
    fn with_image<T>(
        &self,
        name: &str,
        cancel: &Cancel,
        work: impl FnOnce(&ImageIds) -> Result<T>,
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
            // If this fails, `clear` removes the image at the end of the run.
            let _ = shared
                .derived
                .take()
                .map(|it| docker_text(&["image", "rm", "--force", &it.derived_id]));
        }
        done
    }

    /// Creates an image that is `name` plus the payload. It uses `docker commit`, because not every
    /// engine lets a Dockerfile name its base image by id.
    fn derive(&self, name: &str, cancel: &Cancel) -> Result<ImageIds> {
        let base = inspect(name).or_else(|_| pull(name, cancel).and_then(|()| inspect(name)))?;
        tracing::debug!(image = name, id = base.id, "adding the payload to an image");
        let source = format!("--label={SOURCE_LABEL}={}", self.plan.solver.source.source_sha256);
        let entrypoint = format!("--entrypoint={}", self.payload.harness);
        let run = format!("--label={}", self.label());
        let container = docker_text(&[
            "create",
            &run,
            &source,
            &entrypoint,
            &base.id,
            CONTAINER_INIT_ARGUMENT,
        ])?;
        let mut copy = docker(&["cp"]);
        copy.arg(self.payload.folder().join(".")).arg(format!("{container}:{INSTALL_FOLDER}"));
        let tag = format!("proofmark-bench:{}-{container:.12}", self.plan.run);
        let derived_id =
            program::output(&mut copy).and_then(|_| docker_text(&["commit", &container, &tag]));
        docker_text(&["rm", "--volumes", &container])?;
        let base_digests = base.repo_digests.unwrap_or_default();
        Ok(ImageIds { name: name.into(), base_id: base.id, base_digests, derived_id: derived_id? })
    }

    /// Runs one container to its end, and stores what it sends in `folder`.
    fn run(
        &self,
        images: &ImageIds,
        spec: &AttemptSpec,
        relay: &Path,
        folder: &Path,
        cancel: &Cancel,
    ) -> Result<()> {
        let name = format!("proofmark-{}-{:08x}", self.plan.run, fastrand::u32(..));
        let mut errors = tempfile::tempfile().at("a temporary file")?;
        let mut command = self.container(&name, relay);
        command.arg(&images.derived_id).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut client = command.stderr(errors.try_clone().at("docker")?).spawn().at("docker")?;
        // Stdin stays open until the attempt ends. The container exits when its stdin closes, which
        // also happens if this process is killed.
        let mut input = client.stdin.take().expect("it is piped");
        let output = client.stdout.take().expect("it is piped");
        let timeout =
            cancel.until(Some(Instant::now() + self.plan.limits.timeout() + SETUP_ALLOWANCE));
        let received = thread::scope(|scope| {
            // A write error is ignored: a container that dies before it reads explains why on
            // stderr.
            scope.spawn(|| input.write_all(files::json_line(spec).as_bytes()));
            let receiver = scope.spawn(|| transfer::receive(output, folder));
            while !receiver.is_finished() && !timeout.is_cancelled() {
                thread::sleep(POLL_INTERVAL);
            }
            if !receiver.is_finished() {
                // Killing only the `docker` client would leave the container running.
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
            _ if timeout.is_cancelled() => Err(Error::failed("the container outlived its time")),
            Err(error) => Err(error),
            Ok(false) => {
                let mut printed = Vec::new();
                errors.rewind().and_then(|()| errors.read_to_end(&mut printed)).at("docker")?;
                let why = program::error_message(&printed);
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
