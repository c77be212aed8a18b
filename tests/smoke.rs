//! The quick tier's test of the binary. It needs only git and sh; tests/cli has all the others.

use std::process::Command;

#[test]
fn both_demos_reject_the_first_attempt_and_accept_the_repair() {
    for (arguments, rejection) in [
        (&["demo"][..], "rejected: 1 weakened test"),
        (&["demo", "--team"], "rejected: 1 objection"),
    ] {
        let home = tempfile::tempdir().unwrap();
        let mut demo = Command::new(env!("CARGO_BIN_EXE_proofmark"));
        demo.args(arguments).env_clear().env("HOME", home.path());

        let ran = demo.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();

        let output = String::from_utf8([ran.stderr, ran.stdout].concat()).unwrap();
        assert!(ran.status.success(), "{output}");
        assert!(output.contains(rejection) && output.contains("Accepted: proved"), "{output}");
    }
}
