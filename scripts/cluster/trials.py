"""Tests `bench run --engine kubernetes` on a real cluster. Only the model is scripted.

Usage: scripts/cluster/node FOLDER python3 scripts/cluster/trials.py BINARY GRADER_PYTHON [TEST...]
"""

import json
import os
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fixtures import FIX, KEY, NODE, Bench, Json, ScriptedModel, output_of, pods, start_enforcer, wait_until

SMALL = ("--cpus=0.4", "--memory=512m")


def outcomes(report: Json) -> dict[str, str]:
    return {row["id"]: row["outcome"] for row in report["instances"]}


def assert_nothing_is_left() -> None:
    kinds = "jobs,pods,secrets,services,networkpolicies"
    wait_until("the clean-up", lambda: not output_of("kubectl", "get", kinds, "-l", "proofmark.dev/run", "-o", "name"))


def paused_model() -> tuple[ScriptedModel, threading.Event]:
    """A model that makes the fix, and then waits for the returned event before it says that it is done."""
    resume = threading.Event()
    return ScriptedModel(lambda _, step: FIX if step == 0 else ["Done."] if resume.wait() else []), resume


def evict(pod: str) -> None:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/default/pods/{pod}/eviction"
    output_of("kubectl", "create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))


@contextmanager
def every_other_exec_failing(bench: Bench) -> Iterator[None]:
    wrapper, path = bench.folder / "kubectl", bench.environment["PATH"]
    fail = '[ "$1" = exec ] && ! rmdir "$0.passes" 2>/dev/null && { mkdir -p "$0.passes"; echo reset >&2; exit 1; }'
    wrapper.write_text(f'#!/bin/sh\n{fail}\nexec {shutil.which("kubectl")} "$@"\n')
    wrapper.chmod(0o755)
    bench.environment["PATH"] = f"{bench.folder}:{path}"
    yield
    bench.environment["PATH"] = path


def a_cluster_that_enforces_no_policy_is_refused(bench: Bench) -> None:
    model, _ = paused_model()
    error = bench.result(bench.run("open", ["a"], model, *SMALL), 1)
    assert "does not enforce the NetworkPolicy" in error["message"] and not model.asked, error


def another_policy_that_allows_egress_is_refused(bench: Bench) -> None:
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 443}]}]}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "web"}, "spec": spec}
    output_of("kubectl", "create", "-f", "-", stdin=json.dumps(policy))
    error = bench.result(bench.run("opened", ["a"], paused_model()[0], *SMALL), 1)
    output_of("kubectl", "delete", "networkpolicy", "web")
    assert '"web" may give the instances a way out' in error["message"], error


def outcomes_and_bundles_are_those_of_docker(bench: Bench) -> None:
    listener = socket.create_server((NODE, 0))
    listener.setblocking(False)
    snoop = f"env; ls -R /run; nc -w 2 {NODE} {listener.getsockname()[1]}; echo nc gave $?"
    commands = {"right": FIX, "wrong": "sed -i 's/+/-/' total.sh", "Snoop_1": snoop}

    def script(instance: str, step: int) -> str | Iterable[str]:
        return commands[instance] if step == 0 else ["Done."]

    grader, reports = f"--grader-python={sys.argv[2]}", []
    for out, flags in [("cluster", []), ("docker", ["--engine=docker"])]:
        bench.result(bench.run(out, list(commands), ScriptedModel(script), grader, *SMALL, *flags), 0)
        reports.append(bench.result(bench.start("grade", out, grader), 0))
    expected = {"right": "resolved", "wrong": "gate_rejected", "Snoop_1": "gate_rejected"}
    assert [outcomes(report) for report in reports] == [expected, expected], reports

    def files(out: str) -> dict[str, bytes]:
        top = bench.folder / out / "instances"
        return {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    cluster, docker = files("cluster"), files("docker")
    assert {Path(name).name for name in cluster.keys() ^ docker.keys()} == {"fence.json"}
    assert all(cluster[f"right/1/{name}"] == docker[f"right/1/{name}"] for name in ("order.json", "tree.patch"))
    assert not any(KEY.encode() in content for content in cluster.values())
    assert (
        b"nc gave 1" in cluster["Snoop_1/1/events.jsonl"] and b"serviceaccount" not in cluster["Snoop_1/1/tape.jsonl"]
    )
    try:
        raise AssertionError(f"a pod reached the node: {listener.accept()}")
    except BlockingIOError:
        pass
    # Exit 3 means an intact bundle that is not publishable, as when the binary has uncommitted changes.
    assert bench.start("capture", "cluster", "--out=bundle").wait() in (0, 3)
    assert bench.start("validate", "bundle").wait() in (0, 3)
    replayed = bench.result(bench.run("replay", [], None, "--replay=cluster"), 0)
    assert outcomes(replayed) == expected | {"right": "submitted"}, replayed


def jobs_go_on_while_the_driver_is_dead(bench: Bench) -> None:
    model, resume = paused_model()
    driver = bench.run("killed", ["a", "b", "c"], model, "--jobs=2", *SMALL)
    wait_until("two answers", lambda: model.asked.total() == 4)
    driver.kill()
    resume.set()
    wait_until("the pods' end", lambda: not pods("instance"))
    elsewhere = bench.result(bench.run("killed", ["a", "b", "c"], model, "--namespace=other", *SMALL), 2)
    assert "has Jobs in the namespace default" in elsewhere["message"], elsewhere
    output_of("kubectl", "config", "set-context", "--current", "--namespace=other")
    with every_other_exec_failing(bench):
        report = bench.result(bench.run("killed", ["a", "b", "c"], model, "--jobs=2", *SMALL), 0)
    output_of("kubectl", "config", "set-context", "--current", "--namespace=default")
    assert set(outcomes(report).values()) == {"submitted"} and model.asked.total() == 6, report
    assert not any(row["earlier_attempts"] for row in report["instances"]), report


def an_evicted_attempt_can_be_retried(bench: Bench) -> None:
    for role, words in [("instance", "evicted"), ("relay", "the relay's pod was evicted")]:
        model, resume = paused_model()
        driver = bench.run(role, ["a", "b"], model, "--jobs=1", *SMALL)
        model.wait_until_asked("a", 2)
        evict(pods(role)[0])
        model.wait_until_asked("b", 1)
        resume.set()
        report = bench.result(driver, 1)
        assert outcomes(report) == {"a": "infrastructure_error", "b": "submitted"}, report
        assert words in report["instances"][0]["detail"], report
        report = bench.result(bench.run(role, ["a", "b"], model, "--retry", *SMALL), 0)
        assert len(report["instances"][0]["earlier_attempts"]) == 1, report


@contextmanager
def silent_node() -> Iterator[None]:
    kubelet = int(os.environ["KUBELET_PID"])
    os.kill(kubelet, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(kubelet, signal.SIGCONT)


def a_node_that_is_silent_for_a_minute_fails_its_attempt(bench: Bench) -> None:
    model, _ = paused_model()
    driver = bench.run("minute", ["a"], model, *SMALL)
    model.wait_until_asked("a", 2)
    with silent_node():
        wait_until("the warning", lambda: "is silent" in (bench.folder / "output").read_text())
        time.sleep(70)
    report = bench.result(driver, 1)
    # Kubernetes may evict the pod before the driver's own minute is over.
    assert any(it in report["instances"][0]["detail"] for it in ("node is silent", "node lost")), report
    assert "total.sh" in (bench.folder / "minute/instances/a/1/tape.jsonl").read_text(), "the relay outlasts it"


def a_node_that_stays_silent_ends_the_run(bench: Bench) -> None:
    model, resume = paused_model()
    driver = bench.run("node", ["a"], model, *SMALL)
    model.wait_until_asked("a", 2)
    with silent_node():
        wait_until("the driver's end", lambda: driver.poll() is not None)
    assert outcomes(bench.result(driver, 1)) == {"a": "infrastructure_error"}
    resume.set()
    bench.result(bench.run("node", ["a"], model, "--retry", *SMALL), 0)


def ctrl_c_ends_the_jobs_and_keeps_their_tapes(bench: Bench) -> None:
    model, _ = paused_model()
    driver = bench.run("stopped", ["a"], model, *SMALL)
    model.wait_until_asked("a", 2)
    driver.send_signal(signal.SIGINT)
    bench.result(driver, 130)
    assert "total.sh" in (bench.folder / "stopped/instances/a/1/tape.jsonl").read_text()


def main() -> None:
    bench = Bench(Path(sys.argv[1]))
    named = sys.argv[3:]
    if not named:
        a_cluster_that_enforces_no_policy_is_refused(bench)
    enforcer = start_enforcer()
    for test in [
        another_policy_that_allows_egress_is_refused,
        outcomes_and_bundles_are_those_of_docker,
        jobs_go_on_while_the_driver_is_dead,
        an_evicted_attempt_can_be_retried,
        ctrl_c_ends_the_jobs_and_keeps_their_tapes,
        a_node_that_is_silent_for_a_minute_fails_its_attempt,
        a_node_that_stays_silent_ends_the_run,
    ]:
        if named and test.__name__ not in named:
            continue
        test(bench)
        assert_nothing_is_left()
        print("passed:", test.__name__.replace("_", " "), flush=True)
    enforcer.kill()


if __name__ == "__main__":
    main()
