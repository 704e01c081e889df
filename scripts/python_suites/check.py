"""Runs a suite on stock CPython and then in each mode, and prints what it finds."""

import asyncio
import itertools
from dataclasses import dataclass

from . import compare
from .exclusions import EXCLUSIONS
from .process import STOCK
from .runner import Run, Runner
from .suites import Suite


@dataclass
class Check:
    name: str
    suite: Suite
    runner: Runner
    failures: int = 0

    async def run(self, modes: list[str]) -> None:
        stock = await self.run_stock()
        await asyncio.gather(*(self.run_mode(mode, stock) for mode in modes))

    async def run_stock(self) -> list[Run]:
        runs = await self.run_batches(STOCK, left_out=set())
        for run in runs:
            for gap in compare.gaps(run):
                self.fail(STOCK, gap)
            for test, outcome in run.outcomes.items():
                if outcome.is_fatal and run.is_complete:
                    self.say(STOCK, f"leaving out {test}: {outcome}")
                elif test in EXCLUSIONS:
                    self.say(STOCK, f"not comparing {test}: {EXCLUSIONS[test]}")
        if not any("passed" in it.results for run in runs for it in run.outcomes.values()):
            self.fail(STOCK, "no test passed")
        self.summarize(STOCK, runs)
        return runs

    async def run_mode(self, mode: str, stock: list[Run]) -> None:
        # Tests from a later patch release can crash stock CPython, with the bugs that it fixed.
        left_out = {test for run in stock for test in compare.fatal_tests(run)}
        runs = await self.run_batches(mode, left_out)
        for reference, run in zip(stock, runs, strict=True):
            for difference in compare.differences(reference, run):
                self.fail(mode, difference)
        if not any(run.compiles for run in runs):
            self.fail(mode, "nothing was compiled")
        self.summarize(mode, runs)

    async def run_batches(self, mode: str, left_out: set[str]) -> list[Run]:
        batches = itertools.batched(self.suite.files, self.suite.files_per_process, strict=False)
        return await asyncio.gather(
            *(self.runner.run(self.name, self.suite, files, mode, left_out) for files in batches)
        )

    def summarize(self, mode: str, runs: list[Run]) -> None:
        results = [it.results.keys() for run in runs for it in run.outcomes.values()]
        passed = sum("passed" in it and it <= {"passed", "skipped"} for it in results)
        skipped = sum(it == {"skipped"} for it in results)
        compiles, seconds = sum(it.compiles for it in runs), sum(it.seconds for it in runs)
        counts = f"{len(results)} tests, {passed} passed, {skipped} skipped, {compiles} compiles"
        self.say(mode, f"{counts}, {seconds:.0f} s")

    def fail(self, mode: str, problem: str) -> None:
        self.failures += 1
        print("FAILED ", end="")
        self.say(mode, problem)

    def say(self, mode: str, text: str) -> None:
        print(f"{self.name} [{mode}] {text}", flush=True)
