//! Finds a check that no work could satisfy, before the model is paid for trying.

use proofmark_exec::{Cancel, Job, Sandbox};
use proofmark_gate::Plan;

use crate::{Error, Result};

/// Looks only at programs on `PATH`. One that is named by its path may be the task's to write.
pub fn refuse_missing_programs(plan: &Plan, sandbox: &Sandbox, cancel: &Cancel) -> Result<()> {
    let is_name = |word: &&str| word.chars().all(|it| it.is_alphanumeric() || "._-".contains(it));
    let programs = plan.checks.iter().filter_map(|check| check.command.split_whitespace().next());
    for program in programs.filter(is_name) {
        let lookup = sandbox.run(&Job::shell(format!("command -v -- {program}")), cancel);
        if !lookup.map_err(proofmark_repo::Error::from)?.exit.success() {
            return Err(Error::MissingProgram(program.to_owned()));
        }
    }
    Ok(())
}
