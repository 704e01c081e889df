"""Leaf calls on dicts and lists, with operands that turn unusual once they are compiled."""


class Key:
    def __hash__(self):
        return 3

    def __eq__(self, other):
        print("compared")
        return False

    def __repr__(self):
        return "key"


class Table(dict):
    def __iter__(self):
        return iter("overridden")


def hot_grows(table, keys):
    for key in keys:
        before = len(table)
        table[key] = before + 0.5
        table["last"] = table[key], len(table) - before
    return table


def hot_views(table):
    return [*table.keys()], [it for it in table], [it for it in table.items()]


def hot_changes_size(table, last):
    for key in table.keys():
        if key == last:
            table["more"] = 1


def hot_pops(stack, count):
    return [(stack.pop(), len(stack), stack[:1]) for _ in range(count)]


def hot_delegates(inner):
    yield from inner


def attempt(work, *args):
    try:
        return work(*args)
    except (IndexError, RuntimeError, TypeError) as error:
        return repr(error)


for i in range(50):
    hot_views(hot_grows({}, ["a", i, "a"]))
    hot_changes_size({"a": 1}, "b"), hot_pops([1, 2, 3], 2), list(hot_delegates(it for it in "ab"))
for keys in [range(20), "abcdefghijk", [3, Key(), 3], [int, None, ()], [[]]]:
    print(attempt(hot_grows, {}, keys), attempt(hot_grows, Table(), keys))
print(hot_views(Table(a=1)), attempt(hot_changes_size, {"a": 1, "b": 2}, "a"))
print(hot_pops(list(range(40)), 40), attempt(hot_pops, [1], 2))
print(list(hot_delegates([1, 2])), attempt(list, hot_delegates(1)))
