//! Tests of commands that are malformed, too large, or misread by the bash grammar.

use proofmark_agent::permissions::{Decision, PermissionMode, RefusalCause};

use super::PolicyTester;

#[test]
fn what_does_not_parse_is_refused() {
    PolicyTester::of(PermissionMode::Auto)
        .refuses(RefusalCause::Syntax, &["echo 'open", "if true; then", "ls )", "ls\0"]);
}

/// Bash runs `rm` in each of these commands, but the tree-sitter grammar alone does not find it.
#[test]
fn a_command_that_the_grammar_misreads_is_not_allowed() {
    let tester = PolicyTester::new(PermissionMode::Yolo, &[], &["Bash(rm:*)"]);
    let commands = [
        "r\\\nm x",
        "echo a\n\\rm x",
        "echo \\ #; rm x",
        "echo a\r#; rm x",
        "cat <<EOF\n`rm x`\nEOF",
        "cat <<EOF\n  $(rm x)\nEOF",
        "cat <<'EOF'\n\\\nEOF\nrm x\nEOF",
        "cat <<E'O'F\nEOF\nrm x\nE'O'F",
        "echo `echo \\`rm x\\``",
        "echo ${PWD#$(rm x)}",
        "echo \"${x:-'$(rm x)'}\"",
        "echo $'\\\\'; rm x #'",
        "[\nrm\n]",
        "[ -f a || rm ]",
        "x=1\\\n2 rm x",
        ">a\\\nb rm x",
        "coproc rm x",
        "time ! rm x",
        "! { rm x; }",
    ];
    let allowed: Vec<_> =
        commands.iter().filter(|it| tester.decide(it) == Decision::Allow).collect();
    assert!(allowed.is_empty(), "{allowed:#?}");
}

#[test]
fn size_and_nesting_have_limits() {
    let nested = |depth| format!("echo {}x{}", "$(echo ".repeat(depth), ")".repeat(depth));
    let tester = PolicyTester::of(PermissionMode::Auto);

    tester.allows(&[&nested(50), &format!("cat > a <<'EOF'\n{}EOF", "a line\n".repeat(18_000))]);
    tester.refuses(
        RefusalCause::TooLarge,
        &[
            &"a".repeat(128 << 10),
            &nested(10_000),
            &format!("cat {}", "<<E ".repeat(30_000)),
            &format!("{}ls", "ls && ".repeat(10_000)),
            &format!("{}ls", "eval ".repeat(100)),
            &"ls\n".repeat(20_000),
        ],
    );
}
