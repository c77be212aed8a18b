//! The Make ecosystem. Make has no test runner of its own, and wraps the tools of other ecosystems.

mod detect;
pub mod makefile;
mod test_targets;

use std::path::Path;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::change::mixed::MixedFiles;
use crate::detect::{Project, Survey};

pub struct Make;

impl Ecosystem for Make {
    fn conventions(&self) -> &'static Conventions {
        &Conventions { programs: &["make"], stops_at_inner_projects: true, ..Conventions::NONE }
    }

    fn projects(&self, survey: &Survey) -> Result<Vec<Project>> {
        detect::find(survey)
    }

    fn test_command(&self, survey: &Survey, folder: &Path) -> Result<Option<String>> {
        detect::test(survey, folder)
    }

    fn split(&self, files: &mut MixedFiles) -> Result<()> {
        let checks = files.checks.clone();
        let is_makefile = |name: &str| makefile::NAMES.contains(&name) || name.ends_with(".mk");
        files.cross_each(is_makefile, |old, new| Ok(test_targets::cross(old, new, &checks)))
    }
}
