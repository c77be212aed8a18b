"""A pytest plugin that records each test, runs to the end and keeps to the scope."""

import os
from typing import Any, Dict, List, Optional, Tuple

from _proofmark_records import Records, relative

TESTS_FAILED, NO_TESTS = 1, 5


def attach(config_module: Any) -> None:
    get_config = config_module.get_config

    def get_config_with_recorder(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        if not Records.is_nested():
            config.pluginmanager.register(Recorder(), "proofmark")
        return config

    config_module.get_config = get_config_with_recorder


def explain(report: Any) -> str:
    output = str(report.longrepr)
    errors = [line[1:].strip() for line in output.splitlines() if line.startswith("E ")]
    return "\n".join([*errors[:1], output])


class Recorder:
    def __init__(self) -> None:
        self.reports: Dict[str, List[Any]] = {}
        self.finished = 0

    def pytest_sessionstart(self, session: Any) -> None:
        import pytest

        config = session.config
        self.records = Records("pytest", pytest.__version__)
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        # A check may name a file that the change adds. That must not stop the old tests.
        if os.environ.get("PROOFMARK_OLD_TESTS") and not getattr(config.option, "pyargs", False):
            present = [path for path in config.args if os.path.exists(str(path).split("::")[0])]
            config.args[:] = present or config.args

    def identify(self, node_id: str) -> Tuple[str, str]:
        """Relative to the repository, so that a new pytest.ini renames nothing."""
        path, separator, name = node_id.partition("::")
        file = relative(os.path.normpath(os.path.join(self.root, path)))
        return file + separator + name, file

    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        items[:] = [item for item in items if self.records.wants(*self.identify(item.nodeid))]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.records.result(*self.identify(report.nodeid), "unloaded", explain(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.records.begin(*self.identify(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        reports = self.reports.setdefault(report.nodeid, [])
        reports.append(report)
        if report.when == "teardown" or report.when not in ("setup", "call"):
            self.finished += 1
            self.conclude(report.nodeid, self.reports.pop(report.nodeid))

    def conclude(self, node_id: str, reports: List[Any]) -> None:
        failed = [report for report in reports if report.failed]
        calls = [report for report in reports if report.when == "call"]
        cases: List[Optional[Any]] = [getattr(report, "context", None) for report in failed]
        if failed:
            named = [repr(case) for case in cases if case is not None]
            self.records.result(*self.identify(node_id), "failed", explain(failed[0]), named)
        elif calls and calls[-1].passed:
            self.records.result(*self.identify(node_id), "passed")
        else:
            self.records.result(*self.identify(node_id), "skipped")

    def pytest_sessionfinish(self, session: Any) -> None:
        complete = session.exitstatus in (0, TESTS_FAILED, NO_TESTS) and self.finished >= session.testscollected
        if self.records.end(complete):
            session.exitstatus = 0
