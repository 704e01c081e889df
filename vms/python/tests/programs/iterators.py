"""Virtual iterators: their items, how long those live, and collections that change under them."""


class Mortal:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        if is_loud:
            print("dies", self.name)


def mortals(prefix, count):
    return [Mortal(f"{prefix}{index}") for index in range(count)]


def hot_enumerate(items, start):
    total = 0
    for index, item in enumerate(items, start=start):
        total += index * item
    return total, [(index, item) for index, item in enumerate(reversed(items))]


def hot_zip(first, second):
    pairs = [a + b for a, b in zip(first, second)]
    return pairs, [(a, b, c) for a, b, c in zip(first, second, second)]


def hot_views(table):
    found = [key for key in table], [value for value in table.values()]
    return found, {value: key for key, value in table.items()}, [*table.keys()]


def hot_first(table, items):
    return next(iter(table)), next(iter(items), "none"), next(reversed(items), "none")


def hot_stays_exhausted(items):
    iterator = iter(items)
    found = [item for item in iterator]
    items.append("late")
    return found, [item for item in iterator], next(iterator, "none")


def hot_escapes(items, stop):
    iterator = iter(items)
    for index, item in enumerate(iterator):
        if index == stop:
            return item, list(iterator)


def hot_shrinks(items):
    found = []
    for item in reversed(items):
        found.append(item)
        if item == 5:
            del items[1:]
    return found


def hot_changes(table, change):
    for key, value in table.items():
        if value == 2:
            change(table, key)
    return table


def hot_holds_last_item(items):
    for index, item in enumerate(items):
        items[index] = item = None
        if is_loud:
            print("dropped", index)


def hot_holds_last_entry(table):
    for key, value in table.items():
        table[key] = value = None
        if is_loud:
            print("dropped", key)


def hot_ends_in_order(left, right, stop):
    for a, b in zip(mortals("a", left), mortals("b", right)):
        if a.name == stop:
            break
        a = b = None
    if is_loud:
        print("ended")


def hot_outlives_its_holder():
    last = None
    items = mortals("held", 2)
    if last is None:
        last = items[1]


def hot_delegates(table):
    for index, key in enumerate(table):
        yield index, key


def replace_key(table, key):
    del table[key]
    table["new"] = 0


def attempt(work, *args):
    try:
        return work(*args)
    except (RuntimeError, StopIteration, TypeError) as error:
        return repr(error)


class Record:
    def __init__(self):
        self.a, self.b = 1, 2


def run(unusual):
    holes = dict.fromkeys(range(20), 1)
    for key in (0, 3, 4, 19):
        del holes[key]
    tables = [{"a": 1, "b": 2, "c": 3}, holes, {1: 2, "b": 5}]
    lists = [[1, 2, 3], [4]]
    if unusual:
        tables += [vars(Record()), {}, dict.fromkeys(map(str, range(300)), 0)]
        lists += [[], (1, 2), range(3), [2**62, 1.5]]
    for start in (0, 5, 2**62 - 2, 2**63 - 1, True, "a") if unusual else (0, 5):
        yield [attempt(hot_enumerate, items, start) for items in lists]
    yield [hot_zip(first, second) for first in lists for second in lists]
    yield [(hot_views(table), [*hot_delegates(table)]) for table in tables]
    yield [attempt(hot_first, table, items) for table in tables for items in lists]
    yield hot_stays_exhausted([1, 2]), hot_escapes([1, 2, 3, 4], 1 if unusual else 9)
    yield hot_shrinks([1, 2, 3, 5 if unusual else 4, 6])
    for change in (
        (dict.pop, replace_key, lambda table, key: table.clear()) if unusual else [dict.get]
    ):
        yield attempt(hot_changes, {"a": 1, "b": 2, "c": 3}, change)
    yield hot_holds_last_item(mortals("item", 3))
    yield hot_holds_last_entry(dict(zip("abc", mortals("entry", 3))))
    yield hot_outlives_its_holder()
    for arguments in (2, 3, None), (3, 2, None), (3, 3, "a1"), (0, 2, None):
        yield hot_ends_in_order(*arguments)


for turn in range(90):
    is_loud = turn % 29 == 1
    for result in run(turn > 45):
        if is_loud:
            print(result)
