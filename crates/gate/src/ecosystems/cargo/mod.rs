//! The Rust ecosystem, with `cargo test` and `cargo nextest run`.

mod coverage;
mod detect;
mod inline_tests;
mod invocation;
mod libtest;
mod nextest;
mod run;
mod syntax;
mod targets;
mod test_output;

use std::io::{self, Write};
use std::path::Path;

use proofmark_exec::Job;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::change::mixed::{ManifestFormat, MixedFiles};
use crate::detect::{Project, TreeIndex};
use crate::runners::HookInstaller;
use crate::runners::shim::{ArgumentList, RealProgram};
use crate::syntax::Syntax;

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

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<String>> {
        detect::test(tree_index, folder)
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
