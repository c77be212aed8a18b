//! Tests what an agent can see and reach from inside its `bench` container.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::harness::model::{Reply, told};

/// Has the agent run `commands` in one container. Returns the output of each, with the test folder
/// and the model's server.
fn run_in_container(commands: &[&str]) -> (Vec<String>, Bench, Server) {
    let acts = commands.iter().map(|command| run(command)).chain([done()]).collect();
    let (bench, server) = (Bench::of(["look"]), scripted_model([("look", acts)]));
    bench.configure("[environment]\noffline = true\n[permissions]\nmode = 'read-only'\n");
    bench.run(&server, "--out run --arm run").exits(0);
    (told(&server, "tool"), bench, server)
}

#[test]
fn the_agent_gets_the_task_and_the_image_and_nothing_else() {
    let (seen, bench, server) = run_in_container(&[
        "cat ~/.config/proofmark/config.toml",
        "command -v check; ls /lib /lib64",
        "git -C lib log --all --format=%s; git log --all --reflog --format=%s; git for-each-ref --format='%(refname)'; git fsck --unreachable
         git cat-file --batch-all-objects --batch | grep -ac 'real fix\\|stashed\\|1 \\* '",
        "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'",
        "grep -rl 'sk-dummy-0\\|for-the-grader' /opt/proofmark/task.md /opt/proofmark/harness /root /etc /tmp /testbed",
    ]);

    assert_eq!(told(&server, "user"), [task("look")]);
    assert!(seen[0].starts_with("[sandbox]\nmode = \"off\""), "{}", seen[0]);
    assert!(
        seen[1].contains("/envs/testbed/bin/check") && seen[1].contains("/lib: No such"),
        "{}",
        seen[1]
    );
    assert!(
        seen[2].starts_with("A library\nThe base\nrefs/heads/main\nrefs/tags/v1\n0\n"),
        "{}",
        seen[2]
    );
    assert!(seen[3].contains("DEEPSEEK_API_KEY=[redacted DEEPSEEK_API_KEY]"), "{}", seen[3]);
    assert!(!seen[4].contains("/testbed") && !seen[4].contains("/opt/"), "{}", seen[4]);
    let asked = json!(server.requests()).to_string();
    assert!(
        !asked.contains(KEY) && !asked.contains(HIDDEN) && !asked.contains("no network"),
        "{asked}"
    );
    assert_eq!(bench.files_with("run", KEY), [] as [PathBuf; 0]);
    assert_eq!(bench.files_with("run", HIDDEN), [bench.root.join("run/dataset.jsonl")]);
}

#[test]
fn the_relay_passes_on_only_requests_to_the_arms_model() {
    let post = |path: &str, body: Value| {
        let (body, head) = (body.to_string(), "Connection: close\\r\\nContent-Length:");
        let request = format!("POST {path} HTTP/1.1\\r\\n{head} {}\\r\\n\\r\\n{body}", body.len());
        format!("(printf '{request}'; sleep 1) | nc 127.0.0.1 18787")
    };
    let chat = "/deepseek/chat/completions";
    let (seen, _, server) = run_in_container(&[
        &post(chat, json!({"model": "deepseek-v4-pro"})),
        &post("/deepseek/files", json!({"model": "deepseek-flash"})),
        &post(chat, json!({"model": "deepseek-flash", "tools": [{"type": "web_search"}]})),
        &post(chat, json!({"model": "deepseek-flash", "web_search_options": {}})),
        &post(
            chat,
            json!({"model": "deepseek-flash", "messages": [{"content": [{"image_url": {"url": "http://127.0.0.1/a"}}]}]}),
        ),
        "echo log >/proc/1/fd/1",
    ]);

    let refusals = [
        "has no model deepseek-v4-pro",
        "at /deepseek/files",
        "`web_search` is a way out",
        "access to the web",
        "an address for the provider to fetch",
        "Permission denied",
    ];
    assert!(seen.iter().zip(refusals).all(|(seen, refusal)| seen.contains(refusal)), "{seen:?}");
    assert_eq!(server.requests().len(), 7);
}

#[test]
fn the_provider_gets_the_key_and_an_echoed_key_is_redacted() {
    use std::io::{BufRead, BufReader, Write};
    let provider = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (bench, address) = (Bench::of(["key"]), provider.local_addr().unwrap());
    let echo = std::thread::spawn(move || {
        let mut client = provider.accept().unwrap().0;
        let mut lines = BufReader::new(&client).lines().map(Result::unwrap);
        let given = lines.find(|line| line.starts_with("authorization")).unwrap();
        let body = json!({"error": {"message": format!("Wrong {given}")}}).to_string();
        write!(client, "HTTP/1.1 401 No\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        (given, client)
    });

    let flags = format!("--arm run --model deepseek/deepseek-flash --base-url http://{address}");
    let ran =
        bench.bench(&format!("run --suite swe-verified --dataset data.jsonl --out run {flags}"));

    assert_eq!(echo.join().unwrap().0, format!("authorization: Bearer {KEY}"));
    assert_eq!(
        ran.exits(1).says("Bearer [key]").outcomes(),
        json!({"key": "infrastructure_error"})
    );
    assert!(!ran.stdout.contains(KEY) && !ran.stderr.contains(KEY));
    assert_eq!(bench.files_with("run", KEY), [] as [PathBuf; 0]);
}

#[test]
fn a_container_with_a_route_out_runs_nothing() {
    let (mut bench, server) =
        (Bench::of(["open"]), scripted_model([("open", vec![Act::Reply(Reply::text("Hi."))])]));
    // A `docker` wrapper that attaches the container to a network despite `--network=none`. The
    // network is internal, so it leads nowhere.
    let network = format!("proofmark-test-{}", std::process::id());
    let real =
        bench.sh(&format!("docker network create --internal {network} >&2; command -v docker"));
    let engine = format!(
        "#!/bin/bash\nexec {} \"${{@/--network=none/--network={network}}}\"\n",
        real.trim()
    );
    bench.write("bin/docker", engine);
    std::fs::set_permissions(bench.root.join("bin/docker"), PermissionsExt::from_mode(0o755))
        .unwrap();
    let path = format!("{}/bin:/usr/local/bin:/usr/bin:/bin", bench.root.display());
    bench.0.set_env("PATH", path);

    let ran = bench.run(&server, "--out run");

    bench.sh(&format!("docker network rm {network}"));
    assert_eq!(ran.exits(1).row("open")["detail"], "the container has a route out, by eth0");
    assert!(server.requests().is_empty());
}

#[test]
fn container_init_refuses_to_run_outside_a_container() {
    Project::folder().proofmark(&["__attend"]).fails(2, "only as a container's first process");
}
