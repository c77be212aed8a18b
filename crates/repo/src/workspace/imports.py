"""Loaded as sitecustomize: imports this workspace's code in place of another tree's.

The file `roots` beside it names the workspace, then the other trees. It runs in the project's own
interpreter, so it keeps to what Python 3.6 has.
"""

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any, Optional

HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "roots"), "rb") as listed:
    ROOTS = [os.fsdecode(line) for line in listed.read().split(b"\n")]


def relocated(path: str) -> str:
    holders = [root for root in ROOTS if (path + os.sep).startswith(root + os.sep)]
    installed = "site-packages" in path or (path + os.sep).startswith(sys.base_prefix + "/lib/")
    if not holders or installed:
        return path
    return ROOTS[0] + path[len(max(holders, key=len)) :]


class Redirect:
    """Covers editable installs that add a finder instead of a path."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Optional[importlib.machinery.ModuleSpec]:
        finders: Any = sys.meta_path
        for finder in finders[finders.index(cls) + 1 :]:
            spec: Optional[importlib.machinery.ModuleSpec] = None
            if hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if spec.origin is None or relocated(spec.origin) == spec.origin:
                return spec
            if not os.path.exists(relocated(spec.origin)):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return importlib.util.spec_from_file_location(name, relocated(spec.origin))
        return None


def load_the_hidden_sitecustomize() -> None:
    later = sys.path[sys.path.index(HERE) + 1 :] if HERE in sys.path else []
    spec: Any = importlib.machinery.PathFinder.find_spec("sitecustomize", [path for path in later if path != HERE])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.path[:] = [relocated(entry) for entry in sys.path]
sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder) + 1, Redirect)
open(os.path.join(HERE, "used"), "w").close()
load_the_hidden_sitecustomize()
