"""Runs modules of CPython's tests. Usage: drive_unittest JOURNAL LEFT-OUT ROOT MODULE...

LEFT-OUT is a JSON file that lists tests.
"""

import importlib
import json
import sys
import traceback
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from test import support

from . import jit, journal


class Recorder(unittest.TestResult):
    def __init__(self, writer: journal.Writer) -> None:
        super().__init__()
        self.writer = writer

    def startTest(self, test: unittest.TestCase) -> None:
        self.writer.start(test.id())

    def stopTest(self, test: unittest.TestCase) -> None:
        self.writer.stop()

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.writer.result(test.id(), "passed")

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        # A subtest's id has its parameters, which can hold addresses.
        self.writer.result(getattr(test, "test_case", test).id(), "skipped", reason)

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        detail = "".join(traceback.format_exception(*err))
        self.writer.result(test.id(), f"failed with {err[0].__name__}", detail)

    addError = addFailure

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.addFailure(test, err)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.writer.result(test.id(), "failed as expected")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self.writer.result(test.id(), "passed unexpectedly")


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from cases(test)
        else:
            yield test


def load(name: str, writer: journal.Writer) -> Iterator[unittest.TestCase]:
    loader = unittest.TestLoader()
    try:
        yield from cases(loader.loadTestsFromModule(importlib.import_module(name)))
    except unittest.SkipTest as reason:
        writer.result(name, "skipped", str(reason))
    except Exception:
        writer.result(name, journal.UNLOADABLE, traceback.format_exc())
    for error in loader.errors:
        writer.result(name, journal.UNLOADABLE, str(error))


def configure_support() -> None:
    # As in a plain `python -m test`: no test may use the network, or much time or memory.
    support.use_resources = {}
    support.verbose = 0
    # test_gc calls this when it is imported, and it needs a C function of a later patch release.
    support.built_with_c_assertions = lambda: support.Py_DEBUG


def main() -> None:
    journal_file, left_out_file, _root, *modules = sys.argv[1:]
    writer = journal.Writer(Path(journal_file))
    left_out = set(json.loads(Path(left_out_file).read_text()))
    configure_support()
    tests = (test for module in modules for test in load(f"test.{module}", writer))
    suite = unittest.TestSuite(test for test in tests if test.id() not in left_out)
    jit.enable()
    suite.run(Recorder(writer))
    writer.finish()


if __name__ == "__main__":
    main()
