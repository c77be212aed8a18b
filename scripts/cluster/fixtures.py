"""Fixtures for the cluster's tests: a small task, a scripted model on the node, and a wrapper for the binary."""

import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# Takes an instance's id and the number of the step. Returns a shell command to run, or the pieces of a text reply.
Script = Callable[[str, int], str | Iterable[str]]

IMAGE = "proofmark-test/shop:latest"
KEY = "sk-dummy-0f4c1e7a9b2d"
NODE = os.environ["NODE_ADDRESS"]
FIX = """sed -i 's/+/*/' total.sh; echo '. ./total.sh; [ "$(total 3 3)" = 9 ]' >tests/threes.sh"""
GRADING = """#!/bin/bash
source /opt/miniconda3/bin/activate && conda activate testbed && cd /testbed
echo '. ./total.sh; [ "$(total 4 5)" = 20 ]' >tests/hidden.sh
set -x
: '>>>>> Start Test Output'
check
: '>>>>> End Test Output'
"""


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, text=True, check=True, stdout=subprocess.PIPE).stdout.strip()


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 900
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.3)


def stream(reply: str | Iterable[str]) -> Iterator[Json]:
    if isinstance(reply, str):
        function = {"name": "bash", "arguments": json.dumps({"command": reply})}
        call = {"index": 0, "id": "call", "type": "function", "function": function}
        yield {"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}
    else:
        yield from ({"choices": [{"delta": {"content": piece}}]} for piece in reply)
        yield {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    yield {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


# The answer of the verifier that ends each `solve`.
APPROVAL = {
    "changes_behaviour": False,
    "requirements": [{"id": "R1", "kind": "behaviour", "statement": "It is done.", "quote": "report"}],
    "coverage": [{"requirement": "R1", "probe": "true"}],
    "objections": [],
}


class ScriptedModel(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, script: Script) -> None:
        self.asked: Counter[str] = Counter()
        asked = self.asked

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"])).decode()
                assert self.headers["Authorization"] == f"Bearer {KEY}"
                instance = re.findall(r"report <(.*?)>", body)[0]
                is_verifier = "You are the behaviour verifier" in body
                asked[instance] += not is_verifier
                step = sum(message["role"] == "assistant" for message in json.loads(body)["messages"])
                reply = [json.dumps(APPROVAL)] if is_verifier else script(instance, step)
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for event in stream(reply):
                    self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
                self.wfile.write(b"data: [DONE]\n\n")

            def log_message(self, format: str, *args: Any) -> None:
                pass

        super().__init__((NODE, 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def wait_until_asked(self, instance: str, times: int) -> None:
        wait_until(f"a request of {instance}", lambda: self.asked[instance] >= times)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stays silent, because the tests break connections on purpose."""


class Bench:
    """Runs `proofmark bench` in a temporary folder with a cleared environment."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary.resolve()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        kept = {name: os.environ[name] for name in ("PATH", "KUBECONFIG")}
        self.environment = kept | {"HOME": self.scratch.name, "DEEPSEEK_API_KEY": KEY}
        self.base = output_of("bash", Path(__file__).parents[2] / "tests/cli/bench/image.sh", IMAGE)
        output_of("sh", "-c", f"docker save {IMAGE} | ctr images import -")

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        command = [str(self.binary), "bench", "--json", *arguments]
        output = (self.folder / "output").open("w")
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=output, text=True)

    def result(self, process: subprocess.Popen[str], code: int) -> Json:
        exited = process.wait()
        last: Json = json.loads((self.folder / "output").read_text().splitlines()[-1])
        assert exited == code, (exited, last)
        return last

    def run(self, out: str, ids: list[str], model: ScriptedModel | None, *flags: str) -> subprocess.Popen[str]:
        records = (self.record(name) for name in ids)
        (self.folder / "data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        cluster = [] if "--engine=docker" in flags else ["--engine=kubernetes", "--helper-image=test/busybox:1"]
        dataset = ["--suite=swe-verified", "--dataset=data.jsonl", "--model=deepseek/deepseek-flash"]
        dataset += [f"--base-url=http://{NODE}:{model.server_port}/v1"] if model else []
        return self.start("run", f"--out={out}", *cluster, *(dataset if model else []), *flags)

    def record(self, name: str) -> Json:
        return {
            "instance_id": name,
            "repo": "example/shop",
            "version": "1",
            "base_commit": self.base,
            "image": IMAGE,
            "problem_statement": f"Make total() multiply, says report <{name}>.",
            "eval_script": GRADING,
            "FAIL_TO_PASS": ["tests/hidden.sh"],
            "PASS_TO_PASS": ["tests/twos.sh"],
            "log_parser": "parse_log_pytest",
            "eval_type": "pass_and_fail",
        }


def pods(role: str) -> list[str]:
    selectors = [f"--selector=proofmark.dev/role={role}", "--field-selector=status.phase=Running"]
    return output_of("kubectl", "get", "pods", *selectors, "--output=jsonpath={.items[*].metadata.name}").split()


def start_enforcer() -> subprocess.Popen[bytes]:
    return subprocess.Popen(["python3", Path(__file__).with_name("enforcer.py")])
