"""The functions of the package."""

from conftest import EAGER

WORK = """
        import jitd

        def work(x=1):
            return x + x

        def heat():
            for _ in range(50):
                work()

        def entries():
            return jitd.stats()["call_entries"]
"""


def test_importing_changes_nothing_until_enable_is_called(runner):
    source = """
        heat()
        assert not jitd.is_enabled() and jitd.stats()["compiles"] == 0
        assert jitd.enable() and jitd.enable() and jitd.is_enabled()
        heat()
    """
    run = runner.python(runner.write(WORK + source), options=EAGER)
    assert run.err == ""
    run.assert_compiled("work")


def test_the_option_off_outweighs_enable(runner):
    run = runner.passes(WORK + "        assert not jitd.enable()\n        heat()", options="off")
    assert run.stats["compiles"] == 0


def test_disable_leaves_compiled_code_until_enable(runner):
    source = """
        heat()
        jitd.disable()
        before = jitd.stats()
        heat()
        assert before["invalidations"] > 0 and jitd.stats()["compiles"] == before["compiles"]
        jitd.enable()
        heat(), heat()
        assert jitd.stats()["compiles"] > before["compiles"]
    """
    runner.passes(WORK + source)


def test_off_keeps_one_function_interpreted_and_on_undoes_it(runner):
    source = """
        seen = []
        jitd.add_hook(lambda event: seen.append(event.name.split()[0]))
        assert jitd.off(work) is work
        heat(), heat()
        assert "heat" in seen and "work" not in seen
        jitd.on(work)
        heat(), heat()
        assert "work" in seen
        try:
            jitd.off(len)
        except TypeError as error:
            print(error)
    """
    assert "not builtin_function_or_method" in runner.passes(WORK + source).out


def test_a_hook_hears_of_compiles_deopts_and_invalidations(runner):
    source = """
        events = []
        jitd.add_hook(events.append)
        heat()
        work(0.5)
        work.__defaults__ = (2,)
        jitd.remove_hook(events.append)
        assert {"compile", "deopt", "invalidation"} <= {event.kind for event in events}
        deopt = next(it for it in events if it.kind == "deopt" and it.name == "work")
        assert (deopt.file, deopt.line, deopt.cause) == (__file__, 5, "type"), deopt
        count = len(events)
        heat()
        assert len(events) == count
    """
    runner.passes(WORK + source)


def test_a_hook_that_raises_does_not_stop_the_program(runner):
    source = (
        WORK + "        jitd.add_hook(lambda event: 1 / 0)\n        heat()\n        print('end')"
    )
    run = runner.jitd(runner.write(source))
    assert (run.out, run.status) == ("end\n", 0) and "ZeroDivisionError" in run.err


def test_options_and_metrics_are_those_of_the_process(runner):
    source = """
        heat()
        assert (jitd.options()["threshold"], jitd.options()["sync"]) == (20, True)
        assert 'vm="python"' in jitd.metrics() and "jitd_compiles_total" in jitd.metrics()
    """
    runner.passes(WORK + source)


def test_it_warns_and_interprets_if_other_tools_have_its_ids(runner):
    source = """
        import sys
        for tool in 3, 4, 5:
            sys.monitoring.use_tool_id(tool, "other")
        print(jitd.enable(), work())
    """
    run = runner.python(runner.write(WORK + source), options=EAGER)
    assert run.out == "False 2\n" and "sys.monitoring" in run.err
