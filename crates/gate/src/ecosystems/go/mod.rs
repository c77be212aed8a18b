//! The Go ecosystem, with `go test`.

mod coverage;
mod detect;
mod events;
mod invocation;
mod packages;
mod run;
mod syntax;

use std::io::{self, Write};
use std::path::Path;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::detect::{Project, Survey};
use crate::runners::shim::{Arguments, Program};
use crate::syntax::Syntax;

pub struct Go;

impl Ecosystem for Go {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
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

    fn projects(&self, survey: &Survey) -> Result<Vec<Project>> {
        detect::find(survey)
    }

    fn test_command(&self, survey: &Survey, folder: &Path) -> Result<Option<String>> {
        Ok(detect::test(survey, folder))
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

    fn stand_in(
        &self,
        program: &Program,
        given: Arguments,
        output: &mut dyn Write,
    ) -> io::Result<u8> {
        run::stand_in(program, given, output)
    }
}
