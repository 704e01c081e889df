"""Attributes at sites that see more classes than they test for."""

import collections
import enum


class Meta(type):
    only_above = "above"


class Base:
    shared = "base"

    def __init__(self, value):
        self.value = value

    def method(self):
        return self.value

    @staticmethod
    def static():
        return "static"


class Slotted:
    __slots__ = ("value",)
    shared = "slotted"
    __init__, method, static = Base.__init__, Base.method, staticmethod(Base.static)


class Hooked(Base):
    def __getattr__(self, name):
        return f"hook {name}"


class Liar(Base):
    __class__ = property(lambda self: int)


class Marker:
    def __repr__(self):
        return "marker"


class Dying:
    def __del__(self):
        print("died")


class Picky(type):
    def __instancecheck__(cls, instance):
        return instance.value == 2


Pair = collections.namedtuple("Pair", "value shared")
Colour = enum.Enum("Colour", "RED")
kinds = [Meta(f"Kind{i}", (Base,), {}) for i in range(8)]
objects = [kind(i) for i, kind in enumerate([*kinds, Slotted, Hooked])]


def hot_loads(objects):
    return [(it.value, it.shared, it.__class__.__name__) for it in objects]


def hot_calls(objects):
    return [(it.method(), it.static()) for it in objects]


def hot_stores(objects, step):
    for it in objects:
        it.value = step


def hot_new_instances():
    made = [object.__new__(kind) for kind in kinds]
    for it in made:
        it.second = 2
    for it in made:
        it.first = 1
    return [list(vars(it)) for it in made]


def hot_class_loads(classes):
    return [(it.shared, it.__name__, it.only_above, it.static()) for it in classes]


def hot_by_name(objects, name):
    return [(getattr(it, name, None), hasattr(it, name), hasattr(it, "method")) for it in objects]


def hot_tests(objects, wanted):
    return [isinstance(it, wanted) for it in objects]


def attempt(work, *args):
    try:
        return work(*args)
    except (AttributeError, TypeError) as error:
        return repr(error)


def show(title):
    for step in range(40):
        results = [
            attempt(hot_loads, [*objects, Pair(step, 1)]),
            attempt(hot_calls, objects),
            attempt(hot_stores, objects, step % 3),
            attempt(hot_new_instances),
            attempt(hot_class_loads, kinds),
            attempt(hot_by_name, objects[:-1], "".join(["la", "ter"])),
            attempt(hot_by_name, objects[:-1], "shared"),
            attempt(hot_tests, objects, (kinds[1], Colour, int)),
        ]
        if step in (0, 39):
            print(title, results)


show("at first")
Base.shared = Marker()
show("a base changed")
objects[3].shared = objects[3].later = "own"
objects[4].method = lambda: "own method"
show("instances shadow their class")
Marker.__get__ = lambda self, instance, owner: "getter"
show("a value became a descriptor")
Marker.__set__ = lambda self, instance, value: None
show("and a data descriptor")
Base.shared = "plain again"
vars(objects[1])["value"] = "through the dict"
objects[2].__dict__ = {"value": "another dict"}
show("instances have dicts")
objects[5].value = Dying()
del objects[6].value, objects[8].value
show("attributes are gone")
kinds[7].value = property(lambda self: "property")
show("a class has a property")
del kinds[7].value
Meta.shared = property(lambda cls: "from the metaclass")
Meta.__instancecheck__ = Picky.__instancecheck__
show("the metaclass changed")
del Meta.__instancecheck__
objects.insert(0, Liar(0))
show("an object claims another class")
print(attempt(hot_by_name, objects, 1), attempt(hot_tests, objects, 1))


class Wide:
    def __init__(self, names):
        for name in names:
            setattr(self, name, Dying() if name == "value" else 0)


NAMES = [f"name{i}" for i in range(300)]
wide = [Wide([*NAMES[:count], "value"]) for count in (40, 41, 300)] + [ValueError()]
for step in range(40):
    hot_stores(wide, step)
print(hot_by_name(wide, "value"), hot_by_name(wide, "name40"))
del wide[0].value
print(hot_by_name(wide, "value"), hot_stores(wide, "again"), list(vars(wide[0]))[-1])


class Counted(Base):
    count = 0


def hot_counted(it, name):
    return getattr(it, name, None), isinstance(it, Wide)


# The class changes so often that it gets no more version tags, but its base does.
for step in range(1200):
    Counted.count += 1
    if step % 300 == 250:
        Base.shared = step
    if step == 1150:
        Counted.shared = "own"
    found = [hot_counted(Counted(step), name) for name in ("shared", "count", "value", "nothing")]
    if step % 50 == 1:
        print(found)

# Each name is a new string, mostly at the address of the last.
made = type("Made", (), {"".join(["fir", "st"]): 1, "".join(["oth", "er"]): 2})()
print(
    [hot_counted(made, "".join(parts))[0] for parts in [("fir", "st"), ("oth", "er"), "nones"] * 9]
)
for step in range(9):
    namespace = {f"key{step}": step}
    made = type("Made", (), namespace)()
    print([hot_counted(made, name)[0] for name in [*namespace, *namespace, f"key{step - 1}"]])


class Roomy:
    "It has too many attributes for inline values, so each instance has a dict."

    late = "the class's"

    def __init__(self, names):
        for name in names:
            setattr(self, name, name)


def hot_roomy(it):
    first = it.name35
    it.name35 = first + "!"
    return first, it.name35, it.late


def roomy_variants():
    yield from (Roomy([*NAMES[:40], "late"]) for _ in range(40))
    yield from (
        Roomy(names) for names in (NAMES[39::-1], NAMES, ["name35"], NAMES[:40], NAMES[:35])
    )
    for change in (
        "del it.name35",
        "del it.late",
        "vars(it)[1] = 2",
        "it.__dict__ = {'name35': 'new'}",
    ):
        it = Roomy([*NAMES[:40], "late"])
        exec(change, {"it": it})
        yield it


for it in roomy_variants():
    try:
        print(hot_roomy(it))
    except AttributeError as error:
        print(error)
