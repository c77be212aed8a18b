//! Tests the release archive: its binary, shell completions and man pages, and how the GitHub
//! Action installs it.

use super::action::Job;
use super::{SOURCE_TREE, SYSTEM_PATH};
use crate::harness::{PROOFMARK, Project, Ran};
use crate::schemas::validate;

fn package(project: &Project, folder: &str, binary: impl AsRef<std::ffi::OsStr>) -> Ran {
    Ran::of(project.program(format!("{SOURCE_TREE}/scripts/package")).arg(folder).arg(binary))
}

/// Builds a tiny static program that runs the binary under test, and returns its path. Only a
/// static binary can be packaged, and building a static Proofmark would compile everything again.
fn static_launcher(project: &Project) -> String {
    let launcher = project.beside("launcher");
    let source = format!(
        "#include <unistd.h>\nint main(int count, char **args) {{ return execv({PROOFMARK:?}, args); }}"
    );
    project.write(format!("{launcher}.c"), source);
    Ran::of(project.program("cc").args(["-static", "-o", &launcher, &format!("{launcher}.c")]))
        .exits(0);
    launcher
}

#[test]
fn the_action_installs_the_archive_and_a_shell_finds_its_completions_and_pages() {
    let mut job = Job::on_pull_request(|_| ());
    let server = job.checkout.beside("server");
    let release = format!("{server}/OWNER/proofmark/releases/download/v1.2.3");
    package(&job.checkout, &release, static_launcher(&job.checkout)).exits(0);
    job.checkout.set_env("PATH", SYSTEM_PATH);
    job.checkout.set_env("GITHUB_SERVER_URL", format!("file://{server}"));

    job.step(0, &[]).exits(0);

    let bin = job.file("GITHUB_PATH").trim().to_owned();
    job.checkout.set_env("PATH", format!("{bin}:{SYSTEM_PATH}"));
    let project = &job.checkout;
    let complete = |words: &str| {
        let script = format!(
            "source {bin}/../share/bash-completion/completions/proofmark
             COMP_WORDS=(proofmark {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _proofmark proofmark \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        Ran::of(project.program("bash").args(["-c", &script])).exits(0).stdout.clone()
    };
    assert_eq!(
        ["so", "gate --stag", "init --hook c", "hook pre-commit --pro"].map(complete),
        ["solve\n", "--staged\n", "claude codex\n", "--proof\n"]
    );
    for (page, words) in [
        ("proofmark", "proofmark-solve(1)"),
        ("proofmark", "3 rejected"),
        ("proofmark-solve", "--max-rounds"),
        ("proofmark-hook-stop", "--retries"),
    ] {
        let shown =
            Ran::of(project.program("man").env("MANWIDTH", "200").args(["--warnings", page]));
        assert_eq!(shown.exits(0).says(words).stderr, "");
    }
    assert_eq!(
        project.sh("proofmark man"),
        project.read(format!("{bin}/../share/man/man1/proofmark.1"))
    );

    job.checkout.sh(&format!("echo damage | tee -a {release}/*.tar.gz"));
    job.checkout.set_env("PATH", SYSTEM_PATH);
    job.step(0, &[]).exits(1).says("FAILED");
}

#[test]
fn a_binary_that_needs_libraries_is_not_packaged() {
    let project = Project::folder();

    package(&project, "dist", "/bin/bash").exits(1).says("not static");

    assert!(!project.has("dist"));
}

#[test]
fn generated_text_needs_no_repository_or_valid_config() {
    let project = Project::folder();
    project.configure("not toml");
    for shell in ["bash", "zsh", "fish", "elvish", "PowerShell"] {
        project.proofmark(&["completions", shell]).exits(0).says("max-rounds");
    }
    project.proofmark(&["completions", "csh"]).exits(2).says("bash");
    for args in [&["completions", "zsh"][..], &["man"], &["man", "--out", "pages"]] {
        validate("events", &Ran::of(project.command(args).arg("--json")).exits(0).lines()).unwrap();
    }
    assert!(project.has("pages/proofmark-bench-run.1"));
}
