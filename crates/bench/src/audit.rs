//! The checks that `bench validate` makes beyond file hashes: that a run's records agree with each
//! other, and that its score can be published.

use crate::attempt::{self, AttemptFolder, AttemptResult, ImageIds, StartRecord};
use crate::classify::classify;
use crate::cluster::NetworkCheck;
use crate::grader::GradingBatch;
use crate::spec::AttemptSpec;
use crate::{
    BenchPlan, BenchReport, BenchRun, Engine, Error, InstanceOutcome, InstanceSelection, Result,
    files,
};

fn require(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failed(problem)) }
}

/// Fails at the first record of the run that contradicts the others.
pub fn check_consistent(run: &BenchRun) -> Result<()> {
    let plan = &run.plan;
    require(
        run.dataset.sha256() == plan.dataset.sha256,
        "the dataset is not the one that the run began with",
    )?;
    require(
        run.dataset.select(&plan.selection)? == plan.instances,
        "the instances are not those of the selection",
    )?;
    for id in &plan.instances {
        let attempts = run.attempts(id).all();
        for (number, attempt) in (1..).zip(&attempts) {
            check_attempt(run, id, attempt, number == attempts.len())
                .map_err(|error| Error::failed(format!("{id}, attempt {number}: {error}")))?;
        }
    }
    for batch in GradingBatch::both(run)? {
        let predictions = batch.predictions()?;
        for (path, content) in batch.inputs(&predictions).iter().filter(|_| !predictions.is_empty())
        {
            let is_given = files::read(path)? == content.as_bytes();
            require(is_given, "the grader was given other patches or tests than the run's")?;
        }
    }
    Ok(())
}

fn check_attempt(run: &BenchRun, id: &str, attempt: &AttemptFolder, is_last: bool) -> Result<()> {
    let Some(stored) = attempt.result()? else {
        return require(classify(attempt, run.plan.arm.kind).is_err(), "its result was removed");
    };
    // The `detail` text is not compared, because a later release may word it differently.
    let derived =
        AttemptResult { detail: stored.detail.clone(), ..classify(attempt, run.plan.arm.kind)? };
    require(derived == stored, "its result does not follow from its files")?;
    if stored.outcome == InstanceOutcome::InfrastructureError {
        return Ok(());
    }
    require(is_last, "it had a result, and was run again")?;
    let spec: AttemptSpec = files::read_json(&attempt.file(attempt::SPEC))?;
    require(spec == run.spec(id)?, "it was given another task or config than the run's")?;
    let images: ImageIds = files::read_json(&attempt.file(attempt::IMAGES))?;
    require(
        images.name == run.dataset.image_of(id)?,
        "it ran in another image than the dataset's",
    )?;
    let StartRecord { versions, routes, .. } =
        files::read_json(&attempt.file(attempt::START_RECORD))?;
    let is_isolated = match run.plan.engine {
        Engine::Docker => routes.iter().all(|it| it == "lo"),
        Engine::Kubernetes => {
            files::read_json::<NetworkCheck>(&attempt.file(attempt::NETWORK_CHECK)).is_ok()
        }
    };
    require(is_isolated, "its container had a route out")?;
    let solver = format!("proofmark {}", run.plan.solver.source.version);
    require(
        versions.get("proofmark") == Some(&solver),
        "its container had another release of the solver",
    )
}

/// Lists the reasons why somebody else could not repeat this run, even though its records are
/// consistent. Any such reason makes the score unpublishable.
pub fn objections(run: &BenchRun, report: &BenchReport) -> Result<Vec<String>> {
    let BenchPlan { solver, harness, grader, replay_of, selection, .. } = &run.plan;
    let graded_by = run.graded_by()?;
    let has = |outcome| report.outcomes.contains_key(&outcome);
    let is_ungraded = has(InstanceOutcome::GraderError)
        && !has(InstanceOutcome::Resolved)
        && !has(InstanceOutcome::Unresolved);
    let objections = [
        (solver.source.modified, "the solver was built from uncommitted changes"),
        (harness.source.modified, "the harness was built from uncommitted changes"),
        (grader.is_none(), "no grader was recorded when the run began"),
        (grader.as_ref().is_some_and(|it| it.modified), "the grader's files were modified"),
        (
            grader.is_some() && graded_by.is_some() && *grader != graded_by,
            "another grader graded it than it began with",
        ),
        (replay_of.is_some(), "it is a replay, in which no model was asked"),
        (matches!(selection, InstanceSelection::Named(_)), "its instances were picked by name"),
        (is_ungraded, "the grader ruled on none of its patches"),
    ];
    Ok(objections.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into()).collect())
}
