//! Under every sandbox backend, commands can use the user's package caches but cannot write to
//! them.

use crate::harness::model::script;
use crate::harness::sandboxes::{SANDBOXES, Sandbox};
use crate::harness::{Project, cart};

/// A shell script that tries to write "planted" to files in the user's package caches and tool
/// folders.
const WRITE_ATTEMPTS: &str =
    "for file in .cargo/bin/cargo-x .cargo/config.toml .cargo/registry/src/a/build.rs go/bin/tool \
                     .gradle/init.d/a.gradle .m2/settings.xml .cache/pre-commit/hook .npm/_npx/a
                     do echo planted > $USERS_HOME/$file; echo planted > ~/$file; done
                     echo planted > $CARGO_HOME/config.toml; echo planted > $GOPATH/bin/tool; true";

#[test]
fn neither_a_check_nor_a_command_leaves_anything_in_a_cache() {
    for sandbox in SANDBOXES {
        let mut project = cart::project().under(sandbox);
        project.set_env("USERS_HOME", project.home.clone());
        project.sh("cd; mkdir -p .cargo/bin .cargo/registry/src/a go/bin .gradle/init.d .m2/repository .cache/pre-commit .npm/_npx; touch .cargo/config.toml");
        cart::fix(&project);

        project.gate(&["--must-pass", WRITE_ATTEMPTS]).accepted();
        project.gate(&["--must-pass", WRITE_ATTEMPTS, "--in-place"]).accepted();
        project.run(script(WRITE_ATTEMPTS)).0.exits(0);

        assert_eq!(
            project.sh("cd; grep -rl planted . --exclude-dir=proofmark || true"),
            "",
            "{sandbox:?}"
        );
    }
}

#[test]
fn the_user_can_let_a_cache_be_written() {
    for sandbox in SANDBOXES {
        let project = cart::project().under(sandbox);
        project.sh("mkdir ~/.npm");
        project.configure("[sandbox]\nallow_write = ['~/.npm']");

        project.run(script("touch ~/.npm/kept")).0.exits(0);

        assert!(project.home.join(".npm/kept").exists(), "{sandbox:?}");
    }
}

#[test]
fn old_bubblewrap_has_mount_isolation_and_landlock_is_told_a_remedy() {
    let old = cart::project().under(Sandbox::OldBubblewrap);
    old.sh("echo vendor >> .git/info/exclude; mkdir vendor; head -c 11000000 /dev/zero > vendor/data; echo 1 > new");
    let at_home = format!("test $PWD = {} && rm vendor/data", old.root.display());

    old.gate(&["--isolation=mount", "--must-pass", &at_home]).accepted();

    assert!(old.has("vendor/data"));
    old.proofmark(&["doctor"]).says("ok       isolation mount");
    cart::project()
        .under(Sandbox::Landlock)
        .proofmark(&["doctor"])
        .says("Landlock")
        .says("It needs bubblewrap, as above");
}

#[test]
fn a_cargo_dependency_beside_the_project_is_found() {
    let manifest =
        |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    for sandbox in SANDBOXES {
        let project = Project::new(&[
            (".gitignore", "target\nCargo.lock\n"),
            (
                "Cargo.toml",
                &(manifest("shop") + "[dependencies]\nsibling = { path = '../sibling' }\n"),
            ),
            ("src/lib.rs", "#[test]\nfn rate() {\n    assert_eq!(sibling::RATE, 2);\n}\n"),
        ]);
        let project = project.under(sandbox);
        project.write("../sibling/Cargo.toml", manifest("sibling"));
        project.write("../sibling/src/lib.rs", "pub const RATE: u8 = 2;\n");
        project.sh("mkdir -p ~/.cargo/registry; echo '// A note.' >> src/lib.rs");

        assert_eq!(project.gate(&[]).accepted().result()["tests"]["passed"], 1, "{sandbox:?}");
    }
}

#[test]
fn under_landlock_go_builds_nothing_twice() {
    let project = Project::new(&[("go.mod", "module shop\n\ngo 1.19\n"), ("notes.txt", "one")])
        .under(Sandbox::Landlock);
    // The package is outside the project, so it has the same path, and the same cache key, in every
    // trial.
    for name in ["built", "unbuilt"] {
        project.write(format!("../{name}/go.mod"), format!("module {name}\n\ngo 1.19\n"));
        project.write(format!("../{name}/a.go"), "package a\n");
    }
    project.sh("echo two > notes.txt; cd ../built; go build");
    let is_warm = |name| format!("cd {}; test -z \"$(go build -v 2>&1)\"", project.beside(name));

    project.gate(&["--must-pass", &is_warm("built")]).accepted();
    // The check fails if it has to build the package. With no shortcuts, the base trial comes first
    // and builds it, and the candidate trial finds it in the cache.
    project.gate(&["--no-shortcuts", "--must-pass", &is_warm("unbuilt")]).accepted();
    project.sh("cd ../unbuilt; test -n \"$(go build -v 2>&1)\"");
}

#[test]
fn maven_gets_the_downloads_in_the_folder_that_its_settings_name() {
    for sandbox in SANDBOXES {
        let project = Project::new(&[("pom.xml", "")]).under(sandbox);
        let settings = "<!-- <localRepository>/example</localRepository> -->\n<localRepository>${user.home}/jars</localRepository>";
        project.write(project.home.join(".m2/settings.xml"), settings);
        project.write(project.home.join("jars/a.jar"), "");

        let (ran, _) =
            project.run(script("folder=${MAVEN_OPTS#*=}; test -f ${folder:-~/jars}/a.jar"));

        assert_eq!(ran.events("tool_result")[1]["ok"], true, "{sandbox:?}");
    }
}
