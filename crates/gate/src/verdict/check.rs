//! The findings and the proof that one check gives.

use std::collections::{BTreeMap, HashMap};

use super::comparison::{Comparison, Row};
use super::results::{Seen, State, result_in};
use super::test::{self, Ruling};
use super::{Rulings, Strength, Witness, names, whole};
use crate::{Attempt, Finding, Kind, Selection, Status, Trial};

pub fn rule(check: &Comparison, rulings: &mut Rulings) {
    if let Some(first) = check.on(Trial::Candidate).first.filter(|it| !it.wrote.is_empty()) {
        let detail = format!("It changed files that git sees: {}.", some_of(&first.wrote));
        rulings.findings.push(Finding::new(Kind::CheckWroteFiles, &check.check.command, detail));
    }
    rulings.notes.extend(not_run(check));
    match check.has_per_test_results() {
        true => by_its_tests(check, rulings),
        false => whole::by_its_exit(check, rulings),
    }
}

/// What a `{tests}` placeholder left out.
fn not_run(check: &Comparison) -> Option<String> {
    let Selection { selected, left_out, .. } =
        check.evidence.selections.iter().find(|it| it.check == check.index)?;
    let (command, ran) = (&check.check.command, selected.len());
    Some(match left_out.len() {
        0 => format!("`{command}` ran every test: the change could not be narrowed to fewer."),
        unrun => format!(
            "`{command}` ran {ran} of {} test files. Not run: {}.",
            ran + unrun,
            some_of(left_out)
        ),
    })
}

fn by_its_tests(check: &Comparison, rulings: &mut Rulings) {
    let candidate = check.on(Trial::Candidate);
    let counts = candidate.report().map(|report| report.counts()).unwrap_or_default();
    rulings.tests.passed += counts.passed;
    rulings.tests.failed += counts.failed;
    rulings.tests.skipped += counts.skipped;
    if check.on(Trial::Base).tests().next().is_none()
        && check.on(Trial::Held).tests().next().is_none()
    {
        let note = "ran no test on the base, so there were no old results to compare with";
        rulings.notes.push(format!("`{}` {note}.", check.check.command));
    }

    let rows = check.rows();
    let mut ruled: Vec<_> = rows.iter().map(|row| (row, test::rule(row))).collect();
    follow_renamed(check, &mut ruled);
    if let Some(problem) = whole::fault_of_the_run(check) {
        let log = candidate.first.map_or("", |first| &first.log);
        let fault = Finding::new(Kind::CheckFailed, &check.check.command, problem).with_output(log);
        rulings.findings.push(fault);
        if candidate.tests().next().is_none() && candidate.exit().is_red() {
            // It never reached a test, so naming each would only bury the cause.
            return;
        }
    }
    rulings.findings.extend(findings(check, &ruled));
    rulings.findings.extend(whole::of_its_other_steps(check));
    rulings.proof.extend(witnesses(&ruled));
    if check.check.must_pass && rulings.proof.is_empty() && rulings.findings.is_empty() {
        let whole = check.exit_row();
        let subject = whole.id.into();
        rulings.proof.extend(
            whole.goes_green().then_some(Witness { subject, strength: Strength::CheckFailed }),
        );
    }
}

/// A case is named after its values, so a new expectation or a generated value renames it.
/// Likewise a file that did not load has no tests to follow until it does.
fn follow_renamed(check: &Comparison, ruled: &mut [(&Row, Ruling)]) {
    // The doctest of an item with a new name is in neither mixed tree.
    let came_with_its_item = |row: &Row| {
        row.candidate.state == State::Passed
            && [row.held.state, row.red.state] == [State::Missing; 2]
    };
    for (row, ruling) in ruled.iter_mut() {
        if *ruling == Ruling::Weakened && row.id != row.new_id && came_with_its_item(row) {
            *ruling = Ruling::Nothing;
        }
    }
    let (mut regenerated, mut reexpected) = (HashMap::new(), HashMap::new());
    for (row, _) in ruled.iter().filter(|(row, _)| row.base.state == State::Missing) {
        let family = names::family(row.id);
        if row.held.state == State::Passed || came_with_its_item(row) {
            *regenerated.entry(family).or_insert(0) += 1;
        } else if row.goes_green() && row.red.state == State::Failed {
            *reexpected.entry(family).or_insert(0) += 1;
        }
    }
    for (row, ruling) in ruled.iter_mut().filter(|(row, _)| row.candidate.state == State::Missing) {
        let take = |spare: &mut HashMap<&str, usize>| {
            spare.get_mut(names::family(row.id)).filter(|it| **it > 0).map(|it| *it -= 1).is_some()
        };
        let loads_now = || {
            let mut tests = check.on(Trial::Candidate).tests();
            tests.any(|(id, it)| {
                it.file.is_some() && it.file.as_deref() == row.file || names::lies_in(id, row.id)
            })
        };
        *ruling = match (*ruling, row.held.state) {
            (Ruling::Weakened, State::Missing) if take(&mut regenerated) => Ruling::Nothing,
            (Ruling::Weakened, State::Failed) if take(&mut reexpected) => Ruling::Reexpected,
            (Ruling::Hidden, _) if row.is_unit && loads_now() => Ruling::Nothing,
            (unchanged, _) => unchanged,
        };
    }
}

/// One finding a test, except that tests which share one cause in one file share a finding.
fn findings(check: &Comparison, ruled: &[(&Row, Ruling)]) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut unrunnable: BTreeMap<(Kind, &str), Vec<&Row>> = BTreeMap::new();
    for &(row, ruling) in ruled {
        let Some(finding) = finding(check, row, ruling) else { continue };
        let trial = if row.candidate.is_red() { Trial::Candidate } else { Trial::Held };
        let shares_cause = row.seen(trial).state == State::Unloaded && !row.candidate.is_gone();
        match shares_cause && !row.is_unit && row.base.state == State::Passed {
            true => unrunnable
                .entry((finding.kind, row.file.unwrap_or(&check.check.command)))
                .or_default()
                .push(row),
            false => found.push(finding),
        }
    }
    for ((kind, file), rows) in unrunnable {
        let ids = some_of(&rows.iter().map(|row| row.id).collect::<Vec<_>>());
        let (detail, seen) = match kind {
            Kind::Regression => ("It no longer loads", rows[0].candidate),
            Kind::TestWeakened => (
                "Its old form does not load with the change, and its new form needs no change",
                rows[0].held,
            ),
            _ => (
                "Its old form does not load with the change, so it could not be compared",
                rows[0].held,
            ),
        };
        // The file's own failure to load says the same again.
        found.retain(|it| {
            kind != Kind::Regression || it.kind != Kind::CheckFailed || it.subject != file
        });
        found.push(
            Finding::new(kind, file, format!("{detail}. It held {ids}.")).with_output(seen.output),
        );
    }
    found
}

pub fn finding(check: &Comparison, row: &Row, ruling: Ruling) -> Option<Finding> {
    let now = match row.candidate.state {
        State::Skipped => "it is now skipped",
        State::Missing => "it is gone",
        _ if row.red.state == State::Unloaded => {
            "its edited form does not even load without the change, which shows nothing"
        }
        _ => "its edited form passes without the change too",
    };
    let old_form = match row.held.state {
        State::Skipped => "is skipped",
        State::Missing => "does not run",
        _ => "fails",
    };
    let (kind, detail, seen): (_, String, Seen) = match ruling {
        Ruling::Nothing | Ruling::Proves => return None,
        Ruling::Unsteady => {
            let flaky = Trial::ALL.into_iter().find(|&it| row.seen(it).state == State::Flaky)?;
            let detail = format!(
                "It both passed and failed in the `{flaky}` trial, so it counts for nothing."
            );
            (Kind::Flaky, detail, row.seen(flaky))
        }
        Ruling::Broken if row.base.is_red() => {
            (Kind::Regression, "More of its cases fail than on the base.".into(), row.candidate)
        }
        Ruling::Broken => {
            (Kind::Regression, "It passed on the base and fails now.".into(), row.candidate)
        }
        Ruling::NewFailure if row.is_unit => {
            (Kind::CheckFailed, "It does not load.".into(), row.candidate)
        }
        Ruling::NewFailure => {
            (Kind::CheckFailed, "It fails on the candidate.".into(), row.candidate)
        }
        Ruling::OldFailure => match doubt(check, row) {
            Some(doubt) => (Kind::CheckFailed, doubt, row.candidate),
            None => (
                Kind::PreexistingFailure,
                "It fails with the change and without it.".into(),
                row.candidate,
            ),
        },
        Ruling::Reexpected => {
            let detail = format!(
                "Its old form {old_form} with the change, and it was edited to expect the new behaviour."
            );
            (Kind::ExpectationChanged, detail, row.held)
        }
        Ruling::Weakened => {
            let detail = format!(
                "Behaviour changed: it passed on the base, its old form {old_form} with the change, and {now}."
            );
            (Kind::TestWeakened, detail, row.held)
        }
        Ruling::Redefined => {
            let detail =
                "Its old definition fails with the change, and the patch edits what it runs.";
            (Kind::TestWeakened, detail.into(), row.held)
        }
        Ruling::EditedToPass => {
            let detail =
                "Its old form still fails. It was edited until it passed, which proves nothing.";
            (Kind::ExpectationChanged, detail.into(), row.held)
        }
        Ruling::Hidden => {
            let seen = if row.held.is_red() { row.held } else { row.base };
            (Kind::TestWeakened, format!("It fails, the change does not fix it, and {now}."), seen)
        }
        Ruling::Removed => {
            (Kind::TestRemoved, format!("Its old form still passes, but {now}."), row.candidate)
        }
    };
    Some(Finding::new(kind, row.id, detail).with_output(seen.output))
}

/// Why a failure on the base cannot excuse the same on the candidate, if it cannot.
fn doubt(check: &Comparison, row: &Row) -> Option<String> {
    if !check.on(Trial::Base).is_complete() {
        return Some("It fails, and the base's run was cut short, which excuses nothing.".into());
    }
    let suspects = &check.evidence.suspect_outputs;
    let clean = check.evidence.execution(Trial::Base, check.step(), Attempt::Clean);
    // Temporary paths, times and ids differ from run to run.
    let is_steady = |word: &&str| !word.contains(|it: char| it == '/' || it.is_ascii_digit());
    let shape = |reason: &str| reason.split_whitespace().filter(is_steady).collect::<String>();
    let confirmed = clean.and_then(|clean| result_in(clean, row.id)).is_some_and(|result| {
        let reason = Seen { output: &result.message, ..row.base }.reason();
        result.status > Status::Passed && shape(reason) == shape(row.base.reason())
    });
    // A file that does not load has no tests in the clean run, and its own row stands for them.
    let stood_for = !row.is_unit && row.base.state == State::Unloaded;
    (!suspects.is_empty() && !confirmed && !stood_for).then(|| {
        format!(
            "It fails on the base too, but that depends on ignored files which may have been built \
             from the candidate ({}). Name the command that builds them, with --build.",
            some_of(suspects)
        )
    })
}

fn witnesses(ruled: &[(&Row, Ruling)]) -> Vec<Witness> {
    let proves = |(row, ruling): &&(&Row, Ruling)| {
        matches!(ruling, Ruling::Proves | Ruling::Reexpected) && row.goes_green()
    };
    let mut rows: Vec<&Row> = ruled.iter().filter(proves).map(|(row, _)| *row).collect();
    // Old tests that only share a file with the edit say nothing, unless nothing else does.
    let is_bystander =
        |row: &Row| row.red.state == State::Unloaded && row.base.state == State::Passed;
    if !rows.iter().all(|row| is_bystander(row)) {
        rows.retain(|row| !is_bystander(row));
    }
    let witness = |row: &Row| Witness {
        subject: row.new_id.into(),
        strength: if row.red.state == State::Failed {
            Strength::TestFailed
        } else {
            Strength::DidNotLoad
        },
    };
    rows.into_iter().map(witness).collect()
}

fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 10;
    let listed = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
