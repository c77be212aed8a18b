//! The Ruby ecosystem, with Minitest, test-unit and RSpec, run directly or through Rake.

mod detect;
mod hooks;
mod syntax;

use std::path::Path;

use proofmark_exec::Job;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::runners::HookInstaller;
use crate::syntax::Syntax;

/// The [`Ecosystem`] of Ruby projects.
pub struct Ruby;

impl Ecosystem for Ruby {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "ruby",
            extensions: &["rb"],
            programs: &["ruby", "rake", "bundle", "rails"],
            runners: &["rspec"],
            hooked_call: Some("rspec"),
            is_often_bundled: true,
            listing_runners: &["ruby", "minitest", "test-unit", "rspec"],
            test_modules: &["*_{test,spec}.rb", "**/test/**/test_*.rb"],
            test_support: &["spec/**/*.rb"],
            runner_config: &[".rspec"],
            manifests: &["{Gemfile,*.gemspec}"],
            tooling: &["extconf.rb", "rakelib"],
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        Ok(detect::find(tree_index))
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        detect::test(tree_index, folder)
    }

    fn syntax(&self) -> Option<&'static dyn Syntax> {
        Some(&syntax::RubySyntax)
    }

    fn instrument(&self, job: Job, hooks: &HookInstaller) -> Result<Job> {
        hooks::install(job, hooks)
    }
}
