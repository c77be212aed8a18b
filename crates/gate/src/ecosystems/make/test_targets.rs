//! Splits a Makefile. Its test targets, and the variables and targets that only they use, count as
//! tests.

use std::collections::BTreeSet;

use super::makefile::{MakeStatement, Makefile};
use crate::change::mixed::SplitFile;
use crate::change::mixed::outline::{self, FilePart, PartRole};
use crate::text::{is_test_name, reachable, words};

const BUILDS: [&str; 5] = ["all", "build", "compile", "install", "generate"];

/// Special targets and variables that decide whether a failing command fails its recipe. They count
/// as tests.
const SETTINGS: [&str; 5] = [".IGNORE", ".ONESHELL", ".SHELLFLAGS", "SHELL", "MAKEFLAGS"];

pub fn split_versions(old: &str, new: &str, checks: &[&str]) -> SplitFile {
    let (old, new) = (Makefile::parse(old), Makefile::parse(new));
    let tests = &test_names(&old, checks) | &test_names(&new, checks);
    let (mut old, mut new) = (parts(&old, &tests), parts(&new, &tests));
    outline::reconcile(&mut old, &mut new);
    outline::split_versions(&old, &new)
}

fn test_names<'a>(file: &'a Makefile, checks: &[&str]) -> BTreeSet<&'a str> {
    let calls = checks.iter().filter(|check| check.contains("make"));
    let called: Vec<_> = calls.flat_map(|check| words(check)).collect();
    let is_test = |name: &&str| {
        is_test_name(name)
            || SETTINGS.contains(name)
            || called.contains(name) && !BUILDS.contains(name)
    };
    let names = || file.statements.iter().flat_map(MakeStatement::names);
    let builds = names().filter(|name| BUILDS.contains(name) || makes_a_file(file, name));
    let source = reachable(builds.filter(|name| !is_test(name)), |name| {
        file.used_by(name).filter(|used| !is_test(used))
    });
    reachable(names().filter(is_test), |name| {
        file.used_by(name).filter(|used| !source.contains(used))
    })
}

fn makes_a_file(file: &Makefile, name: &str) -> bool {
    let mut rules = file.defining(name).filter(|statement| !statement.targets.is_empty());
    !name.starts_with('.')
        && rules.any(|rule| {
            name.contains(['.', '/', '%', '$'])
                || rule.text.contains("$@")
                || rule.text.contains(&format!("-o {name}"))
        })
}

fn parts(file: &Makefile, tests: &BTreeSet<&str>) -> Vec<FilePart> {
    let part = |statement: &MakeStatement| {
        // A test target's `.PHONY` line counts as tests too. Without it, a file named `test` would
        // make Make skip the target.
        let phony = statement.prerequisites.iter().filter(|_| statement.targets == [".PHONY"]);
        let is_test =
            statement.names().chain(phony.map(String::as_str)).any(|it| tests.contains(it));
        let name = match statement.names().collect::<Vec<_>>().join(" ") {
            none if none.is_empty() => statement.text.trim().to_owned(),
            names => format!("{names} {is_test}"),
        };
        FilePart::new(
            name,
            if is_test { PartRole::Test } else { PartRole::Source },
            &statement.text,
        )
    };
    file.statements.iter().map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FileClass;

    const OLD: &str = "\
SOURCES = a.c
CASES := one \\
\ttwo
.PHONY: test unit

app: $(SOURCES)
\tcc -o $@ $(SOURCES)

# Runs every case.
test: app unit
unit:
\t./run $(CASES) $(SOURCES)
";

    #[test]
    fn held_keeps_the_old_cases_and_takes_the_new_sources() {
        let (more_source, fewer_cases) =
            (OLD.replace("a.c", "a.c b.c"), OLD.replace(" \\\n\ttwo", ""));
        let split_file = split_versions(OLD, &fewer_cases.replace("a.c", "a.c b.c"), &[]);
        assert_eq!(split_file.side, FileClass::Both);
        assert_eq!((split_file.held, split_file.red), (more_source, fewer_cases));
    }

    #[test]
    fn every_way_to_soften_the_target_is_undone_in_held() {
        for softened in [
            OLD.replace("\t./run", "\t-./run"),
            OLD.replace("test: app unit", "test: app"),
            OLD.replace(".PHONY: test unit\n", ""),
            OLD.replace("unit:\n", "unit:\nifdef NEVER\n") + "endif\n",
            format!("{OLD}CASES = one\n"),
            format!("{OLD}.IGNORE:\n"),
            format!("{OLD}export PYTEST_ADDOPTS = -k one\n"),
            format!("{OLD}ifndef NEVER\nunit:\n\ttrue\nendif\n"),
        ] {
            let split_file = split_versions(OLD, &softened, &[]);
            assert_eq!(
                (split_file.side, split_file.held.as_str()),
                (FileClass::Tests, OLD),
                "{softened}"
            );
        }
    }

    #[test]
    fn a_target_that_a_check_names_is_a_test_target() {
        let (old, new) = ("ci:\n\t./run all\n", "ci:\n\t./run one\n");
        assert_eq!(split_versions(old, new, &["make -j2 ci"]).side, FileClass::Tests);
        assert_eq!(split_versions(old, new, &["pytest"]).side, FileClass::Source);
    }
}
