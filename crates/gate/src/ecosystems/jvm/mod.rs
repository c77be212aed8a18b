//! The JVM ecosystem, with Gradle and Maven. Test results are read from JUnit XML.

mod detect;
mod syntax;

use std::path::Path;

use proofmark_exec::Job;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::detect::{Project, TestCommand, TreeIndex};
use crate::runners::HookInstaller;
use crate::syntax::Syntax;
use crate::text::pattern;

/// The [`Ecosystem`] of Gradle and Maven projects.
pub struct Jvm;

impl Ecosystem for Jvm {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "jvm",
            extensions: &["java", "kt", "scala", "groovy"],
            programs: &["gradle", "gradlew", "mvn", "mvnw", "mvnd"],
            is_often_bundled: true,
            test_modules: &["*{Test,Tests}.{java,kt,scala}"],
            test_support: &["**/src/test/**"],
            manifests: &["{pom.xml,build.gradle*,settings.gradle*}"],
            ..Conventions::NONE
        }
    }

    fn projects(&self, tree_index: &TreeIndex) -> Result<Vec<Project>> {
        Ok(tree_index.folders_with(&detect::MANIFESTS).into_iter().map(Project::new).collect())
    }

    fn test_command(&self, tree_index: &TreeIndex, folder: &Path) -> Result<Option<TestCommand>> {
        Ok(detect::test(tree_index, folder))
    }

    fn syntax(&self) -> Option<&'static dyn Syntax> {
        Some(&syntax::JavaSyntax)
    }

    fn rebuilds(&self, base: &TreeIndex, folder: &Path, commands: &str) -> Result<bool> {
        let is_beside = |manifest: &str| base.has(&folder.with_file_name(manifest));
        let is_output = folder.ends_with("target") && is_beside("pom.xml")
            || folder.ends_with("build")
                && (is_beside("build.gradle") || is_beside("build.gradle.kts"));
        Ok(is_output && self.conventions().is_run_by(commands))
    }

    /// Makes Gradle go on to the other projects after one has failing tests.
    fn rewrite(&self, command: String) -> String {
        if !command.contains("gradle") || command.contains("--continue") {
            return command;
        }
        pattern(r"(?m)((?:^|&& |; )\S*\bgradlew?) ")
            .replace_all(&command, "$1 --continue ")
            .into_owned()
    }

    fn withholds_exit(&self, report: &Path) -> bool {
        report.iter().any(|it| it == "surefire-reports" || it == "failsafe-reports")
    }

    /// Makes Maven go on to the other modules after one has failing tests.
    ///
    /// Also gives the trial its own daemon registry, so that it starts its own daemon. One that is
    /// already running is outside the sandbox, where the trial's path leads to the user's own
    /// files.
    fn instrument(&self, job: Job, hooks: &HookInstaller) -> Result<Job> {
        let daemons = hooks.sandbox().scratch().join("daemons");
        let earlier = hooks.sandbox().variable("GRADLE_OPTS").unwrap_or_default().display();
        let registry = format!("\"-Dorg.gradle.daemon.registry.base={}\"", daemons.display());
        let maven = hooks.sandbox().variable("MAVEN_OPTS").unwrap_or_default().display();
        let keep_going = if hooks.must_pass { "" } else { " -Dmaven.test.failure.ignore=true" };
        Ok(job
            .env("MAVEN_OPTS", format!("{maven}{keep_going}"))
            .env("GRADLE_OPTS", format!("{earlier} {registry}"))
            .env("MVND_DAEMON_STORAGE", daemons))
    }
}
