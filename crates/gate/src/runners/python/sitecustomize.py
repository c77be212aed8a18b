"""Attaches a recorder to pytest or unittest when one of them is imported.

These hooks run in the project's own interpreter, so they keep to what Python 3.6 has.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
RECORDERS = {"_pytest.config": "_proofmark_pytest", "unittest.runner": "_proofmark_unittest"}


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
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in RECORDERS else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_attach(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                load("_proofmark_records")
                load(RECORDERS[name]).attach(module)

        spec.loader.exec_module = execute_and_attach
        return spec


def load_the_hidden_sitecustomize() -> None:
    others = [path for path in sys.path if path != HERE]
    spec: Any = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if os.environ.get("PROOFMARK_REPORTS") and not os.environ.get("PROOFMARK_INSIDE_RUNNER"):
    sys.meta_path.insert(0, AfterImport)
load_the_hidden_sitecustomize()
