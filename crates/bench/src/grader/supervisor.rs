//! Runs the grader's process, and removes any containers that it leaves behind.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;

use crate::error::PathContext;
use crate::{Error, Result, docker, files, program};

const CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// How to recognise a grader's containers, and how long each may run.
pub struct GraderSupervisor {
    /// Strings that occur in the names or mounts of the grader's containers.
    pub markers: Vec<String>,
    /// The time after which a container is removed. It is set for a grader that has no limit of its
    /// own, which one hanging patch would block forever.
    pub time_limit: Option<Duration>,
}

impl GraderSupervisor {
    pub fn run(&self, command: &mut Command, log: &Path, cancel: &Cancel) -> Result<()> {
        let out = File::options().create(true).append(true).open(log).at(log)?;
        command.stdout(out.try_clone().at(log)?).stderr(out);
        let (mut first_seen, mut looked) = (HashMap::new(), Instant::now());
        let ended = program::wait(&mut command.spawn().at("the grader")?, cancel, || {
            let Some(limit) = self.time_limit.filter(|_| looked.elapsed() > CHECK_INTERVAL) else {
                return;
            };
            looked = Instant::now();
            for container in docker::containers_with(&self.markers).unwrap_or_default() {
                if first_seen.entry(container.clone()).or_insert(looked).elapsed() > limit {
                    docker::remove(&container);
                }
            }
        });
        docker::containers_with(&self.markers)?.iter().for_each(|it| docker::remove(it));
        if ended?.success() {
            return Ok(());
        }
        let why = program::last_line(&files::read(log)?).unwrap_or_default();
        let hint = format!("Read {}", log.display());
        Err(Error::failed(format!("the grader failed: {why}")).with_hint(hint))
    }
}
