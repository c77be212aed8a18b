//! Renders findings as GitHub Actions workflow commands, which GitHub shows on a pull request's lines.

use proofmark_repo::FileDiff;

use super::text;
use crate::{Finding, FindingKind, Judgement};

const LONGEST_MESSAGE: usize = 4_000;

/// One command a line. Waived findings and failures that the base also has are left out.
pub fn annotations(judgement: &Judgement) -> String {
    let diffs = FileDiff::parse(&judgement.patch);
    let shown =
        judgement.verdict.findings.iter().filter(|it| {
            it.blocking || it.is_warning() && it.kind != FindingKind::PreexistingFailure
        });
    let findings = shown.map(|finding| {
        let level = if finding.blocking { "error" } else { "warning" };
        let title = format!("Proofmark: {}", finding.kind);
        command(level, &title, location(finding, judgement, &diffs), &message(finding, judgement))
    });
    let similar = judgement.evidence.change.similar_code.iter().map(|it| {
        command("notice", "Proofmark: similar code", Some((&it.path, it.line)), &it.note())
    });
    findings.chain(similar).collect()
}

fn message(finding: &Finding, judgement: &Judgement) -> String {
    let defect = judgement.defects().into_iter().find(|it| it.finding.id == finding.id);
    let again = defect.map(|it| format!("\nRun it again: {}", it.command())).unwrap_or_default();
    let Finding { subject, detail, output, .. } = finding;
    let whole = format!("{subject}\n{detail}{again}\n{}", text::last(output, LONGEST_MESSAGE / 2));
    text::output(&text::clipped(whole.trim_end(), LONGEST_MESSAGE))
}

/// The file and line of a finding. If only its file is known, that file's first changed line is
/// used, since GitHub shows an annotation beside the diff only if its line is in it.
fn location<'a>(
    finding: &'a Finding,
    judgement: &'a Judgement,
    diffs: &[FileDiff],
) -> Option<(&'a str, usize)> {
    let Judgement { evidence, .. } = judgement;
    let (subject, objection) = (finding.subject.as_str(), judgement.objection_of(finding));
    let is_a_file = evidence.change.files.iter().any(|it| it.path == subject)
        || matches!(finding.kind, FindingKind::BrokenImport | FindingKind::StaticError)
            && !evidence.plan.static_checks.iter().any(|it| it.command == subject);
    let named = objection.and_then(|it| it.paths.first()).map(String::as_str);
    let first_source = evidence.change.files.iter().find(|it| it.side.has_source());
    let path = named
        .or(is_a_file.then_some(subject))
        .or_else(|| finding.subjects().find_map(|it| evidence.file_of(it)))
        .or(judgement.probe_of(finding).and(first_source).map(|it| it.path.as_str()))?;
    let line = match finding.kind {
        FindingKind::Review => objection.and_then(|it| it.line),
        FindingKind::UntestedChange => {
            evidence.coverage.as_ref().and_then(|it| it.file(path)?.never_ran.first().copied())
        }
        // Each line of the output is `file:line: message`.
        FindingKind::StaticError => finding.output.split(':').nth(1).and_then(|it| it.parse().ok()),
        FindingKind::BrokenImport => {
            evidence.change.broken_imports.iter().find(|it| it.file == path).map(|it| it.line)
        }
        FindingKind::SecretAdded => {
            evidence.change.secrets.iter().find(|it| it.file == path).and_then(|it| it.line)
        }
        _ => {
            let mut edits = evidence.change.test_edits.iter();
            let edit = edits.find(|it| it.file == path && subject.ends_with(&it.name));
            edit.and_then(|it| it.new.first()?.split_once(':')?.0.parse().ok())
        }
    };
    let first_changed = || {
        let run = diffs.iter().find(|it| it.path == path)?.replacements().into_iter().next()?;
        Some(run.added.first().copied().unwrap_or(run.after))
    };
    Some((path, line.or_else(first_changed).unwrap_or(1).max(1)))
}

fn command(level: &str, title: &str, location: Option<(&str, usize)>, message: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(&text::visible(text)).replace(':', "%3A").replace(',', "%2C");
    let location = location.map(|(file, line)| format!("file={},line={line},", property(file)));
    format!(
        "::{level} {}title={}::{}\n",
        location.unwrap_or_default(),
        property(title),
        data(message)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_a_command_or_start_another() {
        let written = command("error", "a: b", Some(("x,line=9::y", 2)), "50%\n::stop-commands::z");

        let expected =
            "::error file=x%2Cline=9%3A%3Ay,line=2,title=a%3A b::50%25%0A::stop-commands::z\n";
        assert_eq!(written, expected);
    }
}
