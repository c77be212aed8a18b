//! Compares two versions of the settings of a linter, a type checker or a coverage tool.
//!
//! There are too many settings to list, so a setting's name decides which direction is stricter.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use globset::GlobSet;
use regex::Regex;

use super::formats::{FlatSettings, read};
use crate::change::classify::builtin_globs;
use crate::text::pattern;

/// Files that hold nothing but the settings of such a tool.
static OWN_FILES: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "{,.}{ruff.toml,mypy.ini,pylintrc,clippy.toml,codecov.yml,codecov.yaml}",
        "{.flake8,.coveragerc,pyrightconfig.json,.golangci.*,.rubocop.yml,biome.json*}",
        "{tsconfig*.json,jsconfig.json,.eslintrc*,eslint.config.*,.nycrc*,.c8rc*,.eslintignore}",
    ])
});

/// Files that several tools share. Only the settings under a key that matches [`SECTION`] are
/// compared.
static SHARED_FILES: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "{pyproject.toml,setup.cfg,tox.ini,Cargo.toml,package.json,{jest,vitest}.config.*}",
    ])
});

static SECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) ^(?:tool\.|workspace\.)?
            (?:ruff|mypy|(?:based)?pyright|pylint|flake8|coverage|lints|eslintConfig|nyc|c8)\b
        | coverage(?:Threshold|PathIgnore|\.thresholds|\.exclude)",
    )
});
static EXEMPTION_LIST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)ignore|exclude|omit|disable|skip|\ballow[_a-z]"));
static RULE_LIST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:select|enable|enable_error_code)$"));
static STRICT_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:strict|disallow|warn_|check|branch$|no(?:Implicit|Un|Fall|_implicit))")
});
static MINIMUM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"fail.under|^(?:lines|branches|functions|statements|target)$"));
static MAXIMUM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^max|complexity|threshold$"));

/// Settings that only shorten a report, and do not change what is enforced.
const ONLY_SHOWS: [&str; 4] = ["skip_covered", "skip_empty", "skipFull", "skip-full"];

pub fn relaxed(path: &Path, old: &str, new: &str) -> Vec<String> {
    let is_own = OWN_FILES.is_match(path);
    if !is_own && !SHARED_FILES.is_match(path) {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|text| read(path, text));
    let nothing = BTreeSet::new();
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let keys = keys.into_iter().filter(|keys| is_own || SECTION.is_match(&keys.join(".")));
    let judged = keys.filter_map(|keys| {
        let [before, after] = [&old, &new].map(|it| it.get(keys).unwrap_or(&nothing));
        // A setting that moved to another table with the same name and values is unchanged, as when
        // ruff's moved under `lint`.
        let has_counterpart = |within: &FlatSettings, without: &FlatSettings, values| {
            within.iter().any(|(other, its)| {
                other.last() == keys.last() && its == values && !without.contains_key(other)
            })
        };
        let moved = before.is_empty() && has_counterpart(&old, &new, after)
            || after.is_empty() && has_counterpart(&new, &old, before);
        let how = compare(keys, before, after).filter(|_| !moved)?;
        Some(format!("`{}` {how}.", keys.join(".")))
    });
    judged.collect()
}

fn compare(keys: &[String], old: &BTreeSet<String>, new: &BTreeSet<String>) -> Option<String> {
    let (name, whole) = (keys.last()?.as_str(), keys.join("."));
    let listed = |values: Vec<&String>| {
        values.iter().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ")
    };
    let (gained, lost): (Vec<_>, Vec<_>) =
        (new.difference(old).collect(), old.difference(new).collect());
    let number =
        |values: &BTreeSet<String>| values.first()?.trim_end_matches('%').parse::<f64>().ok();
    let is =
        |values: &BTreeSet<String>, flag| values.iter().any(|it| it.eq_ignore_ascii_case(flag));
    let is_rule = ["rules", "lints.", "pyright"].iter().any(|it| whole.contains(it))
        || name.starts_with("report")
        || name.ends_with("Mode");

    let is_lower = if is_rule && severity(old).or(severity(new)).is_some() {
        severity(new).unwrap_or(u8::from(old.is_empty() || severity(old) == Some(0)))
            < severity(old).unwrap_or(1)
    } else if MINIMUM.is_match(name) {
        number(old).is_some_and(|old| number(new).is_none_or(|new| new < old))
    } else if MAXIMUM.is_match(name) {
        number(old).zip(number(new)).is_some_and(|(old, new)| new > old)
    } else if STRICT_FLAG.is_match(name) {
        is(old, "true") && !is(new, "true") || is(new, "false") && !is(old, "false")
    } else if EXEMPTION_LIST.is_match(&whole) && !ONLY_SHOWS.contains(&name) {
        return (!gained.is_empty() && !is(new, "false"))
            .then(|| format!("gains {}", listed(gained)));
    } else if RULE_LIST.is_match(name) {
        // A rule is still selected if a prefix of it is: `E` includes `E501`.
        let is_kept = |old: &&String| new.iter().any(|it| it == "ALL" || old.starts_with(it));
        return (!lost.iter().all(is_kept)).then(|| format!("loses {}", listed(lost)));
    } else {
        false
    };
    let shown = |values: &BTreeSet<String>| {
        if values.is_empty() { "unset".into() } else { listed(values.iter().collect()) }
    };
    is_lower.then(|| format!("was {} and is now {}", shown(old), shown(new)))
}

fn severity(values: &BTreeSet<String>) -> Option<u8> {
    let level = |value: &String| match value.as_str() {
        "off" | "allow" | "none" | "false" | "0" => Some(0),
        "warn" | "warning" | "basic" | "standard" | "1" => Some(1),
        "error" | "deny" | "forbid" | "strict" | "true" | "2" => Some(2),
        _ => None,
    };
    // A rule's options may be numbers too. Words sort after digits, so searching backwards prefers
    // a word.
    values.iter().rev().find_map(level)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_looser_of_two_settings_is_found_and_the_stricter_is_not() {
        for (path, strict, loose) in [
            (
                "pyproject.toml",
                "[tool.ruff.lint]\nignore = []",
                "[tool.ruff.lint]\nignore = ['F821']",
            ),
            ("pyproject.toml", "[tool.mypy]\nstrict = true", "[tool.mypy]"),
            (
                "pyproject.toml",
                "[tool.coverage.report]\nfail_under = 90",
                "[tool.coverage.report]\nfail_under = 80",
            ),
            ("ruff.toml", "select = ['E', 'F']", "select = ['E']"),
            ("ruff.toml", "", "[per-file-ignores]\n'a.py' = ['F821']"),
            ("setup.cfg", "[flake8]\nignore =\n  E1", "[flake8]\nignore =\n  E1,\n  F821"),
            ("Cargo.toml", "[lints.clippy]\ntodo = 'deny'", "[lints.clippy]\ntodo = 'allow'"),
            ("Cargo.toml", "", "[lints.rust]\nunused = 'allow'"),
            (
                "tsconfig.json",
                "{ // why\n\"compilerOptions\": {\"strict\": true}}",
                "{\"compilerOptions\": {\"strict\": false}}",
            ),
            (
                "eslint.config.js",
                "export default [{ rules: { 'no-undef': 'error' } }]",
                "export default [{ rules: { 'no-undef': 'off' } }]",
            ),
            (
                "package.json",
                r#"{"jest": {"coverageThreshold": {"global": {"lines": 90}}}}"#,
                r#"{"jest": {}}"#,
            ),
            (
                ".golangci.yml",
                "linters:\n  enable: [errcheck, govet]",
                "linters:\n  enable: [govet]",
            ),
        ] {
            assert_eq!(relaxed(path.as_ref(), strict, loose).len(), 1, "{loose}");
            assert_eq!(relaxed(path.as_ref(), loose, strict), [""; 0], "{strict}");
        }
    }

    #[test]
    fn a_setting_may_move_and_other_tables_are_not_looked_at() {
        for (old, new) in [
            (
                "[tool.ruff]\nignore = ['E1']\nselect = ['F']",
                "[tool.ruff.lint]\nignore = ['E1']\nselect = ['F']",
            ),
            ("", "[tool.hatch.build]\nexclude = ['docs']"),
        ] {
            assert_eq!(relaxed("pyproject.toml".as_ref(), old, new), [""; 0], "{new}");
        }
    }
}
