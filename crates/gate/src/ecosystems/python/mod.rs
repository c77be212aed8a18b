//! The Python ecosystem, with pytest, unittest and Django's runner.

mod detect;
mod doctests;
mod environment;
mod hooks;
mod imports;
mod installed;
mod linters;
mod setup_cfg;
mod syntax;
mod task_runners;

use std::io::{self, Write};
use std::path::Path;

use proofmark_exec::Job;

use super::{Conventions, Ecosystem, InstalledCopy};
use crate::Result;
use crate::change::ImportSyntax;
use crate::change::mixed::{ManifestFormat, MixedFiles};
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::linters::Linter;
use crate::runners::HookInstaller;
use crate::runners::shim::{ArgumentList, RealProgram};
use crate::syntax::Syntax;

/// The [`Ecosystem`] of Python projects.
pub struct Python;

pub const MANIFEST: ManifestFormat = ManifestFormat {
    file: "pyproject.toml",
    is_optional: true,
    runner: &["tool.pytest", "tool.tox", "tool.coverage"],
    dev_dependencies: &[
        "dependency-groups.*",
        "project.optional-dependencies.dev",
        "project.optional-dependencies.test",
        "project.optional-dependencies.tests",
        "project.optional-dependencies.testing",
        "tool.uv.dev-dependencies",
        "tool.poetry.dev-dependencies",
        "tool.poetry.group.*.dependencies",
    ],
    dependency_tables: &["tool.uv.sources"],
    installation: &[
        "build-system",
        "dependency-groups",
        "project.name",
        "project.version",
        "project.dependencies",
        "project.optional-dependencies",
        "project.scripts",
        "project.gui-scripts",
        "project.entry-points",
        "tool.flit",
        "tool.hatch.build",
        "tool.maturin",
        "tool.pdm",
        "tool.poetry",
        "tool.setuptools",
        "tool.uv",
    ],
};

impl Ecosystem for Python {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "python",
            extensions: &["py"],
            programs: &["python", "python3", "uv", "poetry", "hatch"],
            runners: &[
                "pytest",
                "py.test",
                "unittest",
                "tox",
                "nox",
                "runtests.py",
                "run_tests.py",
            ],
            listing_runners: &["python", "pytest", "unittest"],
            hooked_call: Some(r"pytest|py\.test|unittest|runtests\.py|manage\.py"),
            test_modules: &["{test_*,*_test,*_tests,tests,test}.py"],
            runner_config: &[
                "{conftest,sitecustomize,usercustomize,noxfile,runtests,run_tests}.py",
                "{pytest,.pytest,tox}.{ini,toml}",
                "/{pytest,unittest}.py",
                "/{pytest,unittest}/**",
            ],
            manifests: &[
                "{pyproject.toml,setup.py,setup.cfg,Pipfile,*requirements*.txt}",
                "**/requirements/*.txt",
            ],
            tooling: &["{setup,versioneer,hatch_build}.py"],
            index_file: Some("__init__"),
            coverage_thresholds: &[
                r"FAIL Required test coverage of (?<wanted>[\d.]+)% not reached. Total coverage: (?<actual>[\d.]+)%",
            ],
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        detect::find(tree_index)
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        detect::test(tree_index, folder)
    }

    fn dependencies(&self, file_name: &str, text: &str) -> Option<String> {
        match file_name {
            "setup.cfg" => Some(setup_cfg::installation(text)),
            _ => MANIFEST.installation_of(file_name, text),
        }
    }

    fn split(&self, files: &mut MixedFiles) -> Result<()> {
        files.split_manifests(&MANIFEST)?;
        files.split_each(
            |name| name == "setup.cfg",
            |old, new| Ok(setup_cfg::split_versions(old, new)),
        )?;
        doctests::split(files)
    }

    fn linters(&self) -> &'static [Linter] {
        linters::ALL
    }

    fn syntax(&self) -> Option<&'static dyn Syntax> {
        Some(&syntax::PythonSyntax)
    }

    fn imports(&self) -> Option<&'static dyn ImportSyntax> {
        Some(&syntax::PythonSyntax)
    }

    fn instrument(&self, job: Job, hooks: &HookInstaller) -> Result<Job> {
        hooks::install(job, hooks)
    }

    fn rewrite(&self, command: String) -> String {
        hooks::keep_on_path(&command)
    }

    /// Shims are needed only behind a wrapper, which may set `PYTHONPATH` where `rewrite` cannot
    /// see it.
    fn shims(&self, is_wrapper: bool) -> &'static [&'static str] {
        if is_wrapper { &["python", "python3", "pytest", "uv", "poetry", "coverage"] } else { &[] }
    }

    fn run_shim(
        &self,
        program: &RealProgram,
        _: ArgumentList,
        _: &mut dyn Write,
    ) -> io::Result<u8> {
        hooks::run_shim(program)
    }

    fn installed_copy(&self, tree_index: &TreeIndex, file: &Path) -> Result<Option<InstalledCopy>> {
        Ok(installed::copy_of(tree_index, file))
    }
}
