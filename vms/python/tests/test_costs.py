"""Where a Python program's time goes, as the stats, the log and the `jitd` command tell it."""

import json
import os
import subprocess
import sys
import time

import pytest

JITD = os.environ.get("JITD_TEST_JITD", "")

PHASES = """
    import gc, jitd, threading, time

    def crunch():
        x = 1
        for i in range(100000):
            x = (x * 31 + i) % 1009
        return x

    @jitd.off
    def plöd(_=None):
        x = 1
        for i in range(1000):  # Few back edges, since counting them is in the state `jit`.
            x = sum(range(500), x) % 1009
        return x

    def through_c():
        for _ in range(20):
            pass
        return max([1], key=plöd)

    def repeat(work):
        start = time.process_time()
        while time.process_time() - start < 0.6:
            work()

    heap = [[] for _ in range(50000)]
    thread = threading.Thread(target=repeat, args=[crunch])
    thread.start()
    thread.join()
    repeat(through_c)
    repeat(gc.collect)
"""


def test_each_phase_is_counted_in_its_own_state(runner):
    # So `through_c` is compiled, and reaches the interpreter where jitd cannot see it.
    run = runner.passes(PHASES, options="sync,threshold=20")
    run.assert_compiled("crunch", "through_c")
    for state in ["compiled", "interpreted", "gc"]:
        assert 0.4 < run.stats[f"cpu_{state}_us"] / 1e6 < 0.95, run.stats


@pytest.mark.parametrize("options", ["sync,threshold=20", "off"])
def test_a_profile_has_whole_stacks_with_their_lines_and_tiers(runner, options):
    report = profile_of(runner, PHASES, options)
    profile, folded = report["profile"], (runner.folder / "jitd-profile.folded").read_text()
    assert report["processes"][0]["service"] == "program.py"
    assert profile["whole_stacks"] > 0.9 * profile["samples"], profile
    rows = {row["function"]: row for row in profile["functions"]}
    for name in ["crunch", "plöd"]:
        assert 0.2 < rows[name]["samples"] / profile["samples"] < 0.45, profile
    assert rows["plöd"]["compiled"] == 0
    assert (rows["crunch"]["compiled"] > 0.8 * rows["crunch"]["samples"]) == (options != "off")
    lines = {(row["function"], row["line"]) for row in profile["lines"]}
    assert ("plöd", 14) in lines, profile
    stacks = [line.rsplit(" ", 1)[0].split(";") for line in folded.splitlines()]
    calls = {tuple(frame.split(" ")[0] for frame in stack) for stack in stacks}
    assert any(call[:4] == ("<module>", "repeat", "through_c", "plöd") for call in calls), folded
    assert any(call[0] == "Thread._bootstrap" and "crunch" in call for call in calls), folded


def profile_of(runner, source, options):
    command = [JITD, "run", "--profile", "--json", sys.executable, "-m", "jitd"]
    done = subprocess.run(
        [*command, runner.write(source)],
        cwd=runner.folder,
        env=os.environ | {"JITD": options},
        capture_output=True,
        check=True,
    )
    return json.loads(done.stderr)


SHORT_THREADS = """
    import threading, time

    def serve():
        x, end = 1, time.thread_time() + 0.004
        while time.thread_time() < end:
            for i in range(2000):
                x = (x * 31 + i) % 1009

    for _ in range(400):
        thread = threading.Thread(target=serve)
        thread.start()
        thread.join()
"""


def test_short_lived_threads_are_counted_by_what_they_do(runner):
    run = runner.passes(SHORT_THREADS, options="sync,threshold=20")
    run.assert_compiled("serve")
    assert run.stats["cpu_compiled_us"] > 1.5 * run.stats["cpu_interpreted_us"], run.stats


def test_short_lived_threads_are_profiled_with_the_jit_off(runner):
    profile = profile_of(runner, SHORT_THREADS, "off")["profile"]
    rows = {row["function"]: row for row in profile["functions"]}
    assert rows["serve"]["samples"] > max(30, 0.5 * profile["samples"]), profile


def test_a_forked_child_is_profiled_with_the_jit_off(runner):
    source = """
        import os, time

        def work():
            while time.process_time() < 0.8:
                sum(range(1000))

        work() if os.fork() == 0 else os.wait()
    """
    profile = profile_of(runner, source, "off")["profile"]
    assert any(row["function"] == "work" and row["samples"] > 30 for row in profile["functions"])


def test_a_program_that_disables_the_jit_is_not_told_that_all_is_well(runner):
    command = [JITD, "run", sys.executable, "-m", "jitd", "-c", "import jitd; jitd.disable()"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "has called jitd.disable()" in report and "Nothing is worth" not in report, report


def test_time_before_an_exec_is_not_counted_again(runner):
    source = """
        import os, sys, time

        while time.process_time() < 1:
            pass
        os.execv(sys.executable, [sys.executable, "-m", "jitd", "-c", "pass"])
    """
    stats = runner.passes(source).stats
    assert 0 < sum(stats[name] for name in stats if name.startswith("cpu_")) < 900_000


def test_a_deopt_names_the_classes_and_the_real_cause(runner):
    source = """
        import jitd

        class Circle:
            size = 1

        class Square:
            size = 2

        def measure(shape):
            return shape.size

        def measure_kind(kind):
            return kind.size

        def double(price):
            return price * 2

        @jitd.off
        def check(is_bad):
            if is_bad:
                raise TypeError

        def call(is_bad):
            return check(is_bad)

        for _ in range(100):
            measure(Circle()), measure_kind(Circle), double(1.5), call(False)
        measure(Square()), measure_kind(Square), double("1")
        try:
            call(True)
        except TypeError:
            pass
    """
    log = "\n".join(runner.passes(source).events("deopt"))
    assert "(expected Circle, saw Square)" in log and "(expected float, saw str)" in log, log
    assert "(expected type[Circle], saw type[Square])" in log, log
    assert ": exception" in log and ": watched" not in log, log


@pytest.mark.parametrize(
    "action, reason",
    [("kept.append(sys._getframe(1))", "introspection"), ("sys.setprofile(lambda *_: 0)", "tool")],
)
def test_an_exit_after_a_call_says_what_the_callee_did(runner, action, reason):
    source = f"""
        import jitd, sys

        @jitd.off
        def callee(is_last):
            if is_last:
                {action}

        def caller(is_last):
            callee(is_last)
            return 1

        kept = []
        for _ in range(100):
            caller(False)
        caller(True)
        sys.setprofile(None)
    """
    assert any(line.endswith(f": {reason}") for line in runner.passes(source).events("deopt"))


def test_a_process_that_started_with_the_jit_off_can_be_switched_on(runner):
    source = """
        import jitd, time

        def crunch():
            return sum(i * i for i in range(1000))

        print(jitd.is_enabled(), flush=True)
        deadline = time.monotonic() + 60
        while jitd.stats()["call_entries"] == 0 and time.monotonic() < deadline:
            crunch()
        print(jitd.is_enabled(), jitd.stats()["call_entries"] > 0)
    """
    socket = runner.folder / "s"
    serve = [JITD, "serve", "--listen", "127.0.0.1:0", "--state-dir", runner.folder / "state"]
    with subprocess.Popen([*serve, "--socket", socket], stderr=subprocess.DEVNULL) as daemon:
        try:
            while not socket.exists() and daemon.poll() is None:
                time.sleep(0.01)
            with subprocess.Popen(
                [sys.executable, "-m", "jitd", runner.write(source)],
                cwd=runner.folder,
                env=os.environ | {"JITD": f"off,sync,socket={socket}"},
                stdout=subprocess.PIPE,
                text=True,
            ) as program:
                assert program.stdout.readline() == "False\n"
                switch = [JITD, "set", "--service", "program.py", "on", "--socket", socket]
                while subprocess.run(switch, check=False).returncode and program.poll() is None:
                    time.sleep(0.1)
                assert program.stdout.read() == "True True\n"
        finally:
            daemon.kill()
