//! The C and C++ ecosystem, with CMake and CTest, and Meson.

mod build_files;
mod detect;
mod runners;
mod syntax;

use std::io::{self, Write};
use std::path::Path;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::change::mixed::MixedFiles;
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::runners::shim::{ArgumentList, RealProgram};
use crate::syntax::Syntax;

/// The [`Ecosystem`] of CMake and Meson projects.
pub struct Native;

impl Ecosystem for Native {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "native",
            extensions: &["c", "h", "cc", "cpp", "cxx", "hh", "hpp"],
            programs: &["cmake", "meson", "ninja"],
            runners: &["ctest"],
            hooked_call: Some("ctest|meson test"),
            is_often_bundled: true,
            compiles_slowly: true,
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        detect::find(tree_index)
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        detect::test(tree_index, folder)
    }

    fn split(&self, files: &mut MixedFiles) -> Result<()> {
        files.split_each(
            |name| detect::MANIFESTS.contains(&name),
            |old, new| Ok(build_files::split_versions(old, new)),
        )
    }

    fn syntax(&self) -> Option<&'static dyn Syntax> {
        Some(&syntax::CppSyntax)
    }

    fn shims(&self, _is_wrapper: bool) -> &'static [&'static str] {
        &["ctest", "meson"]
    }

    fn run_shim(
        &self,
        program: &RealProgram,
        given: ArgumentList,
        output: &mut dyn Write,
    ) -> io::Result<u8> {
        match program.name() {
            "ctest" => runners::ctest(program, given, output),
            _ => runners::meson(program, given, output),
        }
    }
}
