//! Reads a journal of format version 1, whose step keys are strings and whose settings are command
//! lines.
//!
//! The file is never rewritten, because other processes may have it open. Its old entries are
//! converted as they are read, and a resumed run appends entries of today's format after them.

use proofmark_repo::TreeId;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::entry::JournalEntry;
use super::key::{ChangeId, StepKey};

/// The two tree ids of 16 digits, and the hyphen between them.
const CHANGE_ID_LENGTH: usize = 33;

/// The part of the header that later versions do not have.
#[derive(Deserialize)]
pub(super) struct StartV1 {
    /// The words that followed `proofmark` on the command line.
    pub arguments: Vec<String>,
}

/// The entries that later versions store differently.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum EntryV1 {
    /// The command line of a `resume` that changed the run's settings.
    Amended(Vec<String>),
    Step {
        key: String,
        result: Box<RawValue>,
    },
    Saved {
        key: String,
        tree: TreeId,
    },
}

/// Returns `None` for a line that is not particular to version 1.
pub(super) fn convert(line: &[u8]) -> Option<JournalEntry> {
    Some(match serde_json::from_slice(line).ok()? {
        EntryV1::Amended(arguments) => JournalEntry::CommandLineV1(arguments),
        EntryV1::Step { key, result } => JournalEntry::Step { key: step_key(&key)?, result },
        EntryV1::Saved { key, tree } => JournalEntry::Saved { key: step_key(&key)?, tree },
    })
}

fn step_key(key: &str) -> Option<StepKey> {
    let change = |text: &str| ChangeId(text.into());
    if let Some(rest) = key.strip_prefix("round-") {
        let mut parts = rest.split('/');
        let round = parts.next()?.parse().ok()?;
        return Some(match (parts.next().map(str::parse).transpose().ok()?, parts.next()) {
            (None, _) => StepKey::RoundStarted { round },
            (Some(reading), None) => StepKey::Decision { round, reading },
            (Some(reading), Some(_)) => StepKey::UserInput { round, reading },
        });
    }
    if let Some((session, number)) = key.rsplit_once('/') {
        return Some(StepKey::Turn { session: session.into(), number: number.parse().ok()? });
    }
    Some(match key.split_once('-').unwrap_or((key, "")) {
        ("plan", "") => StepKey::Plan,
        ("scouted", "") => StepKey::ScoutsReported,
        ("accepted", "") => StepKey::Accepted,
        ("late", "objections") => StepKey::MergeObjections,
        ("proposed", checks) => StepKey::ProposedChecks { checks: checks.into() },
        ("gate", rest) => {
            let numbered = rest.strip_prefix("rules").and_then(|it| it.split_once('-'));
            let (rules, trees) = numbered.unwrap_or(("1", rest));
            StepKey::GateRun { rules: rules.parse().ok()?, change: change(trees) }
        }
        ("probes", rest) => {
            let (trees, scripts) = rest.rsplit_once('-')?;
            StepKey::Probes { change: change(trees), scripts: scripts.into() }
        }
        ("hearing", rest) => {
            let (digest, rest) = rest.split_once('-')?;
            let (finding, trees) =
                rest.split_at_checked(rest.len().checked_sub(CHANGE_ID_LENGTH)?)?;
            StepKey::RulingReported {
                batch: format!("hearing-{digest}"),
                finding: finding.strip_suffix('-')?.parse().ok()?,
                change: change(trees),
            }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_key_is_converted() {
        let trees = "59b7579f723498ef-03d9cf7e6a11c20a";
        let change = || ChangeId(trees.into());
        let turn = |session: &str, number| StepKey::Turn { session: session.into(), number };
        let ruling = StepKey::RulingReported {
            batch: "hearing-ab12".into(),
            finding: "test_weakened-309a9fc6".parse().unwrap(),
            change: change(),
        };
        for (old, new) in [
            ("plan", StepKey::Plan),
            ("proposed-ab12", StepKey::ProposedChecks { checks: "ab12".into() }),
            ("scouted", StepKey::ScoutsReported),
            ("round-2", StepKey::RoundStarted { round: 2 }),
            ("round-2/1", StepKey::Decision { round: 2, reading: 1 }),
            ("round-2/3/input", StepKey::UserInput { round: 2, reading: 3 }),
            ("worker-round-1/4", turn("worker-round-1", 4)),
            (&format!("hearing-ab12-{trees}/1"), turn(&format!("hearing-ab12-{trees}"), 1)),
            (&format!("gate-{trees}"), StepKey::GateRun { rules: 1, change: change() }),
            (&format!("gate-rules2-{trees}"), StepKey::GateRun { rules: 2, change: change() }),
            (
                &format!("probes-{trees}-cd"),
                StepKey::Probes { change: change(), scripts: "cd".into() },
            ),
            (&format!("hearing-ab12-test_weakened-309a9fc6-{trees}"), ruling),
            ("accepted", StepKey::Accepted),
            ("late-objections", StepKey::MergeObjections),
        ] {
            assert_eq!(step_key(old), Some(new), "{old}");
        }
        assert_eq!(step_key("unknown"), None);
    }
}
