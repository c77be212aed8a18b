//! Passes patches to a suite's official grader and reads its reports. Proofmark never grades a
//! patch itself.

mod batch;
mod installation;
mod prediction;
mod pro;
mod supervisor;
mod verified;

use proofmark_exec::Cancel;

use crate::attempt::{IMAGES, ImageIds};
use crate::event::EventSink;
use crate::{
    BenchEvent, BenchRun, BenchSuite, Error, GraderVersion, InstanceOutcome, Result, docker, files,
};
pub(crate) use batch::GradingBatch;
pub use installation::Grader;
use prediction::Prediction;

const VERSION: &str = "grading/grader.json";
const LOG: &str = "grader.log";

impl Grader {
    /// The grader's version, to be recorded in a new run's plan. A missing grader gives only a
    /// warning, unless the user named one.
    pub(crate) fn version_for_new_run(
        &self,
        suite: BenchSuite,
        events: EventSink,
    ) -> Result<Option<GraderVersion>> {
        match self.version(suite) {
            Err(error) if self.python.is_none() && self.checkout.is_none() => {
                let hint = error.hint().unwrap_or_default();
                let message = format!("This run will not be publishable, since {error}. {hint}");
                events(BenchEvent::Warning { message });
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    fn version(&self, suite: BenchSuite) -> Result<GraderVersion> {
        match suite {
            BenchSuite::SweVerified => verified::version(self),
            BenchSuite::SwePro => pro::version(self),
        }
    }

    /// Grades each patch that has no official report yet.
    pub fn grade(
        &self,
        run: &BenchRun,
        jobs: usize,
        cancel: &Cancel,
        events: EventSink,
    ) -> Result<()> {
        let _lock = run.lock()?;
        let version = self.version(run.plan.suite)?;
        if let Some(begun) =
            run.plan.grader.clone().or(run.graded_by()?).filter(|it| *it != version)
        {
            let problem = format!("the run's grader is {begun}, and this one is {version}");
            return Err(Error::usage(problem, "Use the one that the run began with."));
        }
        tracing::debug!(grader = %version, "grading");
        docker::check_running()?;
        files::write_json(&run.folder.join(VERSION), &version)?;
        for batch in GradingBatch::both(run)? {
            let predictions = batch.predictions()?;
            if predictions.is_empty() {
                continue;
            }
            predictions.iter().try_for_each(|it| warn_of_another_image(run, it, events))?;
            let (mut command, supervisor) = match run.plan.suite {
                BenchSuite::SweVerified => verified::command(self, run, &batch.folder, jobs),
                BenchSuite::SwePro => pro::command(self, &batch.folder, jobs),
            }?;
            let (log, rejected) =
                (batch.folder.join(LOG), batch.outcome == InstanceOutcome::GateRejected);
            let (patches, shown) = (predictions.len(), log.display().to_string());
            events(BenchEvent::GradingStarted { patches, rejected, log: shown });
            batch.submit(&predictions, || supervisor.run(&mut command, &log, cancel))?;
        }
        Ok(())
    }
}

/// Warns if an image's name now refers to a different image than the attempt ran in, since the
/// grader finds images by name.
fn warn_of_another_image(run: &BenchRun, prediction: &Prediction, events: EventSink) -> Result<()> {
    let Some((attempt, _)) = run.attempts(&prediction.id).last_finished()? else { return Ok(()) };
    let images: ImageIds = files::read_json(&attempt.file(IMAGES))?;
    if docker::name_has_moved(&images) {
        let message =
            format!("{} is no longer the image that {} ran in.", images.name, prediction.id);
        events(BenchEvent::Warning { message });
    }
    Ok(())
}

impl BenchRun {
    pub(crate) fn graded_by(&self) -> Result<Option<GraderVersion>> {
        files::read_json_if_there(&self.folder.join(VERSION))
    }
}
