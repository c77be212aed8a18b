//! What a sceptic would check in a run beyond its hashes.

use crate::attempt::{self, Attempt, Conclusion, Images, Setting};
use crate::cluster::Fence;
use crate::conclude::conclude;
use crate::grader::Batch;
use crate::spec::Order;
use crate::{Engine, Error, Outcome, Plan, Report, Result, Run, Selection, files};

fn require(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failed(problem)) }
}

/// Fails at the first record that does not follow from the others.
pub fn confirm_consistent(run: &Run) -> Result<()> {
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
            confirm_attempt(run, id, attempt, number == attempts.len())
                .map_err(|error| Error::failed(format!("{id}, attempt {number}: {error}")))?;
        }
    }
    for batch in Batch::both(run)? {
        let predictions = batch.predictions()?;
        for (path, content) in batch.inputs(&predictions).iter().filter(|_| !predictions.is_empty())
        {
            let is_given = files::read(path)? == content.as_bytes();
            require(is_given, "the grader was given other patches or tests than the run's")?;
        }
    }
    Ok(())
}

fn confirm_attempt(run: &Run, id: &str, attempt: &Attempt, is_last: bool) -> Result<()> {
    let Some(stored) = attempt.conclusion()? else {
        return require(conclude(attempt, run.plan.arm.kind).is_err(), "its result was removed");
    };
    // A later release may word a detail better.
    let derived =
        Conclusion { detail: stored.detail.clone(), ..conclude(attempt, run.plan.arm.kind)? };
    require(derived == stored, "its result does not follow from its files")?;
    if stored.outcome == Outcome::InfrastructureError {
        return Ok(());
    }
    require(is_last, "it had a result, and was run again")?;
    let order: Order = files::read_json(&attempt.file(attempt::ORDER))?;
    require(order == run.order(id)?, "it was given another task or config than the run's")?;
    let images: Images = files::read_json(&attempt.file(attempt::IMAGES))?;
    require(
        images.name == run.dataset.image_of(id)?,
        "it ran in another image than the dataset's",
    )?;
    let Setting { versions, routes, .. } = files::read_json(&attempt.file(attempt::SETTING))?;
    let is_isolated = match run.plan.engine {
        Engine::Docker => routes.iter().all(|it| it == "lo"),
        Engine::Kubernetes => files::read_json::<Fence>(&attempt.file(attempt::FENCE)).is_ok(),
    };
    require(is_isolated, "its container had a route out")?;
    let solver = format!("proofmark {}", run.plan.solver.source.version);
    require(
        versions.get("proofmark") == Some(&solver),
        "its container had another release of the solver",
    )
}

/// Why a run whose records agree is still no measurement that somebody else could repeat.
pub fn objections(run: &Run, report: &Report) -> Result<Vec<String>> {
    let Plan { solver, harness, grader, replay_of, selection, .. } = &run.plan;
    let graded_by = run.graded_by()?;
    let has = |outcome| report.outcomes.contains_key(&outcome);
    let is_unruled =
        has(Outcome::GraderError) && !has(Outcome::Resolved) && !has(Outcome::Unresolved);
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
        (matches!(selection, Selection::Named(_)), "its instances were picked by name"),
        (is_unruled, "the grader ruled on none of its patches"),
    ];
    Ok(objections.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.into()).collect())
}
