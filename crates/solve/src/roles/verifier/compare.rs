//! The `compare` command in a verifier's workspace, which runs scripts on the old and the new code.
//!
//! It is a shell script and not a tool, so that every role has the same tools and any backend can use
//! it. The script leaves a request in the scratch folder, and a thread here answers it. All files are
//! read and written through the sandbox, so a link in that folder leads nowhere else.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use proofmark_exec::{Cancel, Sandbox};
use proofmark_gate::TrialTrees;
use proofmark_gate::review::Probe;
use proofmark_secrets::redact;
use similar::TextDiff;

use super::draft::MAX_PROBES;
use crate::evaluator::CandidateEvaluator;
use crate::journal::StepKey;
use crate::roles::worker::probe_preamble;
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const LARGEST_SCRIPT: u64 = 100_000;

/// Answers the `compare` requests about one change.
pub(crate) struct CompareCommand<'a> {
    pub evaluator: &'a CandidateEvaluator<'a>,
    pub trees: &'a TrialTrees,
}

impl CompareCommand<'_> {
    /// Provides the command in `sandbox` for as long as `turn` runs.
    pub fn serve_during<T>(&self, sandbox: &Sandbox, turn: impl FnOnce() -> T) -> Result<T> {
        /// Stops the thread even if the turn panics.
        struct CancelOnDrop(Cancel);
        impl Drop for CancelOnDrop {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        sandbox.write(&sandbox.scratch().join("compare"), include_bytes!("compare.sh"))?;
        let cancel = self.evaluator.context.solver.cancel.until(None);
        Ok(thread::scope(|scope| {
            let _stop = CancelOnDrop(cancel.clone());
            scope.spawn(|| self.serve(sandbox, &cancel));
            turn()
        }))
    }

    fn serve(&self, sandbox: &Sandbox, cancel: &Cancel) {
        let mut answered = HashSet::new();
        while !cancel.is_cancelled() {
            let requests = fs::read_dir(sandbox.scratch().join(".compare")).into_iter().flatten();
            for request in requests.flatten().map(|entry| entry.path()) {
                if request.join("ready").exists() && answered.insert(request.clone()) {
                    let answer = self.answer(sandbox, &request, cancel);
                    let answer = answer.unwrap_or_else(|error| format!("Nothing ran: {error}\n"));
                    // This fails only if the sandbox has ended, and then nobody is waiting.
                    let _ = sandbox
                        .write(&request.join("answer"), answer.as_bytes())
                        .and_then(|()| sandbox.write(&request.join("answered"), b""));
                }
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn answer(&self, sandbox: &Sandbox, request: &Path, cancel: &Cancel) -> Result<String> {
        let read = |name: &str| -> Result<String> {
            let bytes = sandbox.read(&request.join(name), LARGEST_SCRIPT)?;
            Ok(redact(&String::from_utf8_lossy(&bytes)).into())
        };
        let files = read("names")?;
        if files.lines().count() > MAX_PROBES {
            return Err(Error::usage(format!("give at most {MAX_PROBES} scripts"), ""));
        }
        // The machine runs a probe at the repository's path, or moves it from there to a copy's.
        let root = self.evaluator.context.solver.repository.root().to_string_lossy();
        let script = |number: usize| {
            // An earlier round's probe keeps its name only without the line that was added to it.
            let script = read(&number.to_string())?;
            Ok(script
                .trim_start_matches(&probe_preamble(sandbox))
                .replace(&*sandbox.root().to_string_lossy(), &root))
        };
        let scripts = (1..=files.lines().count()).map(script).collect::<Result<Vec<_>>>()?;
        let scripts: Vec<_> = scripts.iter().map(String::as_str).collect();
        let mut answer = String::new();
        let probes = self.evaluator.gate.probe_beside_agent(self.trees, &scripts, cancel)?;
        for (file, probe) in files.lines().zip(probes) {
            let key = StepKey::ProbeShown {
                change: self.evaluator.change_id(&self.trees.candidate),
                name: Probe::name_of(&probe.script),
            };
            self.evaluator.context.solver.journal.remember(&key, &probe.script)?;
            answer += &format!("== {file} is {}", describe(&probe));
        }
        Ok(answer)
    }
}

/// A probe's name, its two results, and its two outputs as one diff.
pub(super) fn describe(probe: &Probe) -> String {
    let Probe { script, base, candidate, .. } = probe;
    let meaning = probe.why_unusable().unwrap_or(match (base.passed(), candidate.passed()) {
        (false, true) => "It passes only with the patch.",
        (true, false) => "It passes only on the old code: a regression, if it is right.",
        (false, false) => "It fails on both: a fault that the patch left, or a broken script.",
        (true, true) => "It passes on both. If it was meant to show the task's fault, it does not.",
    });
    let [old, new] = [base, candidate].map(|run| format!("{}\n", run.output.trim_end()));
    let output = match old == new {
        true => format!("Both print:\n{old}"),
        false => {
            let diff = TextDiff::from_lines(&old, &new);
            let lines = diff.iter_all_changes().map(|it| format!("{}{}", it.tag(), it.value()));
            format!(
                "The output, with - for the old code and + for the new:\n{}",
                lines.collect::<String>()
            )
        }
    };
    let (name, old, new) = (Probe::name_of(script), base.exit, candidate.exit);
    format!("{name}. Old code: {old}. New code: {new}. {meaning}\n{output}")
}
