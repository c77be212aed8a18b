"""Builds stand-ins for the official task images: Debian, conda, and a task's release in /testbed. Needs root."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tasks import Json, Task

BASE = "proofmark-stand-in:conda"
PYTHON = "3.11"
ENVIRONMENT = "opt/miniconda3/envs/testbed"


def call(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def exists(image: str) -> bool:
    return bool(call("docker", "images", "--quiet", image))


def build_base(root: Path) -> None:
    mirror = call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm").split()[0]
    call("debootstrap", "--variant=minbase", "--include=git,patch", "bookworm", root, mirror)
    for prefix, packages in ("opt/miniconda3", ["conda"]), (ENVIRONMENT, [f"python={PYTHON}", "pip"]):
        place = ["--prefix", str(root / prefix), "--relocate-prefix", f"/{prefix}"]
        call("micromamba", "create", "-qy", "--no-pyc", "-c", "conda-forge", *place, *packages)
    (root / "root/.bashrc").write_text("source /opt/miniconda3/etc/profile.d/conda.sh && conda activate testbed\n")
    # The grader's script begins with `pip install -e .`, which must not look for an index.
    (root / "etc/pip.conf").write_text("[global]\nno-index = true\n")
    call("tar", "-C", root, "-cf", f"{root}.tar", ".")
    call("docker", "import", f"{root}.tar", BASE)


def build(task: Task, record: Json) -> Json:
    """Builds the task's stand-in image. Returns the dataset's record, adapted to that image."""
    local, image = record["local"], f"proofmark-stand-in:{task.name}"
    if not exists(BASE):
        build_base(task.folder.parent / "base-image")
    if not exists(image):
        context = task.folder / "image"
        shutil.rmtree(context, ignore_errors=True)
        call("git", "clone", "--quiet", task.repo, context / "testbed")
        (context / "testbed/.git/info/exclude").write_text("__pycache__/\n.pytest_cache/\n")
        site = context / ENVIRONMENT / f"lib/python{PYTHON}/site-packages"
        call(sys.executable, "-m", "pip", "-q", "install", "--no-deps", "--target", site, *local["pip"])
        (site / "project.pth").write_text(f"/testbed/{local['import_root']}\n")
        dockerfile = f"FROM {BASE}\nCOPY . /\nWORKDIR /testbed\nSTOPSIGNAL SIGKILL\n"
        (task.folder / "Dockerfile").write_text(dockerfile)
        call("docker", "build", "--quiet", "--file", task.folder / "Dockerfile", "--tag", image, context)
    commit = task.git("rev-parse", "HEAD").strip()
    script = record["eval_script"].replace(record["base_commit"], commit)
    # A release may lack the project's own test script.
    script = re.sub(r"(?<=Start Test Output'\n).*", lambda _: check(record), script)
    kept = [test for test in json.loads(record["PASS_TO_PASS"]) if test not in local["pass_to_pass_excluded"]]
    changes = {"image": image, "base_commit": commit, "eval_script": script, "PASS_TO_PASS": kept}
    return {key: value for key, value in (record | changes).items() if key != "local"}


def check(record: Json) -> str:
    """The command that runs a task's nearby tests, once conda is activated."""
    return str(record["local"]["check"]).replace(".venv/bin/", "")
