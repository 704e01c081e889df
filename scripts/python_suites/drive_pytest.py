"""Runs files of tests with pytest. Usage: drive_pytest JOURNAL LEFT-OUT ROOT FILE...

LEFT-OUT is a JSON file that lists tests.
"""

import json
import os
import sys
from pathlib import Path

import pytest

from . import jit, journal


class Recorder:
    """A plugin of pytest."""

    def __init__(self, writer: journal.Writer, left_out: set[str]) -> None:
        self.writer = writer
        self.left_out = left_out

    def pytest_sessionstart(self) -> None:
        """Has Hypothesis try the same examples in each run, however long a compile takes."""
        if hypothesis := sys.modules.get("hypothesis"):
            hypothesis.settings.register_profile(
                "repeatable",
                derandomize=True,
                # Each example can make classes, whose methods are all compiled anew.
                max_examples=10,
                deadline=None,
                suppress_health_check=list(hypothesis.HealthCheck),
            )
            hypothesis.settings.load_profile("repeatable")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            result = journal.UNLOADABLE if report.failed else "skipped"
            self.writer.result(report.nodeid, result, report.longreprtext)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [it for it in items if it.nodeid not in self.left_out]

    def pytest_collection_finish(self) -> None:
        jit.enable()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.writer.start(nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.writer.result(report.nodeid, report.outcome, report.longreprtext)

    def pytest_runtest_logfinish(self) -> None:
        self.writer.stop()


def main() -> None:
    journal_file, left_out_file, root, *files = sys.argv[1:]
    writer = journal.Writer(Path(journal_file))
    left_out = set(json.loads(Path(left_out_file).read_text()))
    # Neither the interpreter's own plugins nor the folders above the suite may have a say.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    config = Path(root, "pyproject.toml")
    arguments = [
        f"--config-file={config if config.exists() else os.devnull}",
        f"--rootdir={root}",
        f"--confcutdir={root}",
        "-pno:cacheprovider",
        "--continue-on-collection-errors",
        # What C or Rust prints before a crash must reach the log.
        "--capture=sys",
        # The other styles parse the source for each failure, even an expected one.
        "--tb=native",
        "--quiet",
        *(f"{root}/{file}" for file in files),
    ]
    status = pytest.main(arguments, plugins=[Recorder(writer, left_out)])
    codes = pytest.ExitCode
    if status not in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED):
        sys.exit(status)
    writer.finish()


if __name__ == "__main__":
    main()
