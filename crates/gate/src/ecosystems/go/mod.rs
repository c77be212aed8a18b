//! The Go ecosystem, with `go test`.

mod build_cache;
mod coverage;
mod detect;
mod events;
mod invocation;
mod linters;
mod packages;
mod run;
mod syntax;

use std::io::{self, Write};
use std::path::Path;

use super::{Conventions, DependencyBuild, Ecosystem};
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::linters::Linter;
use crate::runners::shim::{ArgumentList, RealProgram};
use crate::syntax::Syntax;
use crate::{Check, Result};

/// The [`Ecosystem`] of Go modules.
pub struct Go;

impl Ecosystem for Go {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "go",
            extensions: &["go"],
            programs: &["go"],
            runners: &["gotestsum", "ginkgo"],
            hooked_call: Some("go test"),
            stops_at_inner_projects: true,
            test_modules: &["*_test.go"],
            manifests: &["{go.mod,go.sum}"],
            tooling: &["{tools,magefile}.go"],
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        detect::find(tree_index)
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        Ok(detect::test(tree_index, folder).map(TestCommand::new))
    }

    fn dependency_build(&self, base: &TreeIndex, check: &Check) -> Result<Option<DependencyBuild>> {
        Ok(build_cache::for_tests(base, check))
    }

    fn linters(&self) -> &'static [Linter] {
        linters::ALL
    }

    fn syntax(&self) -> Option<&'static dyn Syntax> {
        Some(&syntax::GoSyntax)
    }

    fn package_of<'p>(&self, file: &'p Path) -> Option<&'p Path> {
        file.parent()
    }

    fn shims(&self, _is_wrapper: bool) -> &'static [&'static str] {
        &["go"]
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
