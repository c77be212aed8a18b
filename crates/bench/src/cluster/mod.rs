//! Runs attempts as Kubernetes Jobs. A Job talks only to the relay's pod, which stores the Job's
//! files until the driver collects them. So Jobs keep running if the driver is killed or
//! disconnected.

mod attempt_store;
mod installation;
mod kubectl;
mod network_check;
mod objects;
mod pod_status;
mod relay_pod;
mod target;
mod watch;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;
use proofmark_model::Upstream;
use proofmark_repo::Sha256;

use crate::attempt::{self, AttemptFolder, ImageIds};
use crate::container::CONTAINER_INIT_ARGUMENT;
use crate::engine::{AttemptJob, ContainerEngine};
use crate::error::PathContext;
use crate::event::EventSink;
use crate::payload::InstallFiles;
use crate::{BenchEvent, BenchRun, Error, Result, files, transfer};
pub(crate) use attempt_store::StoredAttempt;
use attempt_store::{AttemptRegistration, INCOMPLETE, REGISTRATION};
use kubectl::Kubectl;
pub(crate) use network_check::NetworkCheck;
use objects::{RelayEndpoint, RunObjects};
use pod_status::PodStatus;
use relay_pod::RelayConfig;
pub(crate) use relay_pod::serve as serve_as_relay;
pub use target::KubernetesOptions;
use target::{ClusterTarget, TARGET_FILE};
use watch::JobWatcher;

/// How long a failing call to the relay's pod is retried. This is longer than a cluster takes to
/// declare an unresponsive node lost.
const RELAY_RETRY_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const TRIES_ONCE_INTERRUPTED: usize = 3;

/// The Kubernetes engine of one run.
pub(crate) struct Cluster<'a> {
    kubectl: Kubectl,
    target_file: PathBuf,
    objects: RunObjects<'a>,
    watch: JobWatcher,
    /// The content of the relay's Secret: provider addresses, API keys and limits.
    models: String,
    endpoint: Mutex<Option<RelayEndpoint>>,
    /// The Job names of the attempts that an earlier driver left in the relay's store.
    left: OnceLock<HashSet<String>>,
    events: EventSink<'a>,
    has_warned: Once,
    /// The addresses of the nodes that the user has been warned of.
    silent_nodes: Mutex<HashSet<String>>,
}

impl<'a> Cluster<'a> {
    pub fn new(
        asked: &'a KubernetesOptions,
        BenchRun { plan, folder, .. }: &'a BenchRun,
        payload: &'a InstallFiles,
        upstreams: &[Upstream],
        events: EventSink<'a>,
    ) -> Result<Self> {
        let (target, target_file) = (ClusterTarget::of(folder, asked)?, folder.join(TARGET_FILE));
        files::write_json(&target_file, &target)?;
        let objects = RunObjects { plan, payload, helper_image: &asked.helper_image };
        let recipes = upstreams.iter().map(|it| it.config().clone()).collect();
        Ok(Self {
            kubectl: target.kubectl(),
            target_file,
            watch: JobWatcher::new(objects.selector()),
            models: files::json_line(&RelayConfig { recipes, limits: plan.limits.clone() }),
            endpoint: Mutex::default(),
            left: OnceLock::new(),
            has_warned: Once::new(),
            silent_nodes: Mutex::default(),
            objects,
            events,
        })
    }

    /// Checks that the cluster is reachable and can reach the providers. This is called before
    /// anything of the run is stored.
    pub fn check_usable(
        folder: &Path,
        asked: &KubernetesOptions,
        upstreams: &[Upstream],
    ) -> Result<()> {
        if let Some(local) = upstreams.iter().find(|it| it.is_on_loopback()) {
            let problem = format!("the relay's pod cannot reach {}", local.address());
            return Err(Error::usage(problem, "Give an address that the cluster can reach."));
        }
        if let Some(upstream) = upstreams.iter().find(|it| it.has_key_command()) {
            let problem = format!(
                "the relay's pod cannot run the command that prints the key for {}",
                upstream.name()
            );
            return Err(Error::usage(problem, "Put the key in its variable for this run."));
        }
        let asked = ClusterTarget::of(folder, asked)?.kubectl().text(&[
            "get",
            "jobs",
            "--selector=proofmark.dev/none",
        ]);
        let hint = "Install kubectl, and check that `kubectl get jobs` works for you.";
        asked.map(drop).map_err(|error| error.with_hint(hint))
    }

    /// The name of an attempt's Job. The instance's id is hashed, since it may hold characters that
    /// Kubernetes does not allow in a name.
    fn job_of(&self, id: &str, attempt: &AttemptFolder) -> String {
        let number = attempt.0.file_name().unwrap_or_default().to_string_lossy();
        self.objects.name(&format!("{:.12}-{number}", Sha256::of(id).as_str()))
    }

    fn launch(
        &self,
        job: &str,
        AttemptJob { spec, image, replay_tape, .. }: AttemptJob,
        endpoint: &RelayEndpoint,
        cancel: &Cancel,
    ) -> Result<()> {
        let mut random = [0; 32];
        File::open("/dev/urandom")
            .and_then(|mut it| it.read_exact(&mut random))
            .at("/dev/urandom")?;
        let token = Sha256::of(random).to_string();
        let replay_tape = replay_tape.map(|tape| fs::read_to_string(&tape).at(tape)).transpose()?;
        let registration =
            files::json_line(&AttemptRegistration { token: token.clone(), spec, replay_tape });
        let path = attempt_store::folder().join(job).join(REGISTRATION);
        self.retry(&endpoint.pod, cancel, || self.put(endpoint, &path, registration.as_bytes()))?;
        let object = [self.objects.instance(job, image, &["pod", job, &token], endpoint)];
        self.retry(&endpoint.pod, cancel, || match self.kubectl.create(&object, "--output=name") {
            // An earlier try created the Job, and only the response was lost.
            Err(Error::AlreadyExists(_)) => Ok(()),
            created => created.map(drop),
        })
    }

    /// Retries `act` while the relay's pod lives. If the cluster stays unreachable, the run stops
    /// without cleaning up, because the cluster holds work that was paid for.
    fn retry<T>(&self, pod: &str, cancel: &Cancel, act: impl Fn() -> Result<T>) -> Result<T> {
        let (relay_job, began) = (self.objects.name("relay"), Instant::now());
        let mut tries = 0;
        loop {
            let error = match act() {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            tries += 1;
            tracing::debug!(pod, tries, "a call to the cluster failed");
            if cancel.is_cancelled() && tries >= TRIES_ONCE_INTERRUPTED {
                return Err(error);
            }
            let [relay] = self.watch.statuses(&self.kubectl, [&relay_job], &Cancel::default())?;
            if relay.live_pod() != Some(pod) {
                return Err(Error::RelayLost);
            }
            if began.elapsed() > RELAY_RETRY_TIMEOUT {
                self.watch.give_up(&error);
            } else if tries == TRIES_ONCE_INTERRUPTED {
                (self.events)(BenchEvent::Warning { message: format!("Still trying: {error}") });
            }
        }
    }

    /// Polls a Job's status until `is_enough` returns true. If the Job ends or the relay is lost
    /// first, the error says why.
    fn follow(
        &self,
        job: &str,
        relay: Option<&RelayEndpoint>,
        cancel: &Cancel,
        mut is_enough: impl FnMut(&PodStatus) -> bool,
    ) -> Result<()> {
        let (relay_job, mut unstuck) = (self.objects.name("relay"), Instant::now());
        loop {
            let [status, of_relay] =
                self.watch.statuses(&self.kubectl, [job, &relay_job], cancel)?;
            if is_enough(&status) {
                return Ok(());
            }
            if relay.is_some_and(|endpoint| of_relay.live_pod() != Some(&endpoint.pod)) {
                return Err(Error::RelayLost);
            }
            unstuck = if status.is_stuck() { unstuck } else { Instant::now() };
            if let Some(why) = status.end_reason(unstuck.elapsed()) {
                return Err(Error::failed(why));
            }
            for silent in [&status, &of_relay].into_iter().filter(|it| it.is_node_silent()) {
                let address = silent.pod["status"]["hostIP"].as_str().unwrap_or_default();
                if self
                    .silent_nodes
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .insert(address.into())
                {
                    let message = format!(
                        "The node at {address} is silent. Its attempts fail unless it is back soon."
                    );
                    (self.events)(BenchEvent::Warning { message });
                }
            }
            if let Some(why) = status.unschedulable() {
                let message = format!("A pod waits for a node: {why}");
                self.has_warned.call_once(|| (self.events)(BenchEvent::Warning { message }));
            }
        }
    }

    /// Downloads an attempt's files from the relay's pod into the attempt's folder. Returns `Some`
    /// if they are incomplete, with the reason if the relay knows it.
    fn collect(
        &self,
        job: &str,
        attempt: &AttemptFolder,
        endpoint: &RelayEndpoint,
        cancel: &Cancel,
    ) -> Result<Option<String>> {
        let (incoming, harness) = (attempt.file("incoming"), &self.objects.payload.harness);
        let command =
            ["exec", &endpoint.pod, "--", harness, CONTAINER_INIT_ARGUMENT, "hand-over", job];
        let is_expected =
            |file: &str| [attempt::TAPE, INCOMPLETE].contains(&file) || transfer::is_expected(file);
        let record = self.retry(&endpoint.pod, cancel, || self.kubectl.download(&command))?;
        let fetched = match transfer::receive_only(record, &incoming, is_expected) {
            Ok(false) => Err(Error::failed("the relay's record broke off")),
            received => received.map(drop),
        };
        let stored = fetched.and_then(|()| store(&incoming, attempt));
        let _ = fs::remove_dir_all(&incoming);
        stored
    }
}

impl ContainerEngine for Cluster<'_> {
    fn prepare(&self, cancel: &Cancel) -> Result<()> {
        let endpoint = self.relay(cancel)?;
        let attempt_store = attempt_store::folder();
        let list = ["exec", &endpoint.pod, "--", "ls", &attempt_store.to_string_lossy()];
        let listed = self.retry(&endpoint.pod, cancel, || self.kubectl.text(&list))?;
        self.left.get_or_init(|| listed.lines().map(Into::into).collect());
        Ok(())
    }

    fn is_still_running(&self, id: &str, attempt: &AttemptFolder) -> bool {
        self.left.get().is_some_and(|left| left.contains(&self.job_of(id, attempt)))
    }

    fn run_attempt(&self, assignment: AttemptJob, cancel: &Cancel) -> Result<()> {
        let AttemptJob { id, attempt, image, .. } = assignment;
        let (job, endpoint) = (self.job_of(id, attempt), self.relay(cancel)?);
        // `bench validate` needs this file, even if the pod is gone before its status is read.
        let unknown_images = ImageIds { name: image.into(), ..ImageIds::default() };
        if !self.is_still_running(id, attempt) {
            files::write_json(&attempt.file(attempt::IMAGES), &unknown_images)?;
            self.launch(&job, assignment, &endpoint, cancel)?;
        }
        let mut images = None;
        let ended = self.follow(&job, Some(&endpoint), cancel, |status| {
            images = status.images(image).or(images.take());
            status.has_succeeded()
        });
        self.watch.check_reachable()?;
        if matches!(ended, Err(Error::RelayLost)) {
            // The attempt's files were lost with the relay, so there is nothing to collect.
            return ended;
        }
        images.iter().try_for_each(|it| files::write_json(&attempt.file(attempt::IMAGES), it))?;
        if ended.is_err() {
            // A download from a silent node would hang, so wait until that is back or counts as lost.
            let is_reachable = |relay: &PodStatus| {
                !relay.is_node_silent() && relay.live_pod() == Some(&endpoint.pod)
            };
            if let Err(Error::RelayLost) =
                self.follow(&self.objects.name("relay"), Some(&endpoint), cancel, is_reachable)
            {
                return ended;
            }
        }
        let collected = self.collect(&job, attempt, &endpoint, cancel);
        self.watch.check_reachable()?;
        // If these fail, `clear` removes the leftovers at the end of the run.
        let _ = self.kubectl.text(&["delete", "job", &job, "--wait=false"]);
        let _ = self.kubectl.text(&[
            "exec",
            &endpoint.pod,
            "--",
            "rm",
            "-r",
            &attempt_store::folder().join(&job).to_string_lossy(),
        ]);
        match collected {
            Ok(None) => Ok(()),
            Ok(Some(why)) if !why.is_empty() => Err(Error::failed(why)),
            Ok(Some(_)) => ended.and(Err(Error::failed("the container's record is not whole"))),
            Err(error) => ended.and(Err(error)),
        }
    }

    fn clear(&self) -> Result<()> {
        self.uninstall()?;
        fs::remove_file(&self.target_file).at(&self.target_file)
    }
}

/// Moves downloaded files into the attempt's folder. `ending.json` is moved last, and only if
/// nothing is missing, because a resumed driver treats an attempt that has this file as complete.
fn store(incoming: &Path, attempt: &AttemptFolder) -> Result<Option<String>> {
    let incomplete = fs::read_to_string(incoming.join(INCOMPLETE)).ok();
    let mut paths = files::list_files(incoming)?;
    paths.retain(|path| {
        path != Path::new(INCOMPLETE)
            && (incomplete.is_none() || path != Path::new(attempt::END_RECORD))
    });
    paths.sort_by_key(|path| path == Path::new(attempt::END_RECORD));
    for path in paths {
        files::make_parent(&attempt.file(&path))?;
        fs::rename(incoming.join(&path), attempt.file(&path)).at(path)?;
    }
    Ok(incomplete)
}
