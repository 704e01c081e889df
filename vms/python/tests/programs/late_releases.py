"""What stock holds for a little longer than a fast path would need to."""

import sys
from functools import partial

log = []


class Plain:
    def __init__(self, name="plain"):
        self.name = name


class Noisy(Plain):
    def __del__(self):
        log.append((self.name, sys._getframe(1).f_lineno, repr(sys.exception())))


def run(function, make_arguments):
    for kind in [Plain] * 200 + [Noisy]:
        log.clear()
        result = function(*make_arguments(kind))
    print(function.__name__, result, log)


def hot_reversed(box):
    backwards = reversed(box.pop())
    for item in backwards:
        item = None
    log.append("after the loop")
    backwards.__setstate__(0)
    return item, len(list(backwards))


class Extends:
    def __init__(self, items):
        self.items = items

    def __del__(self):
        self.items.append("added")


def hot_zip(firsts, seconds):
    seen = []
    for first, second in zip(firsts, seconds):  # noqa: B905
        firsts[0] = first = None  # noqa: F841
        seen.append(second)
    return seen


def lists_to_zip(kind):
    seconds = [1]
    return [Extends(seconds) if kind is Noisy else Plain(), 2, 3], seconds


def hot_one_object_twice(box, table):
    first, second = box.pop(), box.pop()
    try:
        table["missing"]
    except KeyError:
        first = None
        second = None
        box = None
    return first, second, box


def throw(held, box):
    raise box.pop()


def hot_cause(box):
    try:
        throw(box.pop(), box)
    except KeyError:
        pass


def error_with_cause(kind):
    error = KeyError()
    error.__cause__ = ValueError(kind("cause"))
    return [[error, kind("local")]]


def forget(keywords, value):
    keywords["value"] = value = None
    log.append("in the call")
    return value


forgetting = partial(forget, value=None)


def hot_partial(box):
    forgetting.keywords["value"] = box.pop()
    return forgetting(forgetting.keywords)


shared = Plain()
run(hot_reversed, lambda kind: [[[kind("item")]]])
run(hot_zip, lists_to_zip)
run(hot_one_object_twice, lambda kind: [[kind() if kind is Noisy else shared] * 2, {}])
run(hot_cause, error_with_cause)
run(hot_partial, lambda kind: [[kind("keyword")]])
