"""Each builtin with a fast path compiles to no general call, and gives stock's result."""

import pytest

# An expression on the int `i` and the float `x`, with the usual types of its arguments.
USUAL_CASES = [
    "len(items)",
    "isinstance(x, float)",
    "type(x) is float",
    "abs(i - 5)",
    "min(i, 5) + max(i, 5)",
    "ord(letter)",
    "int(x) + float(i)",
    "names.get(letter)",
    "math.sqrt(x)",
    "math.sin(x) + math.cos(x) + math.exp(x)",
    "math.floor(x) + math.ceil(x)",
]

PROGRAM = """
    import itertools, math
    items, letter, names = [1, 2], "a", {{"a": 1}}
    def work(i, x):
        return {expression}
    print(list(itertools.starmap(work, [(i, i / 8) for i in range(100)])))
"""


def unit_of(runner, expression):
    run = runner.same(runner.write(PROGRAM.format(expression=expression)))
    run.assert_compiled("work")
    assert not run.events("deopt", "work ")
    (unit,) = [text for text in run.units if 'function f0 "work ' in text]
    return unit


@pytest.mark.parametrize("expression", USUAL_CASES)
def test_usual_cases_need_no_general_call(runner, expression):
    # `run_guest` is the effect of a call that may do anything, as the general case's does.
    assert "run_guest" not in unit_of(runner, expression)


def test_a_builtin_without_a_fast_path_needs_one(runner):
    assert "run_guest" in unit_of(runner, "math.gamma(x + 1)")
