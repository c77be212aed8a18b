//! Runs a grader to its end, and leaves none of its containers behind.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use proofmark_exec::Cancel;

use crate::error::At;
use crate::{Error, Result, docker, files, program};

const BETWEEN_LOOKS: Duration = Duration::from_secs(5);

pub struct Watch {
    /// Words by which the grader's containers are known, in their names or mounts.
    pub marks: Vec<String>,
    /// For a grader with no limit of its own, which one hanging patch would stop for good.
    pub time_limit: Option<Duration>,
}

impl Watch {
    pub fn run(&self, command: &mut Command, log: &Path, cancel: &Cancel) -> Result<()> {
        let out = File::options().create(true).append(true).open(log).at(log)?;
        command.stdout(out.try_clone().at(log)?).stderr(out);
        let (mut first_seen, mut looked) = (HashMap::new(), Instant::now());
        let ended = program::wait(&mut command.spawn().at("the grader")?, cancel, || {
            let Some(limit) = self.time_limit.filter(|_| looked.elapsed() > BETWEEN_LOOKS) else {
                return;
            };
            looked = Instant::now();
            for container in docker::containers_with(&self.marks).unwrap_or_default() {
                if first_seen.entry(container.clone()).or_insert(looked).elapsed() > limit {
                    docker::remove(&container);
                }
            }
        });
        docker::containers_with(&self.marks)?.iter().for_each(|it| docker::remove(it));
        if ended?.success() {
            return Ok(());
        }
        let why = program::last_line(&files::read(log)?).unwrap_or_default();
        let hint = format!("Read {}", log.display());
        Err(Error::failed(format!("the grader failed: {why}")).with_hint(hint))
    }
}
