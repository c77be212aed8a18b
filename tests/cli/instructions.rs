//! Tests that the user's own instructions, and the files that instructions import, reach the prompt.

use crate::harness::Project;
use crate::harness::model::told;

fn system_prompt(project: &Project) -> String {
    told(&project.run([]).1, "system").remove(0)
}

#[test]
fn the_users_own_files_and_imports_come_in_order() {
    let project = Project::new(&[
        ("AGENTS.md", "Rule 3. See @docs/style.md and ask @team."),
        ("docs/style.md", "\u{feff}Rule 4.\r\n@more.md @../AGENTS.md"),
        ("docs/more.md", "Rule 5."),
        ("CLAUDE.local.md", "Rule 6."),
    ]);
    project.write(project.home.join(".codex/AGENTS.md"), "\n");
    project.write(project.home.join(".claude/CLAUDE.md"), "Rule 1. @~/notes/mine.md");
    project.write(project.home.join("notes/mine.md"), "Rule 2.");

    let prompt = system_prompt(&project);

    let rules: Vec<_> = prompt.split("Rule ").skip(1).map(|it| &it[..1]).collect();
    assert_eq!(rules, ["1", "2", "3", "4", "5", "6"]);
    let last_line = prompt.lines().last().unwrap();
    assert!(
        last_line.starts_with(&format!("Your working directory is {}.", project.root.display()))
    );

    project.write(project.home.join(".config/proofmark/AGENTS.md"), "Rule 0.");
    let prompt = system_prompt(&project);
    assert!(prompt.contains("Rule 0.") && !prompt.contains("Rule 1."));
}

#[test]
fn a_projects_imports_stay_inside_it_even_with_no_sandbox() {
    let project = Project::new(&[("denied.md", "private")]);
    let outside = project.beside("outside.md");
    project.write(&outside, "private");
    project.write(project.home.join("notes.md"), "private");
    project.sh(&format!("ln -s {outside} link.md"));
    project.write(
        "AGENTS.md",
        format!("Kept. @../outside.md @{outside} @~/notes.md @link.md @denied.md"),
    );
    project.configure("[sandbox]\nmode = 'off'\n[permissions]\ndeny = ['Read(denied.md)']");

    let (ran, server) = project.run([]);

    assert_eq!(ran.says("@../outside.md in").events("notice").len(), 5);
    let prompt = &told(&server, "system")[0];
    assert!(prompt.contains("Kept.") && !prompt.contains("private"), "{prompt}");
}
