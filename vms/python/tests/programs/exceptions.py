"""Exceptions that a clause ignores, and those that are seen after all."""

import sys


class Mortal:
    def __init__(self, name):
        self.name = name

    def __hash__(self):
        return 1

    def __del__(self):
        if is_loud:
            caller = sys._getframe(1)
            print("dies", self.name, caller.f_code.co_name, caller.f_lineno, repr(sys.exception()))


class Failure(ValueError):
    pass


class Watched(Exception):
    def __del__(self):
        if is_loud:
            print("traceback", self.__traceback__.tb_lineno)


TABLE = {"a": 1}
KEPT = ValueError("kept")
Caught = KeyError


def hot_lookup(key, default):
    try:
        return TABLE[key]
    except KeyError:
        return default


def hot_second_clause(key, value):
    try:
        value = TABLE[key]
    except TypeError as error:
        return str(error)
    except IndexError, Caught:
        value = None
    return value


def checked(number, make, first=None, second=None):
    if number % 5 == 0:
        raise make(first)
    return number


def through(number, make, held):
    return checked(number, make) + 1


def hot_loop(make):
    total = 0
    for number in range(40):
        try:
            total += through(number, make, None)
        except ValueError:
            continue
        total += 100
    return total


def hot_frames_die(number, names):
    try:
        checked(number, ValueError, Mortal(names[0]), Mortal(names[1]))
    except Exception:
        pass
    return "after"


def hot_stack_dies(key):
    try:
        return [Mortal("stack"), TABLE[key]][1]
    except LookupError:
        return 0


def hot_classes(number):
    try:
        if number % 2:
            raise Failure
        raise StopIteration
    except StopIteration:
        return "stopped"
    except ValueError:
        return "failed"


def hot_in_local(number):
    error = ValueError(number)
    try:
        raise error
    except ValueError:
        pass
    return error.__traceback__.tb_lineno


def hot_generator(keys):
    for key in keys:
        value = Mortal("replaced") if key == "y" else key
        try:
            value = TABLE[key]
        except KeyError:
            value = 0
        yield value


def kept(first):
    return KEPT


def attempt(work, *args):
    try:
        return work(*args)
    except Exception as error:
        return repr(error)


def run(turn):
    keys = ["a", "z", *(["y", [], Mortal("key")] if turn > 45 else [])]
    yield [attempt(hot_lookup, key, "default") for key in keys]
    yield [attempt(hot_second_clause, key, 5) for key in keys]
    yield [attempt(hot_second_clause, "z", Mortal("old")) for _ in range(turn // 60)]
    makers = [ValueError, *([Failure, Watched, kept, KeyError, str] if turn > 45 else [])]
    yield [attempt(hot_loop, make) for make in makers], KEPT.__traceback__ is None
    yield [hot_frames_die(number, "xy") for number in (1, 5)]
    yield hot_stack_dies("a"), hot_stack_dies("z"), hot_classes(turn), hot_in_local(turn)
    yield [*hot_generator(keys[:3])]


for turn in range(120):
    is_loud = turn % 29 == 1
    if turn == 80:
        Caught = 5
    for result in run(turn):
        if is_loud:
            print(result)
