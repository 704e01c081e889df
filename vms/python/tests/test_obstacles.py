"""When the JIT is on but code stays interpreted, it says why."""

import os
import subprocess
import sys

import pytest

SPIN = """
    import jitd, sys, threading, tracemalloc

    def work():
        for i in range(300_000):
            pass

    def in_small_thread():
        threading.stack_size(64 << 10)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
"""

CASES = {
    "frame-hook": "sys.activate_stack_trampoline('perf'); work()",
    "tracemalloc": "tracemalloc.start(); work(); tracemalloc.stop()",
    "tracer": "sys.settrace(lambda *_: None); work(); sys.settrace(None)",
    "stack": "in_small_thread()",
}


@pytest.mark.parametrize("options", ["", "sync"])
@pytest.mark.parametrize("name", CASES)
def test_the_log_the_stats_and_the_module_give_the_cause(runner, name, options):
    source = f"""
    for _ in range(100):
        {CASES[name]}
        if jitd.obstacles():
            break
    print(jitd.obstacles()["{name}"])
    __import__("pathlib").Path(f"/tmp/perf-{{__import__('os').getpid()}}.map").unlink(missing_ok=True)
    """
    run = runner.passes(SPIN + source, options=options)
    assert run.stats["inactive"] == {name: run.out.strip()}
    assert run.events("inactive:", run.out.strip())


def test_an_ordinary_program_meets_none(runner):
    run = runner.passes(SPIN + "    work(); assert not jitd.obstacles()", options="")
    assert "inactive" not in run.stats


def jitd_run(runner, *args):
    command = [os.environ["JITD_TEST_JITD"], "run", "--", sys.executable, *args]
    done = subprocess.run(command, cwd=runner.folder, capture_output=True, timeout=60, check=True)
    return done.stderr.decode()


def test_jitd_run_gives_the_cause(runner):
    report = jitd_run(runner, "-X", "tracemalloc", "-m", "jitd", "-c", "pass")
    assert "The JIT was inactive" in report and "tracemalloc" in report, report


def test_jitd_run_says_why_the_jit_did_not_start(runner):
    source = (
        "import sys, jitd; [sys.monitoring.use_tool_id(i, 'x') for i in range(6)]; jitd.enable()"
    )
    report = jitd_run(runner, "-c", source)
    assert "The JIT was inactive" in report and report.count("are all in use") == 2, report


def test_a_process_with_unknown_layouts_runs_and_tells_the_daemon(runner):
    source = """if True:
        import ctypes
        # The offset that CPython publishes for `_finalizing`.
        (ctypes.c_uint64 * 5).in_dll(ctypes.pythonapi, "_PyRuntime")[4] += 8
        import jitd
        assert not jitd.enable() and sum(range(300_000)) and "interpreter" in jitd.obstacles()
    """
    report = jitd_run(runner, "-c", source)
    assert "The JIT was inactive" in report, report
    assert report.count("does not know this CPython's _PyRuntime._finalizing") == 2, report


def test_jitd_run_says_how_to_turn_the_jit_on(runner):
    report = jitd_run(runner, "-c", "pass")
    assert "python -m jitd" in report and "JITD_PYTHON=1" in report, report
