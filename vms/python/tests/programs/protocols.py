"""Iterators, hashes and stores in Python, named tuples, partials, class patterns and lists."""

import collections
import dataclasses
import enum
import functools


class Countdown:
    def __init__(self, left, error=StopIteration):
        self.left, self.error = left, error

    def __iter__(self):
        return self.left if self.left == "no iterator" else self

    def __next__(self):
        self.left -= 1
        if self.left >= 0:
            return self.left
        elif self.error is StopIteration:
            raise StopIteration
        raise self.error("ended")


class Bag:
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


class Stream(Bag):
    def __iter__(self):
        yield from self.items


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Key:
    def __init__(self, hash):
        self.hash = hash

    def __hash__(self):
        return 1 // self.hash if self.hash == 0 else self.hash if self.hash != "" else len(5)

    def __eq__(self, other):
        if is_loud:
            print("compared")
        return True

    def __repr__(self):
        return "key"


class Doubling:
    def __init__(self):
        super().__init__()

    def __setattr__(self, name, value):
        super().__setattr__(name, value * 2)


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int = 0


Pair = collections.namedtuple("Pair", "a b")


class Backwards(Pair):
    def __iter__(self):
        return iter(self[::-1])


def scaled(factor, value, *, offset=0):
    return factor * value + offset


TRIPLE, SHIFTED = functools.partial(scaled, 3), functools.partial(scaled, 2, offset=1)
KEYS = [Key(5), Key(2**70), Key(-1)]
BY_KEY = dict.fromkeys(KEYS, "found")


def hot_iterates(iterable):
    return [item for item in iterable]


def hot_hashes(key, table, members):
    return key in members, key not in table, table.get(key), table.get(key, key), table[key]


def hot_keys(key):
    return key in frozenset(KEYS), BY_KEY.get(key, 0), BY_KEY[key]


def hot_stores(owner, name, value):
    owner.value = value
    setattr(owner, name, value)
    return vars(owner)


def hot_freezes(value, owner):
    object.__setattr__(owner, "x", value)
    return Point(value).x, Point(value, 1), owner


def hot_pairs(value, pair):
    made = Pair(value, 1)
    first, second = pair
    return made.a + made[1], made, first, second, pair.b, pair[0]


def hot_counts(counts, key):
    return counts[key], key in counts


def hot_partials(partial, value):
    return TRIPLE(value), SHIFTED(value), TRIPLE(value, offset=2), partial(value)


def hot_matches(subject):
    match subject:
        case Point(x=1):
            return "one"
        case Point():
            return "point"
        case int(number):
            return number


def hot_lists(value, index):
    items, unused = [value, value + 1], []
    first, second = items
    return items[0] + first + second + len(items), items[index], unused or None


def attempt(work, *args):
    try:
        return work(*args)
    except Exception as error:
        return repr(error)


def run(unusual):
    def pick(usual, *others):
        return [usual, *others] if unusual else [usual]

    others = Countdown("no iterator"), Countdown(1, ValueError), Countdown(0.5), Bag({1: 2}), Bag(1)
    iterables = [Bag([1, 2]), Stream([3]), *pick(Countdown(3), *others)]
    yield [attempt(hot_iterates, it) for it in iterables]
    for key in pick(Colour.RED, Colour.BLUE, 1, []):
        yield attempt(hot_hashes, key, {Colour.RED: 1, 1: 2}, {Colour.RED})
    odd = Key(5), Key(6), Key(0), Key(1.5), Key(""), Key(True)
    yield [attempt(hot_keys, key) for key in KEYS + pick(KEYS[0], *odd)]
    for owner in pick(Doubling(), Bag(1), Point(1), 5):
        yield [attempt(hot_stores, owner, name, 2) for name in pick("name", "new" + str(1), 5)]
    yield [attempt(hot_freezes, 3, it) for it in pick(Point(1), Point, 5, Pair(1, 2))]
    pairs = pick(Pair(1, 2), Backwards(1, 2), (1, 2), tuple.__new__(Pair, (1,)))
    yield [attempt(hot_pairs, 4, it) for it in pairs]
    counts = collections.defaultdict(int, a=1)
    yield [attempt(hot_counts, counts, key) for key in pick("a", "b", [])]
    holed = functools.partial(scaled, functools.Placeholder, 7)
    partials = pick(functools.partial(scaled, 5), SHIFTED, holed, functools.partial(scaled, 1, 2))
    yield [attempt(hot_partials, it, 2) for it in partials]
    yield [hot_matches(it) for it in ["a", Point(2), *pick(Point(1), 5, True)]]
    yield [attempt(hot_lists, 1, index) for index in pick(0, -1, 2)]


for turn in range(120):
    is_loud = turn % 29 == 1
    if turn == 80:
        SHIFTED.keywords["offset"] = 5
        TRIPLE.__setstate__((scaled, (4,), {}, None))
    elif turn == 100:
        SHIFTED.keywords.clear()
    for result in run(turn > 45):
        if is_loud:
            print(result)
