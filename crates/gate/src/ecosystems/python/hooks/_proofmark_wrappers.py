"""Keeps the hooks' variables in the commands that tox, nox and Hatch start with a cleared environment."""

import os
import sys
from typing import Any

WRAPPERS = ("tox", "nox", "hatch")


def attach(subprocess: Any) -> None:
    start = subprocess.Popen.__init__

    def start_with_hooks(self: Any, *args: Any, **kwargs: Any) -> None:
        is_wrapper = any(name in sys.modules for name in WRAPPERS) and not os.environ.get("PROOFMARK_INSIDE_RUNNER")
        if is_wrapper and kwargs.get("env") is not None:
            ours = {name: value for name, value in os.environ.items() if name.startswith("PROOFMARK_")}
            hooks, given = ours.get("PROOFMARK_PYTHONPATH", ""), kwargs["env"].get("PYTHONPATH", "")
            search_path = given if given.startswith(hooks) else os.pathsep.join(filter(None, [hooks, given]))
            kwargs["env"] = {**kwargs["env"], **ours, "PYTHONPATH": search_path}
        start(self, *args, **kwargs)

    subprocess.Popen.__init__ = start_with_hooks
