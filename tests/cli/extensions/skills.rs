//! Tests how skills and custom slash commands are found, listed for the model and called.

use serde_json::json;

use super::run;
use crate::harness::Project;
use crate::harness::model::{Reply, assert_prefix_holds, bash, done, serve, told, write};

#[test]
fn skills_are_listed_once_and_can_be_read_and_run_without_the_logins_beside_them() {
    let project = Project::new(&[
        (
            ".claude/skills/pdf/SKILL.md",
            "\u{feff}---\r\nname: PDF\r\ndescription: >\r\n  Fill in\r\n  forms\r\n---\r\nSECRET BODY",
        ),
        (".agents/skills/loose/skill.md", "---\ndescription: Use when: it is no YAML\n---\nx"),
        (".agents/skills/manual/SKILL.md", "---\ndisable-model-invocation: true\n---\nx"),
        (".agents/skills/private/SKILL.md", "Denied"),
        ("src/a", ""),
    ]);
    project.write("../home/.claude/skills/pdf/SKILL.md", "The project's wins");
    project.write("../home/.claude/skills/mine/SKILL.md", "# My way\nRun go.sh");
    project.write("../home/.claude/skills/mine/go.sh", "echo went");
    project.write("../home/.claude/.credentials.json", "dummy");
    let server = serve([
        Reply::call("read_file", json!({"path": "~/.claude/skills/mine/SKILL.md"})),
        bash("sh ~/.claude/skills/mine/go.sh; ls -A ~/.claude"),
        write(&[(".agents/skills/late/SKILL.md", "Too late")]),
        done(),
    ]);

    run(&project, &server, &["--deny", "Read(private)"]);

    let listed = "\n- loose (.agents/skills/loose/skill.md): Use when: it is no YAML\
                  \n- mine (~/.claude/skills/mine/SKILL.md): My way\
                  \n- pdf (.claude/skills/pdf/SKILL.md): Fill in forms";
    let system = &told(&server, "system")[0];
    assert!(system.contains(&format!("folder.\n{listed}\n\nYour working")), "{system}");
    assert_eq!(
        told(&server, "tool")[..2],
        ["1\t# My way\n2\tRun go.sh\n", "went\nskills\n[exit 0]"]
    );
    assert_prefix_holds(&server);
}

#[test]
fn commands_and_skills_are_called_by_name_with_arguments() {
    let project = Project::new(&[
        (
            ".claude/commands/Fix.md",
            "---\ndescription: Fix an issue\nallowed-tools: Bash\n---\nFix $1 in $2: $ARGUMENTS",
        ),
        (".claude/commands/team/zero.md", "$0 then $ARGUMENTS[1], for $5"),
        (".claude/commands/undo.md", "Never"),
        (
            ".agents/skills/inspect/SKILL.md",
            "---\ndisable-model-invocation: true\n---\nLook closely",
        ),
    ]);
    project.write("../home/.codex/prompts/mine.md", "Plain");
    let server = serve([bash("touch a"), done(), done(), done(), Reply::text("Last.")]);
    let pane = project.chat(&server, 80, &[]);

    pane.enter("/help").shows("/fix Fix an issue").enter("/undo").shows("nothing to undo");
    pane.enter("/fix 12 'my $2'").shows("Allow this command?").press("1").ends_with("Done.");
    pane.enter("/team:zero a b").enter("/mine more").enter("/inspect").ends_with("Last.");

    let skill = "Follow the skill in .agents/skills/inspect/SKILL.md:\n\nLook closely";
    assert_eq!(
        told(&server, "user"),
        ["Fix 12 in my $2: 12 'my $2'", "a then b, for $5", "Plain\n\nmore", skill]
    );
    assert_prefix_holds(&server);
}
