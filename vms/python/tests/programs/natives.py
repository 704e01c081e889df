"""Direct calls of functions in C, leaf methods, lookups by position, and `isinstance`."""

import abc
import collections
import math
import os
import re
import signal
import sys

WORD = re.compile(r"[a-z]+")


class Mortal:
    def __del__(self):
        if is_loud:
            print("dies")


class Key:
    def __hash__(self):
        return hash("a")

    def __eq__(self, other):
        if is_loud:
            print("compared")
        return False

    def __repr__(self):
        return "key"


class Items(list):
    pass


class Base(abc.ABC):
    pass


class Plain:
    pass


class Disguised:
    __class__ = Plain


def hot_conventions(text, match):
    found = WORD.match(text, pos=0), match(text), WORD.search(text).end()
    return [it and it.span() for it in found[:2]], found[2], math.hypot(3, 4), text.encode()


def hot_unbound(items, method):
    return list.index(items, 1), method(items), id(Mortal()) > 0


def hot_bound(items, table):
    append, get = items.append, table.get
    append(get("a"))
    append(get("z", 0))
    return items


def hot_lists(items, more, index):
    items.extend(more)
    items.insert(index, "new")
    items.reverse()
    return items.pop(index), items.copy(), list(more), tuple(more), list(), (300).bit_length()


def hot_tables(table, members, key):
    members.add(key)
    members.discard("gone")
    found = table.setdefault(key, 5), table.pop("b", None), table.get((1, "x")), table[7]
    return found, table, len(members), (1, "x") in table, hash(key) == hash(key)


def hot_position(table):
    return table["b"], table.get("c")


def hot_order(left, right):
    return left < right, left <= right, left > right, f"{left!s}"


def hot_instances(value):
    return (
        isinstance(value, Plain),
        isinstance(value, (int, Plain, str)),
        isinstance(value, Base),
        isinstance(value, collections.abc.Mapping),
    )


def hot_signals(number):
    try:
        os.kill(os.getpid(), number)
    except KeyError:
        return "handled at once"


def raise_key_error(number, frame):
    raise KeyError


def attempt(work, *args):
    try:
        return work(*args)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        return repr(error)


def run(unusual):
    def pick(usual, *others):
        return [usual, *others] if unusual else [usual]

    for text in pick("word", "1", b"word"):
        for match in pick(WORD.match, WORD.fullmatch, len):
            yield attempt(hot_conventions, text, match)
    for items in pick([1], Items([1]), (1,), []):
        yield [attempt(hot_unbound, items, it) for it in pick(list.copy, tuple.count, len)]
    for items in pick([], Items(), collections.deque()):
        yield [hot_bound(items, it) for it in pick({"a": 1}, collections.Counter(), {Key(): 1})]
    for more in pick([1, 2], (3,), "ab", None, iter([4])):
        yield [attempt(hot_lists, [0], more, it) for it in pick(0, -1, 9, 2**70, "a")]
    for key in pick("a", 7, (1, "x"), -1, 2**70, None, True, []):
        for extra in pick({}, {Key(): 1}):
            table = {"b": 1, 7: 2, (1, "x"): 3, -2: 4, 1: 5, **extra}
            yield attempt(hot_tables, table, {"gone", *extra}, key)
    gaps = {"a": 1, "b": 2}
    del gaps["b"]
    for table in pick({"a": 1, "b": 2, "c": 3}, {"b": 4}, gaps, {1: 0, "b": 5}, {}):
        yield attempt(hot_position, table)
    yield [hot_order(a, b) for a in pick("ab", "", "é", "a") for b in pick("ac", "", "ab")]
    yield [hot_instances(it) for it in [Plain(), 1, {}, *pick("a", Disguised(), Items())]]
    yield hot_signals(signal.SIGUSR1 if unusual else 0)


signal.signal(signal.SIGUSR1, raise_key_error)
for turn in range(90):
    is_loud = turn % 29 == 1
    if turn == 40:
        Base.register(Plain)
    elif turn == 70:
        Base.register(list)
    for result in run(turn > 45):
        if is_loud:
            print(result)


class Stack(list):
    pass


sys.modules["stacks"] = type(sys)("stacks")
vars(sys.modules["stacks"]).update(stack=Stack(), plain=[])
from stacks import plain, stack  # noqa: E402


def hot_imported_receivers(count):
    "A method of an imported name is bound before it is called, and so names its receiver's class."
    messages = set()
    for _ in range(count):
        try:
            stack.append(1, 2)
        except TypeError as error:
            messages.add(str(error))
        try:
            plain.append(1, 2)
        except TypeError as error:
            messages.add(f"plain: {error}")
    return sorted(messages)


print(hot_imported_receivers(100))
