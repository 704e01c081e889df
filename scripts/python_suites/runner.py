"""Runs a batch of a suite's files in one mode, and goes on after a test that kills its process."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from . import journal, process
from .journal import Outcome
from .suites import Suite

# A JIT that crashes everywhere must not cost a process for each test.
MOST_PROCESSES = 10


@dataclass
class Run:
    log: Path
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    # False if a crash kept some tests from running.
    is_complete: bool = False
    compiles: int = 0
    seconds: float = 0


class Runner:
    def __init__(self, folder: Path, jobs: int, timeout: int) -> None:
        self.folder = folder
        self.slots = asyncio.Semaphore(jobs)
        self.timeout = timeout

    async def run(
        self, name: str, suite: Suite, files: tuple[str, ...], mode: str, left_out: set[str]
    ) -> Run:
        folder = self.folder / name / mode.replace("/", "_") / files[0].replace("/", ".")
        async with self.slots:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            run, start = Run(folder / "log"), time.monotonic()
            for _ in range(MOST_PROCESSES):
                done = left_out | run.outcomes.keys()
                written, problem = await self.drive(suite, files, mode, done, run.log)
                run.outcomes |= written.outcomes
                run.compiles += written.compiles
                run.is_complete = written.is_finished
                if problem or not written.is_finished:
                    result = Counter([problem or "exited early"])
                    run.outcomes[last_place(written, files)] = Outcome(result, is_fatal=True)
                if not written.is_in_test:
                    break
            run.seconds = time.monotonic() - start
        return run

    async def drive(
        self, suite: Suite, files: tuple[str, ...], mode: str, left_out: set[str], log: Path
    ) -> tuple[journal.Journal, str | None]:
        journal_file, left_out_file = log.with_name("journal"), log.with_name("left-out.json")
        journal_file.write_text("")
        left_out_file.write_text(json.dumps(sorted(left_out)))
        # Tests write to the working folder, and runs in other modes go on at the same time.
        scratch = log.with_name("scratch")
        scratch.mkdir(exist_ok=True)
        package = Path(__file__).resolve().parent
        path = f"{suite.library}{os.pathsep}{package.parent}"
        # Tests put sockets in TMPDIR, and the path of a socket must be short.
        with log.open("a") as output, tempfile.TemporaryDirectory() as temporary:
            child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-X", "faulthandler", "-m", f"{package.name}.{suite.driver}"),
                *(journal_file, left_out_file, suite.root),
                *files,
                cwd=scratch,
                env=process.environment(mode) | {"PYTHONPATH": path, "TMPDIR": temporary},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            problem = await process.supervise(child, journal_file, self.timeout)
        return journal.read(journal_file), problem


def last_place(written: journal.Journal, files: tuple[str, ...]) -> str:
    """Where the process was when its journal ended."""
    if written.last_test is None:
        return f"the process that starts with {files[0]}"
    if written.is_in_test:
        return written.last_test
    return f"the {'exit' if written.is_finished else 'code'} after {written.last_test}"
