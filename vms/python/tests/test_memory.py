"""Running out of memory, and what jitd itself takes."""

import pytest

# These do not call `append`: in stock 3.15.1, an interpreted one that finds no memory
# releases its item twice. Nor do they multiply an int by a float, which crashes stock 3.14.0
# in the same case.
FILL = """
    import resource, sys

    class Node:
        def __init__(self, value, rest):
            self.value, self.rest = value, rest

    def chain(limit):
        head, i = None, 0
        while i < limit:
            i += 1
            head = Node(float(i) * 1.5, head)

    def rows(limit):
        return [(float(i) * 1.5, i * 1000) for i in range(limit)]

    def descend(depth, kept):
        part = (float(depth) * 0.5, depth + 1000)
        if depth:
            return descend(depth - 1, kept) + part[0]
        kept.extend([[1.5] * 100])
        return 0.0

    def deep(limit):
        kept = []
        while len(kept) < limit:
            descend(20, kept)

    def entries():
        stats = sys.modules["jitd"].stats()
        return stats["osr_entries"] + stats["call_entries"]

    def mapped(field):
        with open("/proc/self/status") as status:
            return next(int(it.split()[1]) << 10 for it in status if it.startswith(field))
"""


@pytest.mark.parametrize("options", ["", "sync,threshold=300", "gdb"])
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_a_program_recovers_again_and_again_and_is_compiled_again(runner, options, limit, field):
    source = f"""
    # Freeing a long chain takes CPython much of the stack, which cannot grow under the limit.
    chain(300_000)
    room = mapped("{field}") + (48 << 20)
    resource.setrlimit(resource.{limit}, (room, room))
    # What `deep` leaves with `malloc` cannot be mapped for the compiler, so that comes last.
    for fill in [chain, rows] * 4 + [deep]:
        before = entries()
        while entries() == before:
            fill(2000)
        try:
            fill(10**9)
        except MemoryError:
            pass
        print("recovered")
    for fill in [chain, rows, deep]:
        try:
            fill(10**9)
        except MemoryError:
            print("recovered")
    """
    run = runner.passes(FILL + source, options=options)
    assert run.out == "recovered\n" * 12
    assert "memory" in run.stats["inactive"]


def test_an_append_that_finds_no_memory_releases_its_item_once(runner):
    source = """
    ITEM = object()
    spares = [ITEM] * 10
    def fill(limit):
        out = []
        while len(out) < limit:
            out.append(ITEM)
    while entries() == 0:
        fill(2000)
    count, room = sys.getrefcount(ITEM), mapped("VmData") + (48 << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (room, room))
    try:
        fill(10**9)
    except MemoryError:
        pass
    print(sys.getrefcount(ITEM) - count)
    """
    run = runner.passes(FILL + source, options="sync,threshold=300")
    assert run.out == "0\n"


def test_the_jit_takes_little_address_space(runner):
    source = """
    while "jitd" in sys.modules and entries() == 0:
        chain(100)
    print(mapped("VmPeak"))
    """
    name = runner.write(FILL + source)
    stock, run = runner.python(name), runner.jitd(name, options="")
    assert int(run.out) - int(stock.out) < 32 << 20


def test_our_events_raise_no_error_outside_a_try(runner):
    source = """
    def grow(kept):
        number = 1000
        while True:
            try:
                number += 1
                kept = (number, kept)
            except MemoryError:
                return "recovered"

    # With this threshold it is counted, and never compiled.
    room = mapped("VmData") + (16 << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (room, room))
    for _ in range(4):
        print(grow(None))
    """
    run = runner.passes(FILL + source, options="sync,threshold=2000000000")
    assert run.out == "recovered\n" * 4


def test_compiled_recursion_needs_no_address_space_for_its_stack(runner):
    source = """
    def count(n):
        return count(n - 1) + 1 if n else 0

    sys.setrecursionlimit(100_000)
    for _ in range(1000):
        count(10)
    resource.setrlimit(resource.RLIMIT_AS, (mapped("VmSize") + (1 << 20),) * 2)
    try:
        count(50_000)
    except MemoryError:
        print("the frames did not fit")
    """
    run = runner.passes(FILL + source, options="sync,threshold=300")
    run.assert_compiled("count")
    assert run.out == "the frames did not fit\n"
