//! The Rust ecosystem, with `cargo test` and `cargo nextest run`.

mod build_cache;
mod coverage;
mod detect;
mod inline_tests;
mod invocation;
mod libtest;
mod linters;
mod listing;
mod nextest;
mod run;
mod syntax;
mod targets;
mod test_output;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use proofmark_exec::Job;

use super::{Conventions, DependencyBuild, Ecosystem};
use crate::change::mixed::{ManifestFormat, MixedFiles};
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::linters::Linter;
use crate::runners::HookInstaller;
use crate::runners::shim::{ArgumentList, RealProgram};
use crate::syntax::Syntax;
use crate::{Check, Result};

/// The [`Ecosystem`] of Cargo projects.
pub struct Cargo;

pub const MANIFEST: ManifestFormat = ManifestFormat {
    file: "Cargo.toml",
    is_optional: false,
    runner: &[
        "test",
        "package.autotests",
        "lib.test",
        "lib.doctest",
        "lib.harness",
        "bin.*.test",
        "bin.*.harness",
        "example.*.test",
        "example.*.harness",
        "profile.test",
        "workspace.default-members",
    ],
    dev_dependencies: &["dev-dependencies", "target.*.dev-dependencies"],
    dependency_tables: &["workspace.dependencies"],
    installation: &[],
};

impl Ecosystem for Cargo {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "cargo",
            extensions: &["rs"],
            programs: &["cargo"],
            runners: &["nextest"],
            hooked_call: Some(r"cargo( \+\S+)? (test|nextest)"),
            listing_runners: &["cargo"],
            compiles_slowly: true,
            test_support: &["{tests,*_tests}.rs"],
            runner_config: &["nextest.toml"],
            manifests: &["Cargo.toml"],
            tooling: &["build.rs", "xtask"],
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        detect::find(tree_index)
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        Ok(detect::test(tree_index, folder)?.map(TestCommand::new))
    }

    fn dependency_build(&self, base: &TreeIndex, check: &Check) -> Result<Option<DependencyBuild>> {
        build_cache::for_tests(base, check)
    }

    /// Cargo reports a test under the root file of its target. A file in `tests` is such a root, and
    /// a module in `src` belongs to the library or a program.
    fn test_roots(&self, tree: &TreeIndex, file: &Path) -> Option<Vec<PathBuf>> {
        let package = tree.above(file, "Cargo.toml")?;
        let inside = file.strip_prefix(package).ok()?;
        let manifest = tree.read(&package.join("Cargo.toml")).ok()?;
        if manifest.lines().any(|line| line.starts_with("path") || line.starts_with("autotests")) {
            return None;
        }
        let in_src =
            tree.files_in(package).filter(|it| it.starts_with("src")).map(|it| package.join(it));
        let module = format!("mod {}", file.file_stem()?.display());
        let is_a_module = || {
            !tree.mentioning(&package.join("tests"), "rs", &[&module]).is_ok_and(|it| it.is_empty())
        };
        match inside.parent()? {
            _ if inside.starts_with("src") => Some(in_src.collect()),
            folder if folder == Path::new("tests") && !is_a_module() => Some(vec![file.into()]),
            _ => None,
        }
    }

    fn split(&self, files: &mut MixedFiles) -> Result<()> {
        files.split_manifests(&MANIFEST)?;
        files.move_docs_to_tests("```", |files, doc| {
            // A document has doctests if Rust code includes it, as in
            // `#![doc = include_str!("../README.md")]`.
            let name = doc.file_name().unwrap_or_default().display();
            let users =
                files.store.files_mentioning(files.trees[0], &[format!("{name}\")]")], &[])?;
            Ok(users.iter().any(|it| it.extension().is_some_and(|it| it == "rs")))
        })?;
        inline_tests::place(files.store, files.trees, files.files)
    }

    fn linters(&self) -> &'static [Linter] {
        linters::ALL
    }

    fn syntax(&self) -> Option<&'static dyn Syntax> {
        Some(&syntax::RustSyntax)
    }

    /// Turns off sccache. Its server runs outside the sandbox, where the trial's path leads to the
    /// user's own files.
    fn instrument(&self, job: Job, hooks: &HookInstaller) -> Result<Job> {
        let wrapper = hooks.sandbox().variable("RUSTC_WRAPPER").map(Path::new);
        Ok(match wrapper.is_some_and(|it| it.ends_with("sccache")) {
            true => job.env("RUSTC_WRAPPER", ""),
            false => job,
        })
    }

    fn shims(&self, _is_wrapper: bool) -> &'static [&'static str] {
        &["cargo"]
    }

    fn run_shim(
        &self,
        program: &RealProgram,
        given: ArgumentList,
        output: &mut dyn Write,
    ) -> io::Result<u8> {
        run::run_shim(program, given, output)
    }
}
