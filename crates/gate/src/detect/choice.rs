//! Chooses among the checks that a repository's projects offer, and says why.

use std::path::{Path, PathBuf};

use tracing::debug;

use super::{DetectedProject, DetectedProjects, TestCommand, affected_projects, from_root};
use crate::change::{is_docs, is_test_module};
use crate::text::{pattern, words};
use crate::{Check, Result, ecosystems};

/// The checks to run, and a sentence for each choice that was made.
#[derive(Default)]
pub struct ChosenChecks {
    pub checks: Vec<Check>,
    pub left_out: Vec<Check>,
    pub notes: Vec<String>,
}

/// One project's check.
struct Offer<'a> {
    project: &'a DetectedProject,
    check: Check,
    /// The check's command, and all that it calls.
    commands: String,
    /// Whether the project's Makefile may find its tools elsewhere than on the user's `PATH`.
    sets_path: bool,
    test: TestCommand,
}

impl Offer<'_> {
    fn shown(&self) -> String {
        format!("`{}`", from_root(self.project.folder(), &self.check.command))
    }

    /// A test tool that a Make target calls, and that is not installed.
    fn missing_tool(&self) -> Option<&str> {
        let is_tool = |word: &&str| {
            ecosystems::languages()
                .any(|it| it.programs.contains(word) || it.runners.contains(word))
        };
        let firsts = self
            .commands
            .lines()
            .filter_map(|it| it.trim_start_matches(['\t', '@']).split(' ').next());
        firsts
            .filter(is_tool)
            .find(|it| !self.is_language() && !self.sets_path && which::which(it).is_err())
    }

    fn is_language(&self) -> bool {
        !self.project.conventions().extensions.is_empty()
    }
}

impl DetectedProjects<'_> {
    /// The checks of the nearest project that has any, searching upwards from the folder that the
    /// user started in. If the `changed` paths are known, checks that they cannot affect in the
    /// `newest` tree are left out.
    pub fn choose(&self, changed: Option<&[PathBuf]>, newest: &Self) -> Result<ChosenChecks> {
        let is_start = |start: &&Path| {
            start.file_name().is_none() || self.found.iter().any(|it| it.folder() == *start)
        };
        for start in self.tree_index.repository.subfolder().ancestors().filter(is_start) {
            let mut offers = self.offers_under(start)?;
            if offers.is_empty() {
                continue;
            }
            let mut chosen = ChosenChecks::default();
            chosen.leave_out(&mut offers, |offer, all| self.runs_no_test_file(offer, all));
            chosen.leave_out(&mut offers, |offer, all| {
                is_beside_the_point(offer, all, changed.unwrap_or_default())
            });
            if let Some(changed) = changed.filter(|_| offers.len() > 1) {
                let folders = offers.iter().map(|it| it.project.folder()).collect();
                let affected = affected_projects::find(
                    &self.tree_index,
                    &newest.tree_index,
                    &folders,
                    changed,
                )?;
                let why = "the change touches neither that project nor one that it names";
                chosen.leave_out(&mut offers, |offer, _| {
                    (!affected.contains(offer.project.folder())).then(|| why.into())
                });
            }
            chosen.notes.extend(offers.iter().filter_map(|it| it.test.choice.clone()));
            chosen.checks = offers.into_iter().map(|it| it.check).collect();
            return Ok(chosen);
        }
        Ok(ChosenChecks::default())
    }

    fn offers_under(&self, start: &Path) -> Result<Vec<Offer<'_>>> {
        let mut projects: Vec<_> =
            self.found.iter().filter(|it| it.folder().starts_with(start)).collect();
        projects.sort_by_key(|project| project.folder().iter().count());
        let mut offers: Vec<Offer> = Vec::new();
        for project in projects {
            let (ecosystem, folder) = (project.conventions().name, project.folder());
            let tree = self.tree_index.tree.short();
            if let Some(outer) = offers
                .iter()
                .find(|it| it.project.covers(project, &it.commands) && it.missing_tool().is_none())
            {
                debug!(%tree, ecosystem, ?folder, by = outer.check.command, "project is already tested");
            } else if let Some(test) = project.ecosystem().test_command(&self.tree_index, folder)? {
                debug!(%tree, ecosystem, ?folder, command = test.command, "detected a check");
                let check = Check::new(&test.command, folder);
                let makefile = self.tree_index.read(&folder.join("Makefile"))?;
                let sets_path = pattern(r"\bPATH\s*[:+]?=").is_match(&makefile);
                offers.push(Offer {
                    project,
                    commands: self.commands_of(&check)?,
                    sets_path,
                    check,
                    test,
                });
            } else {
                debug!(%tree, ecosystem, ?folder, "project has no tests");
            }
        }
        Ok(offers)
    }

    /// Why to pass over a Make target that cannot run, or that neither calls a test runner nor names a
    /// test file, where the same folder has a check that does run the tests.
    fn runs_no_test_file(&self, offer: &Offer, all: &[Offer]) -> Option<String> {
        let folder = offer.project.folder();
        let other = all
            .iter()
            .find(|it| it.is_language() && it.test.is_installed && it.project.folder() == folder)?;
        if let Some(tool) = offer.missing_tool() {
            return Some(format!("it needs {tool}, which is not installed"));
        }
        let names_tests = || {
            let stems = self
                .tree_index
                .files_in(folder)
                .filter(|it| is_test_module(it))
                .filter_map(Path::file_name);
            let stems = Vec::from_iter(stems);
            offer.commands.contains("tests/")
                || offer.commands.contains("test/")
                || words(&offer.commands).any(|word| stems.contains(&word.as_ref()))
        };
        let calls_a_tool = || {
            offer.commands.contains("MAKE")
                || ecosystems::languages().any(|it| it.is_run_by(&offer.commands))
        };
        (!offer.is_language() && !calls_a_tool() && !names_tests())
            .then(|| format!("it names none of the test files, which {} runs", other.shown()))
    }
}

/// Why to pass over a project that the change does not touch, and that is either not installed or
/// bundled in another.
fn is_beside_the_point(offer: &Offer, all: &[Offer], changed: &[PathBuf]) -> Option<String> {
    let (folder, conventions) = (offer.project.folder(), offer.project.conventions());
    let mut others = all.iter().filter(|it| it.test.is_installed && it.check != offer.check);
    // A file in no language, such as data or a manifest, could be any project's in its folder.
    let may_own_data =
        offer.test.is_installed || others.clone().all(|it| it.project.folder() != folder);
    let is_its_own = |path: &&PathBuf| match ecosystems::of_file(path) {
        Some(language) => language.conventions().name == conventions.name,
        None => may_own_data && !is_docs(path),
    };
    let is_touched = changed.iter().filter(is_its_own).any(|it| it.starts_with(folder));
    if !offer.test.is_installed {
        // A Make target in the same folder is the project's other way to test the same code.
        let has_stand_in =
            others.clone().any(|it| !it.is_language() && it.project.folder() == folder);
        let is_needless = has_stand_in || !is_touched && others.next().is_some();
        return is_needless.then(|| "its tools or dependencies are not installed".into());
    }
    let mut hosts = others.filter(|it| it.is_language() && folder.starts_with(it.project.folder()));
    let is_bundled = conventions.is_often_bundled
        && hosts
            .any(|it| !it.project.conventions().is_often_bundled || it.project.folder() != folder);
    (is_bundled && !is_touched)
        .then(|| "it is part of another project, and its files did not change".into())
}

impl ChosenChecks {
    /// Removes each offer for which `why` gives a reason, unless that would remove them all.
    fn leave_out(
        &mut self,
        offers: &mut Vec<Offer>,
        why: impl Fn(&Offer, &[Offer]) -> Option<String>,
    ) {
        let reasons = Vec::from_iter(offers.iter().map(|offer| why(offer, offers)));
        if reasons.iter().all(Option::is_some) {
            return;
        }
        let mut reasons = reasons.into_iter();
        offers.retain(|offer| {
            let Some(reason) = reasons.next().flatten() else { return true };
            self.notes.push(format!("{} was not run: {reason}.", offer.shown()));
            self.left_out.push(offer.check.clone());
            false
        });
    }
}
