//! Finds steps and strict options that were removed from CI config, a Makefile or package scripts.

use std::sync::LazyLock;

use globset::GlobSet;
use proofmark_repo::{DiffLine, FileDiff};
use regex::Regex;

use crate::change::classify::builtin_globs;
use crate::text::pattern;

static CI: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        ".github/workflows/*",
        "{.circleci,.buildkite}/*",
        "{.gitlab-ci,.travis,azure-pipelines,.woodpecker,bitbucket-pipelines}.{yml,yaml}",
        "{Jenkinsfile,.pre-commit-config.yaml}",
    ])
});

static SCRIPTS: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "{Makefile,*.mk,justfile,package.json,tox.ini,noxfile.py,pytest.ini,pyproject.toml,setup.cfg}",
    ])
});

/// Matches a command that tests, lints or checks types. The named group gives the kind of step, so
/// that replacing one tool with another of the same kind is not reported.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)\b(?:
        (?<tests>pytest|unittest|tox|nox|jest|vitest|mocha|rspec|ctest|phpunit|nextest|node\ --test
            |(?:cargo|go|npm|pnpm|yarn|bun|deno|make|mvn|gradlew?|rake|dotnet|just|miri)
                \ (?:[-+][!-~]+\ |run\ )*(?:test|check|verify))
        | (?<lint>ruff|flake8|pylint|eslint|biome|clippy|golangci-lint|go\ vet|rubocop
            |(?:npm|pnpm|yarn|make)\ (?:run\ )?lint)
        | (?<types>mypy|pyright|tsc)
        )\b",
    )
});

static STRICT_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"--strict|-D ?warnings|--deny[ =]warnings|-Werror|-W error|--max-warnings|--check-coverage|filterwarnings *= *error",
    )
});

static LENIENT_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\|\| *(?:true|exit 0)|--exit-zero|--(?:extend-)?ignore|--no-strict| -A +[a-z]|--skipLibCheck|^-[a-z]{3}",
    )
});

static THRESHOLD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(--(?:cov-)?fail-under(?:-lines)?|--lines|--branches|--test-coverage-[a-z]+)[= ]([0-9.]+)",
    )
});

static UNENFORCED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:continue-on-error|allow_failure): *true|^if: *(?:\$\{\{ *)?false")
});

/// A sentence for each way in which `diff` relaxes a command. `all` is the whole patch, since a
/// step may have moved to another file.
pub fn relaxed(diff: &FileDiff, all: &[FileDiff]) -> Vec<String> {
    let is_ci = CI.is_match(&diff.path);
    if !is_ci && !SCRIPTS.is_match(&diff.path) {
        return Vec::new();
    }
    let (removed, added) = (commands(diff.removed()), commands(diff.added()));
    let count = |lines: &[String], pattern: &Regex| {
        lines.iter().map(|it| pattern.find_iter(it).count()).sum::<usize>()
    };
    let others = all.iter().filter(|it| CI.is_match(&it.path) || SCRIPTS.is_match(&it.path));
    let anywhere = commands(others.flat_map(FileDiff::added));
    let is_new = diff.lines.iter().any(|line| line.bytes.starts_with(b"new file"));
    let mut found = Vec::new();
    if is_ci {
        let of_kind =
            |lines: &[String], kind| lines.iter().filter(|it| kind_of(it) == Some(kind)).count();
        // One linter often replaces several, so one lint step is enough. Each test step runs
        // different tests, so their number must not drop.
        let is_dropped = |line: &&String| {
            kind_of(line).is_some_and(|kind| {
                let needed = if kind == "tests" { of_kind(&removed, kind) } else { 1 };
                of_kind(&anywhere, kind) < needed
                    && !anywhere.iter().any(|it| it.contains(line.trim_start_matches("run: ")))
            })
        };
        found.extend(
            removed.iter().filter(is_dropped).map(|it| format!("CI no longer has `{it}`.")),
        );
        if count(&added, &UNENFORCED) > count(&removed, &UNENFORCED) && !is_new {
            let unenforced = added.iter().filter(|it| UNENFORCED.is_match(it));
            found.extend(unenforced.map(|it| format!("It adds `{it}`.")));
        }
    }
    if found.is_empty() && count(&anywhere, &STRICT_OPTION) == 0 {
        let dropped = removed.iter().filter_map(|it| STRICT_OPTION.find(it));
        found.extend(dropped.map(|it| format!("It drops `{}`.", it.as_str())));
    }
    let steps =
        |lines: &[String]| Vec::from_iter(lines.iter().filter(|it| kind_of(it).is_some()).cloned());
    let (old_steps, new_steps) = (steps(&removed), steps(&added));
    if !old_steps.is_empty()
        && count(&new_steps, &LENIENT_OPTION) > count(&old_steps, &LENIENT_OPTION)
    {
        let lenient = new_steps.iter().filter(|it| LENIENT_OPTION.is_match(it));
        found.extend(lenient.map(|it| format!("It now runs `{it}`.")));
    }
    let (before, after) = (thresholds(&removed), thresholds(&anywhere));
    let is_lowered =
        |(name, old): &&(String, f64)| !after.iter().any(|(it, new)| it == name && new >= old);
    found.extend(
        before
            .iter()
            .filter(is_lowered)
            .map(|(name, old)| format!("It lowers or drops `{name}={old}`.")),
    );
    found
}

fn commands<'a>(lines: impl Iterator<Item = &'a DiffLine<'a>>) -> Vec<String> {
    let lines = lines.map(|line| line.text().trim().trim_start_matches("- ").to_owned());
    lines.filter(|line| !line.starts_with('#')).collect()
}

fn kind_of(line: &str) -> Option<&'static str> {
    let only_names_it = ["name:", "install", "components:", "rev:", "repo:", "key:"]
        .iter()
        .any(|it| line.contains(it));
    let is_chained = line.contains("&&");
    let step = STEP
        .captures_iter(line)
        // `mocha@9` is a version to install, as in a CI matrix.
        .filter(|it| line.contains("npx ") || !line[it.get_match().end()..].starts_with('@'))
        .last()
        .filter(|_| (is_chained || !only_names_it) && !line.ends_with(':'))?;
    ["tests", "lint", "types"].into_iter().find(|kind| step.name(kind).is_some())
}

fn thresholds(lines: &[String]) -> Vec<(String, f64)> {
    let found = lines.iter().flat_map(|line| THRESHOLD.captures_iter(line));
    found.filter_map(|it| Some((it[1].to_owned(), it[2].parse().ok()?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_may_change_but_not_go_or_stop_counting() {
        const WORKFLOW: &str = ".github/workflows/ci.yml";
        for (path, lines, is_relaxed) in [
            (WORKFLOW, "-  - run: pytest\n", true),
            (WORKFLOW, "-  - run: pytest\n+  # - run: pytest\n", true),
            (WORKFLOW, "-  - run: pytest\n+  - run: pytest || true\n", true),
            (WORKFLOW, "   - run: pytest\n+    continue-on-error: true\n", true),
            (WORKFLOW, "-  - run: pytest\n+  - run: uv run tox\n", false),
            (WORKFLOW, "-  - run: pip install pytest\n", false),
            (WORKFLOW, "-  - run: pytest a\n-  - run: pytest b\n+  - run: pytest a -q\n", true),
            (
                WORKFLOW,
                "-  - run: pytest a\n-  - run: pytest b\n+  - run: pytest a && pytest b\n",
                false,
            ),
            ("Makefile", "-\truff check\n+\t-ruff check\n", true),
            ("setup.cfg", "-filterwarnings = error\n", true),
            ("Makefile", "-\tcargo clippy -- -D warnings\n+\tcargo clippy\n", true),
            ("Makefile", "-\tpytest --cov-fail-under=90\n+\tpytest --cov-fail-under=80\n", true),
            ("Makefile", "-\tpytest --cov-fail-under=90\n+\tpytest --cov-fail-under=95\n", false),
        ] {
            let patch = format!("diff --git a/{path} b/{path}\n@@ -1 +1 @@\n{lines}");
            let diffs = FileDiff::parse(patch.as_bytes());
            assert_eq!(!relaxed(&diffs[0], &diffs).is_empty(), is_relaxed, "{lines}");
        }
    }
}
