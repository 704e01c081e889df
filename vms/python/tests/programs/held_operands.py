"""When the operands die, for each way in which an instruction can reach a Python function."""

import functools

log = []


class Noisy:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        log.append(self.name)

    def __bool__(self):
        log.append("truth")
        return True

    def __add__(self, other):
        log.append("in")

    def __pow__(self, other):
        log.append("in")

    def __lt__(self, other):
        return Noisy("verdict")

    def __getitem__(self, *keys):
        self = keys = None  # noqa: F841
        log.append("in")

    def __setitem__(self, key, value):
        key = value = None  # noqa: F841
        log.append("in")

    def __call__(self, value):
        value = None  # noqa: F841
        log.append("in")

    @property
    def starred(*owner):
        owner = None  # noqa: F841
        log.append("in")

    def drop(self, first, second=None):
        self = first = None  # noqa: F841
        log.append("in")

    def keep(self, a, b):
        log.append("in")


class Pair:
    def __init__(self, a, b):
        log.append("in")


class Misplaced:
    append = list.append


def replaces_its_caller(items):
    partial.__setstate__((replaces_its_caller, ([len(log)],), {}, None))
    log.append((["other"], items))


partial = functools.partial(replaces_its_caller, ["first"])

SOURCES = """
Noisy("l") + Noisy("r")
Noisy("l") ** Noisy("r")
1 if Noisy("l") < Noisy("r") else 0
Noisy("c")[Noisy("k")]
{1: 2, **{}}.get(Noisy("k"))
Noisy("c")[Noisy("k")] = Noisy("v")
Noisy("f")(Noisy("x"))
Noisy("o").starred
Noisy("m").drop(Noisy("x"), second=Noisy("y"))
Noisy("m").drop(*(Noisy("x"),))
Noisy("m").keep(**{"a": Noisy("a"), "b": Noisy("b")})
Pair(b=Noisy("b"), a=Noisy("a"))
Pair(**{"a": Noisy("a"), "b": Noisy("b")})
partial()
"""


def hot_has(it):
    return hasattr(it, "append")


works = []
for source in SOURCES.strip().splitlines():
    exec(f"def work():\n    {source}\n    log.append('after')")
    works.append(work)  # noqa: F821
    orders = []
    for _ in range(80):
        log.clear()
        works[-1]()
        orders += [log[:]] * (log not in orders)
    print(source, orders)

print([hot_has([]) for _ in range(50)][-1])
try:
    hot_has(Misplaced())
except TypeError as error:
    print(error)
