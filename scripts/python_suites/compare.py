"""Judges the runs of a batch."""

import textwrap
from collections.abc import Iterator

from .exclusions import EXCLUSIONS
from .journal import UNLOADABLE, Outcome
from .runner import Run

DETAIL_LINES = 12


def fatal_tests(run: Run) -> set[str]:
    return {test for test, outcome in run.outcomes.items() if outcome.is_fatal}


def describe(headline: str, detail: str, run: Run) -> str:
    lines = [*detail.splitlines()[-DETAIL_LINES:], f"See {run.log}"]
    return headline + "\n" + textwrap.indent("\n".join(lines), "    ")


def gaps(stock: Run) -> Iterator[str]:
    """What keeps a stock run from being a reference: tests that never ran would always agree."""
    for test, outcome in stock.outcomes.items():
        if UNLOADABLE in outcome.results or (outcome.is_fatal and not stock.is_complete):
            yield describe(f"{test}: {outcome}", outcome.detail, stock)


def differences(stock: Run, run: Run) -> Iterator[str]:
    left_out = fatal_tests(stock)
    for test in stock.outcomes | run.outcomes:
        expected, found = stock.outcomes.get(test, Outcome()), run.outcomes.get(test, Outcome())
        if not found.is_fatal:
            if found.results == expected.results or test in left_out or test in EXCLUSIONS:
                continue
            if not found.results and not run.is_complete:
                # The crash that kept it from running is reported.
                continue
        headline = f"{test}: {found}; on stock: {expected}"
        yield describe(headline, found.detail or expected.detail, run)
