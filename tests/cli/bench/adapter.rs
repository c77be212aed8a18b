//! Tests `bench guest`, the command that the Harbor and EvalScope adapters run inside their own
//! task containers.

use super::*;

const ATTEMPT: &str = "proofmark bench guest attempt /a --model deepseek/deepseek-flash";

/// Runs the shell `script` in the test image, with a scripted model that runs `command`. Then ends
/// the attempt with `bench guest settle`, and prints `git status`, `total.sh` and the attempt's
/// record, `visit.json`.
fn in_container(command: &str, script: &str) -> Ran {
    let (bench, server) = (Bench::of(["a"]), model_running(&[("a", command)]));
    let script = format!(
        "export PATH=/opt/proofmark/bin:/opt/miniconda3/envs/testbed/bin:$PATH
         cd /app; mkdir /a; echo \"$0\" >/a/task.md; {script}
         proofmark bench guest settle /a && echo $(git status --short) && cat total.sh /a/visit.json"
    );
    let mut docker = bench.program("docker");
    docker.args(["run", "--rm", "--network=host", "--env=DEEPSEEK_API_KEY"]);
    docker.arg(format!("--env=DEEPSEEK_BASE_URL={}", server.base_url()));
    bench.proofmark(&["__attend", "export", "exported"]).exits(0);
    for folder in ["bin", "lib"] {
        let exported = bench.root.join("exported").join(folder);
        docker.arg(format!("--volume={}:/opt/proofmark/{folder}:ro", exported.display()));
    }
    Ran::of(docker.args([IMAGE, "sh", "-c", &script, &task("a")]))
}

#[test]
fn bench_guest_runs_the_same_command_as_bench_run_and_stages_the_accepted_patch() {
    let ran = in_container(&format!("{FIX}; {PROOF}"), &format!("{ATTEMPT} --staged"));

    ran.exits(0).says("submitted").says("\nA tests/threes.sh M total.sh\n");
    let record: Value =
        serde_json::from_str(&ran.stdout[ran.stdout.find("{\n").unwrap()..]).unwrap();
    let plan = Bench::of(["a"]).run(&model_running(&[]), "--out run --dry-run").exits(0).result();
    assert_eq!(record["arguments"], plan["arm"]["arguments"]);
    assert_eq!(record["solver"], plan["solver"]);
    assert_eq!(record["config"], plan["arm"]["config"]);
    assert_eq!(record["timeout_ms"], plan["limits"]["timeout_ms"]);
}

#[test]
fn a_rejected_patch_is_not_left_in_the_tree() {
    let ran = in_container(&format!("{FIX}; touch new"), ATTEMPT);

    ran.exits(0).says("gate_rejected").says("\nM dirty.txt\n").says("$1 + $2");
}

#[test]
fn no_edit_stays_in_a_submodule_or_a_nested_repository() {
    let edits =
        "(cd lib; echo fixed >new; git add .; git -c user.name=a -c user.email=a@b commit -qm x;
                  echo more >>new); git init -q own; touch own/new";
    let script = format!(
        "git -C lib rev-parse HEAD >/was; {ATTEMPT}
         [ ! -e lib/new ] && [ ! -e own/new ] && git -C lib rev-parse HEAD | cmp - /was || exit 9"
    );

    let ran = in_container(&format!("{FIX}; {PROOF}; {edits}"), &script);

    ran.exits(0).says("\nM dirty.txt\n").says("$1 + $2");
}

#[test]
fn a_stopped_attempt_is_reverted() {
    let started =
        format!("{ATTEMPT} & until [ -e working ] || [ -e /a/result.json ]; do sleep 0.1; done");

    let ran = in_container(&format!("{FIX}; {PROOF}; touch working; sleep 600"), &started);

    ran.exits(0).says("limit_error").says("\nM dirty.txt\n").says("$1 + $2");
}

#[test]
fn a_killed_attempt_is_reverted() {
    let killed = format!(
        "{ATTEMPT} & until [ -e working ] || [ -e /a/result.json ]; do sleep 0.1; done; kill -9 $!"
    );

    let ran = in_container(&format!("{FIX}; {PROOF}; touch working; sleep 600"), &killed);

    ran.exits(0).says("solver_error").says("\nM dirty.txt\n").says("$1 + $2");
}

#[test]
fn a_plain_folder_gets_no_lasting_git_repository() {
    let script = format!("rm -rf .git lib; {ATTEMPT}; [ ! -e .git ] || exit 9");

    in_container(&format!("{FIX}; {PROOF}"), &script).exits(0).says("submitted").says("$1 * $2");
}

#[test]
fn bench_guest_refuses_to_run_on_the_users_machine() {
    let ran = Bench::without_records().bench("guest attempt . --model deepseek/deepseek-flash");

    ran.fails(2, "only in a container");
}
