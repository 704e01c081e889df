"""The tests run on an interpreter that has the wheel installed, and start more of it."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import pytest

EAGER = "sync,threshold=20,verify"


@dataclass(repr=False)
class Run:
    status: int
    out: str
    err: str
    log: list
    stats: dict
    units: list

    def events(self, kind, name=""):
        return [line for line in self.log if line.startswith(f"jitd: {kind} {name}")]

    def assert_compiled(self, *names):
        assert not self.events("cannot")
        functions = set(re.findall(r'^function f\d+ "(\S+) ', "".join(self.units), re.MULTILINE))
        assert not set(names) - functions, "these are in no unit"
        assert self.stats["call_entries"] + self.stats["osr_entries"] > 0


class Runner:
    def __init__(self, folder):
        self.folder = folder

    def write(self, source, name="program.py"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return name

    def python(self, *args, options="", env=(), stdin=""):
        log, stats = self.folder / "log", self.folder / "stats"
        log.unlink(missing_ok=True)
        stats.unlink(missing_ok=True)
        dumps = self.folder / "units"
        shutil.rmtree(dumps, ignore_errors=True)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("JITD")}
        reports = f"log-repeats,log={log},stats={stats},dump={dumps}"
        all_options = f"socket=no-daemon,{reports},{options}".rstrip(",")
        environment |= {"JITD": all_options, "PYTHONHASHSEED": "0", **dict(env)}
        environment["XDG_CACHE_HOME"] = str(self.folder / "cache")
        done = subprocess.run(
            [sys.executable, *args],
            cwd=self.folder,
            env=environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        lines = log.read_text().splitlines() if log.exists() else []
        counts = json.loads(stats.read_text()) if stats.exists() else {}
        units = [path.read_text() for path in sorted(dumps.glob("*"))]
        return Run(done.returncode, done.stdout, done.stderr, lines, counts, units)

    def jitd(self, *args, options=EAGER, **more):
        return self.python("-m", "jitd", *args, options=options, **more)

    def same(self, *args, options=EAGER, **more):
        """Runs with the JIT, and requires all that the interpreter alone shows."""
        stock, run = self.python(*args, **more), self.jitd(*args, options=options, **more)
        assert (run.err, run.out, run.status) == (stock.err, stock.out, stock.status)
        return run

    def passes(self, source, options=EAGER):
        run = self.jitd(self.write(source), options=options)
        assert (run.err, run.status) == ("", 0)
        return run


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)
