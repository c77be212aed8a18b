//! Tests of the `read-only`, `ask` and `yolo` modes.

use proofmark_agent::permissions::{Decision, PermissionMode, RefusalCause};

use super::PolicyTester;

#[test]
fn what_changes_nothing_needs_no_question() {
    for mode in [PermissionMode::ReadOnly, PermissionMode::Ask] {
        PolicyTester::of(mode).allows(&[
            "git diff | grep x",
            "git -C src log --oneline -5; git status; git branch -a; git stash list",
            "cd src && ls -la 2>/dev/null >&2",
            "for f in src/*.py; do wc -l \"$f\"; done",
            "[ -f a ] && cat a",
            "find . -name '*.py' -exec grep -l x {} + | xargs wc -l | sort -rn | uniq",
            "sed -n '10,20p;/a[bc]/p' f | sed -E 's/a/b/g' | awk 'NR > 1 { print $2 }'",
            "LC_ALL=C timeout 5 rg -n x src",
            "ls > \"$PROOFMARK_SCRATCH/list\"",
        ]);
    }
}

#[test]
fn a_reader_with_an_option_that_writes_or_runs_is_not_read_only() {
    PolicyTester::of(PermissionMode::ReadOnly).refuses(
        RefusalCause::Mode,
        &[
            "rg --pre ./run x",
            "rg --pre=./run x",
            "sort -o out f",
            "sort -ro out f",
            "sort --out=out f",
            "sort $option f",
            "ls | xargs sort",
            "find . -delete",
            "find . -exec rm {} \\;",
            "uniq in out",
            "sed -i s/a/b/ f",
            "sed 's/a/b/w out' f",
            "sed '1e ls' f",
            "awk '{ print > \"out\" }' f",
            "git diff --output=out",
            "git -c core.pager=./run log",
            "git branch new",
            "git stash",
            "git config user.name x",
            "GIT_EXTERNAL_DIFF=./run git diff",
            "env PATH=. ls",
            "./ls",
            "ls > out",
            "ls >& out",
            "{ ls; } >> out",
            "ls > \"$PROOFMARK_SCRATCH/../out\"",
            "echo $(touch out)",
            "x='a[$(touch out)]'; echo $((x))",
            "printf -v PATH .",
            "python -c 1",
        ],
    );
}

#[test]
fn a_user_could_approve_in_ask_but_not_in_read_only() {
    assert!(matches!(PolicyTester::of(PermissionMode::Ask).decide("make"), Decision::Ask(_)));
    assert!(matches!(
        PolicyTester::new(PermissionMode::ReadOnly, &["Bash"], &[]).decide("make"),
        Decision::Deny(_)
    ));
}

#[test]
fn yolo_allows_all_that_no_rule_could_forbid() {
    let rough = ["python -c 1", "git push", "git reset --hard"];
    let unknown = ["$program", "echo 'open", "cat script | sh"];
    PolicyTester::of(PermissionMode::Yolo).allows(&[rough, unknown].concat());

    let guarded = PolicyTester::new(PermissionMode::Yolo, &[], &["Bash(rm:*)"]);
    guarded.allows(&rough);
    assert!(unknown.iter().all(|command| matches!(guarded.decide(command), Decision::Ask(_))));
}
