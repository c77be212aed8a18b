//! Clippy, and `cargo check` for the features that `cargo test` leaves off.

use std::path::Path;

use super::build_cache::target_folder;
use crate::Result;
use crate::detect::TreeIndex;
use crate::linters::Linter;

const CARGO: Linter = Linter {
    extensions: &["rs"],
    output: r"^(?<file>[^:]+):(?<line>\d+):\d+: (?:error|(?<warning>warning))(?:\[\w+\])?: (?<message>.*)",
    settings_files: &["clippy.toml", ".clippy.toml"],
    settings_keys: &[("Cargo.toml", "/lints"), ("Cargo.toml", "/workspace/lints")],
    ..Linter::DEFAULT
};

pub const ALL: &[Linter] = &[
    Linter {
        name: "clippy",
        command: clippy,
        cache: |tree, folder| target_folder(tree, folder, "clippy"),
        ..CARGO
    },
    Linter {
        name: "cargo check",
        command: check,
        cache: |tree, folder| target_folder(tree, folder, "check"),
        ..CARGO
    },
];

const OPTIONS: &str = "--workspace --quiet --color never --message-format short";

fn clippy(tree: &TreeIndex, folder: &Path) -> Result<Option<String>> {
    if which::which("cargo-clippy").is_err() {
        return Ok(None);
    }
    let automation = tree.automation(folder)?;
    let calls = Vec::from_iter(automation.lines().filter(|line| line.contains("clippy"))).join(" ");
    let is_configured = !calls.is_empty()
        || tree.has_file_starting(folder, CARGO.settings_files)
        || tree.read(&folder.join("Cargo.toml"))?.contains("lints.clippy");
    let own_options =
        ["--all-targets", "--tests", "--all-features"].into_iter().filter(|it| calls.contains(it));
    let options: String = own_options.map(|it| format!(" {it}")).collect();
    let denies =
        ["-D warnings", "-Dwarnings", "--deny warnings"].iter().any(|it| calls.contains(it));
    Ok(is_configured.then(|| {
        format!("cargo clippy {OPTIONS}{options}{}", if denies { " -- -D warnings" } else { "" })
    }))
}

fn check(tree: &TreeIndex, folder: &Path) -> Result<Option<String>> {
    let mut has_features = false;
    for manifest in tree
        .mentioning(folder, "toml", &["features"])?
        .iter()
        .filter(|it| it.ends_with("Cargo.toml"))
    {
        has_features |= tree.read(manifest)?.contains("[features]");
    }
    let is_covered =
        has_features && clippy(tree, folder)?.is_some_and(|it| it.contains("--all-features"));
    Ok((has_features && !is_covered).then(|| format!("cargo check {OPTIONS} --all-features")))
}
