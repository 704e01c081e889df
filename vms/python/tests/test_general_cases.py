"""The option `general-cases` counts each general case by its opcode and its cause."""

PROGRAM = """
    def work(count):
        for i in range(count):
            complex(i)
            if i % 4 == 0:
                {i}
    for _ in range(10):
        work(1000)
"""


def test_the_most_frequent_comes_first(runner):
    run = runner.jitd(runner.write(PROGRAM), options="sync,threshold=200,general-cases")
    rows = [line.split(maxsplit=3)[1:] for line in run.err.splitlines()]
    assert [name for _, _, name in rows[:2]] == ["CALL: class complex", "BUILD_SET: no fast path"]
    calls, sets = (int(count) for count, _, _ in rows[:2])
    assert 9000 < calls <= 10000 and 2250 < sets <= 2500


def test_nothing_is_counted_without_it(runner):
    run = runner.passes(PROGRAM)
    run.assert_compiled("work")
    assert "general case" not in "".join(run.units)
