"""Which files another harness puts in a task's container, and which commands it runs there."""

import atexit
import functools
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

INSTALL_FOLDER = "/opt/proofmark"
PROGRAM = f"{INSTALL_FOLDER}/bin/proofmark"
ATTEMPTS = f"{INSTALL_FOLDER}/attempts"

# The exit status of `settle` when the arm's command was never started, so there is nothing to revert.
NEVER_BEGAN = 2

# Reverting a large working tree takes a while, and the tree must not be graded before that is done.
SETTLE_TIMEOUT_SECONDS = 600


def find_binary(named: str | None) -> Path:
    found = shutil.which(Path(named).expanduser() if named else "proofmark")
    if found is None:
        raise ValueError(f"There is no program {named or 'proofmark'}. Name a Proofmark for Linux with `binary`.")
    return Path(found).resolve()


@functools.cache
def payload_files(binary: Path) -> dict[str, Path]:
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
    return {
        f"{INSTALL_FOLDER}/{path.relative_to(folder)}": path for path in sorted(folder.rglob("*")) if path.is_file()
    }


def new_attempt_name() -> str:
    return uuid.uuid4().hex


def attempt_command(name: str, flags: Mapping[str, object]) -> list[str]:
    """The command that makes an attempt. A flag whose value is None or False is left out."""
    given = {flag: value for flag, value in flags.items() if value is not None and value is not False}
    arguments = [f"--{flag}" if value is True else f"--{flag}={value}" for flag, value in given.items()]
    return [PROGRAM, "bench", "guest", "attempt", f"{ATTEMPTS}/{name}", *arguments]


def settle_command(name: str) -> list[str]:
    """The command that ends an attempt. The working tree may be graded only if this command succeeds."""
    return [PROGRAM, "bench", "guest", "settle", f"{ATTEMPTS}/{name}"]
