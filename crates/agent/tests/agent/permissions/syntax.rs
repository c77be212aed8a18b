use proofmark_agent::permissions::{Cause, Decision, Mode};

use super::Gate;

#[test]
fn what_does_not_parse_is_refused() {
    Gate::of(Mode::Auto).refuses(Cause::Syntax, &["echo 'open", "if true; then", "ls )", "ls\0"]);
}

/// In each, bash runs `rm`, and the grammar alone sees no such command.
#[test]
fn a_command_that_the_grammar_misreads_is_not_allowed() {
    let gate = Gate::new(Mode::Yolo, &[], &["Bash(rm:*)"]);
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
    let allowed: Vec<_> = commands.iter().filter(|it| gate.decide(it) == Decision::Allow).collect();
    assert!(allowed.is_empty(), "{allowed:#?}");
}

#[test]
fn size_and_nesting_have_limits() {
    let nested = |depth| format!("echo {}x{}", "$(echo ".repeat(depth), ")".repeat(depth));
    let gate = Gate::of(Mode::Auto);

    gate.allows(&[&nested(50), &format!("cat > a <<'EOF'\n{}EOF", "a line\n".repeat(18_000))]);
    gate.refuses(
        Cause::TooLarge,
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
