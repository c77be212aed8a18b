"""Records each test that a unittest.TextTestRunner runs. Django's runner uses that class too."""

import functools
import os
import re
import sys
import traceback
from typing import Any, Callable, Dict, Iterator, List, Optional

from _proofmark_records import Records, Scope, Test, note_running, relative


def attach(runner_module: Any) -> None:
    run = runner_module.TextTestRunner.run

    def run_and_record(runner: Any, suite: Any) -> Any:
        if Records.is_nested():
            return run(runner, suite)
        recorder = Recorder(suite)
        make_result = runner._makeResult
        runner._makeResult = lambda: recorder.watch(make_result())
        runner.failfast = False
        try:
            result = run(runner, suite)
        finally:
            del runner._makeResult
        if recorder.records.end(complete=not result.shouldStop):
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []
        return result

    runner_module.TextTestRunner.run = run_and_record


def file_of(test: Any) -> Optional[str]:
    module = type(test).__module__
    path = getattr(sys.modules.get(module), "__file__", None)
    return None if path is None or module.split(".")[0] in ("unittest", "doctest") else relative(os.path.abspath(path))


def did_not_load(test: Any) -> bool:
    return type(test).__name__ == "_FailedTest"


def id_of(test: Any) -> str:
    if type(test).__module__ == "unittest.loader":
        return str(test._testMethodName)
    module, _, name = str(test.id()).partition(".")
    # Label a script's tests by file, since every script that calls unittest.main() is named "__main__".
    return f"{file_of(test)}::{name.replace('.', '::')}" if module == "__main__" else str(test.id())


def identify(test: Any) -> Test:
    label = id_of(test)
    names = label.split("::")[1:] or label.split(".")
    if did_not_load(test):
        return Test(label, None, names, "")
    return Test(label, file_of(test), names[:-1], names[-1])


def explain(error: Any) -> str:
    parts = traceback.format_exception(*error)
    output = "".join(part for part in parts if not re.match(r'  File ".*/unittest/case\.py"', part))
    lines = f"{error[0].__name__}: {error[1]}".strip().splitlines()
    return f"{lines[-1] if lines[0].startswith('ImportError: Failed to import') else lines[0]}\n{output}"


class Recorder:
    def __init__(self, suite: Any) -> None:
        self.records = Records("unittest", sys.version.split()[0])
        self.scope = Scope()
        self.planned = [identify(test) for test in self.narrow(suite)]
        self.failed_cases: Dict[str, List[str]] = {}
        self.case_messages: Dict[str, str] = {}

    def narrow(self, suite: Any) -> Iterator[Any]:
        """Drops the tests outside the scope, and yields the rest."""
        children = getattr(suite, "subsuites", None) or getattr(suite, "_tests", None)
        if children is None:
            if hasattr(suite, "id"):
                yield suite
            return
        children[:] = [child for child in children if not hasattr(child, "id") or self.wants(child)]
        for child in children:
            yield from self.narrow(child)

    def wants(self, test: Any) -> bool:
        return did_not_load(test) or self.scope.wants(identify(test))

    def watch(self, result: Any) -> Any:
        listeners: Dict[str, Callable[..., None]] = {
            "startTest": self.started,
            "stopTest": self.stopped,
            "addSuccess": lambda test: self.record(test, "passed"),
            "addSkip": lambda test, reason: self.record(test, "skipped", str(reason)),
            "addExpectedFailure": lambda test, error: self.record(test, "skipped", "expected to fail"),
            "addUnexpectedSuccess": lambda test: self.record(test, "failed", "expected to fail, but passed"),
            "addFailure": self.failed,
            "addError": self.failed,
            "addSubTest": self.case_ended,
        }
        for name, listener in listeners.items():
            setattr(result, name, functools.partial(self.tee, listener, getattr(result, name)))
        return result

    @staticmethod
    def tee(listener: Callable[..., None], method: Callable[..., Any], *args: Any) -> Any:
        listener(*args)
        return method(*args)

    def failed(self, test: Any, error: Any) -> None:
        self.record(test, "unloaded" if did_not_load(test) else "failed", explain(error))

    def case_ended(self, test: Any, case: Any, error: Any) -> None:
        if error is not None:
            self.failed_cases.setdefault(id_of(test), []).append(case._subDescription())
            self.case_messages.setdefault(id_of(test), explain(error))

    def started(self, test: Any) -> None:
        self.records.begin(identify(test))
        note_running(identify(test))

    def stopped(self, test: Any) -> None:
        note_running(None)
        name = id_of(test)
        if name in self.failed_cases:
            message, cases = self.case_messages.pop(name), self.failed_cases.pop(name)
            self.records.result(identify(test), "failed", message, cases)

    def record(self, test: Any, status: str, message: str = "") -> None:
        test = getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
        fixture = re.fullmatch(r"\w+ \((.+)\)", test.id()) if type(test).__name__ == "_ErrorHolder" else None
        if fixture is None:
            self.records.result(identify(test), status, message)
            return
        # A failure or skip in setUpClass or setUpModule applies to every test in that class or module.
        under = [planned for planned in self.planned if planned.label.startswith(fixture.group(1) + ".")]
        for planned in under or [Test(test.id(), None, [], test.id())]:
            self.records.result(planned, status, message)
