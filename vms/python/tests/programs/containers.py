import sys
from array import array


def hot_index(sequence, index):
    try:
        return sequence[index]
    except (LookupError, TypeError) as error:
        return repr(error)


for sequence in [1, 2, 3], (4, 5, 6), "aé€", {0: 1, 2.0: 3, "k": 4}, b"abc":
    print([hot_index(sequence, i) for i in [0] * 30 + [2, -1, -3, -4, 3, True, 2**70, "k"]][28:])


def hot_store(sequence, index, value):
    sequence[index] = value
    return sequence[index]


for code in "bBhHiIlqfd":
    for as_view in False, True:
        # Each case gets code of its own.
        store = type(hot_store)(hot_store.__code__.replace(), {})
        numbers = array(code, [0] * 4)
        target = memoryview(numbers) if as_view else numbers
        edges = [
            -1,
            127,
            128,
            255,
            256,
            -(2**15),
            2**31,
            2**62,
            2**63,
            1.1,
            1e-46,
            1e39,
            float("nan"),
        ]
        for value in [1.5 if code in "fd" else 1] * 30 + edges:
            try:
                print(store(target, -1, value))
            except (OverflowError, TypeError, ValueError) as error:
                print(code, value, error)

memory = bytearray(range(8))
released = memoryview(memory)
released.release()
odd_views = [
    released,
    memoryview(bytes(8)),
    memoryview(memory).cast("B", [2, 4]),
    memoryview(memory).cast("c"),
]
for view in (
    [memoryview(memory)] * 30 + odd_views + [memoryview(memory)[:0], memoryview(memory)[::-3]]
):
    try:
        print(hot_store(view, 1, 200), memory)
    except (TypeError, ValueError, IndexError, NotImplementedError) as error:
        print(error)


def hot_grow_while_iterating():
    items, seen = list(range(40)), []
    for item in items:
        if item % 3 == 0:
            items.append(item + 1)
        if item == 35:
            del items[38:]
        seen.append(item)
    return seen


def hot_shared_iterator(items):
    iterator, total = iter(items), 0
    for first in iterator:
        for second in iterator:
            total += first * second
            break
    items += type(items)([1, 2])
    return total, list(iterator)


def hot_ranges(n):
    total = 0
    for i in range(n, -n, -3):
        for j in range(i):
            total += j
    return total


def hot_text(n):
    text = ""
    for i in range(n):
        before = text
        text += "ab"[i % 2]
        if text == before + "a":
            text += f"{i:02}{before[:1]!r}"
    return text


def hot_unpack(pair):
    a, b = pair
    first, *rest = pair
    return (b, a), first, rest


def hot_count(words):
    counts = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts, [w for w in words if w not in counts], {w: 1 for w in words}, {*words} == {1}


print(hot_grow_while_iterating(), hot_ranges(60), hot_text(60))
print(hot_shared_iterator(list(range(99))), hot_shared_iterator(tuple(range(99))))
print([hot_unpack(p) for p in [(1, 2)] * 30 + [[3, 4], "xy", {5: 0, 6: 0}]][29:])
print(hot_count(["a", "b", 1, 1.0, True, (1, 2), None] * 20))


class Agreeable:
    def __hash__(self):
        return 7

    def __eq__(self, other):
        print("compared with", other)
        return True


def membership():
    "A new function each time, so that each starts from a quiet profile."
    names = {}
    exec("def hot_in(key, container): return key in container, key not in container", names)
    return names["hot_in"]


crowded = {i << 12 for i in range(300)} | set(range(-2, 40))
crowded -= {i << 12 for i in range(0, 300, 3)}
for container in crowded, frozenset(crowded), [None, "ab", 5, 2**70], (3, "a", 2.0), {int, "a"}:
    hot_in = membership()
    keys = [5] * 30 + [i << 12 for i in range(400)] + [*range(-3, 50), "a", "".join("ab"), None]
    print(
        [key for key in [*keys, 2**70, int, True, 2.0] if hot_in(key, container) == (True, False)]
    )
    print(hot_in(Agreeable(), container), hot_in(7, {Agreeable()}), hot_in(1, [0, Agreeable()]))

hot_in = membership()
print([hot_in(key, "café €")[0] for key in ["€"] * 30 + ["", "é €", "€€", "caf", "😀"]][29:])


def hot_store_slice(items, start, stop, more):
    items[start:stop] = more if more is not None else items
    return items


bounds = [None, 0, 1, -1, 3, -9, 9, True, 2**70]
for more in [7, 8], [], None, (7,), iter("ab"):
    print([hot_store_slice([1, 2, 3, 4], start, stop, more) for start in bounds for stop in bounds])


def truth():
    "A new function each time, as above."
    names = {}
    exec("def hot_truth(value): return bool(value), not value", names)
    return names["hot_truth"]


for base, full in (
    (dict, {1: 2}),
    (list, "a"),
    (tuple, "a"),
    (str, "a"),
    (set, "a"),
    (frozenset, "a"),
):
    derived, hot_truth = type("Derived", (base,), {}), truth()
    values = [base(), base(full), derived(), derived(full)]
    print([hot_truth(value) for value in values * 20][-4:])
    derived.__len__ = lambda self: 1
    print([hot_truth(value) for value in values * 20][-4:])
    derived.__bool__ = lambda self: False
    print([hot_truth(value) for value in values * 20][-4:])

for values in [0, 5, -(2**70), None], [0.0, -0.0, float("nan"), True, False]:
    hot_truth = truth()
    print([hot_truth(value) for value in values * 20][-len(values) :])


def hot_repeat(item, count):
    return [item] * count, [count + 0.5] * count, [[]] * count


shared = object()
for count in [2] * 30 + [0, -1, 1, True, 5]:
    before = sys.getrefcount(shared)
    made = hot_repeat(shared, count)
    print(made[1:], sys.getrefcount(shared) - before, [sys.getsizeof(it) for it in made])
    print([len({id(item) for item in it}) for it in made])
    del made


class Fickle:
    "Its hash changes, but still leads to the place where a set or a dict has it."

    shift = 0

    def __hash__(self):
        return object.__hash__(self) ^ (1 << 40) ^ self.shift


for container in set, frozenset, dict.fromkeys:
    key, hot_in = Fickle(), membership()
    members = container([key])
    print([hot_in(key, members)[0] for _ in range(60)][-1])
    key.shift = 1 << 41
    print(hot_in(key, members)[0])

key, hot_in = Fickle(), membership()
members = {key}
del Fickle.__hash__
print({hot_in(key, members)[0] for _ in range(60)})
