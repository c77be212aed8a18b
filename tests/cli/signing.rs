//! `--sign` and `verify --allowed-signers`, with the real `ssh-keygen` and throwaway keys.

use std::process::{Child, Stdio};

use crate::harness::model::{done, fix, serve};
use crate::harness::{Project, cart};
use crate::receipts::{CHECK, Judged, changed};

const ALLOWED: [&str; 2] = ["--allowed-signers", "../signers"];

/// Creates the SSH keys `../ada` and `../eve`, and an allowed-signers file that lists only Ada's.
fn with_keys(project: Project) -> Project {
    project.sh(r#"cd ..; for key in ada eve; do ssh-keygen -qt ed25519 -N '' -f $key; done
                  echo "ada@example.org $(cat ada.pub)" > signers"#);
    project
}

fn signed(project: Project, flag: &str) -> Judged {
    Judged::of(project, &["--must-pass", CHECK, flag], 0)
}

fn signed_by(key: &str) -> Judged {
    signed(with_keys(changed("right\n")), &format!("--sign=../{key}"))
}

/// Asserts that the receipt verifies, and that its signer is Ada.
#[track_caller]
fn assert_adas(judged: &Judged) {
    let ran = judged.verify(&ALLOWED);
    ran.accepted().says("signed by    ada@example.org");
    assert_eq!(ran.events("signed")[0]["signer"], "ada@example.org");
}

#[test]
fn a_signed_receipt_names_its_signer_and_plain_ssh_keygen_agrees() {
    let judged = signed_by("ada");
    assert_adas(&judged);
    judged.verify(&[]).accepted();
    judged.project.sh("cd ../receipt; ssh-keygen -Y verify -n proofmark -f ../signers \
                       -I ada@example.org -s manifest.json.sig < manifest.json");
}

#[test]
fn the_default_key_is_gits() {
    let project = with_keys(changed("right\n"));
    project.sh("mv ../ada ../ada.pub ~; git config gpg.format ssh
                git config user.signingKey '~/ada.pub'");
    assert_adas(&signed(project, "--sign"));
}

#[test]
fn gits_key_may_be_spelled_out_and_held_by_an_agent() {
    struct Agent(Child);
    impl Drop for Agent {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }
    let mut project = with_keys(changed("right\n"));
    let socket = project.beside("agent");
    let mut agent = project.program("ssh-agent");
    let _agent = Agent(agent.args(["-Da", &socket]).stdout(Stdio::null()).spawn().unwrap());
    project.set_env("SSH_AUTH_SOCK", socket);
    project.sh(r#"for _ in $(seq 100); do ssh-add -q ../ada && break; sleep 0.1; done; rm ../ada
                  git config gpg.format ssh; git config user.signingKey "key::$(cat ../ada.pub)""#);
    assert_adas(&signed(project, "--sign"));
}

#[test]
fn solve_signs_too() {
    let project = with_keys(cart::project());
    let receipt = project.solve(&serve([fix(), done()]), &["--sign=../ada"]).accepted().receipt();
    assert_adas(&Judged { project, receipt });
}

#[test]
fn an_unusable_key_stops_a_run_before_any_trial_or_model_call() {
    let mut project = with_keys(cart::project());
    project.sh("cp ../ada key; rm ../eve; ssh-keygen -qt ed25519 -N passphrase -f ../locked
                git config user.signingKey 0123456789ABCDEF");
    // When `ssh-keygen` asks for the passphrase, `false` answers, as if the user had cancelled.
    project.set_env("SSH_ASKPASS", "false");
    project.set_env("SSH_ASKPASS_REQUIRE", "force");
    let server = serve([done()]);
    for (flag, problem) in [
        ("--sign", "git is not set to sign with an SSH key"),
        ("--sign=../none", "the key ../none cannot sign"),
        ("--sign=../eve.pub", "the key ../eve.pub cannot sign"),
        ("--sign=../locked", "the key ../locked cannot sign"),
        ("--sign=key", "is in the working tree"),
    ] {
        for ran in [project.gate(&["--check", CHECK, flag]), project.solve(&server, &[flag])] {
            assert_eq!(ran.fails(2, problem).lines().len(), 1, "{ran}");
        }
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_check_cannot_read_the_key() {
    let project = with_keys(changed("right\n"));
    let key = project.beside("ada");
    let check = format!("! grep -q PRIVATE {key}");
    project.gate(&["--must-pass", &check, &format!("--sign={key}.pub")]).accepted();
}

#[test]
fn an_unsigned_receipt_is_refused() {
    let judged = Judged::of(with_keys(changed("right\n")), &["--must-pass", CHECK], 0);
    judged.verify(&ALLOWED).fails(1, "the receipt is not signed");
}

#[test]
fn an_unknown_signer_is_refused_before_a_rerun() {
    let ran = signed_by("eve").verify(&[&ALLOWED[..], &["--rerun"]].concat());
    ran.fails(1, "a key that ../signers does not allow");
    assert!(ran.events("check_started").is_empty());
}

#[test]
fn a_key_that_may_sign_only_commits_is_refused() {
    let judged = signed_by("ada");
    judged.project.replace("../signers", " ", " namespaces=\"git\" ");
    judged.verify(&ALLOWED).fails(1, "does not allow");
}

#[test]
fn a_missing_list_of_signers_is_bad_usage() {
    signed_by("ada").verify(&["--allowed-signers", "../none"]).fails(2, "../none: No such file");
}

#[test]
fn new_hashes_break_the_signature() {
    let judged = signed_by("ada");
    judged.forge("report.html", "Accepted", "Excellent");
    judged.verify(&ALLOWED).fails(1, "manifest.json.sig is not a signature of manifest.json");
}

#[test]
fn a_signature_that_is_missing_changed_or_for_git_is_refused() {
    let for_git = "ssh-keygen -qY sign -n git -f ../ada < manifest.json > manifest.json.sig";
    for (script, problem) in [
        ("rm manifest.json.sig", "manifest.json.sig is missing"),
        ("echo more >> manifest.json.sig", "is not a signature"),
        (for_git, "is not a signature"),
    ] {
        let judged = signed_by("ada");
        judged.project.sh(&format!("cd ../receipt; {script}"));
        judged.verify(&[]).fails(1, problem);
    }
}

#[test]
fn an_unsigned_receipt_replaces_a_signed_one_whole() {
    let judged = Judged::of(signed_by("ada").project, &["--must-pass", CHECK], 0);
    judged.verify(&[]).accepted();
    judged.verify(&ALLOWED).fails(1, "not signed");
}
