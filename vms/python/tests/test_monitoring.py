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
