"""Lints a module of the standard library, and counts the lines of the report."""

import io

from pylint.lint import Run
from pylint.reporters.text import TextReporter

from inputs import Step

STEPS = 4


def work(step: Step) -> object:
    out = io.StringIO()
    Run([step.source_file, "--persistent=n", "--score=n"], reporter=TextReporter(out), exit=False)
    return len(out.getvalue().splitlines())
