use proofmark_agent::permissions::{Cause, Decision, Mode};

use super::Gate;

#[test]
fn what_changes_nothing_needs_no_question() {
    for mode in [Mode::ReadOnly, Mode::Ask] {
        Gate::of(mode).allows(&[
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
    Gate::of(Mode::ReadOnly).refuses(
        Cause::Mode,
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
fn a_person_could_approve_in_ask_but_not_in_read_only() {
    assert!(matches!(Gate::of(Mode::Ask).decide("make"), Decision::Ask(_)));
    assert!(matches!(Gate::new(Mode::ReadOnly, &["Bash"], &[]).decide("make"), Decision::Deny(_)));
}

#[test]
fn yolo_allows_all_that_no_rule_could_forbid() {
    let rough = ["python -c 1", "git push", "git reset --hard"];
    let unknown = ["$program", "echo 'open", "cat script | sh"];
    Gate::of(Mode::Yolo).allows(&[rough, unknown].concat());

    let guarded = Gate::new(Mode::Yolo, &[], &["Bash(rm:*)"]);
    guarded.allows(&rough);
    assert!(unknown.iter().all(|command| matches!(guarded.decide(command), Decision::Ask(_))));
}
