"""Makes Python import the trial's code where `pip install .` has left a copy of the project."""

import importlib.machinery
import os
import re
import sys
from typing import Any, List, Optional, Tuple

ROOT = os.environ["PROOFMARK_ROOT"]
MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def is_own(site: str, name: str, project: str) -> bool:
    """Whether the installed package `name` is this project, and not another one named like one of its folders."""
    manifests = re.sub(r"[-_.]+", "_", "".join(read(os.path.join(project, it)) for it in MANIFESTS).lower())
    owners = []
    for entry in (it for it in os.listdir(site) if it.endswith((".dist-info", ".egg-info"))):
        listed = "\n".join(read(os.path.join(site, entry, it)) for it in ("RECORD", "top_level.txt"))
        if re.search(rf"(?m)^{re.escape(os.path.splitext(name)[0])}(/|\.py,|$)", listed):
            owners.append(entry)
    names = [re.sub(r"[-_.]+", "_", os.path.splitext(it)[0].split("-")[0].lower()) for it in owners]
    is_declared = any(re.search(rf"\bname\s*=\s*[\"']?{re.escape(it)}\b", manifests) for it in names)
    is_local = any('"file:' in read(os.path.join(site, it, "direct_url.json")) for it in owners)
    return is_declared or is_local or not owners


class Generated:
    """An import finder that falls back to the installed copy for build output, such as a compiled module."""

    def __init__(self, folder: str, site: str, changed: List[str]) -> None:
        self.folder, self.site, self.changed = folder, site, changed

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        inside = [it for it in path or [] if it.startswith(self.folder + os.sep)]
        installed = [self.site + it[len(self.folder) :] for it in inside]
        spec: Any = importlib.machinery.PathFinder.find_spec(name, installed)
        if spec is None or not spec.origin:
            return None
        return None if os.path.relpath(self.folder + spec.origin[len(self.site) :], ROOT) in self.changed else spec


def find_copy(folder: str, project: str) -> Optional[Tuple[int, str]]:
    sites = [(at, it) for at, it in enumerate(sys.path) if it.endswith(("site-packages", "dist-packages"))]
    names = [it for it in os.listdir(folder) if it.endswith(".py") or it.isidentifier() and it != "__pycache__"]
    for at, site in sites:
        if any(os.path.exists(os.path.join(site, it)) and is_own(site, it, project) for it in names):
            return at, site
    return None


def prefer_the_trial(projects: List[str], changed: List[str]) -> None:
    for project in (os.path.normpath(os.path.join(ROOT, it)) for it in projects):
        for folder in (os.path.normpath(os.path.join(project, it)) for it in ("src", "lib", "python", ".")):
            is_root = os.path.isdir(folder) and not os.path.exists(os.path.join(folder, "__init__.py"))
            found = find_copy(folder, project) if is_root and folder not in sys.path else None
            if found is not None:
                sys.path.insert(found[0], folder)
                finder: Any = Generated(folder, found[1], changed)
                sys.meta_path.append(finder)
