"""Tools that look at a thread's stacks without asking it."""

import pytest

SAMPLED = """
    import collections, faulthandler, jitd, re, tempfile

    def leaf(i):
        return (i * 0.5 / (i + 1.0)) ** 1.5 / (i + 2.0) ** 0.7  # leaf

    def plain(n):
        total = 0.0
        for i in range(n):  # plain
            total += i * 0.5 / (i + 1.0)  # plain
        return total

    def calling(n):
        total = 0.0
        for i in range(n):
            total += leaf(i)  # calling
        return total

    def between(n):
        return HOT(n) + 1

    def main(rounds):
        for _ in range(rounds):
            between(5000)

    def is_inlined():
        return any(event.name.startswith("main") for event in compiles)

    compiles = []
    jitd.add_hook(lambda event: event.kind == "compile" and compiles.append(event))
    while not is_inlined():
        main(100)
    with tempfile.TemporaryFile("w+") as dumps:
        faulthandler.dump_traceback_later(0.005, repeat=True, file=dumps)
        while dumps.tell() < 20_000:
            main(500)
        faulthandler.cancel_dump_traceback_later()
        dumps.seek(0)
        frame = r'  File "[^"]*", line (\\d+) in (\\S+)\\n'
        stacks = re.findall(r"first\\):\\n" + frame * 3, dumps.read())
    stack, count = collections.Counter(stacks).most_common(1)[0]
    assert count > 0.8 * len(stacks), collections.Counter(stacks)
    print(*stack[1::2], open(__file__).readlines()[int(stack[0]) - 1].split("# ")[-1], end="")
"""


@pytest.mark.parametrize("hot", ["plain", "calling"])
def test_a_sampler_finds_the_inlined_function_that_has_the_loop(runner, hot):
    run = runner.passes(SAMPLED.replace("HOT", hot), options="sync,threshold=300")
    assert run.out == f"{hot} between main {hot}\n"
    assert any('"main ' in unit and f'"{hot} ' in unit for unit in run.units)


def test_a_native_backtrace_gets_through_compiled_code(runner):
    source = """
        import ctypes
        libc, frames = ctypes.CDLL(None), (ctypes.c_void_p * 256)()

        def outermost(times):
            for _ in range(times):
                depth = libc.backtrace(frames, 256)
            return frames[depth - 1]

        assert outermost(1) == outermost(1000)
    """
    runner.passes(source, options="sync,threshold=300").assert_compiled("outermost")
