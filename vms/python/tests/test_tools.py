"""The daemon and the other tools, on Python programs. `JITD_TEST_JITD` is the path of `jitd`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SLOW = """
    class Shape:
        pass

    def anything(shape):
        return __import__("sys")._getframe().f_lineno

    def work(shapes):
        total = 0
        for shape in shapes:
            total += shape.size + anything(shape)
        return total

    shapes = [type("Kind", (Shape,), {"size": property(id)})() for i in range(8)] * 100
    for _ in range(1500):
        work(shapes)
"""


@pytest.fixture
def tool(runner):
    def run(*args, options):
        command = [os.environ["JITD_TEST_JITD"], *args, "--", sys.executable, "-m", "jitd"]
        environment = os.environ | {"JITD": options}
        done = subprocess.run(
            [*command, "program.py"],
            cwd=runner.folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        return done.stdout + done.stderr

    return run


def test_jitd_run_gives_advice_by_line(runner, tool):
    runner.write(SLOW)
    report = tool("run", options="sync")
    assert "program.py:11" in report, report
    assert "more than 4 classes" in report and "has its frame looked at" in report, report


def test_jitd_bisect_names_the_unit_that_changes_the_output(runner, tool):
    source = """
        import jitd

        def innocent():
            pass

        def guilty():
            pass

        names = []
        jitd.add_hook(lambda event: names.append(event.name))
        for _ in range(400):
            innocent(), guilty()
        print(any(name.startswith("guilty") for name in names))
    """
    runner.write(source)
    assert "guilty" in tool("bisect", options="sync,threshold=300")


def test_the_perf_map_is_shared_with_cpythons_own_trampolines(runner):
    name = runner.write(SLOW + "    print(__import__('os').getpid())")
    source = "import sys; sys.activate_stack_trampoline('perf'); (lambda: 0)()\n"
    source += "sys.deactivate_stack_trampoline(); import program"
    run = runner.jitd("-c", source, options="sync,perf-map")
    path = Path(f"/tmp/perf-{int(run.out)}.map")
    entries = path.read_text()
    path.unlink()
    assert "py::<lambda>" in entries and f"work {runner.folder / name}:8" in entries
