"""Checks that outside test suites give stock's results under this interpreter's jitd."""

import argparse
import asyncio
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

from . import process
from .check import Check
from .downloads import Unavailable
from .runner import Runner
from .suites import SUITES

MODES = [
    "sync,threshold=2",
    "threshold=2",
    "sync,threshold=2,deopt-every=7",
    "threshold=2,deopt-every=7",
]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where the suites and the logs go")
    add("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    add("--modes", nargs="+", default=MODES, help="values of JITD")
    add("--files", nargs="+", default=[""], help="run only the files with one of these in the path")
    add("--jobs", type=positive, default=os.process_cpu_count(), help="processes at a time")
    add("--timeout", type=positive, default=180, help="seconds for one test")
    return parser.parse_args()


async def check_suites(arguments: argparse.Namespace) -> list[str]:
    """Returns the suites that failed."""
    folder = arguments.folder.resolve()
    runner = Runner(folder / "runs", arguments.jobs, arguments.timeout)
    checks, unavailable = [], []
    for name in dict.fromkeys(arguments.suites):
        try:
            suite = SUITES[name](folder / "downloads")
        except Unavailable as problem:
            print(f"FAILED to fetch {name}: {problem}", flush=True)
            unavailable.append(name)
            continue
        files = [file for file in suite.files if any(part in file for part in arguments.files)]
        # Only `--files` may leave a suite out. One that has no files at all must fail.
        if files or not suite.files:
            checks.append(Check(name, replace(suite, files=files), runner))
    if not (checks or unavailable):
        sys.exit(f"No file of these suites has {' or '.join(arguments.files)} in its path.")
    await asyncio.gather(*(check.run(list(dict.fromkeys(arguments.modes))) for check in checks))
    return unavailable + [check.name for check in checks if check.failures]


def main() -> None:
    arguments = parse_arguments()
    for mode in arguments.modes:
        if complaint := process.complaint(mode):
            sys.exit(f"{sys.executable} cannot run with JITD={mode}:\n{complaint.rstrip()}")
    # Tests run in sessions of their own, so we must live long enough to end them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        failed = asyncio.run(check_suites(arguments))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
    if failed:
        sys.exit(f"These suites failed: {', '.join(failed)}")
    print("All results are those of stock CPython.")


if __name__ == "__main__":
    main()
