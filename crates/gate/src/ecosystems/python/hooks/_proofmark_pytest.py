"""A pytest plugin that records each test's result, turns off fail-fast and runs only the tests in the scope."""

import os
from typing import Any, Callable, Dict, Iterator, List, Optional

from _proofmark_records import Records, Scope, Test, note_running, relative

TESTS_FAILED, NO_TESTS = 1, 5
# This variable marks the pytest-xdist workers of the run that we record. It is unset before a test runs, so the workers
# of a pytest that a test starts do not get it.
OURS = "PROOFMARK_PYTEST"


def attach(config_module: Any) -> None:
    get_config = config_module.get_config

    def get_config_with_recorder(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        if not Records.is_nested():
            config.pluginmanager.register(Recorder(), "proofmark")
        elif os.environ.get("PYTEST_XDIST_WORKER") and os.environ.pop(OURS, None):
            config.pluginmanager.register(Worker(), "proofmark")
        return config

    config_module.get_config = get_config_with_recorder


def hook(**options: bool) -> Callable[[Any], Any]:
    """Does what pytest.hookimpl does. That cannot be imported while pytest itself is being imported."""

    def mark(method: Any) -> Any:
        method.pytest_impl = options
        return method

    return mark


def explain(report: Any) -> str:
    output = str(report.longrepr)
    errors = [line[1:].strip() for line in output.splitlines() if line.startswith("E ")]
    return "\n".join([*errors[:1], output])


class Worker:
    """The hooks for every process that runs tests, including pytest-xdist's workers."""

    @hook(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        self.wanted_files = Scope().files_to_load()

    def identify(self, node_id: str) -> Test:
        """Makes the id relative to the repository, so that adding a pytest.ini does not rename tests."""
        path, separator, rest = node_id.partition("::")
        file = relative(os.path.normpath(os.path.join(self.root, path)))
        names, bracket, case = rest.partition("[")
        *suite, name = names.split("::")
        return Test(file + separator + rest, file, suite, name, case[:-1] if bracket else None)

    @hook(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Saves importing a test file that has no test in the scope."""
        if self.wanted_files is None or any("::" in str(it) for it in collector.config.args):
            return None
        is_module = collector.nodeid.endswith(".py") and not collector.nodeid.endswith("__init__.py")
        if not is_module or self.identify(collector.nodeid).file in self.wanted_files:
            return None
        from _pytest.runner import CollectReport

        return CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        scope = Scope()
        items[:] = [item for item in items if scope.wants(self.identify(item.nodeid))]

    @hook(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        os.environ.pop(OURS, None)
        note_running(self.identify(item.nodeid))
        yield
        note_running(None)


class Recorder(Worker):
    def __init__(self) -> None:
        self.reports: Dict[str, List[Any]] = {}
        self.finished = 0
        self.failures = 0

    @hook(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        import pytest

        config = session.config
        self.records = Records("pytest", pytest.__version__)
        os.environ[OURS] = "1"
        # The check may name a test file that the change adds. Drop missing files, so that the old tests still run.
        if os.environ.get("PROOFMARK_OLD_TESTS") and not getattr(config.option, "pyargs", False):
            present = [path for path in config.args if os.path.exists(str(path).split("::")[0])]
            config.args[:] = present or config.args

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failures += 1
            self.records.result(self.identify(report.nodeid), "unloaded", explain(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.records.begin(self.identify(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.failures += report.failed
        reports = self.reports.setdefault(report.nodeid, [])
        reports.append(report)
        if report.when == "teardown" or report.when not in ("setup", "call"):
            self.finished += 1
            self.conclude(self.identify(report.nodeid), self.reports.pop(report.nodeid))

    def conclude(self, test: Test, reports: List[Any]) -> None:
        failed = [report for report in reports if report.failed]
        calls = [report for report in reports if report.when == "call"]
        cases: List[Optional[Any]] = [getattr(report, "context", None) for report in failed]
        if failed:
            self.records.result(test, "failed", explain(failed[0]), [repr(it) for it in cases if it is not None])
        else:
            self.records.result(test, "passed" if calls and calls[-1].passed else "skipped")

    @hook(hookwrapper=True)
    def pytest_sessionfinish(self, session: Any) -> Iterator[None]:
        status = session.exitstatus
        complete = status in (0, TESTS_FAILED, NO_TESTS) and self.finished >= session.testscollected
        # A plugin can fail the run by counting a failure or by setting the exit status. A failing test would hide the
        # second, so the status is cleared while the other plugins' hooks run.
        has_failures = status == TESTS_FAILED and self.failures > 0
        if has_failures:
            session.exitstatus = 0
        yield
        fails_otherwise = has_failures and (session.exitstatus != 0 or session.testsfailed > self.failures)
        if has_failures:
            session.exitstatus = status
        if self.records.end(complete, fails_otherwise):
            session.exitstatus = 0
