//! Puts a run's relay and fence on the cluster, or finds them there.

use std::path::Path;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;
use proofmark_repo::Sha256;

use super::fence::{NOT_ENFORCED_EXIT, NOT_ENFORCED_HINT};
use super::objects::Post;
use super::sighting::Sighting;
use super::{Cluster, spool};
use crate::container::HOME;
use crate::{Error, Result, files};

/// An autoscaler may have to make a node first.
const START_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// Stores stdin as `$0`, if it arrives whole.
const PUT: &str = r#"mkdir -p "${0%/*}" && cat >"$0.new" &&
    echo "$1  $0.new" | sha256sum -c - >&2 && chmod 755 "$0.new" && mv "$0.new" "$0""#;

impl Cluster<'_> {
    /// A live relay. If the last one was lost, with the attempts that it held, there is a new one.
    pub(super) fn relay(&self, cancel: &Cancel) -> Result<Post> {
        let name = self.objects.name("relay");
        let look = || self.watch.look(&self.kubectl, [&name], cancel).map(|[sighting]| sighting);
        let is_at = |sighting: &Sighting, post: &Post| sighting.live_pod() == Some(&post.pod);
        // Outside the lock, so that attempts which start together share one look.
        let sighting = look()?;
        let mut known = self.post.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(post) = known.clone().filter(|post| is_at(&sighting, post)) {
            return Ok(post);
        }
        let sighting = look()?;
        let post = match known.take().filter(|post| is_at(&sighting, post)) {
            Some(post) => post,
            None if let Some(post) = self.found(&sighting, cancel)? => post,
            None => self.install(cancel).map_err(explained)?,
        };
        Ok(known.insert(post).clone())
    }

    pub(super) fn put(&self, post: &Post, path: &Path, content: &[u8]) -> Result<()> {
        let (path, digest) = (path.to_string_lossy(), Sha256::of(content));
        let command = ["exec", "--stdin", &post.pod, "--", "sh", "-c", PUT, &path, digest.as_str()];
        self.kubectl.feed(&command, content).map(drop)
    }

    /// One that an earlier driver had finished setting up.
    fn found(&self, relay: &Sighting, cancel: &Cancel) -> Result<Option<Post>> {
        let Some(pod) = relay.live_pod() else { return Ok(None) };
        // It succeeds without the file too, so that one out of reach is not taken for unfinished.
        let read = ["exec", pod, "--", "sh", "-c", r#"cat "$0/address" || :"#, HOME];
        let address = match self.persevere(pod, cancel, || self.kubectl.ask(&read)) {
            Err(Error::RelayLost) => return Ok(None),
            address => address?,
        };
        let uid = relay.job["metadata"]["uid"].as_str().unwrap_or_default().into();
        Ok((!address.is_empty()).then(|| Post { pod: pod.into(), uid, address }))
    }

    fn install(&self, cancel: &Cancel) -> Result<Post> {
        self.uninstall()?;
        self.confirm_no_other_way_out()?;
        let uid =
            self.kubectl.create(&[self.objects.relay()], "--output=jsonpath={.metadata.uid}")?;
        let around = self.objects.around_the_relay(&uid, &self.models);
        let address = self.kubectl.create(&around, "--output=jsonpath={.spec.clusterIP}")?;
        let mut post = Post { pod: String::new(), uid, address };
        let patience = cancel.until(Some(Instant::now() + START_PATIENCE));
        let started = self.follow(&self.objects.name("relay"), None, &patience, |relay| {
            relay.live_pod().map(|pod| post.pod = pod.into()).is_some()
        });
        if started.is_err() && patience.is_cancelled() && !cancel.is_cancelled() {
            return Err(Error::failed("its pod did not start in 15 minutes"));
        }
        started?;
        let payload = self.objects.payload;
        for path in payload.files.keys() {
            let content = files::read(&payload.folder().join(path))?;
            self.put(&post, &Path::new(HOME).join(path), &content)?;
        }
        self.put(&post, &spool::folder().join(".made"), b"")?;
        self.put(&post, &Path::new(HOME).join("ready"), b"")?;

        // Every pod tries the fence itself. This spares pulling hundreds of images to find that out.
        let probe = self.objects.name("probe");
        let object = self.objects.instance(&probe, self.objects.helper_image, &["probe"], &post);
        self.kubectl.create(&[object], "--output=name")?;
        let mut exit_code = None;
        let probed = self.follow(&probe, Some(&post), cancel, |sighting| {
            exit_code = sighting.exit_code();
            sighting.has_succeeded()
        });
        probed.map_err(|error| match exit_code {
            Some(NOT_ENFORCED_EXIT) => Error::engine(error, NOT_ENFORCED_HINT),
            _ => error,
        })?;
        self.put(&post, &Path::new(HOME).join("address"), post.address.as_bytes())?;
        Ok(post)
    }

    /// The fence goes last, once nothing is left inside it.
    pub(super) fn uninstall(&self) -> Result<()> {
        self.watch.confirm_in_reach()?;
        let selector = format!("--selector={}", self.objects.selector());
        let instances = format!("{selector},proofmark.dev/role=instance");
        self.kubectl.ask(&["delete", "jobs", &instances, "--wait=false"])?;
        // A pod on a lost node never goes.
        let _ = self.kubectl.ask(&["delete", "pods", &instances, "--timeout=30s"]);
        self.kubectl.ask(&["delete", "jobs,secrets,services,networkpolicies", &selector]).map(drop)
    }

    fn confirm_no_other_way_out(&self) -> Result<()> {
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

fn explained(error: Error) -> Error {
    match error {
        Error::Interrupted | Error::Engine { .. } => error,
        _ => Error::engine(
            format!("the relay cannot be set up: {error}"),
            "`kubectl get events` may say why. The namespace must allow root, and --helper-image must be at hand.",
        ),
    }
}
