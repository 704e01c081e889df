"""Everyday constructs compile to no reentrant call, and give stock's result."""

import re

import pytest

DEFINITIONS = """
    import collections, dataclasses, enum, functools
    from dis import COMPILER_FLAG_NAMES as flag_names
    from sys import modules

    class Node:
        def __init__(self, value):
            self.value = value
        def size(self):
            return self.value

    class Leaf(Node):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)

    class Field:
        def __get__(self, instance, owner):
            return 1

    class Model:
        field = Field()
        def __enter__(self):
            return self
        def __exit__(self, *error):
            return False
        def __call__(self, value):
            return value
        def __bool__(self):
            return True

    class Money:
        def __new__(cls, cents):
            self = super().__new__(cls)
            self.cents = cents
            return self
        def __add__(self, other):
            return Money(self.cents + other.cents)
        def __eq__(self, other):
            return self.cents == other.cents
        def __len__(self):
            return 1
        def __contains__(self, cents):
            return cents == self.cents
        def __getattr__(self, name):
            return name

    class Countdown:
        def __init__(self, left):
            self.left = left
        def __iter__(self):
            return self
        def __next__(self):
            if self.left == 0:
                raise StopIteration
            self.left -= 1
            return self.left

    class Colour(enum.Enum):
        RED = 1

    @dataclasses.dataclass(frozen=True)
    class Point:
        x: int

    def passes_on(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)
        return wrapper

    def keywords(a, *, b=1, c=2):
        return a + b + c

    def managed(i):
        with model:
            return i

    def store(node, i):
        node.value = i

    def fill(table, i):
        table[i] = table[i & 1] = i
        return len(table), table.values() is None

    def lookup(key):
        try:
            return table[key]
        except KeyError:
            return 0

    def checked(i):
        if i % 4 == 0:
            raise ValueError
        return i

    def guarded(i):
        try:
            return checked(i)
        except ValueError:
            pass

    def evens(items):
        for item in items:
            if len(item) % 2 == 0:
                yield item

    def adder(k):
        return lambda x: x + k

    table = dict.fromkeys("order ship price total".split(), 2)
    decorated, other = passes_on(keywords), passes_on(managed)
    nodes = [type("Kind", (Node,), {})(i) for i in range(16)]
    model, one, words = Model(), Money(1), "order ship price total".split()
    Pair = collections.namedtuple("Pair", "a b")
    pair, names, plus_one = Pair(1, 2), {Colour.RED: "red"}, functools.partial(keywords, b=-1)
"""

# Expressions on the int `i`.
IDIOMS = [
    "nodes[i & 15].value",
    "nodes[i & 15].size()",
    "store(nodes[i & 15], i)",
    "isinstance(nodes[i & 15], (Leaf, str))",
    "getattr(nodes[i & 15], 'parent', None), hasattr(nodes[i & 15], 'size')",
    "pair.a",
    "keywords(i, c=3)",
    "decorated(i, b=2) + other(i)",
    "Leaf(value=i).value",
    "one + one == one, len(one), i in one",
    "one.anything, model.field",
    "model(i) if model else 0",
    "managed(i)",
    "{'id': i}.get('id')",
    "words[i & 3].strip().lower()[1:], words[i & 1 : 3]",
    "str(i), str(words[0]), 'é' in words[i & 3]",
    "[i].pop()",
    "fill(dict(), i)",
    "f'{words[i & 3]}={i}'",
    "[n + len(w) for n, w in enumerate(words, 1)], [a + b for a, b in zip(words, reversed(words))]",
    "[k for k in table], [v for v in table.values()], [len(k) * v for k, v in table.items()]",
    "next(iter(table)), table['ship'], table.setdefault('ship', 0), words[0] < words[i & 3]",
    "adder(i)(1)",
    "[n for n in Countdown(i & 3)]",
    "names[Colour.RED], names.get(Colour.RED, 0), Colour.RED in names",
    "Point(i).x, Pair(i, 1).a, Pair(i, 1)[1]",
    "plus_one(i), isinstance(pair, Pair)",
    "lookup('ship' if i & 3 else 'none'), guarded(i)",
    "any(len(w) == i for w in words), all(w != 'ship' for w in words), sum(len(w) for w in words)",
    "list(w for w in words), next((w for w in words if len(w) > i), None)",
    "[w for w in evens(words)]",
    "nodes[i & 15] == None, nodes[i & 15] != nodes[0], words[i & 3] == i",
    "[None] * (i & 3) + words, (i,) + (1, 2), '-' * (i & 3)",
    "modules.get('none'), [name for name in flag_names.values()]",
    "list(words).extend(words), tuple(words), i.bit_length()",
]

DRIVER = """
    def work(count):
        results = []
        for i in range(count):
            results.append(({expression}))
        return results
    for _ in range(250):
        results = work(16)
    print(results)
"""


def unit_of(runner, expression):
    program = runner.write(DEFINITIONS + DRIVER.format(expression=expression))
    run = runner.same(program, options="sync,threshold=1000,verify")
    run.assert_compiled("work")
    assert not run.events("deopt", "work ")
    return "".join(text for text in run.units if 'function f0 "work ' in text)


def calls_in(unit):
    """The names of the routines that a unit calls."""
    names = dict(re.findall(r'symbol (s\d+) "(\w+)"', unit))
    symbols = dict(re.findall(r"(v\d+): int = symbol\[(s\d+)\]", unit))
    return {names.get(symbols.get(it)) for it in re.findall(r"call\[.*\] (v\d+)", unit)}


@pytest.mark.parametrize("expression", IDIOMS)
def test_an_idiom_makes_no_reentrant_call(runner, expression):
    assert "run_guest" not in unit_of(runner, expression)


def test_a_closure_that_is_called_at_once_is_not_made(runner):
    assert "jitd_new_function" not in calls_in(unit_of(runner, "adder(i)(1)"))
    assert "jitd_new_function" in calls_in(unit_of(runner, "words.count(adder(i))"))


def test_a_generator_that_is_fused_is_not_made(runner):
    assert "jitd_new_generator" not in calls_in(unit_of(runner, "' '.join(w for w in words)"))
    assert "jitd_new_generator" in calls_in(unit_of(runner, "min(w for w in words)"))


def test_a_function_in_c_is_called_by_its_convention(runner):
    unit = unit_of(runner, "words.index('ship'), divmod(i, 3)")
    assert "jitd_finish_native" in calls_in(unit) and '"opcode ' not in unit


def test_what_has_no_fast_path_makes_one(runner):
    assert "run_guest" in unit_of(runner, "sorted(words)")
