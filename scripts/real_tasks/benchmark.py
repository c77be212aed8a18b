"""Measures what `gate` and `solve` cost beyond their checks. Prints a Markdown table of medians."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from scripted import WORKER, Run, model
from tasks import Task, command_line, prepare

RUNS = 3
SLOW_TEST = "import time\nimport cart\n\n\ndef test_slow():\n    time.sleep(1)\n    assert cart.RATE\n"


@dataclass(frozen=True)
class Sample:
    seconds: float
    in_checks: float
    peak_mib: float


def sample(task: Task, *args: str) -> Sample:
    command = [str(task.proofmark), *args, "--json", "--check", task.check, "--proof", "required"]
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command, cwd=task.repo, env=task.environment(), stdout=output, stderr=subprocess.DEVNULL
        )
        peak_kib = 0
        while process.poll() is None:
            # Reads only Proofmark's own process. The kernel's totals would include the test runner.
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            peak_kib = int(status[status.index("VmHWM:") + 1]) if "VmHWM:" in status else peak_kib
            time.sleep(0.01)
        seconds = time.monotonic() - started
        output.seek(0)
        events = [json.loads(line) for line in output]
    if process.returncode != 0:
        raise SystemExit(f"{task.name}: {events[-1]}")
    ran = [event for event in events if event["type"] == "check_finished" and not event["cached"]]
    return Sample(seconds, sum(event["duration_ms"] for event in ran) / 1000, peak_kib / 1024)


def gate(task: Task) -> Sample:
    return sample(task, "gate")


def solve(task: Task) -> Sample:
    """The model answers at once, and applies upstream's fix and tests with one command."""
    task.reset()
    patch = "".join((task.folder / name).read_text() for name in ("fix.patch", "tests.patch"))
    with model({WORKER: [Run(f"printf %s {shlex.quote(patch)} | git apply")]}) as base_url:
        return sample(
            task, "solve", "--no-review", "--task-file=../task.md", "--model=local/model", f"--base-url={base_url}"
        )


def measure(label: str, command: Callable[[Task], Sample], task: Task, runs: int = RUNS) -> None:
    command(task)
    samples = [command(task) for _ in range(runs)]
    total = statistics.median(it.seconds for it in samples)
    own = statistics.median(it.seconds - it.in_checks for it in samples)
    peak = statistics.median(it.peak_mib for it in samples)
    files = task.git("ls-files").count("\n")
    print(f"| `{command.__name__}` | {label} | {files:,} | {total:.1f} s | {own:.2f} s | {peak:.0f} MiB |", flush=True)


def commit_all(task: Task) -> None:
    task.git("add", "--all", "--force", "--", ".", ":!.venv", ":!*.pyc")
    task.git("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org", "commit", "-qm", "Base")


def fix(task: Task) -> Task:
    task.git("apply", "../fix.patch", "../tests.patch")
    return task


def tenfold(task: Task, folder: Path) -> Task:
    large = replace(task, folder=folder)
    shutil.copytree(task.folder, folder, symlinks=True, ignore=shutil.ignore_patterns("home", "__pycache__"))
    next(large.repo.glob(".venv/lib/*/site-packages/project.pth")).write_text(f"{large.repo}\n")
    for copy in range(9):
        large.git("checkout-index", "--all", f"--prefix=copy{copy}/")
    commit_all(large)
    return large


def slow_suite(task: Task, folder: Path) -> Task:
    slow = replace(task, folder=folder, check="pytest -q")
    os.makedirs(slow.repo)
    slow.git("init", "-q")
    (slow.repo / "cart.py").write_text("RATE = 1\n")
    for number in range(30):
        (slow.repo / f"test_{number}.py").write_text(SLOW_TEST)
    commit_all(slow)
    (slow.repo / "cart.py").write_text("RATE = 2\n")
    (slow.repo / "test_0.py").write_text(f"{SLOW_TEST}\n\ndef test_rate():\n    assert cart.RATE == 2\n")
    return slow


def main() -> None:
    args = command_line(__doc__).parse_args()
    args.names = args.names or ["django__django-16938"]
    task = prepare(args)[0]
    print("| Command | Repository | Files | In all | Beyond its checks | Peak memory |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=args.work) as scratch:
        large = tenfold(task, Path(scratch).resolve() / "large")
        measure(task.name, gate, fix(task))
        measure(task.name, solve, task)
        task.reset()
        measure("The same, ten times over", gate, fix(large))
        measure("A 30-second suite", gate, slow_suite(task, Path(scratch).resolve() / "slow"), runs=1)


if __name__ == "__main__":
    main()
