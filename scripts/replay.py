#!/usr/bin/env python3
"""Replays a repository's commits through the gate, and prints verdicts, warnings and time ratios.

Each commit is checked out in the repository itself, so that it runs with the dependencies that are
installed there. The ratio is the gate's wall time over that of the same builds, checks and static
checks run directly. Those run outside any sandbox, as they would in your terminal.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Judged:
    """One run of the gate. `evidence` is empty if it gave no verdict."""

    outcome: str
    reason: str
    seconds: float
    blockers: list[str] = field(default_factory=list)
    warnings: Counter[str] = field(default_factory=Counter)
    evidence: dict[str, Any] = field(default_factory=dict)


def git(repository: Path, *arguments: str) -> str:
    ran = subprocess.run(["git", "-C", repository, *arguments], capture_output=True, text=True, errors="replace")
    if ran.returncode:
        sys.exit(f"git {' '.join(arguments)}: {ran.stderr.strip()}")
    return ran.stdout.strip()


def ensure_clean(repository: Path, problem: str) -> None:
    if changes := git(repository, "status", "--short"):
        sys.exit(f"{problem}:\n{changes}")


@contextmanager
def returning_to_head(repository: Path) -> Iterator[None]:
    head = git(repository, "branch", "--show-current") or git(repository, "rev-parse", "HEAD")
    try:
        yield
    finally:
        git(repository, "checkout", "--quiet", "--no-overwrite-ignore", head, "--")


def judge(proofmark: str, repository: Path, state: Path, flags: list[str]) -> Judged:
    receipt = Path(tempfile.mkdtemp(dir=state, prefix=git(repository, "rev-parse", "--short=8", "HEAD") + "-"))
    command = [proofmark, "gate", "--base", "HEAD^", "--json", "--out", str(receipt), *flags]
    environment = os.environ | {"XDG_STATE_HOME": str(state)}
    started = time.monotonic()
    ran = subprocess.run(command, cwd=repository, env=environment, capture_output=True, text=True)
    seconds = time.monotonic() - started
    if ran.returncode not in (0, 3):
        message = json.loads(ran.stdout.splitlines()[-1])["message"] if ran.stdout else ran.stderr
        return Judged("error", message.strip(), seconds)
    verdict = json.loads((receipt / "verdict.json").read_text())
    warnings = Counter(finding["kind"] for finding in verdict["findings"] if not finding["blocking"])
    evidence = json.loads((receipt / "evidence/evidence.json").read_text())
    outcome = "rejected" if ran.returncode else "accepted"
    return Judged(outcome, verdict["reason"], seconds, verdict["blockers"], warnings, evidence)


def judge_after_edit(proofmark: str, repository: Path, state: Path, flags: list[str], first: Judged) -> Judged | None:
    """Judges the change again with a blank line added to one of its source files."""
    files = (first.evidence.get("coverage") or {}).get("files", [])
    if not files:
        return None
    path = repository / files[0]["path"]
    content = path.read_bytes()
    try:
        path.write_bytes(content + b"\n")
        return judge(proofmark, repository, state, flags)
    finally:
        path.write_bytes(content)


def time_directly(repository: Path, evidence: dict[str, Any]) -> float:
    plan = evidence["plan"]
    static = [plan["static_checks"][result["check"]] for result in evidence.get("static_checks", [])]
    commands = [{"command": command, "folder": ""} for command in plan["build"]] + plan["checks"] + static
    # Go would otherwise print a cached result, and run no test.
    environment = os.environ | {"GOFLAGS": os.environ.get("GOFLAGS", "") + " -count=1"}
    started = time.monotonic()
    for it in commands:
        command, folder = it["command"], repository / it["folder"]
        subprocess.run(command, shell=True, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    seconds = time.monotonic() - started
    # A stash, unlike a reset, also keeps anything that the user saved meanwhile.
    if git(repository, "status", "--short"):
        git(repository, "stash", "push", "--include-untracked", "--message", "written during a replay")
        print("          The checks wrote files that git does not ignore. They are in `git stash`.")
    return seconds


def shown(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def report(commit: str, judged: Judged, direct: float | None) -> None:
    is_cached = any(execution["cached"] for execution in judged.evidence.get("executions", []))
    ratio = f" / {direct:.1f} s = {judged.seconds / direct:.2f}" if direct else ""
    times = f"{judged.seconds:.1f} s{ratio}{', base cached' if is_cached else ''}"
    print(f"{commit}  {judged.outcome:8}  {times}  {shown(judged.reason)}")
    for blocker in judged.blockers:
        print(f"          blocks: {shown(blocker)}")
    if judged.warnings:
        print("          warns: " + ", ".join(f"{count} {kind}" for kind, count in judged.warnings.items()))
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Flags after `--` go to the gate.")
    parser.add_argument("repository", type=Path, help="a checkout with no uncommitted work")
    parser.add_argument("commits", nargs="*", help="the commits to replay, in place of the last ones")
    parser.add_argument("--last", type=int, default=10, metavar="N", help="how many commits (default: 10)")
    parser.add_argument("--proofmark", default="proofmark", metavar="BINARY")
    parser.add_argument("--edit", action="store_true", help="judge each commit again after a small edit")
    parser.add_argument("--no-ratio", action="store_true", help="run nothing outside the gate")
    own = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, flags = parser.parse_intermixed_args(sys.argv[1:own]), sys.argv[own + 1 :]
    proofmark = str(Path(args.proofmark).resolve()) if "/" in args.proofmark else args.proofmark
    repository = Path(git(args.repository, "rev-parse", "--show-toplevel"))
    ensure_clean(repository, "Commit or stash this first")
    last = ["rev-list", "--first-parent", "--min-parents=1", "--reverse", f"--max-count={args.last}", "HEAD"]
    commits = [git(repository, "rev-parse", "--verify", f"{it}^{{commit}}") for it in args.commits]

    # A state folder of its own makes the first commit start with no cached results.
    state = Path(tempfile.mkdtemp(prefix="proofmark-replay-"))
    outcomes: Counter[str] = Counter()
    ratios = []
    with returning_to_head(repository):
        for commit in commits or git(repository, *last).split():
            git(repository, "checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit)
            judged = judge(proofmark, repository, state, flags)
            edited = judge_after_edit(proofmark, repository, state, flags, judged) if args.edit else None
            # A file that only an older `.gitignore` leaves visible must not be taken for output.
            can_time = judged.evidence.get("executions") and not git(repository, "status", "--short")
            direct = time_directly(repository, judged.evidence) if can_time and not args.no_ratio else None
            report(commit[:8], judged, direct)
            if edited:
                report("  edited", edited, direct)
            outcomes[judged.outcome] += 1
            ratios += [judged.seconds / direct] if direct else []
    counts = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("accepted", "rejected", "error"))
    median = f"; median ratio {statistics.median(ratios):.2f}" if ratios else ""
    print(f"{counts}{median}. Receipts: {state}")


if __name__ == "__main__":
    main()
