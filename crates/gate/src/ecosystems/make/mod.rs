//! The Make ecosystem. Make has no test runner of its own, and wraps the tools of other ecosystems.

mod detect;
pub mod makefile;
mod test_targets;

use std::path::Path;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::change::mixed::MixedFiles;
use crate::detect::{Project, TestCommand, TreeIndex};

/// The [`Ecosystem`] of projects with a Makefile.
pub struct Make;

impl Ecosystem for Make {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "make",
            programs: &["make"],
            stops_at_inner_projects: true,
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        detect::find(tree_index)
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        Ok(detect::test(tree_index, folder)?.map(TestCommand::new))
    }

    fn split(&self, files: &mut MixedFiles) -> Result<()> {
        let checks = files.checks.clone();
        let is_makefile = |name: &str| makefile::NAMES.contains(&name) || name.ends_with(".mk");
        files
            .split_each(is_makefile, |old, new| Ok(test_targets::split_versions(old, new, &checks)))
    }
}
