//! Tests of `allow`, `ask` and `deny` rules.

use proofmark_agent::permissions::{Decision, PermissionMode, RefusalCause, Rule};

use super::{PolicyTester, policy};

#[test]
fn a_denied_command_is_denied_at_any_depth_and_in_yolo_too() {
    let deny = ["Bash(rm:*)", "Bash(git clean:*)", "Bash(git push --force:*)"];
    let commands = [
        "git fetch && git clean -fd",
        "timeout 5 rm x",
        "find . | xargs rm",
        "sh -c '/bin/rm x'",
        "find . -name x -exec rm {} \\;",
        "sudo -u me env A=1 command \\rm x",
        "for f in a b; do (true; { ! rm $f; }); done",
        "echo \"$(echo `rm x`)\"",
        "echo ${x:-$(rm x)} > $(true)",
        "ls > $(rm x)",
        "diff <(rm x) y",
        "cat <<EOF\n$(rm x)\nEOF",
        "cat <<EOF && rm x\nEOF",
        "f() { rm x; }",
        "eval 'rm x'",
        "trap 'rm x' EXIT",
        "git -C src > /dev/null clean -fd",
        "git push origin main --force",
    ];
    for mode in
        [PermissionMode::ReadOnly, PermissionMode::Ask, PermissionMode::Auto, PermissionMode::Yolo]
    {
        let tester = PolicyTester::new(mode, &["Bash"], &deny);
        tester.refuses(RefusalCause::Rule, &commands);
        assert!(commands.iter().all(|it| matches!(tester.decide(it), Decision::Deny(_))));
    }
    PolicyTester::new(PermissionMode::Yolo, &[], &deny).allows(&[
        "rmdir x",
        "echo rm",
        "git push",
        "git log clean",
    ]);
}

#[test]
fn an_allow_rule_covers_what_it_spells_and_no_more() {
    let allow = ["Bash(make test)", "Bash(npm run:*)", "Bash(uv run pytest *)", "Bash(timeout:*)"];
    let tester = PolicyTester::new(PermissionMode::Ask, &allow, &[]);

    tester.allows(&[
        "make test | npm run lint -- -q",
        "timeout 9 uv run pytest -x",
        "CI=1 make test",
    ]);
    tester.refuses(
        RefusalCause::Mode,
        &[
            "make test install",
            "make test && rm x",
            "make test > out",
            "./make test",
            "npm runner",
            "npm run $(rm x)",
            "LD_PRELOAD=x make test",
            "timeout 9 rm x",
        ],
    );
    PolicyTester::new(PermissionMode::Auto, &["Bash(git push:*)"], &[])
        .allows(&["git push origin"]);
}

#[test]
fn deny_beats_ask_beats_allow() {
    let mut tester = PolicyTester::of(PermissionMode::Yolo);
    tester.policy = policy(
        PermissionMode::Yolo,
        &["Bash(git:*)"],
        &["Bash(git tag:*)"],
        &["Bash(git tag -d:*)"],
    );

    assert_eq!(tester.decide("git log"), Decision::Allow);
    assert!(matches!(tester.decide("git log; git tag v1"), Decision::Ask(_)));
    assert!(matches!(tester.decide("git tag v1; git tag -d v1"), Decision::Deny(_)));
    assert!(matches!(tester.decide("git t$rest"), Decision::Ask(_)));
}

#[test]
fn a_read_rule_applies_to_cat_and_similar_commands() {
    let tester = PolicyTester::new(PermissionMode::Yolo, &[], &["Read(.env)"]);

    tester.refuses(
        RefusalCause::Rule,
        &[
            "cat .env",
            "head -n 1 ./src/../.env",
            "cd src && tail ../.env",
            "cat link",
            "cat .e*",
            "cat .{env,other}",
            "cat < .env",
            "echo $(< .env)",
            "source .env",
            "sed -n p .env",
            "grep -e KEY .env",
            "grep -r KEY",
            "cp .env copy",
            "dd if=.env",
            "git show HEAD:.env",
            "any-program --file=.env",
            "cat \"$file\"",
            "ls -A | xargs cat",
        ],
    );
    tester.allows(&[
        "ls -l .env",
        "grep .env src/lib.py",
        "grep -r KEY src",
        "cat src/*.py",
        "cat .envrc",
    ]);
}

#[test]
fn an_edit_rule_binds_redirections_and_commands_that_write() {
    let tester = PolicyTester::new(PermissionMode::Auto, &[], &["Edit(src/**)", "Edit(*.lock)"]);

    tester.refuses(
        RefusalCause::Rule,
        &[
            "echo x > src/new.py",
            "cd src; echo x | tee lib.py",
            "sed -i s/a/b/ src/lib.py",
            "rm -r src",
            "mv src other",
            "cp a src",
            "touch deep/uv.lock",
        ],
    );
    tester.allows(&["cat src/lib.py > copy", "cp src/lib.py copy", "touch docs/src/a"]);

    let tester = PolicyTester::new(PermissionMode::Ask, &["Edit(src/**)"], &[]);
    tester.allows(&["echo x > src/new.py"]);
    tester.refuses(RefusalCause::Mode, &["echo x > src/../new.py", "echo x > src/$name"]);
}

#[test]
fn a_rule_that_can_never_match_is_an_error() {
    let rules = [
        "",
        "bash(ls)",
        "Write(a)",
        "Bash()",
        "Bash(ls",
        "Bash(:*)",
        "Bash(git push*)",
        "Bash(git:* push)",
        "Bash(git diff | grep x)",
        "Bash(make && make test)",
        "Bash(ls > out)",
        "Bash(A=1 make)",
        "Bash($program)",
        "Read(src/../.env)",
        "Read([a)",
        "Read($HOME/.netrc)",
        "Edit(src:*)",
    ];
    for rule in rules {
        let error = rule.parse::<Rule>().expect_err(rule).to_string();
        assert!(error.contains("can never match"), "{error}");
    }
}
