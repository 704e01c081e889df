"""`*args`, `**kwargs`, keyword-only defaults, and the dicts and bound methods that they use."""

import functools
import sys


class Noisy:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        deaths.append(self.name)


deaths = []


def keywords(a, /, b=2, *, c=3, d=4):
    return a + 10 * b + 100 * c + 1000 * d


def everything(a, /, b=2, *rest, c=3, **named):
    return a, b, rest, c, named


def passes_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def with_first(function):
    def wrapper(*args, **kwargs):
        kwargs["c"] = len(args) + len(kwargs)
        return function(7, *args, **kwargs)

    return wrapper


wrapped, twice, prefixed = (
    passes_on(keywords),
    passes_on(passes_on(everything)),
    with_first(everything),
)


class Base:
    def __init__(self, value=0, **rest):
        self.value = value
        rest.pop("dropped", None)
        deaths.append("in init")

    def add(self, more):
        return self.value + more


class Leaf(Base):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


def drops(*args, **kwargs):
    del kwargs["early"]
    deaths.append("in drops")


def keeps(first, second, *args, **kwargs):
    deaths.append("in keeps")


def generates(*args, **kwargs):
    yield args, kwargs


def looks(*args, **kwargs):
    return dict(sys._getframe().f_locals) if args[0] == 57 else None


def hot_binding(i):
    return keywords(i), keywords(i, d=i), everything(i, 1, 2, 3, a=i, z=0.5), everything(i)


def hot_many_keywords(i):
    return everything(i, p=1, q=2, r=3, s=4, t=5, u=6), list(generates(i, k=i))


def hot_decorators(i):
    return wrapped(i, b=i), twice(i, 1, 2, e=i), prefixed(i, z=1), looks(i, k=i / 2)


def hot_lifetimes(i):
    drops(Noisy("positional"), early=Noisy("early"), late=Noisy("late"))
    keeps(Noisy(1), Noisy(2), Noisy(3), Noisy(4), x=Noisy(5), y=Noisy(6))
    keeps(second=Noisy(7), first=Noisy(8))
    deaths.append(Leaf(value=i, dropped=Noisy("held")).value)
    deaths.append(Base(value=i, dropped=Noisy("held")).value)


def hot_dicts(i):
    made = {"id": i, "name": "x"}
    made["seen"] = made.get("id"), made.get("none"), "name" in made, "none" in made, len(made)
    made["id"] = made["id"] + 0.5
    if i % 7 == 0:
        made["self"] = made
    if i % 5 == 0:
        made["a"] = made["b"] = made["c"] = 1
    return repr(made), bool({}), {"a": 1, "a": 2}  # noqa: F601


def hot_methods(i):
    leaf = Base(i)
    method = leaf.add
    return method(1), method == leaf.add, method is leaf.add, method.__self__.value if i % 9 else 0


def hot_forwarding(*args, **kwargs):
    return keywords(*args, **kwargs), everything(0, *args)


def hot_repeated(i):
    return keywords(i, c=1, **{"c" if i == 58 else "d": 2})


def attempt(work, *args, **kwargs):
    try:
        return work(*args, **kwargs)
    except TypeError as error:
        return repr(error)


def show(title):
    for i in range(60):
        deaths.clear()
        works = (
            hot_binding,
            hot_many_keywords,
            hot_decorators,
            hot_lifetimes,
            hot_dicts,
            hot_methods,
        )
        results = [attempt(work, i) for work in (*works, hot_repeated)]
        results.append(
            attempt(hot_forwarding, *range(1 + i // 57), **({"c": 1} if i == 59 else {}))
        )
        if i in (0, 35) or i > 55:
            print(title, results, deaths)


show("at first")
keywords.__kwdefaults__["c"] = 9
show("a default changed in place")
keywords.__kwdefaults__ = {"d": 8, "c": 7}
show("other defaults")
wrapped.__closure__[0].cell_contents = everything
show("another function in the cell")
del keywords.__kwdefaults__["d"]
show("a default is missing")
keywords.__kwdefaults__ = None
show("no defaults")
