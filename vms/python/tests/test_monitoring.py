"""Programs that go through all the ids of `sys.monitoring`, and so meet jitd's."""

import pytest

PROGRAM = """
import contextlib, sys
import jitd
monitoring = sys.monitoring

def work(n):
    total = 0
    for i in range(n):
        total += i * 3 % 7
    return total

def exits_of(n):
    before = jitd.stats()
    assert work(n) == sum(i * 3 % 7 for i in range(n))
    assert jitd.stats()["call_entries"] + jitd.stats()["osr_entries"] > 0
    return jitd.stats()["deopts"] - before["deopts"]

work(1000)
old, work.__code__ = work.__code__, work.__code__.replace(co_name="copy", co_qualname="copy")
for tool in range(6):
    with contextlib.suppress(ValueError):
        {action}
for _ in range(100):
    work(50)
assert exits_of(5000) < 5
"""

ACTIONS = {
    "copying_events": (
        "monitoring.set_local_events(tool, work.__code__, monitoring.get_local_events(tool, old))"
    ),
    "clearing_events": "monitoring.set_local_events(tool, work.__code__, 0)",
    "clearing_callbacks": "monitoring.register_callback(tool, monitoring.events.INSTRUCTION, None)",
    "clearing_ids": "monitoring.clear_tool_id(tool)",
    "freeing_ids": "monitoring.free_tool_id(tool)",
}


@pytest.mark.parametrize("name", ACTIONS)
def test_code_is_still_profiled_and_compiled(runner, name):
    run = runner.passes(PROGRAM.format(action=ACTIONS[name]))
    run.assert_compiled("copy")
    assert len(run.events("compile", "copy ")) <= 3


def test_a_program_gets_the_id_that_it_asks_for(runner):
    source = """
        import sys
        monitoring, calls = sys.monitoring, []
        START = monitoring.events.PY_START

        def work(n):
            return sum([i for i in range(n)])

        def later(n):
            return [i for i in range(n)]

        for tool in [5, 4, 3]:
            work(100)
            monitoring.use_tool_id(tool, "mine")
            monitoring.register_callback(tool, START, lambda *_: calls.append(tool))
            work(100)
            monitoring.set_local_events(tool, work.__code__, START)
            print(work(100), calls, monitoring.get_tool(tool))
            monitoring.set_local_events(tool, work.__code__, 0)
        print(len(later(100)), calls)
    """
    runner.same(runner.write(source)).assert_compiled("work", "later")


NEW_VERSIONS = [
    "sys.settrace(lambda *_: None); sys.settrace(None)",
    "sys.monitoring.use_tool_id(1, 'test'); sys.monitoring.free_tool_id(1)",
    "sys.monitoring.restart_events()",
]


@pytest.mark.parametrize("change", NEW_VERSIONS)
def test_after_a_tool_only_code_that_runs_gets_its_events_back(runner, change):
    source = f"""
        import sys
        import jitd

        def idle(n):
            while n:
                n -= 1

        def busy(n):
            while n:
                n -= 1

        def run_until_compiled(function):
            compiles = jitd.stats()["compiles"]
            while not (has_events(function) and jitd.stats()["compiles"] > compiles):
                function(100_000)

        def has_events(function):
            return sys.monitoring.get_local_events(5, function.__code__) != 0

        run_until_compiled(idle), run_until_compiled(busy)
        {change}
        run_until_compiled(busy)
        assert not has_events(idle)
    """
    runner.passes(source, options="").assert_compiled("idle", "busy")


@pytest.mark.parametrize("tools", [[3], [3, 1]])
def test_a_tool_that_a_finalizer_starts_can_disable_the_very_next_line(runner, tools):
    source = f"""
        import sys
        monitoring, clock, seen = sys.monitoring, 0, []
        def on_line(code, line):
            if code.co_name == "run": seen.append(line)
            return monitoring.DISABLE
        class Starter:
            def __del__(self):
                for tool in {tools} if clock == 75 else ():
                    monitoring.use_tool_id(tool, "test")
                    monitoring.register_callback(tool, monitoring.events.LINE, on_line)
                    monitoring.set_events(tool, monitoring.events.LINE)
        def run():
            global clock
            for step in range(20):
                clock += 1
                starter = Starter()
                abs(step)
        for _ in range(5): run()
        print(seen, clock)
    """
    runner.same(runner.write(source), options="sync,threshold=6").assert_compiled("run")


@pytest.mark.parametrize("items", ["[Starter(), 0]", "generate()", "Steps()"])
def test_a_tool_that_starts_as_a_loop_ends_is_told_where_the_loop_branched(runner, items):
    source = f"""
        import sys
        monitoring, clock, seen = sys.monitoring, 0, []
        def on_branch(code, source, target):
            if code.co_name == "run": seen.append((source, target))
        def start():
            if clock == 75:
                monitoring.use_tool_id(3, "test")
                monitoring.register_callback(3, monitoring.events.BRANCH_RIGHT, on_branch)
                monitoring.set_events(3, monitoring.events.BRANCH_RIGHT)
        class Starter:
            def __del__(self): start()
        def generate():
            yield 1
            start()
        class Steps:
            def __iter__(self): return self
            def __next__(self):
                seen.extend(["step"] * (clock == 75))
                start()
                raise StopIteration
            def __del__(self): seen.extend(["died"] * (clock == 75))
        def run():
            global clock
            for step in range(20):
                clock += 1
                for item in {items}:
                    pass
        for _ in range(4): run()
        print(seen)
    """
    runner.same(runner.write(source), options="sync,threshold=6").assert_compiled("run")
