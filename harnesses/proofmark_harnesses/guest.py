"""The binary, and its two commands for a container that another harness runs."""

import atexit
import functools
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

HOME = "/opt/proofmark"
PROGRAM = f"{HOME}/bin/proofmark"
ATTEMPTS = f"{HOME}/attempts"

# The exit status of `settle` when the arm's command was never started, so that nothing needs taking back.
NEVER_BEGAN = 2

# Taking a large tree back takes a while, and nothing may be graded before that.
SETTLING_SECONDS = 600


def find_binary(named: str | None) -> Path:
    found = shutil.which(Path(named).expanduser() if named else "proofmark")
    if found is None:
        raise ValueError(f"There is no program {named or 'proofmark'}. Name a Proofmark for Linux with `binary`.")
    return Path(found).resolve()


@functools.cache
def container_files(binary: Path) -> dict[str, Path]:
    """The files that `binary` needs in order to run in any image, by their paths in the container."""
    folder = Path(tempfile.mkdtemp(prefix="proofmark-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        exported = subprocess.run([binary, "__attend", "export", folder], capture_output=True, text=True)
    except OSError:
        # The binary is for another system or processor. If it is statically linked, it needs no other file.
        return {PROGRAM: binary}
    if exported.returncode != 0:
        raise ValueError(f"{binary} cannot be copied into a container:\n{exported.stderr}")
    return {f"{HOME}/{path.relative_to(folder)}": path for path in sorted(folder.rglob("*")) if path.is_file()}


def new_attempt() -> str:
    return uuid.uuid4().hex


def attempt(name: str, flags: Mapping[str, object]) -> list[str]:
    """Flags that are None or False are left to the binary's defaults."""
    given = {flag: value for flag, value in flags.items() if value is not None and value is not False}
    words = [f"--{flag}" if value is True else f"--{flag}={value}" for flag, value in given.items()]
    return [PROGRAM, "bench", "guest", "attempt", f"{ATTEMPTS}/{name}", *words]


def settle(name: str) -> list[str]:
    """Unless this succeeds, the tree must not be graded."""
    return [PROGRAM, "bench", "guest", "settle", f"{ATTEMPTS}/{name}"]
