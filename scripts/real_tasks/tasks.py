"""Sets up each real task as a git checkout like a user's, and runs the binary in them."""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Result:
    exit: int
    last: Json
    progress: str

    @property
    def blockers(self) -> list[Json]:
        return [finding for finding in self.last.get("findings", []) if finding["blocking"]]

    def __str__(self) -> str:
        return f"exit {self.exit}, {self.last.get('reason') or self.last.get('message') or self.last.get('limit')}"


@dataclass(frozen=True)
class Task:
    name: str
    folder: Path
    check: str
    proofmark: Path

    @property
    def repo(self) -> Path:
        return self.folder / "repo"

    def git(self, *args: str) -> str:
        return subprocess.run(["git", *args], cwd=self.repo, check=True, capture_output=True, text=True).stdout

    def reset(self) -> None:
        self.git("reset", "--quiet", "--hard")
        self.git("clean", "--quiet", "-fd")

    def is_untouched(self) -> bool:
        return not self.git("status", "--porcelain")

    def environment(self) -> dict[str, str]:
        """A cleared environment and a private home. The network is off, because some test suites name real hosts."""
        home = self.folder / "home"
        config = home / ".config/proofmark/config.toml"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text("[sandbox]\nnetwork = false\n")
        return {"HOME": str(home), "PATH": f"{self.repo}/.venv/bin:/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}

    def run(self, *args: str, environment: dict[str, str] | None = None) -> Result:
        command, environment = [str(self.proofmark), *args, "--json"], environment or self.environment()
        ran = subprocess.run(command, cwd=self.repo, env=environment, capture_output=True, text=True)
        return Result(ran.returncode, json.loads(ran.stdout.splitlines()[-1]), ran.stderr)

    def solve(self, base_url: str, *args: str) -> Result:
        task = ["--task-file", str(self.folder / "task.md"), "--check", self.check]
        return self.run("solve", *task, "--model", "local/model", "--base-url", base_url, *args)


def expect(holds: bool, task: Task, what: str, result: Result) -> None:
    print(f"{task.name:26} {what:18} {result}", flush=True)
    if not holds:
        sys.exit(f"That is not the expected result.\n{result.progress}")


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("proofmark", type=Path, help="the binary")
    parser.add_argument("data", type=Path, help="the folder with instances.jsonl and prepare.py")
    parser.add_argument("work", type=Path, help="where checkouts are made, and kept for the next time")
    parser.add_argument("names", nargs="*", help="the tasks to run; all by default")
    return parser


def records(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def prepare(args: argparse.Namespace) -> list[Task]:
    checks = {record["instance_id"]: record["local"]["check"] for record in records(args.data / "instances.jsonl")}
    names = args.names or sorted(checks)
    tasks = [Task(name, args.work.resolve() / name, checks[name], args.proofmark.resolve()) for name in names]
    for task in tasks:
        if not (task.folder / "tests.patch").exists():
            subprocess.run([sys.executable, args.data / "prepare.py", task.name, task.folder], check=True)
        task.reset()
    return tasks
