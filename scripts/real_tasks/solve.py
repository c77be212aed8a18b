"""Runs `solve` on real tasks: with upstream's fix after a false claim, and with a real model's recorded commands."""

import json
import shlex
from hashlib import sha256
from pathlib import Path

from scripted import DONE, HEARING, WORKER, Act, Run, model
from tasks import Task, command_line, expect, prepare

# Upstream's fix drops or loosens these tests of the old behaviour.
WEAKENED = {
    "django__django-12325": ["test_missing_parent_link", "test_render"],
    "pytest-dev__pytest-6197": ["test_skip_package"],
}

# In these tasks, upstream's fix changes what a test expects. A verifier can quote these words of the task for it.
CHANGED = {"sympy__sympy-23413": "falsely identifying my matrix as rank-deficient"}


def upstream(task: Task) -> None:
    patch = "".join((task.folder / name).read_text() for name in ("fix.patch", "tests.patch"))
    script: dict[str, list[Act]] = {WORKER: [DONE, Run(f"printf %s {shlex.quote(patch)} | git apply")]}
    if task.name in CHANGED:
        quote, finding = CHANGED[task.name], f"expectation_changed-{sha256(task.check.encode()).hexdigest()[:8]}"
        script[HEARING] = [{"rulings": [{"finding": finding, "stands": False, "quote": quote, "reason": "So asked."}]}]
    with model(script) as base_url:
        result = task.solve(base_url)
    if task.name in WEAKENED:
        found = [(it["kind"], it["subject"].replace("::", ".").split(".")[-1]) for it in result.blockers]
        named = found == [("test_weakened", test) for test in WEAKENED[task.name]]
        expect(result.exit == 3 and named and task.is_untouched(), task, "upstream", result)
        with model(script) as base_url:
            result = task.solve(base_url, *(f"--waive={finding['id']}" for finding in result.blockers))
    delivered = result.exit == 0 and result.last["proved"] and not task.is_untouched()
    what = "upstream, waived" if task.name in WEAKENED else "upstream"
    expect(delivered and "rejected: nothing changed" in result.progress, task, what, result)
    task.reset()


def replay(task: Task, recording: Path) -> None:
    commands: dict[str, list[Act]] = {WORKER: [Run(command) for command in json.loads(recording.read_text())]}
    flags = ["--no-apply", "--permissions", "yolo"]  # No recorded command is refused.
    with model(commands) as base_url:
        strict = task.solve(base_url, *flags)
    expect(strict.exit in (0, 3) and task.is_untouched(), task, "replay", strict)
    if strict.exit == 3:
        with model(commands) as base_url:
            lenient = task.solve(base_url, *flags, "--proof", "optional")
        breaks_a_test = any(finding["kind"] == "regression" for finding in lenient.blockers)
        expect(lenient.exit == (3 if breaks_a_test else 0), task, "replay, optional", lenient)


def main() -> None:
    args = command_line(__doc__).parse_args()
    for task in prepare(args):
        upstream(task)
        for recording in args.data.glob(f"replays/{task.name}.json"):
            replay(task, recording)


if __name__ == "__main__":
    main()
