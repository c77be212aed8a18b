//! Builds the messages that a worker is sent, and parses its answers.

use proofmark_exec::Sandbox;
use proofmark_gate::review::{Assignment, Review};
use proofmark_gate::{Finding, FindingId, FindingKind, Judgement, Plan, ProofPolicy, SimilarCode};
use serde::Deserialize;

use super::answer::{Validated, WHOLE_ANSWER, ask_until_valid, parse, valid_unless};
use super::brief::{self, bullets, indented, section};
use crate::error::StepResult;
use crate::role_session::RoleSession;
use crate::run_context::RunContext;
use crate::{Result, ownership};

const GIVE_UP: &str = "CANNOT COMPLETE:";

/// How many findings are sent with their output, and how many are listed at all. One bug can fail
/// thousands of tests.
const WITH_OUTPUT: usize = 8;
const NAMED: usize = 40;

/// The structured part of a worker's last message. Most messages have none.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerReport {
    #[serde(skip)]
    pub gave_up: Option<String>,
    pub appeals: Vec<Appeal>,
    pub wants: Vec<PathRequest>,
}

/// A worker's argument that a finding should not block.
#[derive(Deserialize)]
pub struct Appeal {
    pub finding: FindingId,
    pub argument: String,
}

/// A worker's request for a change to a path outside its assignment.
#[derive(Deserialize)]
pub struct PathRequest {
    pub path: String,
    pub reason: String,
}

pub fn brief(
    context: &RunContext,
    plan: &Plan,
    review: &Review,
    assignment: Option<&Assignment>,
) -> String {
    let assignment_section =
        assignment.map(|own| assignment_section(own, &review.assignments)).unwrap_or_default();
    let terms = WorkerTerms { is_verified: review.needs_verifier(), may_appeal: true };
    let parts =
        [rules(plan, terms), assignment_section, brief::contract(review), brief::task(context)];
    parts.concat().trim_end().into()
}

/// What follows the gate, for a worker's brief.
#[derive(Clone, Copy)]
pub struct WorkerTerms {
    pub is_verified: bool,
    pub may_appeal: bool,
}

/// The part of a worker's brief that explains how the work will be judged. The task goes after it.
pub fn rules(plan: &Plan, WorkerTerms { is_verified, may_appeal }: WorkerTerms) -> String {
    let further = [
        (plan.proof == ProofPolicy::Required, include_str!("proof.md")),
        (is_verified, include_str!("will_be_verified.md")),
        (may_appeal, include_str!("may_appeal.md")),
    ];
    let further =
        further.iter().filter(|(applies, _)| *applies).map(|(_, it)| format!(" {}", it.trim()));
    include_str!("worker.md")
        .replace("{give_up}", GIVE_UP)
        .replace("{further}", &further.collect::<String>())
        .replace("{checks}", &brief::commands(plan))
}

fn assignment_section(own: &Assignment, all: &[Assignment]) -> String {
    let describe =
        |it: &Assignment| format!("`{}`, in `{}`: {}", it.name, it.paths.join("`, `"), it.goal);
    let others = all.iter().filter(|other| other.name != own.name).map(describe);
    let own = format!("You are {}\n\n{}", describe(own), include_str!("assignment.md"));
    section("Your assignment", &own) + &section("The other workers", &bullets(others))
}

pub fn work(
    session: &mut RoleSession,
    message: String,
    was_told: impl Fn(&FindingId) -> bool,
) -> StepResult<WorkerReport> {
    ask_until_valid(session, message, || WHOLE_ANSWER, |answer| Ok(report_in(answer, &was_told)))
}

fn report_in(answer: &str, was_told: impl Fn(&FindingId) -> bool) -> Validated<WorkerReport> {
    let mut objects = answer.split('{').skip(1).map(str::trim_start);
    let has_json = objects.any(|it| it.starts_with(r#""appeals""#) || it.starts_with(r#""wants""#));
    let mut report = match reason_to_give_up(answer) {
        None if has_json => parse(answer).map_err(|problem| vec![problem])?,
        gave_up => WorkerReport { gave_up, ..WorkerReport::default() },
    };
    let problems =
        report.wants.iter_mut().filter_map(|it| ownership::normalize_in_place(&mut it.path).err());
    let unknown = report.appeals.iter().filter(|appeal| !was_told(&appeal.finding));
    let unknown =
        unknown.map(|it| format!("You were sent no finding with the id `{}`.", it.finding));
    valid_unless(problems.chain(unknown).collect(), report)
}

/// Builds the message that sends findings and notices back to a worker.
pub fn findings(
    findings: &[&Finding],
    notices: &[String],
    similar_code: &[&SimilarCode],
    judgement: &Judgement,
) -> String {
    let mut text = match findings.iter().any(|finding| finding.blocking) {
        true => repair_brief(),
        false if judgement.verdict.is_accepted() && findings.len() + similar_code.len() > 0 => {
            include_str!("review.md").into()
        }
        false => include_str!("notices.md").into(),
    };
    let can_be_appealed =
        |it: &Finding| it.kind == FindingKind::Review || it.kind.is_excused_by_the_task();
    if findings.iter().any(|it| it.blocking && it.ruling.is_none() && can_be_appealed(it)) {
        text += concat!("\n", include_str!("appeal.md"));
    }
    text += &section("From the team", &bullets(notices));
    text + &listed(findings, can_be_appealed, judgement)
        + &brief::similar_code(similar_code.iter().copied())
}

/// The message that lists a verdict's blocking findings, for an agent that cannot appeal. Call
/// [`hand_over_probes`] before it is sent.
pub fn repair_message(judgement: &Judgement) -> String {
    let blockers: Vec<_> = judgement.verdict.findings.iter().filter(|it| it.blocking).collect();
    let similar_code = brief::similar_code(&judgement.evidence.change.similar_code);
    repair_brief() + &listed(&blockers, |_| false, judgement) + &similar_code
}

/// Puts the probe of each defect into the scratch folder, where [`repair_message`] says that it is.
pub fn hand_over_probes(judgement: &Judgement, sandbox: &Sandbox) -> Result<()> {
    let defects = judgement.defects();
    defects
        .iter()
        .try_for_each(|it| write_probe(sandbox, &probe_file(it.finding), &it.probe.script))
}

/// The name of a finding's probe in a worker's scratch folder.
pub(crate) fn probe_file(finding: &Finding) -> String {
    format!("{}.sh", finding.id)
}

/// Writes a probe to the scratch folder as a script that works from any folder.
pub(crate) fn write_probe(sandbox: &Sandbox, name: &str, script: &str) -> Result<()> {
    let content = format!("{}{script}\n", probe_preamble(sandbox));
    Ok(sandbox.write(&sandbox.scratch().join(name), content.as_bytes())?)
}

/// The line that [`write_probe`] puts before a script.
pub(crate) fn probe_preamble(sandbox: &Sandbox) -> String {
    let root = sandbox.root().to_string_lossy().replace('\'', r"'\''");
    format!("cd '{root}' || exit\n")
}

/// Tells an agent what to do with a failing probe. `file` is its path, as a word of a shell command.
pub fn probe_instructions(file: &str) -> String {
    format!(
        "\nRun the probe from the repository's root with `bash {file}`. Make it pass, and add what it checks to your patch as a \
         test.\n"
    )
}

/// The instructions that go before a list of blocking findings.
pub fn repair_brief() -> String {
    include_str!("repair.md").replace("{give_up}", GIVE_UP)
}

fn listed(
    findings: &[&Finding],
    can_be_appealed: impl Fn(&Finding) -> bool,
    judgement: &Judgement,
) -> String {
    let mut text = String::new();
    for (index, finding) in findings.iter().take(NAMED).enumerate() {
        let weight = if finding.blocking { "Blocking" } else { "Warning" };
        let Finding { id, kind, subject, detail, output, .. } = finding;
        let id =
            if can_be_appealed(finding) { format!(" Its id is `{id}`.") } else { String::new() };
        text += &format!("\n## {weight}, {kind}: {subject}\n{detail}{id}\n");
        if index < WITH_OUTPUT {
            text.extend((!output.is_empty()).then(|| indented(output)));
        }
        if finding.blocking && judgement.probe_of(finding).is_some() {
            let name = probe_file(finding);
            text += &probe_instructions(&format!("\"$PROOFMARK_SCRATCH/{name}\""));
        }
    }
    if findings.len() > NAMED {
        text += &format!("\nThere are {} more.\n", findings.len() - NAMED);
    }
    text
}

/// If a line of the answer starts with `CANNOT COMPLETE:`, returns the reason that follows.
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
