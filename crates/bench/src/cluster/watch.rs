//! Polls the status of all of a run's Jobs and pods with one `kubectl` call, which all attempts
//! share.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;

use super::kubectl::Kubectl;
use super::pod_status::PodStatus;
use crate::{Error, Result};

const PAUSE: Duration = Duration::from_secs(1);
/// How long the listing may keep failing before the run stops. The control plane may just be
/// restarting.
const TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// Caches the latest listing of a run's Jobs, and remembers if the cluster has become unreachable.
pub struct JobWatcher {
    selector: String,
    latest: Mutex<JobListing>,
    /// Set to the last error once the cluster counts as unreachable.
    lost: OnceLock<String>,
}

struct JobListing {
    asked: Option<Instant>,
    /// The earliest time for the next listing. The slower a listing is, the longer the pause after
    /// it.
    next: Instant,
    by_job: HashMap<String, PodStatus>,
}

impl JobWatcher {
    pub fn new(selector: String) -> Self {
        let listing = JobListing { asked: None, next: Instant::now(), by_job: HashMap::new() };
        Self { selector, latest: listing.into(), lost: OnceLock::new() }
    }

    /// Returns the status of each of `jobs` from a listing that started after this call, so that
    /// the caller sees the effects of its own earlier commands.
    pub fn statuses<const N: usize>(
        &self,
        kubectl: &Kubectl,
        jobs: [&str; N],
        cancel: &Cancel,
    ) -> Result<[PodStatus; N]> {
        let called = Instant::now();
        let mut listing = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        while listing.asked.is_none_or(|asked| asked < called) {
            self.check_reachable()?;
            if cancel.is_cancelled() {
                return Err(Error::Interrupted);
            }
            let asked = Instant::now();
            if asked < listing.next {
                thread::sleep(PAUSE / 10);
                continue;
            }
            match self.list(kubectl) {
                Ok(mut by_job) => {
                    for (job, status) in by_job.iter_mut().filter(|(_, it)| it.is_node_silent()) {
                        status.silent_since =
                            listing.by_job.get(job).and_then(|it| it.silent_since).or(Some(asked));
                    }
                    (listing.asked, listing.by_job) = (Some(asked), by_job);
                }
                Err(error) if listing.asked.is_none_or(|it| it.elapsed() > TIMEOUT) => {
                    self.give_up(&error);
                }
                Err(_) => {}
            }
            listing.next = Instant::now() + PAUSE.max(4 * asked.elapsed());
        }
        Ok(jobs.map(|job| listing.by_job.get(job).cloned().unwrap_or_default()))
    }

    pub fn give_up(&self, why: &Error) {
        self.lost.get_or_init(|| why.to_string());
    }

    pub fn check_reachable(&self) -> Result<()> {
        let hint = "Check that `kubectl get jobs` works. The same command then goes on from here.";
        self.lost.get().map_or(Ok(()), |why| Err(Error::engine(why, hint)))
    }

    fn list(&self, kubectl: &Kubectl) -> Result<HashMap<String, PodStatus>> {
        let mut by_job = HashMap::<String, PodStatus>::new();
        for mut object in kubectl.list("jobs,pods", &self.selector)? {
            object["spec"].take();
            let (is_job, metadata) = (object["kind"] == "Job", &object["metadata"]);
            let name = if is_job { &metadata["name"] } else { &metadata["labels"]["job-name"] };
            let status = by_job.entry(name.as_str().unwrap_or_default().into()).or_default();
            // Jobs are listed first. An earlier Job of the same name may have left a pod.
            if is_job {
                status.job = object;
            } else if metadata["ownerReferences"][0]["uid"] == status.job["metadata"]["uid"] {
                status.pod = object;
            }
        }
        Ok(by_job)
    }
}
