//! Lists a Cargo workspace's targets, and works out which of them a command line selects.

use std::io;
use std::path::PathBuf;

use globset::Glob;
use serde::Deserialize;

use super::invocation::{CargoInvocation, CargoRunner};
use crate::runners::shim::{ArgumentList, ResultRecorder};

/// A library, binary, test, example or benchmark, or a library's doctests.
pub struct CargoTarget {
    pub package: String,
    /// The target's name with `-` replaced by `_`.
    pub crate_name: String,
    pub selector: TargetSelector,
    /// The target's root source file. The label of each of its tests starts with this.
    pub file: String,
    pub is_selected: bool,
    /// Whether Cargo runs the target. By default an example is only compiled.
    pub is_run: bool,
    pub needs_features: bool,
}

/// The command-line option that selects a target.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum TargetSelector {
    Lib,
    Named { kind: String, name: String },
    Doc,
}

impl TargetSelector {
    pub fn option(&self) -> String {
        match self {
            Self::Lib => "--lib".into(),
            Self::Named { kind, name } => format!("--{kind}={name}"),
            Self::Doc => "--doc".into(),
        }
    }
}

/// The output of `cargo metadata`.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<MetadataPackage>,
    /// Absent before Cargo 1.71.
    workspace_default_members: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct MetadataPackage {
    id: String,
    name: String,
    targets: Vec<MetadataTarget>,
}

#[derive(Deserialize)]
struct MetadataTarget {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
    test: bool,
    doctest: bool,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

/// Lists the targets in `metadata`, the output of `cargo metadata`.
pub fn list(
    metadata: &str,
    invocation: &CargoInvocation,
    recorder: &ResultRecorder,
) -> io::Result<Vec<CargoTarget>> {
    let metadata: Metadata = serde_json::from_str(metadata)?;
    let packages = ArgumentList(invocation.packages.clone());
    let options = ArgumentList(invocation.targets.clone());
    let mut targets = Vec::new();
    for package in &metadata.packages {
        let takes_part = metadata.selects(&packages, package);
        for declared in &package.targets {
            for selector in declared.selectors(invocation.runner) {
                targets.push(CargoTarget {
                    package: package.name.clone(),
                    crate_name: declared.name.replace('-', "_"),
                    file: recorder.relative(&declared.src_path),
                    is_selected: takes_part && declared.is_selected(&selector, &options),
                    is_run: declared.test || selector == TargetSelector::Doc || !options.is_empty(),
                    needs_features: !declared.required_features.is_empty(),
                    selector,
                });
            }
        }
    }
    Ok(targets)
}

impl Metadata {
    fn selects(&self, options: &ArgumentList, package: &MetadataPackage) -> bool {
        if options.has(&["--workspace", "--all"]) {
            !names(options, "--exclude", &package.name)
        } else if options.has(&["--package"]) {
            names(options, "--package", &package.name)
        } else {
            self.workspace_default_members.as_ref().is_none_or(|ids| ids.contains(&package.id))
        }
    }
}

impl MetadataTarget {
    fn selectors(&self, runner: CargoRunner) -> Vec<TargetSelector> {
        match self.kind.first().map_or("", String::as_str) {
            "custom-build" => vec![],
            kind @ ("bin" | "test" | "example" | "bench") => {
                vec![TargetSelector::Named { kind: kind.into(), name: self.name.clone() }]
            }
            _ if self.doctest && runner == CargoRunner::Cargo => {
                vec![TargetSelector::Lib, TargetSelector::Doc]
            }
            _ => vec![TargetSelector::Lib],
        }
    }

    fn is_selected(&self, selector: &TargetSelector, options: &ArgumentList) -> bool {
        let is_tested = self.test && (options.is_empty() || options.has(&["--tests"]));
        match selector {
            TargetSelector::Doc => options.is_empty() || options.has(&["--doc"]),
            TargetSelector::Lib => is_tested || options.has(&["--lib", "--all-targets"]),
            TargetSelector::Named { kind, name } => {
                let every = if kind == "bench" { "--benches".into() } else { format!("--{kind}s") };
                is_tested
                    || kind == "example" && options.is_empty()
                    || kind != "test" && options.has(&[&every])
                    || options.has(&["--all-targets"])
                    || names(options, &format!("--{kind}"), name)
            }
        }
    }
}

/// Whether any value of `option` matches `name`. A value may be a glob, or end in `@version`.
fn names(options: &ArgumentList, option: &str, name: &str) -> bool {
    options.values(&[option]).iter().any(|value| {
        let pattern = value.split('@').next().unwrap_or(value);
        Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name))
    })
}
