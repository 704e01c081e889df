"""Real samplers, which read the frames of compiled code from another process and take no lock."""

import re
import sys
from collections import Counter
from pathlib import Path

import pytest

PROGRAM = """\
import time

import jitd

def leaf(i):
    return i * 0.5 / (i + 1.0)

def heavy(n):
    total = 0.0
    for i in range(n):  # hot
        total += {step}  # hot
    return total

def caller():
    for _ in range({calls}):
        heavy({passes})

def entries():
    stats = jitd.stats()
    return stats["call_entries"] + stats["osr_entries"]

def run(seconds):
    end, calls = time.process_time() + seconds, 0
    while time.process_time() < end:
        caller()
        calls += 1
    return calls

# It reads no clock, since on a busy machine a process waits for its turn in that system call.
def measured(calls):
    for _ in range(calls):
        caller()

assert jitd.enable()
while not entries():
    run(0.1)
measured(3 * run(0.4))
"""
HOT_LINES = [n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# hot")]
INLINE = "i * 0.5 / (i + 1.0)"
SHAPES = {
    "one long loop": {"step": INLINE, "calls": 1, "passes": 2_000_000},
    "called from a loop": {"step": INLINE, "calls": 100, "passes": 20_000},
    "called from a hot loop": {"step": INLINE, "calls": 5000, "passes": 400},
    "with an inlined leaf": {"step": "leaf(i)", "calls": 5000, "passes": 400},
}

PY_SPY = [str(Path(sys.executable).with_name("py-spy")), "record", "--format", "raw"]
PY_SPY += ["--rate", "200", "--output", "stacks", "--", sys.executable, "program.py"]
# Each has Python's arguments, and how it writes a frame.
SAMPLERS = {
    "py-spy": (
        ["-c", "import os, sys; os.execv(sys.argv[1], sys.argv[1:])", *PY_SPY],
        r"(\w+) \(program\.py:(\d+)\)",
    ),
}
if sys.version_info >= (3, 15):
    SAMPLERS["profiling.sampling"] = (
        ["-m", "profiling.sampling", "run", "--collapsed", "-o", "stacks", "program.py"],
        r"program\.py:(\w+):(\d+)",
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_most_samples_are_on_a_line_of_the_hot_loop(runner, sampler, shape):
    arguments, frame = SAMPLERS[sampler]
    runner.write(PROGRAM.format(**SHAPES[shape]))
    run = runner.python(*arguments)
    stacks = runner.folder / "stacks"
    assert stacks.exists(), run.out + run.err
    run.assert_compiled("heavy")

    places = Counter()
    for row in stacks.read_text().splitlines():
        stack, count = row.rsplit(" ", 1)
        frames = [(name, int(line)) for name, line in re.findall(frame, stack) if name != "leaf"]
        if "measured" in dict(frames):
            places[frames[-1]] += int(count)
    hot = sum(places["heavy", line] for line in HOT_LINES)
    assert places.total() >= 50 and hot > 0.8 * places.total(), places
