"""Inlined special methods, whose results turn unusual once their callers are compiled."""

import collections
import enum
import threading

USUAL = object()
answer = [USUAL]
log = []


def unless_told(usual):
    told = answer[0]
    if told is USUAL:
        return usual
    if isinstance(told, type):
        raise told("told to")
    return told


class Money:
    def __new__(cls, cents):
        self = super().__new__(cls)
        self.cents = cents
        return self

    def __repr__(self):
        return f"{type(self).__name__}({self.cents})"

    def __add__(self, other):
        return unless_told(Money(self.cents + other.cents))

    def __mul__(self, factor):
        return unless_told(Money(self.cents * factor))

    def __eq__(self, other):
        return unless_told(other is not None and self.cents == other.cents)

    def __lt__(self, other):
        return unless_told(self.cents < other.cents)

    def __len__(self):
        return unless_told(self.cents)

    def __contains__(self, cents):
        return unless_told(cents == self.cents)

    def __call__(self, *args, more=0):
        return unless_told((args, more))

    def __getattr__(self, name):
        return unless_told(abs if name == "measure" else name)

    def __enter__(self):
        return unless_told(self)

    def __exit__(self, kind, error, traceback):
        log.append(kind)


class Gift(Money):
    def __radd__(self, other):
        return "reflected"

    def __gt__(self, other):
        return "swapped"


class Switch:
    def __bool__(self):
        return unless_told(True)


class Field:
    def __get__(self, instance, owner):
        return unless_told(owner.__name__)


class Model:
    field = Field()


class Count(int):
    def __add__(self, other):
        return unless_told(-1)


class Items(list):
    def __mul__(self, other):
        return unless_told(-1)


class Made:
    def __new__(cls, value):
        return unless_told(object.__new__(cls))

    def __repr__(self):
        return type(self).__name__


class Initialized(Made):
    def __init__(self, value):
        log.append(("initialized", value))


class Index:
    def __index__(self):
        return 3

    def __repr__(self):
        return "index"


Pair = collections.namedtuple("Pair", "a b")
Colour = enum.Enum("Colour", "RED BLUE")
one, two, switch, model, lock = Money(1), Money(2), Switch(), Model(), threading.Lock()


def in_place():
    total = one
    total += two
    return total


def managed():
    with one as entered, lock:
        return entered


SOURCES = """
one + other
one * 3
in_place()
Count(1) + 2
Items() * 2
one == other
one == None
one < other
1 if one < other else 0
len(two)
1 if two else 0
1 if switch else 0
2 in two
2 not in two
one(1, more=2)
one.anything
one.measure(-1)
model.field
managed()
Made(5)
Pair(1, other).b
Colour.RED.value
"""
ANSWERS = [NotImplemented, None, True, 0, 7, -1, 1 << 40, 1 << 70, 0.5, "", Index()]
ANSWERS += [ValueError, AttributeError, object.__new__(Initialized)]


def attempt(work, other):
    try:
        return work(other)
    except AttributeError as error:
        return error, error.name, type(error.obj)
    except (TypeError, ValueError, OverflowError) as error:
        return error


def hot_sum(count):
    total = Money(0)
    for _ in range(count):
        total = total + one
    return total


print(hot_sum(100))
# These stay alive, so that no function takes the address of one that a profile has seen.
works = []
for source in SOURCES.strip().splitlines():
    for told, last in [*((it, two) for it in ANSWERS), (USUAL, Gift(3)), (USUAL, 5)]:
        work, answer[0] = eval(f"lambda other: ({source}, 'after')"), USUAL
        works.append(work)
        usual = [attempt(work, two) for _ in range(30)]
        answer[0] = told
        log.clear()
        result = attempt(work, last)
        print(source, usual[-1], result, log)
