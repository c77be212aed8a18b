//! Hands patches to a suite's official grader, and reads what it wrote. Nothing here grades.

mod batch;
mod installation;
mod prediction;
mod pro;
mod verified;
mod watch;

use proofmark_exec::Cancel;

use crate::attempt::{IMAGES, Images};
use crate::event::Events;
use crate::{Error, Event, GraderVersion, Outcome, Result, Run, Suite, docker, files};
pub(crate) use batch::Batch;
pub use installation::Grader;
use prediction::Prediction;

const VERSION: &str = "grading/grader.json";
const LOG: &str = "grader.log";

impl Grader {
    /// A run may begin without a grader, unless one was named.
    pub(crate) fn at_the_start(
        &self,
        suite: Suite,
        events: Events,
    ) -> Result<Option<GraderVersion>> {
        match self.version(suite) {
            Err(error) if self.python.is_none() && self.checkout.is_none() => {
                let hint = error.hint().unwrap_or_default();
                let message = format!("This run will not be publishable, since {error}. {hint}");
                events(Event::Warning { message });
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    fn version(&self, suite: Suite) -> Result<GraderVersion> {
        match suite {
            Suite::SweVerified => verified::version(self),
            Suite::SwePro => pro::version(self),
        }
    }

    /// Grades each patch that has no official report yet.
    pub fn grade(&self, run: &Run, jobs: usize, cancel: &Cancel, events: Events) -> Result<()> {
        let _lock = run.lock()?;
        let version = self.version(run.plan.suite)?;
        if let Some(begun) =
            run.plan.grader.clone().or(run.graded_by()?).filter(|it| *it != version)
        {
            let problem = format!("the run's grader is {begun}, and this one is {version}");
            return Err(Error::usage(problem, "Use the one that the run began with."));
        }
        docker::confirm_running()?;
        files::write_json(&run.folder.join(VERSION), &version)?;
        for batch in Batch::both(run)? {
            let predictions = batch.predictions()?;
            if predictions.is_empty() {
                continue;
            }
            predictions.iter().try_for_each(|it| warn_of_another_image(run, it, events))?;
            let (mut command, watch) = match run.plan.suite {
                Suite::SweVerified => verified::command(self, run, &batch.folder, jobs),
                Suite::SwePro => pro::command(self, &batch.folder, jobs),
            }?;
            let (log, rejected) = (batch.folder.join(LOG), batch.outcome == Outcome::GateRejected);
            let (patches, shown) = (predictions.len(), log.display().to_string());
            events(Event::GradingStarted { patches, rejected, log: shown });
            batch.submit(&predictions, || watch.run(&mut command, &log, cancel))?;
        }
        Ok(())
    }
}

/// The grader goes by an image's name, which may have moved.
fn warn_of_another_image(run: &Run, prediction: &Prediction, events: Events) -> Result<()> {
    let Some((attempt, _)) = run.attempts(&prediction.id).standing()? else { return Ok(()) };
    let images: Images = files::read_json(&attempt.file(IMAGES))?;
    if docker::has_another(&images) {
        let message =
            format!("{} is no longer the image that {} ran in.", images.name, prediction.id);
        events(Event::Warning { message });
    }
    Ok(())
}

impl Run {
    pub(crate) fn graded_by(&self) -> Result<Option<GraderVersion>> {
        files::read_json_if_there(&self.folder.join(VERSION))
    }
}
