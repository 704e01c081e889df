"""Generators that go straight to their consumers."""

import asyncio
import gc
import sys
import traceback


class Noisy:
    def __init__(self, name, truth=True):
        self.name, self.truth = name, truth

    def __bool__(self):
        print("testing", self.name)
        return self.truth

    def __radd__(self, other):
        return 7

    def __del__(self):
        print("dropped", self.name, "at", sys._getframe(1).f_lineno)


def run(function, usual, *others):
    for _ in range(60):
        result = function(*usual)
    print(function.__name__, result)
    for args in others:
        try:
            print("  ", function(*args))
        except Exception as error:
            lines = [(it.name, it.lineno) for it in traceback.extract_tb(error.__traceback__)]
            print("  ", repr(error), repr(error.__cause__), lines)
        for _ in range(3):
            function(*usual)


def hot_sum(items):
    return sum(item for item in items if item is not None)


def hot_search(items, wanted):
    return any(item == wanted for item in items), all(item != wanted for item in items)


def hot_truths(items):
    return any(item for item in items), all(item for item in items)


def hot_collections(items):
    made = list(item for item in items)  # noqa: C400
    return made, sys.getsizeof(made), tuple(item for item in items)


def hot_join(items):
    return "-".join(f"<{item}>" if item else item for item in items)


def hot_next(items):
    return next((item for item in items if item > 2), "none"), next(item for item in items)


def hot_pairs(table):
    return sum(n * len(key) for n, key in enumerate(table)), sum(v for _, v in table.items())


numbers = [1, 2, None, 3, True]
run(
    hot_sum,
    [numbers],
    [[]],
    [[1, 0.1, 1e100, 0.2, -1e100]],
    [[2**61] * 9 + [0.1, 1e100, 1.0, -1e100]],
    [[1, 2**70, 1]],
    [[1, "text"]],
    [iter([1, 2j])],
    [5],
)
print(hot_sum(iter([1, Noisy("term"), 1e100, 1.0, -1e100])))
run(hot_search, [numbers, 3], [numbers, 9], [[], 1], [["a", 3.0], 3], [range(9), 8])
run(hot_truths, [[False, True]], [[True, True]], [[0, "", 4]])
print(hot_truths([Noisy("no", False), Noisy("yes")]))
run(hot_collections, [numbers], *([range(n)] for n in (0, 1, 2, 3, 8, 9, 30)), ["ab"])
run(hot_join, [["a", "", "b"]], [[]], [["a", 0]], [[1.5, "é"]])
run(hot_next, [[1, 3, 4]], [[1]], [[]], [[1, "text"]], [[1.5, 2.5]])
run(hot_pairs, [{"a": 1, "bc": 2}], [{}], [{"a": 1.5}], [{(): 1, 3: 2}])


def halves(count, last=None):
    for index in range(count):
        yield index // 2
    return last


def guarded(items):
    try:
        for item in items:  # noqa: UP028
            yield item
    finally:
        if len(items) > 3:
            print("closed")


def keeping(make, count):
    kept = make("kept")
    for index in range(count):
        yield index
    return make("returned"), kept


def hot_loop(count, stop):
    total = 0
    for half in halves(count):
        if half == stop:
            break
        total += half
    return total, [half for half in halves(count)], list(halves(count))


def hot_first(count):
    return next(halves(count, "over")), any(half > 1 for half in halves(count))


def hot_closing(items):
    return next(guarded(items), None), sum(guarded(items))


def hot_lifetimes(make, count, stop):
    for index in keeping(make, count):
        if index == stop:
            break
    return next(keeping(make, count), None), sum(keeping(make, count))


run(hot_loop, [9, 3], [0, 0], [3, 9], [2.0, 1], [9, 1.0])
run(hot_first, [5], [0], [1])
run(hot_closing, [[1, 2]], [[]], [[1, 2, 3, 4]], [[1, 2, "", 4]])
run(hot_lifetimes, [str, 3, 1], [Noisy, 3, 1], [Noisy, 2, 5], [Noisy, 0, 0])


def look(item):
    if item == "frame":
        frame = sys._getframe(1)
        generator = frame.f_generator
        print(generator.__name__, generator.gi_running, frame.f_back.f_code.co_name, frame.f_lineno)
        seen.append(generator)
    elif item == "stop":
        raise StopIteration
    elif item == "collect":
        gc.collect()
    return sorted(item)[0]


def hot_calls(items):
    return "".join(look(item) for item in items), any(look(item) == "a" for item in items)


seen = []
run(hot_calls, [["ba", "dc"]], [["frame", "x"]], [["x", "stop"]], [["collect", ""]])
print([(it.gi_suspended, list(it)) for it in seen])


async def reply(value):
    if value == 100:
        await asyncio.sleep(0)
    return 100 // value


async def relay(value):
    return await reply(value) + 1


async def hot_awaits(values):
    total = 0
    for value in values:
        total += await relay(value)
    return total


async def main():
    for values in [[1, 2, 3]] * 60 + [[1, 100, 2.0], [1, 0], [5]]:
        try:
            result = await hot_awaits(values)
        except ZeroDivisionError as error:
            result = [it.name for it in traceback.extract_tb(error.__traceback__)]
        if len(values) != 3 or values[1] != 2:
            print(result)


asyncio.run(main())
