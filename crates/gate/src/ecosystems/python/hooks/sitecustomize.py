"""Attaches a recorder to pytest or unittest when one of them is imported, and starts the other hooks.

These hooks run in the project's own interpreter, so they must work on Python 3.6.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
RECORDERS = {
    "_pytest.config": "_proofmark_pytest",
    "unittest.runner": "_proofmark_unittest",
    "subprocess": "_proofmark_wrappers",
}
# In a process that a test runner started, only pytest is hooked, since the process may be a pytest-xdist worker.
WATCHED = ["_pytest.config"] if os.environ.get("PROOFMARK_INSIDE_RUNNER") else list(RECORDERS)


def load(name: str) -> Any:
    """Imports one of our modules, even if the project has since rewritten sys.path."""
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, os.path.join(HERE, name + ".py"))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class AfterImport:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in WATCHED else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_attach(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                if name != "subprocess":
                    load("_proofmark_records")
                load(RECORDERS[name]).attach(module)

        spec.loader.exec_module = execute_and_attach
        return spec


def load_the_hidden_sitecustomize() -> None:
    others = [path for path in sys.path if path != HERE]
    spec: Any = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def start() -> None:
    sys.meta_path.insert(0, AfterImport)
    with open(os.path.join(HERE, "settings"), encoding="utf-8") as file:
        projects, changed, has_traced_files = (line.split("\0") for line in file.read().split("\0\n"))
    load("_proofmark_installed").prefer_the_trial(projects, changed)
    if getattr(sys, "argv", [""])[0].endswith("runtests.py"):
        load("_proofmark_records")
        load("_proofmark_django").name_the_modules()
    if has_traced_files[0]:
        import json

        with open(os.environ["PROOFMARK_TRACE"], encoding="utf-8") as file:
            load("_proofmark_trace").install(json.load(file)["files"])


load_the_hidden_sitecustomize()
if os.environ.get("PROOFMARK_REPORTS"):
    start()
