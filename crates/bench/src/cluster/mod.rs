//! Attempts as Kubernetes Jobs. They talk only to the relay's pod, which keeps what they send
//! until the driver collects it. So they go on while the driver is away.

mod fence;
mod installation;
mod kubectl;
mod objects;
mod place;
mod relay_pod;
mod sighting;
mod spool;
mod watch;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;
use proofmark_model::Upstream;
use proofmark_repo::Sha256;

use crate::attempt::{self, Attempt, Images};
use crate::container::ATTEND_ARGUMENT;
use crate::engine::{Assignment, Runner};
use crate::error::At;
use crate::event::Events;
use crate::payload::Payload;
use crate::{Error, Event, Result, Run, files, transfer};
pub(crate) use fence::Fence;
use kubectl::Kubectl;
use objects::{Objects, Post};
pub use place::Kubernetes;
use place::{PLACE, Place};
use relay_pod::Models;
pub(crate) use relay_pod::serve as serve_as_relay;
use sighting::Sighting;
pub(crate) use spool::Slot;
use spool::{BOOKING, Booking, SHORTFALL};
use watch::Watch;

/// Longer than a cluster takes to give up a silent node.
const RELAY_PATIENCE: Duration = Duration::from_secs(10 * 60);
const TRIES_ONCE_INTERRUPTED: usize = 3;

pub(crate) struct Cluster<'a> {
    kubectl: Kubectl,
    place_file: PathBuf,
    objects: Objects<'a>,
    watch: Watch,
    /// The Secret's content.
    models: String,
    post: Mutex<Option<Post>>,
    /// The attempts that an earlier driver left with the relay.
    left: OnceLock<HashSet<String>>,
    events: Events<'a>,
    has_warned: Once,
}

impl<'a> Cluster<'a> {
    pub fn new(
        asked: &'a Kubernetes,
        Run { plan, folder, .. }: &'a Run,
        payload: &'a Payload,
        upstreams: &[Upstream],
        events: Events<'a>,
    ) -> Result<Self> {
        let (place, place_file) = (Place::of(folder, asked)?, folder.join(PLACE));
        files::write_json(&place_file, &place)?;
        let objects = Objects { plan, payload, helper_image: &asked.helper_image };
        let recipes = upstreams.iter().map(|it| it.recipe().clone()).collect();
        Ok(Self {
            kubectl: place.kubectl(),
            place_file,
            watch: Watch::new(objects.selector()),
            models: files::json_line(&Models { recipes, limits: plan.limits.clone() }),
            post: Mutex::default(),
            left: OnceLock::new(),
            has_warned: Once::new(),
            objects,
            events,
        })
    }

    /// What can be told before a run is stored.
    pub fn confirm_usable(folder: &Path, asked: &Kubernetes, upstreams: &[Upstream]) -> Result<()> {
        if let Some(local) = upstreams.iter().find(|it| it.is_on_loopback()) {
            let problem = format!("the relay's pod cannot reach {}", local.address());
            return Err(Error::usage(problem, "Give an address that the cluster can reach."));
        }
        let asked = Place::of(folder, asked)?.kubectl().ask(&[
            "get",
            "jobs",
            "--selector=proofmark.dev/none",
        ]);
        let hint = "Install kubectl, and check that `kubectl get jobs` works for you.";
        asked.map(drop).map_err(|error| error.with_hint(hint))
    }

    /// An instance's id may hold what a name may not.
    fn job_of(&self, id: &str, attempt: &Attempt) -> String {
        let number = attempt.0.file_name().unwrap_or_default().to_string_lossy();
        self.objects.name(&format!("{:.12}-{number}", Sha256::of(id).as_str()))
    }

    fn launch(
        &self,
        job: &str,
        Assignment { order, image, earlier, .. }: Assignment,
        post: &Post,
        cancel: &Cancel,
    ) -> Result<()> {
        let mut random = [0; 32];
        File::open("/dev/urandom")
            .and_then(|mut it| it.read_exact(&mut random))
            .at("/dev/urandom")?;
        let ticket = Sha256::of(random).to_string();
        let earlier = earlier.map(|tape| fs::read_to_string(&tape).at(tape)).transpose()?;
        let booking = files::json_line(&Booking { ticket: ticket.clone(), order, earlier });
        let path = spool::folder().join(job).join(BOOKING);
        self.persevere(&post.pod, cancel, || self.put(post, &path, booking.as_bytes()))?;
        let object = [self.objects.instance(job, image, &["pod", job, &ticket], post)];
        self.persevere(&post.pod, cancel, || match self.kubectl.create(&object, "--output=name") {
            // Only the answer was lost.
            Err(error) if error.to_string().contains("(AlreadyExists)") => Ok(()),
            created => created.map(drop),
        })
    }

    /// Tries for as long as the relay's pod lives. A cluster that stays out of reach is given up
    /// as it is, since it holds work that was paid for.
    fn persevere<T>(&self, pod: &str, cancel: &Cancel, act: impl Fn() -> Result<T>) -> Result<T> {
        let (relay_job, began) = (self.objects.name("relay"), Instant::now());
        let mut tries = 0;
        loop {
            let error = match act() {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            tries += 1;
            if cancel.is_cancelled() && tries >= TRIES_ONCE_INTERRUPTED {
                return Err(error);
            }
            let [relay] = self.watch.look(&self.kubectl, [&relay_job], &Cancel::default())?;
            if relay.live_pod() != Some(pod) {
                return Err(Error::RelayLost);
            }
            if began.elapsed() > RELAY_PATIENCE {
                self.watch.give_up(&error);
            } else if tries == TRIES_ONCE_INTERRUPTED {
                (self.events)(Event::Warning { message: format!("Still trying: {error}") });
            }
        }
    }

    /// Shows each sighting of a Job to `is_enough`, until it says so. The error is why the Job ended first.
    fn follow(
        &self,
        job: &str,
        relay: Option<&Post>,
        cancel: &Cancel,
        mut is_enough: impl FnMut(&Sighting) -> bool,
    ) -> Result<()> {
        let (relay_job, mut unstuck) = (self.objects.name("relay"), Instant::now());
        loop {
            let [sighting, of_relay] = self.watch.look(&self.kubectl, [job, &relay_job], cancel)?;
            if is_enough(&sighting) {
                return Ok(());
            }
            if relay.is_some_and(|post| of_relay.live_pod() != Some(&post.pod)) {
                return Err(Error::RelayLost);
            }
            unstuck = if sighting.is_stuck() { unstuck } else { Instant::now() };
            if let Some(why) = sighting.ending(unstuck.elapsed()) {
                return Err(Error::failed(why));
            }
            if let Some(why) = sighting.unschedulable() {
                let message = format!("A pod waits for a node: {why}");
                self.has_warned.call_once(|| (self.events)(Event::Warning { message }));
            }
        }
    }

    /// Moves the relay's record into the attempt's folder, and returns what it lacks, if anything.
    fn collect(
        &self,
        job: &str,
        attempt: &Attempt,
        post: &Post,
        cancel: &Cancel,
    ) -> Result<Option<String>> {
        let (incoming, harness) = (attempt.file("incoming"), &self.objects.payload.harness);
        let command = ["exec", &post.pod, "--", harness, ATTEND_ARGUMENT, "hand-over", job];
        let is_expected =
            |file: &str| [attempt::TAPE, SHORTFALL].contains(&file) || transfer::is_expected(file);
        let record = self.persevere(&post.pod, cancel, || self.kubectl.download(&command))?;
        let fetched = match transfer::receive_only(record, &incoming, is_expected) {
            Ok(false) => Err(Error::failed("the relay's record broke off")),
            received => received.map(drop),
        };
        let stored = fetched.and_then(|()| store(&incoming, attempt));
        let _ = fs::remove_dir_all(&incoming);
        stored
    }
}

impl Runner for Cluster<'_> {
    fn prepare(&self, cancel: &Cancel) -> Result<()> {
        let post = self.relay(cancel)?;
        let spool = spool::folder();
        let list = ["exec", &post.pod, "--", "ls", &spool.to_string_lossy()];
        let listed = self.persevere(&post.pod, cancel, || self.kubectl.ask(&list))?;
        self.left.get_or_init(|| listed.lines().map(Into::into).collect());
        Ok(())
    }

    fn has_under_way(&self, id: &str, attempt: &Attempt) -> bool {
        self.left.get().is_some_and(|left| left.contains(&self.job_of(id, attempt)))
    }

    fn attend(&self, assignment: Assignment, cancel: &Cancel) -> Result<()> {
        let Assignment { id, attempt, image, .. } = assignment;
        let (job, post) = (self.job_of(id, attempt), self.relay(cancel)?);
        // The audit needs this file, even if the pod is gone before it is seen.
        let unseen = Images { name: image.into(), ..Images::default() };
        if !self.has_under_way(id, attempt) {
            files::write_json(&attempt.file(attempt::IMAGES), &unseen)?;
            self.launch(&job, assignment, &post, cancel)?;
        }
        let mut images = None;
        let ended = self.follow(&job, Some(&post), cancel, |sighting| {
            images = sighting.images(image).or(images.take());
            sighting.has_succeeded()
        });
        self.watch.confirm_in_reach()?;
        if matches!(ended, Err(Error::RelayLost)) {
            // Its record went with it.
            return ended;
        }
        images.iter().try_for_each(|it| files::write_json(&attempt.file(attempt::IMAGES), it))?;
        let collected = self.collect(&job, attempt, &post, cancel);
        self.watch.confirm_in_reach()?;
        // What these leave, `clear` takes.
        let _ = self.kubectl.ask(&["delete", "job", &job, "--wait=false"]);
        let _ = self.kubectl.ask(&[
            "exec",
            &post.pod,
            "--",
            "rm",
            "-r",
            &spool::folder().join(&job).to_string_lossy(),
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
        fs::remove_file(&self.place_file).at(&self.place_file)
    }
}

/// The ending goes last, since a resumed driver takes an attempt that has one for whole.
fn store(incoming: &Path, attempt: &Attempt) -> Result<Option<String>> {
    let shortfall = fs::read_to_string(incoming.join(SHORTFALL)).ok();
    let mut paths = files::under(incoming)?;
    paths.retain(|path| {
        path != Path::new(SHORTFALL) && (shortfall.is_none() || path != Path::new(attempt::ENDING))
    });
    paths.sort_by_key(|path| path == Path::new(attempt::ENDING));
    for path in paths {
        files::make_parent(&attempt.file(&path))?;
        fs::rename(incoming.join(&path), attempt.file(&path)).at(path)?;
    }
    Ok(shortfall)
}
