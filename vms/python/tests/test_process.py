"""Signals, threads, forks and C extensions."""

import pytest

SPIN = """
        import jitd, os, signal, sys, threading

        done = False

        def spin():
            while not done:
                pass

        def finish(*_):
            global done
            while not jitd.stats()["osr_entries"]:
                pass
            done = True
"""


def test_a_signal_reaches_a_compiled_loop(runner):
    source = """
        signal.signal(signal.SIGALRM, finish)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        spin()
    """
    runner.passes(SPIN + source).assert_compiled("spin")


def test_a_compiled_loop_lets_other_threads_run(runner):
    source = """
        threads = [threading.Thread(target=spin) for _ in range(3)]
        for thread in threads:
            thread.start()
        threading.Timer(0.1, finish).start()
        spin()
    """
    runner.passes(SPIN + source).assert_compiled("spin")


def test_a_daemon_thread_in_compiled_code_does_not_hold_up_the_exit(runner):
    source = """
        threading.Thread(target=spin, daemon=True).start()
        threading.Event().wait(0.2)
    """
    runner.passes(SPIN + source).assert_compiled("spin")


def test_a_fork_gives_no_warning_and_the_child_compiles(runner):
    source = """
        import jitd, os, warnings
        warnings.simplefilter("error")

        def heat(source):
            before = jitd.stats()["osr_entries"]
            code = compile(source, "hot", "exec")
            while jitd.stats()["osr_entries"] == before:
                exec(code, {})

        heat("for i in range(100_000): pass")
        if os.fork() == 0:
            heat("for j in range(100_001): pass")
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        heat("for k in range(100_002): pass")
    """
    runner.passes(source, options="")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_opt_in_through_the_environment(runner, method):
    source = f"""
        import multiprocessing, sys

        def work(n):
            total = sum(i for i in range(n))
            return total, sys.modules["jitd"].stats()["call_entries"] > 0

        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.map(work, [1000]))
    """
    run = runner.python(
        runner.write(source), options="sync,threshold=300", env={"JITD_PYTHON": "1"}
    )
    assert (run.out, run.err) == ("[(499500, True)]\n", "")


def test_a_forked_worker_saves_its_profiles(runner):
    source = """
        import multiprocessing

        def work():
            for _ in range(1000):
                pass

        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
        print(worker.pid)
    """
    pid = int(runner.passes(source, options="sync,threshold=300,save-profile=%p").out)
    run = runner.passes(source, options=f"sync,profile={pid}")
    assert run.events("inherit", "work") and run.events("compile", "work")


def test_other_interpreters_are_left_alone(runner):
    runner.passes(
        """
        from concurrent import interpreters
        def work():
            return sum(i for i in range(100))
        assert all(work() == 4950 for _ in range(30))
        other = interpreters.create()
        other.exec("assert sum(i for i in range(1000)) == 499500")
        other.close()
    """,
        options="sync,threshold=300",
    ).assert_compiled("work.<locals>.<genexpr>")


@pytest.mark.parametrize("is_main_first", [True, False])
def test_an_interpreter_that_shares_the_gil_cannot_disturb_the_main_one(runner, is_main_first):
    source = f"""
        import _interpreters, sys
        def work():
            return sum([i * 0.5 for i in range(100)])
        def heat():
            import jitd
            assert jitd.enable() and all(work() == 2475 for _ in range(30))
        def count_events():
            events = []
            def trace(*event):
                events.append(event)
                return trace
            sys.settrace(trace)
            work()
            sys.settrace(None)
            return len(events)

        expected = count_events()
        if {is_main_first}:
            heat()
        other = _interpreters.create("legacy")
        assert _interpreters.exec(other, "import jitd; assert not jitd.enable()") is None
        heat()
        assert count_events() == expected
        _interpreters.destroy(other)
        def later():
            return work()
        assert all(later() == 2475 for _ in range(300)) and sys.modules["jitd"].is_enabled()
    """
    run = runner.python(runner.write(source), options="sync,threshold=20")
    assert (run.err, run.status) == ("", 0)
    run.assert_compiled("work", "later")


def test_pdb_stops_in_compiled_code_and_changes_a_local(runner):
    source = """
        def work():
            total = 0
            for i in range(100):
                if i == 90:
                    breakpoint()
                total += i
            print(total)
        work()
    """
    run = runner.same(runner.write(source), stdin="p i, total\nnext\ntotal = 0.5\ncontinue\n")
    assert "(90, 4005)" in run.out and "945.5" in run.out
    run.assert_compiled("work")


def test_a_numpy_program_runs_unchanged(runner):
    source = """
        import numpy

        def work(grid):
            total = 0.0
            for i in range(400):
                grid[i % 5] += numpy.sqrt(grid[(i + 1) % 5] + i)
                total += grid.sum() * 0.5 + float(grid[0, 1])
            return total

        print(work(numpy.ones((5, 5))))
    """
    runner.same(runner.write(source), options="sync,threshold=300").assert_compiled("work")


def test_code_is_not_freed_under_a_suspended_greenlet(runner):
    source = """
        import greenlet

        def pause(i):
            return main.switch(i) if i == 90 else i

        def work():
            total = 0
            for i in range(100):
                total += pause(i)
            return total

        main, other = greenlet.getcurrent(), greenlet.greenlet(work)
        other.switch()
        pause = lambda i: 0
        for round in range(100):
            exec("for i in range(50): pass", {})
        print(other.switch(0.5))
    """
    runner.same(runner.write(source)).assert_compiled("work")


def test_tracemalloc_names_the_lines_of_code_that_was_compiled(runner):
    source = """
        import tracemalloc

        def make(i):
            return [i] * 2000

        def work():
            kept = []
            for i in range(400):
                kept.append(make(i))
                kept.append([i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i])
            return kept

        work(), work()
        tracemalloc.start()
        kept = work()
        largest = tracemalloc.take_snapshot().statistics("lineno")[:2]
        print([it.traceback[0].lineno for it in largest])
    """
    run = runner.same(runner.write(source), options="sync,threshold=300")
    run.assert_compiled("work")
    assert run.out == "[5, 11]\n"


def test_the_code_cache_leaves_alone_the_files_of_a_program_that_closes_all_descriptors(runner):
    source = """
    import jitd, os, time

    kept = []
    for number in range(12):
        steps = "".join(f"\\n        t = (t * {number * 99 + it} + i) % 1009" for it in range(40))
        exec(f"def f(n):\\n    t = 0\\n    for i in range(n):{steps}\\n    return t")
        kept.append(f)
        compiles = jitd.stats()["compiles"]
        while jitd.stats()["compiles"] == compiles:
            f(20)
            time.sleep(0.001)
            os.closerange(3, 256)
            files = [os.open(f"out{it}", os.O_WRONLY | os.O_CREAT) for it in range(3)]
            time.sleep(0.02)
            assert [os.write(it, b"x") for it in files] == [1, 1, 1]
    print(len(os.listdir("cache/jitd")) > 0)
    """
    run = runner.jitd(runner.write(source), options="threshold=20,save-profile=saved")
    assert (run.out, run.status) == ("True\n", 0), run.err
