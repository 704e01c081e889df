"""Frames of compiled code that wait in a suspended greenlet."""

import pytest

REPLACING = """
import functools, gc, weakref
{early_import}
must_wait = False

def wait():
    if must_wait:
        main.switch()
    return 0

names = {{"wait": functools.partial(wait)}}
exec("def step(i):\\n    x = i * 2\\n    x += wait()\\n    return x + 1234567\\n", names)
step = names["step"]

def work(n):
    total = 0
    for i in range(n):
        total += step(i)
    return total

for _ in range(100):
    work(5)
import greenlet
for _ in range(100):
    work(5)
main, must_wait, old = greenlet.getcurrent(), True, weakref.ref(step.__code__)
waiting = greenlet.greenlet(work)
waiting.switch(1)
step.__code__ = (lambda i: 5).__code__
gc.collect()
print(old() is waiting.gr_frame.f_back.f_code)
reuse = [compile("def z(a): return a, 1.5, None", "z", "exec") for _ in range(2000)]
print(waiting.switch(1) - 1234567, old())
"""


@pytest.mark.parametrize("calls", ["", ",no=inline"])
@pytest.mark.parametrize("is_imported_early", [True, False])
def test_replaced_code_lives_while_a_greenlet_waits_in_it(runner, is_imported_early, calls):
    source = REPLACING.format(early_import="import greenlet" * is_imported_early)
    run = runner.same(runner.write(source), options="sync,threshold=20,verify" + calls)
    assert (run.out, run.status) == ("True\n0 None\n", 0)
    run.assert_compiled("work", "step")


def test_code_is_freed_and_evicted_around_greenlets_that_wait_in_other_code(runner):
    source = """
        import greenlet

        TEXT = '''
        def work(pause):
            total = 0
            for i in range(100):
                total += pause(i) * FACTOR
            return total
        '''
        main, waiting, kept = greenlet.getcurrent(), [], []
        for round in range(600):
            names = {"FACTOR": round}
            exec(TEXT, names)
            pause = lambda i: main.switch() if i == 90 else i
            if round % 100 == 0:
                waiting.append(greenlet.greenlet(names["work"]))
                waiting[-1].switch(__import__("functools").partial(pause))
                names["FACTOR"] = -1
            else:
                names["work"](abs)
                kept += [names] * (round % 2)
        print([it.switch(7) for it in waiting])
    """
    run = runner.same(runner.write(source), options="sync,threshold=20,code-limit=128K")
    assert (run.status, run.err) == (0, "")
    run.assert_compiled("work")
    assert len(run.events("compile", "work ")) > 550 and run.stats["evictions"] > 0


@pytest.mark.parametrize("calls", ["", ",no=inline"])
def test_frames_from_before_the_import_can_wait_too(runner, calls):
    source = """
        import functools, gc, weakref

        def replace():
            step.__code__ = (lambda action: 5).__code__
            gc.collect()
            kept.extend(compile("def z(a): return a, 1.5", "z", "exec") for _ in range(2000))
            for _ in range(100):
                exec("for i in range(50): pass", {})

        def switch():
            import greenlet
            greenlet.greenlet(replace).switch()
            return 1

        names, kept = {}, []
        exec("def step(action): return action() + 1234567", names)
        step, old = names["step"], weakref.ref(names["step"].__code__)

        def work(actions):
            return [step(action) for action in actions]

        for _ in range(50):
            work([functools.partial(int)] * 5)
        print(work([functools.partial(switch)] * 2), old())
    """
    run = runner.same(runner.write(source), options="sync,threshold=20,verify" + calls)
    assert run.out == "[1234568, 5] None\n"
    run.assert_compiled("work", "step")


def test_code_from_before_the_import_is_freed(runner):
    source = """
        import jitd

        def live_bytes():
            lines = jitd.metrics().splitlines()
            line = next(it for it in lines if it.startswith("jitd_code_bytes"))
            return int(line.split()[-1])

        functions = [eval("lambda n: [i * 3 for i in range(n)]") for _ in range(200)]
        for work in functions:
            work(50)
        before = live_bytes()
        import greenlet
        assert live_bytes() < before / 2, (before, live_bytes())
    """
    runner.passes(source).assert_compiled("<lambda>")


def test_a_function_with_thousands_of_suspended_frames_goes_back_to_the_interpreter(runner):
    source = """
        import greenlet

        def nest(depth):
            return main.switch() if depth == 0 else nest(depth - 1) + 1

        main = greenlet.getcurrent()
        workers = [greenlet.greenlet(nest) for _ in range(1000)]
        for worker in workers:
            worker.switch(30)
        assert sum(worker.switch(1) for worker in workers) == 31_000
    """
    run = runner.passes(source, options="sync,threshold=1000")
    run.assert_compiled("nest")
    assert run.events("drop", "nest ")
