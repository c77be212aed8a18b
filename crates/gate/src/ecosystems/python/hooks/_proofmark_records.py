"""Writes one test runner's results in the format that runners/records.rs parses."""

import json
import os
import re
import sys
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

ROOT = os.environ["PROOFMARK_ROOT"]
REPORTS = os.environ["PROOFMARK_REPORTS"]
SCOPE = os.environ["PROOFMARK_SCOPE"]
KEEP_GOING = bool(os.environ.get("PROOFMARK_KEEP_GOING"))
INSIDE = "PROOFMARK_INSIDE_RUNNER"

# Keep references to these now, because tests may mock them.
encode, write = json.JSONEncoder().encode, os.write


def relative(path: str) -> str:
    return path[len(ROOT) + 1 :] if path.startswith(ROOT + os.sep) else path


def stable(text: str) -> str:
    """Removes memory addresses and the workspace's path, which differ between trials."""
    text = re.sub(r" at 0x[0-9a-f]+", "", text.replace(ROOT + os.sep, ""))
    return text.encode("utf-8", "backslashreplace").decode()


class Test(NamedTuple):
    """A test's label, which is the runner's name for it, and the parts of its id."""

    label: str
    file: Optional[str]
    suite: List[str]
    name: str
    case: Optional[str] = None

    def fields(self) -> Dict[str, Any]:
        case = None if self.case is None else stable(self.case)
        return {"label": stable(self.label), "file": self.file, "suite": self.suite, "name": self.name, "case": case}


def note_running(test: Optional[Test]) -> None:
    tracer = sys.modules.get("_proofmark_trace")
    if tracer is not None:
        tracer.begin_test(None if test is None else stable(test.label))


class Scope:
    def __init__(self) -> None:
        with open(SCOPE, encoding="utf-8") as file:
            scope = json.load(file)
        self.tests: Optional[Dict[str, Optional[str]]] = None if scope == "all" else scope.get("tests")
        self.files: Optional[Sequence[Optional[str]]] = None if scope == "all" else scope.get("files")
        self.left_out = set() if scope == "all" else set(scope.get("except", []))
        self.has_kept_one = False
        # A label with "<random" in it matches no real case, so all cases of that test are run.
        self.whole_families = {label.partition("[")[0] for label in self.tests or [] if "<random" in label}

    def files_to_load(self) -> Optional[Sequence[Optional[str]]]:
        """None for all. A test may need another file's import, so only a run that the gate double-checks loads less."""
        if self.tests is not None:
            return None if None in self.tests.values() else list(self.tests.values())
        return self.files if os.environ.get("PROOFMARK_SIDE_TRIAL") else None

    def wants(self, test: Test) -> bool:
        if self.left_out:
            # The first test always runs, because a runner that is left with none exits with an error.
            is_first, self.has_kept_one = not self.has_kept_one, True
            return is_first or stable(test.label) not in self.left_out
        if self.tests is None:
            return self.files is None or test.file is None or test.file in self.files
        return stable(test.label) in self.tests or test.label.partition("[")[0] in self.whole_families


class Records:
    active = False

    @classmethod
    def is_nested(cls) -> bool:
        """Whether a test started this runner, in which case its results are not recorded."""
        return cls.active or bool(os.environ.get(INSIDE))

    def __init__(self, runner: str, version: str) -> None:
        Records.active = True
        os.environ[INSIDE] = "1"
        name = os.path.join(REPORTS, f"{runner}-{os.urandom(8).hex()}.jsonl")
        self.descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.failed = False
        self.emit(event="start", versions={"python": sys.version.split()[0], runner: version})

    def begin(self, test: Test) -> None:
        self.emit(event="begin", **test.fields())

    def result(self, test: Test, status: str, message: str = "", cases: Sequence[str] = ()) -> None:
        self.failed |= status in ("failed", "unloaded")
        if len(message) > 6000:
            message = message[:1500] + "\n[…]\n" + message[-4500:]
        failed_cases = [stable(case) for case in cases]
        self.emit(event="result", status=status, message=stable(message), failed_cases=failed_cases, **test.fields())

    def end(self, complete: bool, fails_otherwise: bool = False) -> bool:
        """Writes the final record. Returns whether the runner should exit 0 despite its failures."""
        withheld = KEEP_GOING and self.failed and complete
        self.emit(event="end", complete=complete, exit_withheld=withheld, fails_otherwise=fails_otherwise)
        Records.active = False
        os.environ[INSIDE] = ""
        return withheld

    def emit(self, **record: Any) -> None:
        write(self.descriptor, (encode(record) + "\n").encode())
