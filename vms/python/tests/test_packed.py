"""Items of arrays and memoryviews are read and written inline, as stock does it."""

import pytest

PROGRAM = """
    import itertools
    from array import array
    def work(items, i):
        items[i % 4] = i * {factor}
        return items[i % 4] + items[1]
    numbers = array({code!r}, range(8))
    print(list(itertools.starmap(work, [({container}, i) for i in range(100)])), numbers)
"""


@pytest.mark.parametrize(
    ("container", "code", "factor"),
    [
        ("numbers", "f", 0.1),
        ("numbers", "h", -300),
        ("memoryview(numbers)", "f", 0.1),
        ("memoryview(numbers)[::-2]", "b", -1),
    ],
)
def test_items_need_no_general_call(runner, container, code, factor):
    run = runner.same(runner.write(PROGRAM.format(container=container, code=code, factor=factor)))
    run.assert_compiled("work")
    assert not run.events("deopt", "work ")
    (unit,) = [text for text in run.units if 'function f0 "work ' in text]
    assert "run_guest" not in unit


def test_a_loop_sees_what_another_process_writes_to_a_view(runner):
    run = runner.same(
        runner.write("""
        import mmap, os
        def wait(flags):
            spins = 0
            while flags[0] == 0:
                spins += 1
                flags[1] = spins > 100_000
        flags = memoryview(mmap.mmap(-1, 2))
        if os.fork() == 0:
            while not flags.tobytes()[1]:
                pass
            flags[0] = 1
            os._exit(0)
        wait(flags)
        print(os.wait()[1])
        """)
    )
    run.assert_compiled("wait")
