"""Writes one runner's results as the lines that records.rs reads."""

import json
import os
import re
import sys
from typing import Any, Dict, Optional, Sequence

ROOT = os.environ["PROOFMARK_ROOT"]
REPORTS = os.environ["PROOFMARK_REPORTS"]
SCOPE = os.environ["PROOFMARK_SCOPE"]
KEEP_GOING = bool(os.environ.get("PROOFMARK_KEEP_GOING"))
INSIDE = "PROOFMARK_INSIDE_RUNNER"

# Bound now, because tests replace these while they run.
encode, write = json.JSONEncoder().encode, os.write


def relative(path: str) -> str:
    return path[len(ROOT) + 1 :] if path.startswith(ROOT + os.sep) else path


def stable(text: str) -> str:
    """Leaves out what differs from one trial to the next."""
    text = re.sub(r" at 0x[0-9a-f]+", "", text.replace(ROOT + os.sep, ""))
    return text.encode("utf-8", "backslashreplace").decode()


class Records:
    active = False

    @classmethod
    def is_nested(cls) -> bool:
        """Whether this runner was started by a test, whose business its results are."""
        return cls.active or bool(os.environ.get(INSIDE))

    def __init__(self, runner: str, version: str) -> None:
        Records.active = True
        os.environ[INSIDE] = "1"
        name = os.path.join(REPORTS, f"{runner}-{os.urandom(8).hex()}.jsonl")
        self.descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.failed = False
        with open(SCOPE, encoding="utf-8") as file:
            scope = json.load(file)
        self.tests: Optional[Dict[str, Optional[str]]] = None if scope == "all" else scope.get("tests")
        self.files: Optional[Sequence[Optional[str]]] = None if scope == "all" else scope.get("files")
        if self.tests is not None and all(self.tests.values()):
            self.files = list(self.tests.values())
        self.emit(event="start", versions={"python": sys.version.split()[0], runner: version})

    def wants_file(self, file: Optional[str]) -> bool:
        return self.files is None or file is None or file in self.files

    def wants(self, test: str, file: Optional[str]) -> bool:
        return self.wants_file(file) if self.tests is None else stable(test) in self.tests

    def begin(self, test: str, file: Optional[str]) -> None:
        self.emit(event="begin", id=stable(test), file=file)

    def result(self, test: str, file: Optional[str], status: str, message: str = "", cases: Sequence[str] = ()) -> None:
        self.failed |= status in ("failed", "unloaded")
        if len(message) > 6000:
            message = message[:1500] + "\n[…]\n" + message[-4500:]
        failed_cases = [stable(case) for case in cases]
        self.emit(
            event="result",
            id=stable(test),
            file=file,
            status=status,
            message=stable(message),
            failed_cases=failed_cases,
        )

    def end(self, complete: bool) -> bool:
        """Says whether the runner should exit 0 in spite of its failures."""
        withheld = KEEP_GOING and self.failed and complete
        self.emit(event="end", complete=complete, exit_withheld=withheld)
        Records.active = False
        os.environ[INSIDE] = ""
        return withheld

    def emit(self, **record: Any) -> None:
        write(self.descriptor, (encode(record) + "\n").encode())
