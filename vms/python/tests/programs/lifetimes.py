import gc
import sys
import weakref

log = []


class Mortal:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        caller = sys._getframe(1)
        log.append((self.name, caller.f_code.co_name, caller.f_lineno))


class Holder:
    def __init__(self, item):
        self.item = item


def drop(argument):
    argument = None
    log.append("dropped")
    return argument


def hot_order(i):
    first, second = Mortal(1), Holder(Mortal(2))
    drop(Mortal(3))
    first = second.item
    second.item = None
    log.append("kept")
    Holder((Mortal(4), Mortal(5)))
    third = Mortal(6)
    return first.name + third.name


def hot_rare_finalizer(things):
    holder = Holder(None)
    while things:
        holder.item = things.pop()
        log.append(len(things))


def hot_unwinding(i):
    try:
        return [Mortal("a"), Mortal("b"), 1 // (i % 2)][2]
    except ZeroDivisionError:
        log.append("handler")


def hot_weak(i):
    holder = Holder(i)
    reference = weakref.ref(holder, lambda _: log.append("callback"))
    alive = reference() is holder
    del holder
    return alive, reference()


class Slotted:
    __slots__ = ("a", "b")


class Mixed(Slotted):
    __slots__ = ("__dict__", "c")

    def __init__(self, *values):
        self.b, self.e, self.c, self.a, self.d = values

    def __setitem__(self, key, value):
        del value
        log.append("set")


class Pair:
    def __init__(self, first, second):
        self.first, self.second = first, second


def hot_containers(i):
    Pair(Mortal(1), Mortal(2))
    mixed = Mixed(0, 0, 0, 0, 0)
    mixed[Mortal("key")] = Mortal("value")
    held = {Mortal(3): Mortal(4)}
    held = slice(Mortal(5), Mortal(6), Mortal(7))
    held = None
    drop(*(Mortal(8),))
    drop(**{"argument": Mortal(9)})
    return held


for function in hot_order, hot_unwinding, hot_weak, hot_containers:
    for i in range(60):
        log.clear()
        result = function(i + 1)
    print(result, log)
log.clear()
hot_rare_finalizer([0, Mortal("late"), *[[] for _ in range(60)]])
print(log[-4:])


def hot_wait_for_collector():
    cycle = Holder(None)
    cycle.item = cycle
    reference = weakref.ref(cycle)
    del cycle
    while reference():
        other = Holder(None)
        other.item = other
    return "collected"


gc.collect()
print(hot_wait_for_collector())
