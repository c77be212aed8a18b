"""Runs `proofmark bench` on many trivial tasks, kills it halfway, resumes it, and follows its memory."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scripted import model

IMAGE = "proofmark-test/shop:scale"
BUILD_IMAGE = Path(__file__).parents[2] / "tests/cli/bench/image.sh"
GRADERS_COLUMNS = ["version", "FAIL_TO_PASS", "PASS_TO_PASS", "eval_script", "log_parser", "eval_type"]


def write_dataset(path: Path, count: int) -> None:
    commit = subprocess.run(["bash", BUILD_IMAGE, IMAGE], check=True, capture_output=True, text=True).stdout.strip()
    # Each record is as large as a real one.
    record = dict.fromkeys(GRADERS_COLUMNS, "x" * 8000) | {
        "repo": "example/shop",
        "base_commit": commit,
        "image": IMAGE,
    }
    lines = (record | {"instance_id": f"task-{number:05}", "problem_statement": "Say so."} for number in range(count))
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def run_bench(command: list[str], folder: Path, until: int | None, every: int) -> None:
    """Runs `bench` and prints its memory use. If `until` is given, kills it once that many instances are done."""
    environment = {"HOME": str(folder), "PATH": "/usr/local/bin:/usr/bin:/bin"}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as it:
        for event in map(json.loads, it.stdout or []):
            done = event["done"] if event["type"] == "instance_ended" else 0
            if done and done % every == 0:
                status = dict(line.split(":") for line in Path(f"/proc/{it.pid}/status").read_text().splitlines())
                memory = ", ".join(f"{name} {status[name].strip()}" for name in ("RssAnon", "VmHWM"))
                print(f"{done:5} done: {memory}", flush=True)
            if done == until:
                return it.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proofmark", type=Path, help="the binary")
    parser.add_argument("--instances", type=int, default=500)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, model({}) as base_url:
        folder, started = Path(name), time.monotonic()
        write_dataset(folder / "data.jsonl", args.instances)
        exam = ["--suite", "swe-verified", "--dataset", "data.jsonl", "--out", "run", "--json"]
        arm = ["--arm", "run", "--model", "local/model", "--base-url", base_url]
        for until in args.instances // 2, None:
            run_bench([str(args.proofmark.resolve()), "bench", "run", *exam, *arm], folder, until, args.instances // 10)
        outcomes = [json.loads(path.read_text())["outcome"] for path in folder.glob("run/instances/*/*/result.json")]
        again = len(list(folder.glob("run/instances/*/2")))
        print(f"{len(outcomes)} results in {time.monotonic() - started:.0f} s; {again} were interrupted and run again")
        if outcomes != ["no_patch"] * args.instances:
            sys.exit("That is not the expected result.")


if __name__ == "__main__":
    main()
