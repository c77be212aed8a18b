//! Proofmark runs in an image whatever C library the image has, and however Proofmark is linked.

use super::*;
use crate::harness::model::told;

/// The C source of a small program to pass as `--solver`, so that a test can choose how the solver
/// is linked. The program only executes a real Proofmark with the same arguments. For `__identify`,
/// which `bench` runs on the host, that is the binary under test, whose path replaces `HARNESS`.
/// For any other command it is the copy that `bench` puts in the container.
const FORWARDING_SOLVER: &str = r#"
#include <string.h>
#include <unistd.h>
int main(int count, char **words) {
    return execv(strcmp(words[1], "__identify") ? "/opt/proofmark/bin/attendant" : "HARNESS", words);
}
"#;

#[cfg(not(target_feature = "crt-static"))]
#[test]
fn a_dynamically_linked_binary_runs_with_no_libc_or_a_wrong_one() {
    const WRONG_LIBC: &str = "proofmark-test/wrong-libc:latest";
    let mut wrong = record("wrong");
    wrong["image"] = WRONG_LIBC.into();
    let bench = Bench::with([record("none"), wrong]);
    bench.sh(&format!(
        "container=$(docker run -d --network=none {IMAGE} sh -c 'mkdir /lib /lib64 /other
             for name in $(ls /carried); do echo broken | tee /lib/$name /lib64/$name >/other/$name; done')
         docker wait $container
         docker commit --change 'ENV LD_LIBRARY_PATH=/other' $container {WRONG_LIBC}
         docker rm $container"
    ));
    let work = format!(
        "echo \"path=[$LD_LIBRARY_PATH]\"; sha256sum /opt/proofmark/lib/proofmark/*; {FIX}; {PROOF}"
    );
    let server = model_running(&[("none", &work), ("wrong", &work)]);

    let ran = bench.run(&server, "--out run");

    assert_eq!(ran.exits(0).outcomes(), json!({"none": "submitted", "wrong": "submitted"}));
    let solver = &ran.result()["plan"]["solver"];
    assert_eq!(solver["binary_sha256"], bench.sha256(PROOFMARK));
    let libc = bench.sh(&format!("ldd '{PROOFMARK}' | grep -o '/.*/libc.so.6'"));
    assert_eq!(solver["libraries"]["libc.so.6"], bench.sha256(libc.trim()));
    let seen = json!(server.requests()).to_string();
    assert!(seen.contains("path=[]") && seen.contains("path=[/other]"), "{seen}");
    for (name, digest) in solver["libraries"].as_object().unwrap() {
        let line = format!("{}  /opt/proofmark/lib/proofmark/{name}", digest.as_str().unwrap());
        assert!(seen.contains(&line), "{seen}");
    }

    bench.edit("run/run.json", |plan| plan["solver"]["libraries"]["libc.so.6"] = "older".into());
    bench.run(&server, "--out run").fails(2, "differs in its shared libraries");
}

#[test]
fn a_statically_linked_solver_is_copied_unchanged() {
    let bench = Bench::of(["static"]);
    bench.write("solver.c", FORWARDING_SOLVER.replace("HARNESS", PROOFMARK));
    bench.sh("cc -static -o solver solver.c");
    let server =
        model_running(&[("static", &format!("sha256sum /opt/proofmark/bin/proofmark; {FIX}"))]);

    let ran = bench.run(&server, "--out run --arm run --solver ./solver");

    assert_eq!(ran.exits(0).outcomes(), json!({"static": "submitted"}));
    let (solver, digest) = (&ran.result()["plan"]["solver"], bench.sha256("solver"));
    assert_eq!((&solver["binary_sha256"], solver.get("libraries")), (&json!(digest), None));
    assert!(told(&server, "tool")[0].starts_with(&digest));
}

#[test]
fn a_solver_brings_a_library_from_its_own_search_path() {
    let bench = Bench::of(["own"]);
    bench.write("solver.c", FORWARDING_SOLVER.replace("HARNESS", PROOFMARK));
    // The library holds `main`, so the solver cannot run without it.
    bench.sh("mkdir libs; cc -shared -fPIC -o libs/libown.so solver.c
              cc -s -no-pie -o solver -Llibs -lown -Wl,-rpath,'$ORIGIN/libs'");

    let ran = bench.run(&model_running(&[("own", FIX)]), "--out run --arm run --solver ./solver");

    assert_eq!(ran.exits(0).outcomes(), json!({"own": "submitted"}));
    let libraries = &ran.result()["plan"]["solver"]["libraries"];
    assert_eq!(libraries["libown.so"], bench.sha256("libs/libown.so"));
}

#[test]
fn a_solver_that_is_no_proofmark_is_refused() {
    let bench = Bench::of(["any"]);

    let ran = bench.run(&model_running(&[]), "--out run --solver /usr/bin/git");

    ran.fails(2, "does not say what it was built from");
    assert!(!bench.has("run"));
}
