//! The PHP ecosystem, with PHPUnit.

mod phpunit;
mod syntax;

use std::io::{self, Write};
use std::path::Path;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::runners::shim::{ArgumentList, RealProgram};
use crate::syntax::Syntax;

/// The [`Ecosystem`] of PHP projects.
pub struct Php;

impl Ecosystem for Php {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "php",
            extensions: &["php"],
            programs: &["php", "composer"],
            runners: &["phpunit"],
            hooked_call: Some("phpunit"),
            is_often_bundled: true,
            test_modules: &["*{Test,Tests}.php"],
            runner_config: &["phpunit.{xml,dist.xml}*"],
            manifests: &["composer.json"],
            tooling: &["{.php-cs-fixer*,rector}.php"],
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        let project = |folder: &Path| {
            let has_packages = tree_index.is_on_disk(&folder.join("vendor/autoload.php"));
            Project {
                setup: has_packages.then(|| "composer install --no-interaction".into()),
                ..Project::new(folder)
            }
        };
        let manifests = [&phpunit::SETTINGS[..], &["composer.json"]].concat();
        Ok(tree_index.folders_with(&manifests).into_iter().map(project).collect())
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        phpunit::test_command(tree_index, folder)
    }

    fn syntax(&self) -> Option<&'static dyn Syntax> {
        Some(&syntax::PhpSyntax)
    }

    /// `vendor/bin/phpunit` is not on `PATH`, but the `php` that runs it is.
    fn shims(&self, _is_wrapper: bool) -> &'static [&'static str] {
        &["php", "phpunit"]
    }

    fn run_shim(
        &self,
        program: &RealProgram,
        given: ArgumentList,
        output: &mut dyn Write,
    ) -> io::Result<u8> {
        phpunit::run_shim(program, given, output)
    }
}
