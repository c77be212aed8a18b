//! Tests of what the default mode, `auto`, allows and refuses.

use proofmark_agent::permissions::{Decision, PermissionMode, RefusalCause};

use super::PolicyTester;

#[test]
fn ordinary_work_is_allowed() {
    PolicyTester::of(PermissionMode::Auto).allows(&[
        "python -m pytest -c setup.cfg",
        "python -mpytest -c setup.cfg",
        "python script.py -c config",
        "echo y | python script.py",
        "source .venv/bin/activate",
        "cd $(git rev-parse --show-toplevel)",
        "for f in src/*.py; do grep -n todo \"$f\"; done",
        "while read -r f; do wc -l \"$f\"; done < list",
        "if [ -f a ]; then cat a; elif [[ $x =~ ^a.*$ ]]; then :; else echo $((1 + 2)); fi",
        "case $1 in a|b) ls ;; *) pwd ;; esac",
        "export PATH=\"$HOME/bin:$PATH\" N=${N:-3}; list=(a b); echo \"${list[@]}\" ${N%.*}",
        "cat > a.py <<'EOF'\nprint(`x`, '$(python -c 1)')\nEOF\npython a.py",
        "cat <<EOF | tee note\nin $PWD on $(date)\nEOF",
        "cargo test \\\n  --workspace 2>&1 | tail -5 # the end",
        "python3 --version; node -v; node --test; which python; command -v python",
        "python3-config --includes",
        "conda install python -c conda-forge",
        "echo 'python -c 1' \"git push\" é; grep -c 'a$' b; grep \"a$\" b",
        "awk -F'|' '/a|b/ { print $1 \"|\" $2 }' table",
        "sh -c 'cd src && ls'",
        "$PROOFMARK_SCRATCH/probe.sh; \"$venv/bin/pytest\"",
        "git stash && git stash pop && git checkout main && git checkout -b fix origin/main",
        "git restore --staged a; git reset HEAD~1; git clean -n; git push --dry-run",
        "rm -rf build; cd src && rm -rf *",
        "find . -name '*.pyc' -delete -o -name __pycache__ -exec rm -rf {} +",
        "[ ! -d a ] && [ \"$x\" = y -o $# -gt 1 ] && [ \"$(ls)\" != '' ] && [ $x == a* ]",
        "a=1\nb=2\nls\nc=3\nls",
        "make &&\\\n  ls;\\\n  ls",
        "echo \"$a $b\" \"${c}\n$(ls)\" $? $$ a$ 'x'y{1..3} {} -1 a=b a#b # c\n# d\nls",
        "for ((i = 0; i < 3; i++)); do echo $i; done; f() { local a=1; }; unset a",
        "cat <<-EOF > a\n\tx $y\n\tEOF\ncat > b << \"END\" 2>&1\nEND",
        "git commit -m \"$(cat <<'EOF'\nMend it\nEOF\n)\"",
        "time make; time (make)",
        "",
    ]);
}

#[test]
fn inline_code_is_refused_however_it_is_spelled() {
    PolicyTester::of(PermissionMode::Auto).refuses(
        RefusalCause::InlineCode,
        &[
            "python -c 'print(1)'",
            "python3.11 -c 1",
            "/usr/bin/python3 -uc1",
            "python -X importtime -W error -c 1",
            "'pyt'\"hon\" \\-c 1",
            "python 2>/dev/null -c 1",
            "python $flags -c 1",
            "uv run python -c 1",
            "echo 1 | uv run -",
            "uv run --with rich python -c 1",
            "conda run -n env python -c 1",
            "env A=1 timeout -s KILL 5 nice python -c 1",
            "echo 'print(1)' | python",
            "python - <<EOF\nprint(1)\nEOF",
            "cd src && python <<'EOF' | head\nprint(1)\nEOF",
            "cat <<'EOF' | python\nprint(1)\nEOF",
            "python <<< 'print(1)'",
            "python /dev/stdin < a.py",
            "python <(echo 1)",
            "x=$(python -c 1)",
            "bash -lc 'python -c 1'",
            "python manage.py shell -c 1",
            "python -m timeit 'f()'",
            "node -e 1",
            "node --print=1",
            "deno eval 1",
            "perl -pi -e 's/a/b/' f",
            "perl -0777 -ne print f",
            "ruby -e 1",
            "php -r 1",
            "awk 'BEGIN { system(\"ls\") }'",
            "cat install.sh | sh",
            "source <(cat a)",
        ],
    );
}

#[test]
fn a_computed_command_is_refused() {
    PolicyTester::of(PermissionMode::Auto).refuses(
        RefusalCause::ComputedCommand,
        &[
            "$program x",
            "$(which python) a.py",
            "\"$program\"",
            "/bin/r? x",
            "$'\\x72m' x",
            "eval \"$text\"",
            "sh -c \"$text\"",
            "ls | xargs sh -c",
            "ls | xargs -I% sh -c 'cat %'",
            "env -S 'python -c 1'",
            "git $verb",
            "git -c alias.p=push p",
            "PROOFMARK_SCRATCH='python -c 1'; $PROOFMARK_SCRATCH/x",
        ],
    );
}

#[test]
fn what_cannot_be_undone_is_refused() {
    let tester = PolicyTester::of(PermissionMode::Auto);
    tester.refuses(
        RefusalCause::Publish,
        &["git push", "git -C . -c a=b push origin", "cargo publish"],
    );
    tester.refuses(
        RefusalCause::GitFolder,
        &["echo x > .git/hooks/pre-commit", "rm -rf .git", "cp a .git/config"],
    );
    tester.refuses(
        RefusalCause::Discard,
        &[
            "git checkout -- .",
            "git checkout .",
            "git checkout src",
            "git checkout HEAD~1 src/lib.py",
            "git checkout -f main",
            "cd src && git checkout lib.py",
            "git restore .",
            "git reset --har",
            "git clean -fd",
            "git stash; git stash drop",
            "git switch --discard-changes main",
            "rm -rf .",
            "rm -rf *",
            "cd missing; rm -rf *",
            "rm -rf ..",
            "rm -rf /",
            "find . -delete",
        ],
    );
}

#[test]
fn where_the_users_work_is_safe_only_ignored_files_cannot_be_discarded() {
    let mut tester = PolicyTester::of(PermissionMode::Auto);
    tester.policy.users_work_is_safe = true;

    tester.allows(&["git checkout -- .", "git reset --hard", "git clean -fd"]);
    tester.refuses(RefusalCause::Discard, &["git clean -fdx"]);
}

#[test]
fn the_suggested_alternative_to_inline_code_is_allowed() {
    let tester = PolicyTester::of(PermissionMode::Auto);
    let programs = ["python -c", "uv run python -c", "node -e", "deno eval", "ruby -e", "perl -e"];
    for program in programs.into_iter().chain(["php -r", "sh -s", "./manage.py shell -c"]) {
        let Decision::Ask(refusal) = tester.decide(&format!("{program} 1")) else {
            panic!("a user could approve {program}");
        };
        tester.allows(&[refusal.alternative.split('`').nth(1).unwrap()]);
    }
}
