"""Tries `bench run --engine kubernetes` on a real cluster. Only the model is scripted.

Usage: scripts/cluster/node FOLDER python3 scripts/cluster/trials.py BINARY GRADER_PYTHON [TRIAL...]
"""

import json
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stage import FIX, KEY, NODE, Json, Model, Stage, pods, say, start_enforcer, wait_until

SMALL = ("--cpus=0.4", "--memory=512m")


def outcomes(report: Json) -> dict[str, str]:
    return {row["id"]: row["outcome"] for row in report["instances"]}


def assert_nothing_is_left() -> None:
    kinds = "jobs,pods,secrets,services,networkpolicies"
    wait_until("the clean-up", lambda: not say("kubectl", "get", kinds, "-l", "proofmark.dev/run", "-o", "name"))


def held_model() -> tuple[Model, threading.Event]:
    """It makes the fix, and says that it is done only once it is let go."""
    let_go = threading.Event()
    return Model(lambda _, turn: FIX if turn == 0 else ["Done."] if let_go.wait() else []), let_go


def evict(pod: str) -> None:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/default/pods/{pod}/eviction"
    say("kubectl", "create", "--raw", path, "-f", "-", given=json.dumps(eviction))


@contextmanager
def every_other_exec_failing(stage: Stage) -> Iterator[None]:
    wrapper, path = stage.folder / "kubectl", stage.environment["PATH"]
    fail = '[ "$1" = exec ] && ! rmdir "$0.passes" 2>/dev/null && { mkdir -p "$0.passes"; echo reset >&2; exit 1; }'
    wrapper.write_text(f'#!/bin/sh\n{fail}\nexec {shutil.which("kubectl")} "$@"\n')
    wrapper.chmod(0o755)
    stage.environment["PATH"] = f"{stage.folder}:{path}"
    yield
    stage.environment["PATH"] = path


def a_cluster_that_enforces_no_policy_is_refused(stage: Stage) -> None:
    model, _ = held_model()
    error = stage.result(stage.run("open", ["a"], model, *SMALL), 1)
    assert "does not enforce the NetworkPolicy" in error["message"] and not model.asked, error


def another_policy_that_opens_the_fence_is_refused(stage: Stage) -> None:
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 443}]}]}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "web"}, "spec": spec}
    say("kubectl", "create", "-f", "-", given=json.dumps(policy))
    error = stage.result(stage.run("opened", ["a"], held_model()[0], *SMALL), 1)
    say("kubectl", "delete", "networkpolicy", "web")
    assert '"web" may give the instances a way out' in error["message"], error


def outcomes_and_bundles_are_those_of_docker(stage: Stage) -> None:
    listener = socket.create_server((NODE, 0))
    listener.setblocking(False)
    snoop = f"env; ls -R /run; nc -w 2 {NODE} {listener.getsockname()[1]}; echo nc gave $?"
    commands = {"right": FIX, "wrong": "sed -i 's/+/-/' total.sh", "Snoop_1": snoop}

    def script(instance: str, turn: int) -> str | Iterable[str]:
        return commands[instance] if turn == 0 else ["Done."]

    grader, reports = f"--grader-python={sys.argv[2]}", []
    for out, flags in [("cluster", []), ("docker", ["--engine=docker"])]:
        stage.result(stage.run(out, list(commands), Model(script), grader, *SMALL, *flags), 0)
        reports.append(stage.result(stage.start("grade", out, grader), 0))
    expected = {"right": "resolved", "wrong": "gate_rejected", "Snoop_1": "gate_rejected"}
    assert [outcomes(report) for report in reports] == [expected, expected], reports

    def files(out: str) -> dict[str, bytes]:
        top = stage.folder / out / "instances"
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
    # A binary from a checkout with changes is whole, but not publishable.
    assert stage.start("capture", "cluster", "--out=bundle").wait() in (0, 3)
    assert stage.start("validate", "bundle").wait() in (0, 3)
    replayed = stage.result(stage.run("replay", [], None, "--replay=cluster"), 0)
    assert outcomes(replayed) == expected | {"right": "submitted"}, replayed


def jobs_go_on_while_the_driver_is_dead(stage: Stage) -> None:
    model, let_go = held_model()
    driver = stage.run("killed", ["a", "b", "c"], model, "--jobs=2", *SMALL)
    wait_until("two answers", lambda: model.asked.total() == 4)
    driver.kill()
    let_go.set()
    wait_until("the pods' end", lambda: not pods("instance"))
    elsewhere = stage.result(stage.run("killed", ["a", "b", "c"], model, "--namespace=other", *SMALL), 2)
    assert "has Jobs in the namespace default" in elsewhere["message"], elsewhere
    say("kubectl", "config", "set-context", "--current", "--namespace=other")
    with every_other_exec_failing(stage):
        report = stage.result(stage.run("killed", ["a", "b", "c"], model, "--jobs=2", *SMALL), 0)
    say("kubectl", "config", "set-context", "--current", "--namespace=default")
    assert set(outcomes(report).values()) == {"submitted"} and model.asked.total() == 6, report
    assert not any(row["earlier_attempts"] for row in report["instances"]), report


def what_the_cluster_takes_away_can_be_retried(stage: Stage) -> None:
    for role, words in [("instance", "evicted"), ("relay", "the relay's pod was evicted")]:
        model, let_go = held_model()
        driver = stage.run(role, ["a", "b"], model, "--jobs=1", *SMALL)
        model.wait_until_asked("a", 2)
        evict(pods(role)[0])
        model.wait_until_asked("b", 1)
        let_go.set()
        report = stage.result(driver, 1)
        assert outcomes(report) == {"a": "infrastructure_error", "b": "submitted"}, report
        assert words in report["instances"][0]["detail"], report
        report = stage.result(stage.run(role, ["a", "b"], model, "--retry", *SMALL), 0)
        assert len(report["instances"][0]["earlier_attempts"]) == 1, report


def a_lost_node_is_an_infrastructure_error(stage: Stage) -> None:
    model, let_go = held_model()
    driver = stage.run("node", ["a"], model, *SMALL)
    model.wait_until_asked("a", 2)
    say("pkill", "-STOP", "kubelet")
    wait_until("the pod's end", lambda: "DeletionByTaintManager" in say("kubectl", "get", "pods", "--output=json"))
    say("pkill", "-CONT", "kubelet")
    report = stage.result(driver, 1)
    assert "the pod was evicted or its node lost" in report["instances"][0]["detail"], report
    assert "total.sh" in (stage.folder / "node/instances/a/1/tape.jsonl").read_text(), "the relay outlasts it"
    let_go.set()
    stage.result(stage.run("node", ["a"], model, "--retry", *SMALL), 0)


def ctrl_c_ends_the_jobs_and_keeps_their_tapes(stage: Stage) -> None:
    model, _ = held_model()
    driver = stage.run("stopped", ["a"], model, *SMALL)
    model.wait_until_asked("a", 2)
    driver.send_signal(signal.SIGINT)
    stage.result(driver, 130)
    assert "total.sh" in (stage.folder / "stopped/instances/a/1/tape.jsonl").read_text()


def main() -> None:
    stage = Stage(Path(sys.argv[1]))
    named = sys.argv[3:]
    if not named:
        a_cluster_that_enforces_no_policy_is_refused(stage)
    enforcer = start_enforcer()
    for trial in [
        another_policy_that_opens_the_fence_is_refused,
        outcomes_and_bundles_are_those_of_docker,
        jobs_go_on_while_the_driver_is_dead,
        what_the_cluster_takes_away_can_be_retried,
        ctrl_c_ends_the_jobs_and_keeps_their_tapes,
        a_lost_node_is_an_infrastructure_error,
    ]:
        if named and trial.__name__ not in named:
            continue
        trial(stage)
        assert_nothing_is_left()
        print("passed:", trial.__name__.replace("_", " "), flush=True)
    enforcer.kill()


if __name__ == "__main__":
    main()
