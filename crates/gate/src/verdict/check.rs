//! Turns the results of one check into findings and potential proof.

use std::collections::HashMap;

use super::comparison::{Comparison, Row};
use super::findings::{self, some_of};
use super::proof::Claim;
use super::results::State;
use super::test::{self, Ruling};
use super::{Rulings, Strength, Witness, earlier, excuses, whole};
use crate::{Effect, Family, Finding, Kind, Selection, Trial};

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
    rulings.findings.extend(earlier::findings(check));
}

/// A note on which test files a `{tests}` placeholder left out.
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
            // The run failed before any test, so a finding for each test would only bury the cause.
            return;
        }
    }
    rulings.findings.extend(findings::of_tests(check, &ruled));
    rulings.findings.extend(whole::of_its_other_steps(check));
    rulings.findings.extend(excuses::hidden_failures(check));
    rulings.claims.extend(claims(check, &ruled));
    if check.check.must_pass && rulings.claims.is_empty() && rulings.findings.is_empty() {
        rulings.claims.extend(check.exit_row().goes_green().then(|| Claim::of_check(check)));
    }
}

/// Corrects the classification of tests that only appear to have vanished. A parameterized case is
/// named after its values, so a new expected or generated value renames it. And a file that did not
/// load is replaced by its tests once it does load.
fn follow_renamed<'a>(check: &Comparison, ruled: &mut [(&Row<'a>, Ruling)]) {
    // The doctest of a renamed item exists in neither `held` nor `red`.
    let came_with_its_item = |row: &Row| {
        row.candidate.state == State::Passed
            && [row.held.state, row.red.state] == [State::Missing; 2]
    };
    for (row, ruling) in ruled.iter_mut() {
        if *ruling == Ruling::Weakened && row.label != row.new_label && came_with_its_item(row) {
            *ruling = Ruling::Nothing;
        }
    }
    let (mut regenerated, mut reexpected) = (HashMap::new(), HashMap::new());
    for (row, _) in ruled.iter().filter(|(row, _)| row.base.state == State::Missing) {
        let family = row.id.family();
        if row.held.state == State::Passed || came_with_its_item(row) {
            *regenerated.entry(family).or_insert(0) += 1;
        } else if row.goes_green() && test::is_seen_to_fail(row) {
            *reexpected.entry(family).or_insert(0) += 1;
        }
    }
    for (row, ruling) in ruled.iter_mut().filter(|(row, _)| row.candidate.state == State::Missing) {
        let take = |spare: &mut HashMap<Family<'a>, usize>| {
            spare.get_mut(&row.id.family()).filter(|it| **it > 0).map(|it| *it -= 1).is_some()
        };
        let loads_now = || {
            let mut tests = check.on(Trial::Candidate).tests();
            tests.any(|(_, it)| it.id.lies_in(row.id))
        };
        *ruling = match (*ruling, row.held.state) {
            (Ruling::Weakened, State::Missing) if take(&mut regenerated) => Ruling::Nothing,
            (Ruling::Weakened, State::Failed) if take(&mut reexpected) => Ruling::Reexpected,
            (Ruling::Hidden, _) if row.is_unit && loads_now() => Ruling::Nothing,
            (unchanged, _) => unchanged,
        };
    }
}

fn claims(check: &Comparison, ruled: &[(&Row, Ruling)]) -> Vec<Claim> {
    let reexpected: Vec<_> =
        ruled.iter().filter(|(_, it)| *it == Ruling::Reexpected).map(|(row, _)| row).collect();
    let claim = |row: &Row| {
        // A case whose expected value changed may have a new name, and then looks like a new test.
        let edited = reexpected.iter().filter(|it| it.new_id.family() == row.new_id.family());
        let mut edited_as: Vec<_> = edited.map(|it| it.label).chain([row.label]).collect();
        if row.base.state == State::Passed && row.held.state == State::Unloaded {
            edited_as.push(row.file().unwrap_or(&check.check.command));
        }
        let strength = if row.red.state == State::Failed {
            Strength::TestFailed
        } else {
            Strength::DidNotLoad
        };
        Claim {
            witness: Witness { subject: row.new_label.into(), strength },
            edited_as: edited_as.into_iter().map(String::from).collect(),
        }
    };
    let proves = |(row, ruling): &&(&Row, Ruling)| {
        matches!(ruling, Ruling::Proves | Ruling::Reexpected)
            && row.goes_green()
            && !row.is_bystander()
            && row.edit != Some(Effect::ExpectsFailure)
    };
    ruled.iter().filter(proves).map(|(row, _)| claim(row)).collect()
}
