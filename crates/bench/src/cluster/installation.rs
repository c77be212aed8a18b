//! Creates and removes a run's relay and NetworkPolicies on the cluster, or finds those of an
//! earlier driver.

use std::path::Path;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;
use proofmark_repo::Sha256;

use super::network_check::{NOT_ENFORCED_EXIT, NOT_ENFORCED_HINT};
use super::objects::RelayEndpoint;
use super::pod_status::PodStatus;
use super::{Cluster, attempt_store};
use crate::container::INSTALL_FOLDER;
use crate::{Error, Result, files};

/// How long the relay's pod may take to start. An autoscaler may have to add a node first.
const START_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// A shell script that stores its stdin at the path `$0`, if the content has the SHA-256 digest
/// `$1`.
const PUT: &str = r#"mkdir -p "${0%/*}" && cat >"$0.new" &&
    echo "$1  $0.new" | sha256sum -c - >&2 && chmod 755 "$0.new" && mv "$0.new" "$0""#;

impl Cluster<'_> {
    /// Returns the running relay. If there is none, or the last one was lost, a new one is
    /// installed.
    pub(super) fn relay(&self, cancel: &Cancel) -> Result<RelayEndpoint> {
        let name = self.objects.name("relay");
        let statuses =
            || self.watch.statuses(&self.kubectl, [&name], cancel).map(|[status]| status);
        let is_at =
            |status: &PodStatus, endpoint: &RelayEndpoint| status.live_pod() == Some(&endpoint.pod);
        // The status is fetched outside the lock, so that attempts which start together share one
        // `kubectl` call.
        let status = statuses()?;
        let mut known = self.endpoint.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(endpoint) = known.clone().filter(|endpoint| is_at(&status, endpoint)) {
            return Ok(endpoint);
        }
        let status = statuses()?;
        let endpoint = match known.take().filter(|endpoint| is_at(&status, endpoint)) {
            Some(endpoint) => endpoint,
            None if let Some(endpoint) = self.existing_relay(&status, cancel)? => endpoint,
            None => self.install(cancel).map_err(into_engine_error)?,
        };
        Ok(known.insert(endpoint).clone())
    }

    /// Uploads a file to the relay's pod.
    pub(super) fn put(&self, endpoint: &RelayEndpoint, path: &Path, content: &[u8]) -> Result<()> {
        let (path, digest) = (path.to_string_lossy(), Sha256::of(content));
        let command =
            ["exec", "--stdin", &endpoint.pod, "--", "sh", "-c", PUT, &path, digest.as_str()];
        self.kubectl.text_with_input(&command, content).map(drop)
    }

    /// Returns the relay that an earlier driver left running, if that driver finished setting it
    /// up.
    fn existing_relay(&self, relay: &PodStatus, cancel: &Cancel) -> Result<Option<RelayEndpoint>> {
        let Some(pod) = relay.live_pod() else { return Ok(None) };
        // The command succeeds even if the file is missing, so that an unreachable pod can be told
        // from an unfinished one.
        let read = ["exec", pod, "--", "sh", "-c", r#"cat "$0/address" || :"#, INSTALL_FOLDER];
        let address = match self.retry(pod, cancel, || self.kubectl.text(&read)) {
            Err(Error::RelayLost) => return Ok(None),
            address => address?,
        };
        let uid = relay.job["metadata"]["uid"].as_str().unwrap_or_default().into();
        Ok((!address.is_empty()).then(|| RelayEndpoint { pod: pod.into(), uid, address }))
    }

    fn install(&self, cancel: &Cancel) -> Result<RelayEndpoint> {
        tracing::debug!("found no running relay, so installing one");
        self.uninstall()?;
        self.check_no_other_egress_policy()?;
        let uid =
            self.kubectl.create(&[self.objects.relay()], "--output=jsonpath={.metadata.uid}")?;
        let around = self.objects.relay_dependents(&uid, &self.models);
        let address = self.kubectl.create(&around, "--output=jsonpath={.spec.clusterIP}")?;
        let mut endpoint = RelayEndpoint { pod: String::new(), uid, address };
        let timeout = cancel.until(Some(Instant::now() + START_TIMEOUT));
        let started = self.follow(&self.objects.name("relay"), None, &timeout, |relay| {
            relay.live_pod().map(|pod| endpoint.pod = pod.into()).is_some()
        });
        if started.is_err() && timeout.is_cancelled() && !cancel.is_cancelled() {
            return Err(Error::failed("its pod did not start in 15 minutes"));
        }
        started?;
        let payload = self.objects.payload;
        for path in payload.files.keys() {
            let content = files::read(&payload.folder().join(path))?;
            self.put(&endpoint, &Path::new(INSTALL_FOLDER).join(path), &content)?;
        }
        self.put(&endpoint, &attempt_store::folder().join(".made"), b"")?;
        self.put(&endpoint, &Path::new(INSTALL_FOLDER).join("ready"), b"")?;

        // Every pod checks the NetworkPolicy itself. One probe pod checks it first, so that a
        // cluster which does not enforce it is refused before hundreds of images are pulled.
        let probe = self.objects.name("probe");
        let object =
            self.objects.instance(&probe, self.objects.helper_image, &["probe"], &endpoint);
        self.kubectl.create(&[object], "--output=name")?;
        let mut exit_code = None;
        let probed = self.follow(&probe, Some(&endpoint), cancel, |status| {
            exit_code = status.exit_code();
            status.has_succeeded()
        });
        probed.map_err(|error| match exit_code {
            Some(NOT_ENFORCED_EXIT) => Error::engine(error, NOT_ENFORCED_HINT),
            _ => error,
        })?;
        self.put(
            &endpoint,
            &Path::new(INSTALL_FOLDER).join("address"),
            endpoint.address.as_bytes(),
        )?;
        Ok(endpoint)
    }

    /// Removes the run from the cluster. The NetworkPolicies are deleted last, so that no instance
    /// runs without them.
    pub(super) fn uninstall(&self) -> Result<()> {
        self.watch.check_reachable()?;
        let selector = format!("--selector={}", self.objects.selector());
        let instances = format!("{selector},proofmark.dev/role=instance");
        self.kubectl.text(&["delete", "jobs", &instances, "--wait=false"])?;
        // A timeout is ignored, because a pod on a lost node never finishes terminating.
        let _ = self.kubectl.text(&["delete", "pods", &instances, "--timeout=30s"]);
        self.kubectl.text(&["delete", "jobs,secrets,services,networkpolicies", &selector]).map(drop)
    }

    fn check_no_other_egress_policy(&self) -> Result<()> {
        let policies = self.kubectl.list("networkpolicies", "")?;
        let Some(open) = policies.iter().find(|it| self.objects.is_opened_by(it)) else {
            return Ok(());
        };
        let problem = format!(
            "the NetworkPolicy {} may give the instances a way out",
            open["metadata"]["name"]
        );
        Err(Error::engine(problem, "Use a --namespace that has no other policy for egress."))
    }
}

/// Turns a failure to install the relay into an engine error, which stops the run.
fn into_engine_error(error: Error) -> Error {
    match error {
        Error::Interrupted | Error::Engine { .. } => error,
        _ => Error::engine(
            format!("the relay cannot be set up: {error}"),
            "`kubectl get events` may say why. The namespace must allow root, and --helper-image must be at hand.",
        ),
    }
}
