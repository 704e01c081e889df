"""The interpreter's tricks that reuse an operand's memory, which compiled code must keep."""

import textwrap

import pytest

# A copy cannot have the address of the text that it was made from. `realloc` mostly keeps it.
APPENDING = """
import sys

def moves(addresses):
    return sum(old != new for old, new in zip(addresses, addresses[1:]))

def work(text, items):
    addresses = []
    for item in items:
{body}
        addresses.append(id(text))
    return text, moves(addresses)

{warm_up}
text, count = work("x" * 100_000, ["a"] * 1000)
assert text == "x" * 100_000 + "a" * 1000 and count < 100, count
"""

BODIES = {
    "plain": "text += item",
    "sum": "text = text + item",
    "after_a_call": "text += item.lower()",
    "after_a_branch": "text += item if item else '-'",
    "after_a_loop": "text += ''.join([it for it in item * 40 if it][:1])",
    "with_its_frame_looked_at": "text += item.lower()\nsys._getframe()",
    "in_a_handler": "try:\n    int(item)\nexcept ValueError:\n    text += str(item)",
}
MANY_TYPES = """
jobs = [(0, [1]), (0.0, [1]), (0.0, [1.5]), (b"", [b"a"]), ((), [(1,)]), (0, [1.5])]
for start, items in jobs * 200:
    work(start, items * 3)
"""


def program(body, warm_up=""):
    return APPENDING.format(body=textwrap.indent(body, " " * 8), warm_up=warm_up)


@pytest.mark.parametrize("name", BODIES)
def test_a_text_grows_in_place(runner, name):
    runner.passes(program(BODIES[name])).assert_compiled("work")


@pytest.mark.parametrize("name", ["plain", "sum"])
def test_a_text_grows_in_place_where_many_types_were_added(runner, name):
    runner.passes(program(BODIES[name], MANY_TYPES)).assert_compiled("work")


def test_a_text_grows_in_place_while_it_is_profiled(runner):
    run = runner.passes(program(BODIES["plain"]), options="sync,threshold=800")
    run.assert_compiled("work")


def test_a_text_that_is_held_elsewhere_does_not_change(runner):
    source = """
        def work(n):
            text, last, seen = str(n) * 3, "", []
            for i in range(n):
                if i % 3 == 0:
                    last = text
                text += text[-2:] if i % 2 else str(i)
                pair = (text, i)
                text += "."
                seen.append((len(last), len(pair[0]), len(text)))
                if len(text) < 50:
                    text += text
            return text, seen

        print([work(n) for n in range(40)])
    """
    runner.same(runner.write(source)).assert_compiled("work")


def test_numpy_reuses_a_large_temporary_array(runner):
    source = """
        import numpy

        made = [0]

        def noted(array):
            made[0] = id(array)
            return array

        def work(array, n):
            reused = 0
            for _ in range(n):
                reused += id(noted(array * 2) + array) == made[0]
                reused += id(-noted(array * 2)) == made[0]
            return reused

        print(work(numpy.ones(10), 500), work(numpy.ones(100_000), 100))
    """
    run = runner.same(runner.write(source))
    assert run.out == "0 200\n"
    run.assert_compiled("work")
