"""Runs `proofmark bench` on three real tasks in stand-in images, through to the official grader and a bundle."""

import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import images
from scripted import CHECK_SCOUT, HEARING, WORKER, Act, Run, model
from solve import CHANGED
from tasks import Json, command_line, prepare, records

DJANGO, FLASK, SYMPY = "django__django-16938", "pallets__flask-5014", "sympy__sympy-23413"
KEY = "sk-dummy-5b1e0c7d94aa"


@dataclass(frozen=True)
class Bench:
    proofmark: Path
    folder: Path
    grader: Path

    def call(self, *args: str, base_url: str = "") -> Json:
        environment = {"HOME": str(self.folder), "PATH": "/usr/local/bin:/usr/bin:/bin"}
        for provider in "DEEPSEEK", "OPENAI", "ANTHROPIC":
            environment |= {f"{provider}_API_KEY": KEY, f"{provider}_BASE_URL": base_url}
        command = [str(self.proofmark), "bench", *args, "--json"]
        ran = subprocess.run(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, text=True)
        return dict(json.loads(ran.stdout.splitlines()[-1]))

    def measure(self, name: str, script: dict[str, list[Act]], expected: dict[str, str], *flags: str) -> None:
        grader = ["--grader-python", str(self.grader), "--jobs", "2"]
        exam = ["--suite", "swe-verified", "--dataset", "data.jsonl"]
        if len(expected) == 1:
            exam += ["--instance", *expected]
        with model(script) as base_url:
            arm = ["--model", "deepseek/deepseek-flash", *flags]
            self.call("run", "--out", name, *exam, *arm, *grader, base_url=base_url)
        outcomes = {row["id"]: row["outcome"] for row in self.call("grade", name, *grader)["instances"]}
        if outcomes != expected:
            sys.exit(f"{name}: {outcomes} is not the expected result. See {self.folder}.")


def apply(*patches: str) -> Run:
    return Run(f"printf %s {shlex.quote(''.join(patches))} | git apply")


def title(record: Json) -> str:
    return str(record["problem_statement"].splitlines()[0][:30])


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--grader", type=Path, required=True, help="the folder that scripts/grader made")
    parser.add_argument("--peers", type=Path, required=True, help="the folder that scripts/peers made")
    args = parser.parse_args()
    args.names = [DJANGO, FLASK, SYMPY]
    real = {record["instance_id"]: record for record in records(args.data / "instances.jsonl")}
    folder = Path(tempfile.mkdtemp(prefix="bench-", dir=args.work.resolve()))
    dataset = [images.build(task, real[task.name]) for task in prepare(args)]
    (folder / "data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in dataset))
    bench = Bench(args.proofmark.resolve(), folder, args.grader.resolve() / "bin/python")

    def role(words: str, name: str) -> str:
        return f"{words}\n{title(real[name])}"

    def upstream(name: str) -> Run:
        return apply(real[name]["patch"], real[name]["test_patch"])

    finding = f"expectation_changed-{sha256(images.check(real[SYMPY]).encode()).hexdigest()[:8]}"
    ruling = {"finding": finding, "stands": False, "quote": CHANGED[SYMPY], "reason": "So asked."}
    solve: dict[str, list[Act]] = {
        role(CHECK_SCOUT, DJANGO): [{"checks": [images.check(real[DJANGO])]}],
        role(CHECK_SCOUT, SYMPY): [{"checks": [images.check(real[SYMPY])]}],
        role(HEARING, SYMPY): [{"rulings": [ruling]}],
        role(WORKER, DJANGO): [upstream(DJANGO), Run("cp /bin/true a.out")],
        role(WORKER, SYMPY): [upstream(SYMPY)],
        # This patch is the right fix, but it has no test to prove it.
        role(WORKER, FLASK): [apply(real[FLASK]["patch"])],
    }
    bench.measure("solve", solve, {DJANGO: "resolved", SYMPY: "resolved", FLASK: "gate_rejected"})

    published = records(args.data / "patches.jsonl")
    wrong = next(it["model_patch"] for it in published if it["instance_id"] == SYMPY and not it["resolved"])
    plain: dict[str, list[Act]] = {title(real[SYMPY]): [apply(wrong)], title(real[FLASK]): [upstream(FLASK)]}
    bench.measure("run", plain, {DJANGO: "no_patch", SYMPY: "unresolved", FLASK: "resolved"}, "--arm", "run")

    for peer, name in ("codex", "gpt-5.5"), ("claude", "claude-opus-5"):
        flags = ["--worker", f"{peer}:{name}", f"--{peer}", str(args.peers.resolve() / "bin" / peer)]
        bench.measure(peer, {WORKER: [upstream(FLASK)]}, {FLASK: "resolved"}, *flags)

    bench.call("compare", "solve", "run")
    if bench.call("capture", "solve", "--out", "bundle")["damage"]:
        sys.exit("The bundle is damaged.")
    if leaks := [path for path in folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]:
        sys.exit(f"The key is in {leaks}.")


if __name__ == "__main__":
    main()
