//! Runs the instances of a benchmark run in parallel, and stores each result as soon as it is
//! known.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use proofmark_exec::Cancel;
use proofmark_model::Upstream;

use crate::attempt::{self, AttemptFolder, AttemptResult};
use crate::classify::classify;
use crate::cluster::Cluster;
use crate::docker::Docker;
use crate::engine::{AttemptJob, ContainerEngine};
use crate::event::EventSink;
use crate::payload::{Binary, InstallFiles};
use crate::relay::Relay;
use crate::{BenchEvent, BenchRun, Error, InstanceOutcome, KubernetesOptions, Result, files};

/// After this many infrastructure errors in a row the run stops, since the next instance would most
/// likely fail too.
const MAX_CONSECUTIVE_ERRORS: usize = 10;

/// How many instances run at once, and whether those with an infrastructure error are run again.
#[derive(Clone, Copy)]
pub struct DriverOptions {
    pub jobs: usize,
    pub retry: bool,
}

/// The inputs of a run that are not stored in its folder, such as programs and API keys.
pub struct RunInputs {
    /// The programs that go into each image. The first is the harness.
    pub binaries: Vec<Binary>,
    pub upstreams: Vec<Upstream>,
    pub replayed: Option<BenchRun>,
    /// The cluster to run on, or `None` for Docker.
    pub cluster: Option<KubernetesOptions>,
}

/// The state that the worker threads of one run share.
pub struct Driver<'a> {
    run: &'a BenchRun,
    replayed: Option<BenchRun>,
    engine: &'a dyn ContainerEngine,
    cancel: Cancel,
    events: EventSink<'a>,
    done: AtomicUsize,
    errors_in_a_row: AtomicUsize,
}

impl Driver<'_> {
    pub fn drive(
        run: &BenchRun,
        RunInputs { binaries, upstreams, replayed, cluster }: RunInputs,
        options: DriverOptions,
        cancel: &Cancel,
        events: EventSink,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        for id in &run.plan.instances {
            match outcome_so_far(run, id)? {
                None => waiting.push(id),
                Some(InstanceOutcome::InfrastructureError) if options.retry => waiting.push(id),
                Some(_) => {}
            }
        }
        let images = waiting.iter().map(|id| run.dataset.image_of(id)).collect::<Result<_>>()?;
        let selected = run.plan.instances.len();
        let done = selected - waiting.len();
        tracing::debug!(run = %run.plan.run, engine = ?run.plan.engine, selected, done, "run starts");
        events(BenchEvent::BenchStarted { run: run.plan.run.to_string(), selected, done });
        let payload = InstallFiles::new(&binaries)?;
        let engine: &dyn ContainerEngine = match &cluster {
            Some(target) => &Cluster::new(target, run, &payload, &upstreams, events)?,
            None => {
                let relay = Relay::start(upstreams, run.plan.limits.clone())?;
                &Docker::new(&run.plan, &payload, images, relay)
            }
        };
        let (done, errors_in_a_row) = (done.into(), 0.into());
        let driver = Driver {
            run,
            replayed,
            engine,
            cancel: cancel.until(None),
            events,
            done,
            errors_in_a_row,
        };
        let prepared = if waiting.is_empty() { Ok(()) } else { engine.prepare(cancel) };
        // Attempts that are still running on a cluster go first, so that they count against `jobs`.
        waiting.sort_by_key(|id| driver.running_attempt(id).is_none());
        let worked = prepared.and_then(|()| driver.run_all(&waiting, options.jobs));
        let cleared = engine.clear();
        if cancel.is_cancelled() { Err(Error::Interrupted) } else { worked.and(cleared) }
    }

    fn running_attempt(&self, id: &str) -> Option<AttemptFolder> {
        let last = self.run.attempts(id).all().pop()?;
        (!last.file(attempt::RESULT).exists() && self.engine.is_still_running(id, &last))
            .then_some(last)
    }

    fn run_all(&self, waiting: &[&String], jobs: usize) -> Result<()> {
        let next = AtomicUsize::new(0);
        let work = || {
            while !self.cancel.is_cancelled()
                && let Some(id) = waiting.get(next.fetch_add(1, Ordering::SeqCst))
            {
                if self.errors_in_a_row.load(Ordering::SeqCst) >= MAX_CONSECUTIVE_ERRORS {
                    let problem = format!(
                        "{MAX_CONSECUTIVE_ERRORS} instances in a row met an infrastructure error"
                    );
                    return Err(
                        Error::failed(problem).with_hint("Mend its cause, and add --retry.")
                    );
                }
                match self.attempt(id) {
                    Ok(()) | Err(Error::Interrupted) => {}
                    // Stop all workers: with a broken engine or disk, further attempts would cost
                    // money and give no result.
                    Err(error) => {
                        self.cancel.cancel();
                        return Err(error);
                    }
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs.min(waiting.len())).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
        })
    }

    fn attempt(&self, id: &str) -> Result<()> {
        (self.events)(BenchEvent::InstanceStarted { instance: id.into() });
        let attempt = self.running_attempt(id).map_or_else(|| self.run.attempts(id).begin(), Ok)?;
        let classified = || classify(&attempt, self.run.plan.arm.kind);
        let result = match self.run_attempt(id, &attempt).and_then(|()| classified()) {
            Ok(result) => result,
            Err(_) if self.cancel.is_cancelled() => return Err(Error::Interrupted),
            Err(error @ Error::Engine { .. }) => return Err(error),
            Err(fault) => {
                files::write(&attempt.file(attempt::FAULT), fault.to_string())?;
                classified()?
            }
        };
        files::write_json(&attempt.file(attempt::RESULT), &result)?;
        tracing::debug!(id, outcome = %result.outcome, folder = ?attempt.0, "attempt ended");

        let AttemptResult { outcome, detail, usage, .. } = result;
        match outcome {
            InstanceOutcome::InfrastructureError => {
                _ = self.errors_in_a_row.fetch_add(1, Ordering::SeqCst)
            }
            _ => self.errors_in_a_row.store(0, Ordering::SeqCst),
        }
        let (done, selected) =
            (self.done.fetch_add(1, Ordering::SeqCst) + 1, self.run.plan.instances.len());
        (self.events)(BenchEvent::InstanceEnded {
            instance: id.into(),
            outcome,
            detail,
            usage,
            done,
            selected,
        });
        Ok(())
    }

    fn run_attempt(&self, id: &str, attempt: &AttemptFolder) -> Result<()> {
        let (spec, image) = (self.run.spec(id)?, self.run.dataset.image_of(id)?);
        files::write_json(&attempt.file(attempt::SPEC), &spec)?;
        let replay_tape = self.replayed.as_ref().map(|run| {
            let last_finished =
                run.attempts(id).last_finished()?.ok_or(Error::failed("it has no tape to replay"));
            last_finished.map(|(attempt, _)| attempt.file(attempt::TAPE))
        });
        let job = AttemptJob { id, attempt, spec, image, replay_tape: replay_tape.transpose()? };
        self.engine.run_attempt(job, &self.cancel)
    }
}

/// The outcome of an instance's last attempt, if it finished. If the driver was killed after the
/// container had sent all its files, the missing result is written now.
fn outcome_so_far(run: &BenchRun, id: &str) -> Result<Option<InstanceOutcome>> {
    let Some(last) = run.attempts(id).all().pop() else { return Ok(None) };
    if !last.file(attempt::RESULT).exists()
        && let Ok(result) = classify(&last, run.plan.arm.kind)
    {
        files::write_json(&last.file(attempt::RESULT), &result)?;
    }
    Ok(last.result()?.map(|result| result.outcome))
}
