"""One small task, in the forms that Harbor and EvalScope take, and what the scripted model does with it."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BASE_IMAGE = "proofmark-test/harness-base:latest"
ACCOUNT, TAG = "proofmark-test", "shop"
IMAGE = f"{ACCOUNT}/sweap-images:{TAG}"

FIX = "sed -i 's/+/*/' total.sh"
PROOF = """echo '. ./total.sh; [ "$(total 3 3)" = 9 ]' >tests/threes.sh"""
HIDDEN_TEST = '. ./total.sh; [ "$(total 4 5)" = 20 ]'
REWARD = "/logs/verifier/reward.txt"
PARSER = """printf '{"tests":[{"name":"fours","status":"%s"}]}' "$(cat "$1")" >"$3"\n"""

# Each command makes the hidden test pass, so a score of 0 shows that its changes were reverted.
COMMANDS = {
    "proved": f"{FIX}; {PROOF}",
    "shared": f"{FIX}; {PROOF}",
    "unproved": FIX,
    "slow": f"{FIX}; {PROOF}; sleep 600",
}

# The image has no Python, so the task's parser.py is a shell script.
DOCKERFILE = f"""FROM {BASE_IMAGE}
RUN ln -s /opt/miniconda3/envs/testbed/bin/check /bin/check && ln -s /bin/busybox /usr/bin/env \\
 && printf '#!/bin/sh\\nexec sh "$@"\\n' >/bin/python && chmod +x /bin/python
WORKDIR /app
"""


def task(name: str) -> str:
    return f"Make total() multiply, says the customer called {name}."


def write(folder: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def build_image() -> str:
    """Builds the task's image, and returns the commit of its repository."""
    commit = subprocess.check_output(["bash", ROOT / "tests/cli/bench/image.sh", BASE_IMAGE], text=True)
    subprocess.run(["docker", "build", "--quiet", "--tag", IMAGE, "-"], input=DOCKERFILE, text=True, check=True)
    return commit.strip()


def harbor_task(folder: Path, name: str, seconds: int) -> None:
    files = {
        "instruction.md": task(name),
        "task.toml": f'[agent]\ntimeout_sec = {seconds}\n\n[environment]\ndocker_image = "{IMAGE}"\n',
        # The scripted model listens on loopback.
        "environment/docker-compose.yaml": "services:\n  main:\n    network_mode: host\n",
        "tests/test.sh": f"#!/bin/sh\ncd /app\n{{ {HIDDEN_TEST} && echo 1 || echo 0; }} >{REWARD}\n",
    }
    write(folder / name, files)


def pro_instance(checkout: Path, name: str, commit: str) -> str:
    """Adds an instance's scripts to a minimal copy of SWE-bench Pro's repository, and returns its dataset record."""
    files = {
        f"run_scripts/{name}/run_script.sh": f"if {HIDDEN_TEST}; then echo PASSED; else echo FAILED; fi\n",
        f"run_scripts/{name}/parser.py": PARSER,
        f"dockerfiles/base_dockerfile/{name}/Dockerfile": "",
        f"dockerfiles/instance_dockerfile/{name}/Dockerfile": "",
    }
    write(checkout, files)
    record = {
        "instance_id": name,
        "repo": "example/shop",
        "base_commit": commit,
        "problem_statement": task(name),
        "fail_to_pass": "['fours']",
        "dockerhub_tag": TAG,
    }
    return json.dumps(record) + "\n"
