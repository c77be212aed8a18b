"""Measures a team with four independent assignments against a team with one. Prints a Markdown table of medians."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from scripted import CONTRACT, DONE, SCOPE, VERIFIER, Act, Run, model
from tasks import Task

DELAY_SECONDS = 2
RUNS = 3


def roles(parts: list[str]) -> dict[str, list[Act]]:
    def five_turns(part: str) -> list[Act]:
        test = f"import {part}\\n\\ndef test_rate():\\n    assert {part}.RATE == 2\\n"
        commands = [f"cat {part}.py", f"echo 'RATE = 2' >{part}.py", f"printf '{test}' >test_{part}.py", "pytest -q"]
        return [*(Run(command) for command in commands), DONE]

    requirements = [{"id": part, "kind": "behaviour", "statement": "It is 2.", "quote": "to 2"} for part in parts]
    assignments = [{"name": part, "goal": "Set it.", "paths": [f"{part}.py", f"test_{part}.py"]} for part in parts]
    coverage = [{"requirement": part, "test": f"test_{part}.py::test_rate"} for part in parts]
    return {
        CONTRACT: [{"changes_behaviour": True, "requirements": requirements}],
        SCOPE: [{"assignments": assignments}],
        VERIFIER: [{"coverage": coverage, "objections": []}],
        **{f"You are `{part}`": five_turns(part) for part in parts},
    }


def seconds(proofmark: Path, count: int) -> float:
    """Times one run. It uses a new repository and a new home folder, so nothing is cached."""
    parts = [f"part{number}" for number in range(count)]
    with tempfile.TemporaryDirectory() as folder, model(roles(parts), DELAY_SECONDS) as base_url:
        task = Task("parallel", Path(folder), "pytest -q", proofmark)
        os.makedirs(task.repo)
        subprocess.run(["git", "init", "-q"], cwd=task.repo, check=True)
        files = {".gitignore": "__pycache__/\n.pytest_cache/\n", "test_old.py": "def test_old():\n    pass\n"}
        for name, text in (files | {f"{part}.py": "RATE = 1\n" for part in parts}).items():
            (task.repo / name).write_text(text)
        (task.folder / "task.md").write_text("Set each rate to 2.")
        started = time.monotonic()
        result = task.solve(base_url, "--team")
        if result.exit != 0 or len(result.last["proof"]) != count:
            raise SystemExit(result.progress)
        return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proofmark", type=Path, help="the binary")
    proofmark = parser.parse_args().proofmark.resolve()
    one, four = (statistics.median(seconds(proofmark, count) for _ in range(RUNS)) for count in (1, 4))
    print(f"| One assignment | Four | Ratio |\n|---|---|---|\n| {one:.1f} s | {four:.1f} s | {four / one:.2f} |")


if __name__ == "__main__":
    main()
