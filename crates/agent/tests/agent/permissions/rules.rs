use proofmark_agent::permissions::{Cause, Decision, Mode, Rule};

use super::{Gate, policy};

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
    for mode in [Mode::ReadOnly, Mode::Ask, Mode::Auto, Mode::Yolo] {
        let gate = Gate::new(mode, &["Bash"], &deny);
        gate.refuses(Cause::Rule, &commands);
        assert!(commands.iter().all(|it| matches!(gate.decide(it), Decision::Deny(_))));
    }
    Gate::new(Mode::Yolo, &[], &deny).allows(&["rmdir x", "echo rm", "git push", "git log clean"]);
}

#[test]
fn an_allow_rule_covers_what_it_spells_and_no_more() {
    let allow = ["Bash(make test)", "Bash(npm run:*)", "Bash(uv run pytest *)", "Bash(timeout:*)"];
    let gate = Gate::new(Mode::Ask, &allow, &[]);

    gate.allows(&[
        "make test | npm run lint -- -q",
        "timeout 9 uv run pytest -x",
        "CI=1 make test",
    ]);
    gate.refuses(
        Cause::Mode,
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
    Gate::new(Mode::Auto, &["Bash(git push:*)"], &[]).allows(&["git push origin"]);
}

#[test]
fn deny_beats_ask_beats_allow() {
    let mut gate = Gate::of(Mode::Yolo);
    gate.policy =
        policy(Mode::Yolo, &["Bash(git:*)"], &["Bash(git tag:*)"], &["Bash(git tag -d:*)"]);

    assert_eq!(gate.decide("git log"), Decision::Allow);
    assert!(matches!(gate.decide("git log; git tag v1"), Decision::Ask(_)));
    assert!(matches!(gate.decide("git tag v1; git tag -d v1"), Decision::Deny(_)));
    assert!(matches!(gate.decide("git t$rest"), Decision::Ask(_)));
}

#[test]
fn a_read_rule_binds_cat_and_its_kin() {
    let gate = Gate::new(Mode::Yolo, &[], &["Read(.env)"]);

    gate.refuses(
        Cause::Rule,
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
    gate.allows(&[
        "ls -l .env",
        "grep .env src/lib.py",
        "grep -r KEY src",
        "cat src/*.py",
        "cat .envrc",
    ]);
}

#[test]
fn an_edit_rule_binds_redirections_and_commands_that_write() {
    let gate = Gate::new(Mode::Auto, &[], &["Edit(src/**)", "Edit(*.lock)"]);

    gate.refuses(
        Cause::Rule,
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
    gate.allows(&["cat src/lib.py > copy", "cp src/lib.py copy", "touch docs/src/a"]);

    let gate = Gate::new(Mode::Ask, &["Edit(src/**)"], &[]);
    gate.allows(&["echo x > src/new.py"]);
    gate.refuses(Cause::Mode, &["echo x > src/../new.py", "echo x > src/$name"]);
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
