"""Highlights a module of the standard library as HTML."""

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from inputs import Step

STEPS = 24


def work(step: Step) -> object:
    with open(step.source_file, encoding="utf-8") as file:
        return pygments.highlight(file.read(), PythonLexer(), HtmlFormatter())
