//! The wording that the HTML and Markdown reports share.

use serde::Serialize;

use crate::review::{Probe, ProbeRun};
use crate::{Evidence, Finding, Judgement, Verdict};

pub fn headline(verdict: &Verdict) -> &'static str {
    if verdict.is_accepted() { "Accepted" } else { "Rejected" }
}

/// The findings in four groups, each with its heading: blockers, warnings, waived and judged. A
/// blocker that a probe shows is left out, since reports show it first, as a defect.
pub fn findings(judgement: &Judgement) -> [(&'static str, Vec<&Finding>); 4] {
    let others = judgement.verdict.findings.iter();
    let others = others.filter(|it| !it.blocking || judgement.probe_of(it).is_none());
    let those = |wanted: fn(&&Finding) -> bool| others.clone().filter(wanted).collect();
    [
        ("Blockers", those(|it| it.blocking)),
        ("Warnings", those(|it| it.is_warning())),
        ("Waived", those(|it| it.waived)),
        ("Judged", those(|it| it.is_excused())),
    ]
}

/// A probe's two runs, each with its label.
pub fn probe_runs(probe: &Probe) -> [(&'static str, &ProbeRun); 2] {
    [("On the old code", &probe.base), ("On the new code", &probe.candidate)]
}

/// The labels and values of the section "How it was run".
pub fn run_details(evidence: &Evidence) -> Vec<(&'static str, String)> {
    let Evidence { plan, trees, .. } = evidence;
    let tools = evidence.tools.iter().map(|(tool, version)| format!("{tool} {version}"));
    let checks = plan.checks.iter().map(|check| {
        let label = if check.must_pass { "Must pass" } else { "Check" };
        match check.folder.as_str() {
            "" => (label, check.command.clone()),
            folder => (label, format!("{} (in {folder})", check.command)),
        }
    });
    let rest = [
        ("Checks from", name(&plan.origin)),
        ("Proof", name(&plan.proof)),
        ("Isolation", name(&evidence.isolation)),
        ("Sandbox", name(&evidence.sandbox)),
        ("Tools", tools.collect::<Vec<_>>().join(", ")),
        ("Base tree", trees.base.to_string()),
        ("Candidate tree", trees.candidate.to_string()),
        ("Patch SHA-256", evidence.patch_sha256.to_string()),
        ("Run", evidence.run.to_string()),
    ];
    let builds = plan.build.iter().map(|command| ("Build", command.clone()));
    builds.chain(checks).chain(rest).collect()
}

/// The name of an enum variant in the receipt's JSON.
pub fn name(variant: &impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
