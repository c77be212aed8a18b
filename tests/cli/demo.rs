//! Tests `proofmark demo`.

use crate::harness::Project;

#[test]
fn the_demo_needs_only_git_and_sh() {
    let mut project = Project::folder();
    let bin = project.beside("bin");
    project.sh(&format!("mkdir {bin}; ln -s \"$(command -v git)\" \"$(command -v sh)\" {bin}"));
    project.set_env("PATH", bin);

    let ran = project.proofmark(&["demo"]);

    ran.exits(0).says("is scripted").says("rejected: 1 weakened test, no proof. Back to the agent");
    ran.says("rejected: 1 objection. Back to the agent").says("An order of 45 now ships free");
    let verdicts: Vec<_> = ran.stdout.lines().filter(|line| line.contains("ted: ")).collect();
    assert_eq!(
        verdicts,
        ["Accepted: proved by 1 check; reviewed against the task", "Rejected: stale evidence"]
    );
    assert_eq!(std::fs::read_dir(&project.root).unwrap().count(), 0);
    assert!(!project.home.join(".local").exists());
}

#[test]
fn the_team_demo_catches_a_missed_requirement() {
    let ran = Project::folder().proofmark(&["demo", "--team"]);

    ran.exits(0).says("rejected: 1 objection").says("An empty order still pays");
    assert_eq!(ran.stdout.matches("measured").count(), 4, "two requirements, in two verdicts");
}
