"""What a driver tells the process that started it: a line of JSON for each event.

Each line is written at once, so the journal of a process that died ends at the test that killed it.
"""

import json
import random
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from . import jit

# The result of a file that cannot be imported.
UNLOADABLE = "failed to load"


@dataclass
class Outcome:
    # Subtests and fixtures can give a test several results.
    results: Counter[str] = field(default_factory=Counter)
    detail: str = ""
    # Whether its process crashed or hung.
    is_fatal: bool = False

    def __str__(self) -> str:
        results = sorted(self.results.items())
        return ", ".join(it if n == 1 else f"{it} {n} times" for it, n in results) or "not run"


class Writer:
    def __init__(self, path: Path) -> None:
        self.file = path.open("w", buffering=1)

    def write(self, *event: str | int) -> None:
        self.file.write(json.dumps(event) + "\n")

    def start(self, test: str) -> None:
        self.write("start", test)
        # A test that draws random inputs must get the same in each run.
        random.seed(0)

    def result(self, test: str, result: str, detail: str = "") -> None:
        self.write("result", test, result, detail)

    def stop(self) -> None:
        self.write("stop", jit.count_compiles())

    def finish(self) -> None:
        self.write("finish")
        self.file.close()


@dataclass
class Journal:
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    last_test: str | None = None
    is_in_test: bool = False
    is_finished: bool = False
    compiles: int = 0


def read(path: Path) -> Journal:
    journal = Journal()
    # What follows the last newline was cut off.
    for line in path.read_text().split("\n")[:-1]:
        match json.loads(line):
            case ["start", test]:
                journal.last_test, journal.is_in_test = test, True
            case ["result", test, result, detail]:
                outcome = journal.outcomes.setdefault(test, Outcome())
                outcome.results[result] += 1
                outcome.detail += detail
            case ["stop", compiles]:
                journal.is_in_test = False
                journal.compiles = compiles
            case ["finish"]:
                journal.is_finished = True
    return journal
