//! The JVM ecosystem, with Gradle and Maven. Test results are read from JUnit XML.

use proofmark_exec::Job;

use super::{Conventions, Ecosystem};
use crate::Result;
use crate::runners::HookInstaller;

/// The [`Ecosystem`] of Gradle and Maven projects.
pub struct Jvm;

impl Ecosystem for Jvm {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            name: "jvm",
            extensions: &["java", "kt", "scala", "groovy"],
            programs: &["gradle", "gradlew", "mvn", "mvnw", "mvnd"],
            test_modules: &["*{Test,Tests}.{java,kt,scala}"],
            test_support: &["**/src/test/**"],
            manifests: &["{pom.xml,build.gradle*}"],
            ..Conventions::NONE
        }
    }

    /// Gives the trial its own daemon registry, so that it starts its own daemon. One that is
    /// already running is outside the sandbox, where the trial's path leads to the user's own
    /// files.
    fn instrument(&self, job: Job, hooks: &HookInstaller) -> Result<Job> {
        let daemons = hooks.sandbox().scratch().join("daemons");
        let earlier = hooks.sandbox().variable("GRADLE_OPTS").unwrap_or_default().display();
        let registry = format!("\"-Dorg.gradle.daemon.registry.base={}\"", daemons.display());
        Ok(job
            .env("GRADLE_OPTS", format!("{earlier} {registry}"))
            .env("MVND_DAEMON_STORAGE", daemons))
    }
}
