//! Runs a run's instances, several at once, and stores each as it ends.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use proofmark_exec::Cancel;
use proofmark_model::Upstream;

use crate::attempt::{self, Attempt, Conclusion};
use crate::cluster::Cluster;
use crate::conclude::conclude;
use crate::docker::Docker;
use crate::engine::{Assignment, Runner};
use crate::event::Events;
use crate::payload::{Binary, Payload};
use crate::relay::Relay;
use crate::{Error, Event, Kubernetes, Outcome, Result, Run, files};

/// So many infrastructure errors in a row mean that the next instance would fare no better.
const HOPELESS: usize = 10;

#[derive(Clone, Copy)]
pub struct Pace {
    pub jobs: usize,
    pub retry: bool,
}

/// What a run needs and does not store.
pub struct Supplies {
    /// For each image, the harness first.
    pub binaries: Vec<Binary>,
    pub upstreams: Vec<Upstream>,
    pub replayed: Option<Run>,
    /// None for Docker.
    pub cluster: Option<Kubernetes>,
}

pub struct Driver<'a> {
    run: &'a Run,
    replayed: Option<Run>,
    runner: &'a dyn Runner,
    cancel: Cancel,
    events: Events<'a>,
    done: AtomicUsize,
    errors_in_a_row: AtomicUsize,
}

impl Driver<'_> {
    pub fn drive(
        run: &Run,
        Supplies { binaries, upstreams, replayed, cluster }: Supplies,
        pace: Pace,
        cancel: &Cancel,
        events: Events,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        for id in &run.plan.instances {
            match outcome_so_far(run, id)? {
                None => waiting.push(id),
                Some(Outcome::InfrastructureError) if pace.retry => waiting.push(id),
                Some(_) => {}
            }
        }
        let images = waiting.iter().map(|id| run.dataset.image_of(id)).collect::<Result<_>>()?;
        let selected = run.plan.instances.len();
        let done = selected - waiting.len();
        events(Event::BenchStarted { run: run.plan.run.to_string(), selected, done });
        let payload = Payload::new(&binaries)?;
        let runner: &dyn Runner = match &cluster {
            Some(place) => &Cluster::new(place, run, &payload, &upstreams, events)?,
            None => {
                let relay = Relay::start(upstreams, run.plan.limits.clone())?;
                &Docker::new(&run.plan, &payload, images, relay)
            }
        };
        let (done, errors_in_a_row) = (done.into(), 0.into());
        let driver = Driver {
            run,
            replayed,
            runner,
            cancel: cancel.until(None),
            events,
            done,
            errors_in_a_row,
        };
        let prepared = if waiting.is_empty() { Ok(()) } else { runner.prepare(cancel) };
        // Those that are running already take their places first.
        waiting.sort_by_key(|id| driver.under_way(id).is_none());
        let worked = prepared.and_then(|()| driver.work_through(&waiting, pace.jobs));
        let cleared = runner.clear();
        if cancel.is_cancelled() { Err(Error::Interrupted) } else { worked.and(cleared) }
    }

    fn under_way(&self, id: &str) -> Option<Attempt> {
        let last = self.run.attempts(id).all().pop()?;
        (!last.file(attempt::RESULT).exists() && self.runner.has_under_way(id, &last))
            .then_some(last)
    }

    fn work_through(&self, waiting: &[&String], jobs: usize) -> Result<()> {
        let next = AtomicUsize::new(0);
        let work = || {
            while !self.cancel.is_cancelled()
                && let Some(id) = waiting.get(next.fetch_add(1, Ordering::SeqCst))
            {
                if self.errors_in_a_row.load(Ordering::SeqCst) >= HOPELESS {
                    let problem =
                        format!("{HOPELESS} instances in a row met an infrastructure error");
                    return Err(
                        Error::failed(problem).with_hint("Mend its cause, and add --retry.")
                    );
                }
                match self.attempt(id) {
                    Ok(()) | Err(Error::Interrupted) => {}
                    // What cannot be stored is not worth paying for.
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
        (self.events)(Event::InstanceStarted { instance: id.into() });
        let attempt = self.under_way(id).map_or_else(|| self.run.attempts(id).begin(), Ok)?;
        let concluded = || conclude(&attempt, self.run.plan.arm.kind);
        let conclusion = match self.attend(id, &attempt).and_then(|()| concluded()) {
            Ok(conclusion) => conclusion,
            Err(_) if self.cancel.is_cancelled() => return Err(Error::Interrupted),
            Err(error @ Error::Engine { .. }) => return Err(error),
            Err(fault) => {
                files::write(&attempt.file(attempt::FAULT), fault.to_string())?;
                concluded()?
            }
        };
        files::write_json(&attempt.file(attempt::RESULT), &conclusion)?;

        let Conclusion { outcome, detail, usage, .. } = conclusion;
        match outcome {
            Outcome::InfrastructureError => _ = self.errors_in_a_row.fetch_add(1, Ordering::SeqCst),
            _ => self.errors_in_a_row.store(0, Ordering::SeqCst),
        }
        let (done, selected) =
            (self.done.fetch_add(1, Ordering::SeqCst) + 1, self.run.plan.instances.len());
        (self.events)(Event::InstanceEnded {
            instance: id.into(),
            outcome,
            detail,
            usage,
            done,
            selected,
        });
        Ok(())
    }

    fn attend(&self, id: &str, attempt: &Attempt) -> Result<()> {
        let (order, image) = (self.run.order(id)?, self.run.dataset.image_of(id)?);
        files::write_json(&attempt.file(attempt::ORDER), &order)?;
        let earlier = self.replayed.as_ref().map(|run| {
            let standing =
                run.attempts(id).standing()?.ok_or(Error::failed("it has no tape to replay"));
            standing.map(|(attempt, _)| attempt.file(attempt::TAPE))
        });
        let assignment = Assignment { id, attempt, order, image, earlier: earlier.transpose()? };
        self.runner.attend(assignment, &self.cancel)
    }
}

/// An attempt whose container said all that it had to say stands, though no result was written.
fn outcome_so_far(run: &Run, id: &str) -> Result<Option<Outcome>> {
    let Some(last) = run.attempts(id).all().pop() else { return Ok(None) };
    if !last.file(attempt::RESULT).exists()
        && let Ok(conclusion) = conclude(&last, run.plan.arm.kind)
    {
        files::write_json(&last.file(attempt::RESULT), &conclusion)?;
    }
    Ok(last.conclusion()?.map(|conclusion| conclusion.outcome))
}
