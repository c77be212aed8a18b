"""Tests Proofmark in the real Harbor or EvalScope, on local tasks with a scripted model. `run` calls this script."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import fixtures
from fixtures import COMMANDS, task

sys.path.append(str(fixtures.ROOT / "scripts/real_tasks"))
import scripted  # noqa: E402

KEY = "sk-dummy-0f4c1e7a9b2d"
AGENT = "proofmark_harnesses.harbor_agent:Proofmark"
MODEL = "deepseek/deepseek-flash"
# The expected outcome and Harbor reward, by arm and task.
EXPECTED = {
    "solve": {"proved": ("submitted", 1), "unproved": ("gate_rejected", 0), "slow": ("limit_error", 0)},
    "team": {"shared": ("submitted", 1)},
}
# The harness is installed beside the Python that runs this.
PROGRAMS = Path(sys.executable).parent


def read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"FAILED {what}: {found!r}, and not {expected!r}")
    print(f"ok {what}: {found!r}")


def call(work: Path, *command: object, **variables: str) -> int:
    kept = {name: os.environ[name] for name in ("PATH", "DOCKER_HOST", "DOCKER_CONFIG") if name in os.environ}
    quiet = {"HARBOR_TELEMETRY": "off", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}
    environment = {**kept, **quiet, "HOME": str(work / "home"), **variables}
    return subprocess.run([str(word) for word in command], cwd=work, env=environment).returncode


def harbor(work: Path, binary: Path, base_url: str) -> None:
    for arm, expected_by_task in EXPECTED.items():
        for name in expected_by_task:
            fixtures.harbor_task(work / arm, name, seconds=45 if name == "slow" else 600)
        agent = ["--agent", AGENT, "--ak", f"binary={binary}", "--ak", f"arm={arm}", "--model", MODEL]
        job = ["--path", arm, "--jobs-dir", "jobs", "--job-name", arm]
        status = call(work, PROGRAMS / "harbor", "run", *agent, *job, DEEPSEEK_API_KEY=KEY, DEEPSEEK_BASE_URL=base_url)
        expect("Harbor's exit", status, 0)
        for name, expected in expected_by_task.items():
            [trial] = (work / "jobs" / arm).glob(f"{name}__*")
            result = read(trial / "result.json")
            used = result["agent_result"]
            expect(name, (used["metadata"]["outcome"], result["verifier_result"]["rewards"]["reward"]), expected)
            expect("it has tokens and a cost", used["n_input_tokens"] > 0 and used["cost_usd"] > 0, True)
            expect("its trajectory's tokens", used["model_usage"][MODEL]["n_input_tokens"], used["n_input_tokens"])
            expect("it has a verdict", (trial / "agent/receipt/verdict.json").exists(), name != "slow")
            validate(work, trial / "agent/trajectory.json")
    expect("files with the key", files_with(work / "jobs", KEY), [])


def validate(work: Path, trajectory: Path) -> None:
    status = call(work, sys.executable, "-m", "harbor.utils.trajectory_validator", trajectory)
    expect("the validator's exit", status, 0)


def evalscope(work: Path, binary: Path, base_url: str, commit: str) -> None:
    records = "".join(fixtures.pro_instance(work / "pro", name, commit) for name in ("proved", "unproved"))
    pro = {"swe_bench_pro_repo_path": "pro", "dockerhub_username": fixtures.ACCOUNT}
    config = {
        "model": "scripted",
        "api_url": base_url,
        "api_key": KEY,
        "eval_type": "openai_api",
        "generation_config": {"stream": True, "retries": 1, "extra_headers": {"X-Gateway": KEY}},
        "datasets": ["swe_bench_pro"],
        "dataset_args": {"swe_bench_pro": {"local_path": "data", "extra_params": pro}},
        "agent_config": {
            "mode": "external",
            "framework": "proofmark",
            "timeout": 120,
            "kwargs": {"binary": str(binary)},
        },
        "work_dir": "run",
        "no_timestamp": True,
    }
    fixtures.write(work, {"data/test.jsonl": records, "task.json": json.dumps(config)})
    expect("EvalScope's exit", call(work, PROGRAMS / "proofmark-evalscope", "task.json"), 0)
    [reviews] = (work / "run/reviews").glob("*/*.jsonl")
    scores = [json.loads(line)["sample_score"] for line in reviews.read_text().splitlines()]
    scores = [it["score"] for it in sorted(scores, key=lambda it: it["sample_id"])]
    expect("the scores", [list(it["value"].values()) for it in scores], [[1], [0]])
    expect("the new test is submitted", "tests/threes.sh" in scores[0]["prediction"], True)
    expect("the rejected submission", scores[1]["prediction"], "")
    outcomes = sorted(read(it)["outcome"] for it in (work / "run/proofmark/attempts").glob("*/result.json"))
    expect("the outcomes", outcomes, ["gate_rejected", "submitted"])
    # Exit 3 means an intact bundle whose binary was built from uncommitted changes.
    expect("the bundle is whole", call(work, binary, "bench", "capture", "run", "--out", "bundle") in (0, 3), True)
    expect("files with the key", files_with(work / "bundle", KEY), [])


def files_with(folder: Path, text: str) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def script() -> dict[str, list[scripted.Act]]:
    requirement = {"id": "R1", "kind": "behaviour", "statement": "It multiplies.", "quote": "Make total() multiply"}
    return {
        scripted.CONTRACT: [{"changes_behaviour": True, "requirements": [requirement]}],
        scripted.SCOPE: [{"assignments": [{"name": "shop", "goal": "Do it all.", "paths": ["."]}]}],
        scripted.VERIFIER: [{"coverage": [{"requirement": "R1", "probe": fixtures.HIDDEN_TEST}], "objections": []}],
        **{task(name): [scripted.Run(command)] for name, command in COMMANDS.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness", choices=["harbor", "evalscope"])
    parser.add_argument("binary", type=Path)
    parser.add_argument("work", type=Path, help="a new folder")
    args = parser.parse_args()
    work, binary = args.work.resolve(), args.binary.resolve()
    (work / "home").mkdir(parents=True)
    commit = fixtures.build_image()
    with scripted.model(script()) as base_url:
        if args.harness == "harbor":
            harbor(work, binary, base_url)
        else:
            evalscope(work, binary, base_url, commit)


if __name__ == "__main__":
    main()
