"""Runs `solve --team` on a real task, whose worker first hands in a real model's unresolved patch."""

import shlex
import subprocess
from pathlib import Path

from scripted import CONTRACT, DONE, SCOPE, VERIFIER, WORKER, Act, Run, model
from tasks import Task, command_line, expect, prepare, records

NAME = "sphinx-doc__sphinx-7462"
SCRIPTS = Path(__file__).parent.parent
SIBLING = "sphinx/pycode/ast.py"

# The model's patch fixes only one of Sphinx's two renderers of annotations. This probe exposes the other.
PROBE = """.venv/bin/python - <<'END'
from sphinx.util.inspect import signature_from_str
shown = signature_from_str("() -> Tuple[()]").return_annotation
print("the annotation is shown as", shown)
assert shown == "Tuple[()]"
END"""


def roles(task: Task, unresolved: str) -> dict[str, list[Act]]:
    def apply(patch: str, *flags: str) -> Run:
        return Run(f"printf %s {shlex.quote(patch)} | git apply {' '.join(flags)}")

    requirement = {
        "id": "R1",
        "kind": "behaviour",
        "statement": "An empty tuple's annotation is shown as it was written.",
        "quote": "there is `foo` with valid type annotations",
    }
    background = [
        "Write contents",
        "Install dependencies",
        "Build docs",
        "OS:",
        "Python version",
        "Sphinx version",
        "Sphinx extensions",
    ]
    objection = {
        "summary": "Signatures still lose the empty tuple.",
        "requirement": "R1",
        "paths": [SIBLING],
        "probe": PROBE,
    }
    objects: Act = {"coverage": [], "objections": [objection]}
    upstream = "".join((task.folder / name).read_text() for name in ("fix.patch", "tests.patch"))
    return {
        CONTRACT: [{"changes_behaviour": True, "requirements": [requirement], "background": background}],
        SCOPE: [{"assignments": [{"name": "all", "goal": "The whole task.", "paths": ["."]}]}],
        WORKER: [apply(unresolved), DONE, apply(upstream, "--exclude=sphinx/domains/python.py")],
        VERIFIER: [objects, objects, {"coverage": [{"requirement": "R1", "probe": PROBE}], "objections": []}],
    }


def environment(task: Task, peers: Path, base_url: str) -> dict[str, str]:
    """Points Codex and Claude Code at the scripted server. That needs the network, which these tests never use."""
    usual, home = task.environment(), task.folder / "home"
    (home / ".config/proofmark/config.toml").unlink()
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text((SCRIPTS / "codex.toml").read_text().replace("{base_url}", base_url))
    return usual | {
        "PATH": f"{peers}/bin:{usual['PATH']}",
        "SCRIPTED_KEY": "dummy",
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"),
        "HTTPS_PROXY": base_url.removesuffix("/v1"),  # The server refuses requests for any other host.
        "NO_PROXY": "127.0.0.1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--peers", type=Path, help="where scripts/peers installs; WORK/peers by default")
    args = parser.parse_args()
    args.names, peers = [NAME], (args.peers or args.work / "peers").resolve()
    task = prepare(args)[0]
    subprocess.run([SCRIPTS / "peers", peers], check=True)
    patches = [it for it in records(args.data / "patches.jsonl") if it["instance_id"] == NAME and not it["resolved"]]
    unresolved = next(it["model_patch"] for it in patches if it["source"].endswith("solution_baseline.patch"))
    (task.folder / "unresolved.patch").write_text(unresolved)
    gated = task.run("gate", "--patch", str(task.folder / "unresolved.patch"), "--check", task.check)
    expect(gated.exit == 0, task, "the gate alone", gated)

    for worker, verifier in [("builtin", "builtin"), ("codex", "claude"), ("claude", "codex")]:
        with model(roles(task, unresolved)) as base_url:
            flags = ["--task-file", str(task.folder / "task.md"), "--check", task.check, "--proof", "optional"]
            flags += ["--model", "local/model", "--base-url", base_url] if worker == "builtin" else []
            flags += ["--worker", worker, "--verifier", verifier]
            result = task.run("solve", "--team", *flags, environment=environment(task, peers, base_url))
        was_caught = "rejected: 1 objection" in result.progress
        is_repaired = result.exit == 0 and result.last["proved"] and SIBLING in task.git("status", "--porcelain")
        expect(was_caught and is_repaired, task, f"{worker}, {verifier}", result)
        task.reset()


if __name__ == "__main__":
    main()
