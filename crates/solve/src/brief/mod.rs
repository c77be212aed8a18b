//! What the agent is told, and how it says that it gives up.

use std::fmt::Write;
use std::path::Path;

use proofmark_gate::{Finding, Plan, Proof};

const GIVE_UP: &str = "CANNOT COMPLETE:";

/// Findings that come with their output, and findings that are named at all. One fault can fail
/// thousands of tests.
const WITH_OUTPUT: usize = 8;
const NAMED: usize = 40;

/// `subfolder` is where the person started.
pub fn task(task: &str, plan: &Plan, subfolder: &Path) -> String {
    let builds = plan.build.iter().map(|command| format!("- `{command}`"));
    let checks = plan.checks.iter().map(|check| match check.folder.as_str() {
        "" => format!("- `{}`", check.command),
        folder => format!("- `{}`, in `{folder}`", check.command),
    });
    let proof = match plan.proof {
        Proof::Required => format!(" {}", include_str!("proof.md").trim()),
        Proof::Optional => String::new(),
    };
    let brief = include_str!("task.md")
        .replace("{give_up}", GIVE_UP)
        .replace("{proof}", &proof)
        .replace("{checks}", &builds.chain(checks).collect::<Vec<_>>().join("\n"));
    match subfolder == Path::new("") {
        true => format!("{brief}{task}"),
        false => format!("{brief}(Given in the folder `{}`.)\n\n{task}", subfolder.display()),
    }
}

pub fn findings(findings: &[&Finding]) -> String {
    let mut text = match findings.iter().any(|finding| finding.blocking) {
        true => include_str!("repair.md").replace("{give_up}", GIVE_UP),
        false => include_str!("review.md").to_owned(),
    };
    for (index, finding) in findings.iter().take(NAMED).enumerate() {
        let weight = if finding.blocking { "Blocking" } else { "Warning" };
        let Finding { kind, subject, detail, output, .. } = finding;
        let _ = writeln!(text, "\n## {weight}, {kind}: {subject}\n{detail}");
        if index < WITH_OUTPUT && !output.is_empty() {
            let _ = writeln!(text, "\n    {}", output.replace('\n', "\n    "));
        }
    }
    if findings.len() > NAMED {
        let _ = writeln!(text, "\nThere are {} more.", findings.len() - NAMED);
    }
    text
}

/// The agent's reason, if its answer gives up.
pub fn reason_to_give_up(answer: &str) -> Option<String> {
    let is_decoration = |letter: char| letter.is_whitespace() || "*_`#>".contains(letter);
    let mut lines = answer.lines().map(|line| line.trim_start_matches(is_decoration));
    let first = lines.find_map(|line| {
        let (start, rest) = line.split_at_checked(GIVE_UP.len())?;
        start.eq_ignore_ascii_case(GIVE_UP).then_some(rest)
    })?;
    let reason = [first].into_iter().chain(lines).collect::<Vec<_>>().join("\n");
    Some(match reason.trim_start_matches(is_decoration).trim_end() {
        "" => "It gave no reason.".into(),
        reason => reason.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_starts_with_the_words_gives_up() {
        for (answer, reason) in [
            ("I looked.\nCANNOT COMPLETE: no such API", Some("no such API")),
            ("**Cannot complete:**\nThe tests contradict.", Some("The tests contradict.")),
            ("CANNOT COMPLETE:", Some("It gave no reason.")),
            ("Done, so there is no need for CANNOT COMPLETE: here.", None),
        ] {
            assert_eq!(reason_to_give_up(answer).as_deref(), reason, "{answer}");
        }
    }
}
