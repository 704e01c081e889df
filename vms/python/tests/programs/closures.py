"""Virtual functions and cells, and direct calls of functions that make cells."""

import gc
import weakref


class Mortal:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        if is_loud:
            print("dies", self.name)


def adder(k):
    return lambda x: x + k


def counter():
    count = 0

    def step():
        """Counts."""
        nonlocal count
        count += 1
        return count

    return step


def maybe_bound(is_bound):
    def read():
        return value

    if is_bound:
        value = 1
    return read


def recursive():
    def down(n):
        return n and down(n - 1)

    return down


def holder(first, second):
    def drop():
        nonlocal first
        first = None

    drop()
    if is_loud:
        print("dropped")
    return lambda: second.name


def too_large_to_inline(first, second, depth):
    total = [first.name]
    for _ in range(2):
        total = [*total, *(str(it) + second.name for it in range(depth))]
        total = sorted(total, key=lambda it: (len(it), total.index(it)))
        total = [it.upper().lower().strip().title().swapcase() for it in total if it or first]
        total = [it.upper().lower().strip().title().swapcase() for it in total if it or second]
        total = [it.upper().lower().strip().title().swapcase() for it in total if it or depth]
        total = [it.upper().lower().strip().title().swapcase() for it in total if it or total]
    second = None
    if is_loud:
        print("cleared")
    return total if depth == 0 else too_large_to_inline(first, Mortal("inner"), depth - 1)


def hot_adds(i):
    step = counter()
    return adder(i)(1), step(), step()


def hot_escapes(i):
    step = counter()
    step()
    if i % 10 == 0:
        names = step.__name__, step.__qualname__, step.__module__, step.__doc__
        return names, step.__closure__[0].cell_contents, step.__globals__ is globals(), step()
    return step()


def hot_reads(is_bound):
    return maybe_bound(is_bound)()


def hot_cycle():
    down = recursive()
    return down(2), weakref.ref(down)


def hot_lifetimes():
    return holder(Mortal("first"), Mortal("second"))()


def hot_direct():
    return too_large_to_inline(Mortal("first"), Mortal("second"), 1)


def hot_keys(words):
    return sorted(words, key=lambda word: word[::-1])


for turn in range(120):
    is_loud = turn % 29 == 1
    if turn == 100:
        __name__ = "renamed"
    try:
        read = hot_reads(turn < 60 or turn % 2 == 0)
    except NameError as error:
        read = str(error)
    result, cycle = hot_cycle()
    results = hot_adds(turn), hot_escapes(turn), read, result, hot_lifetimes(), hot_direct()
    if is_loud or turn % 10 == 0:
        gc.collect()
        print(results, cycle(), hot_keys(["ab", "ba", "ca"]))
    hot_keys(["ab", "ba"])
