"""Calls of more functions than a site tests for, which enter their units through the runtime."""

import sys
import traceback

log = []


class Noisy:
    def __del__(self):
        log.append(("died in", sys._getframe(1).f_code.co_name))


def make(step):
    def closure(value, more=1):
        return step + more

    return closure


def keeps(value, more=2):
    log.append("kept")


def drops(value, more=3):
    del value
    log.append("dropped")


def raises(value, more=4):
    if rare:
        raise ValueError(more)


def looks(value, more=5):
    return sorted(sys._getframe().f_locals) if rare else more


def replaces_itself(value, more=6):
    if rare:
        replaces_itself.__code__, replaces_itself.__defaults__ = keeps.__code__, (0,)
    return more


def has_cell(value, more=7):
    return (lambda: more)()


FUNCTIONS = [make(10), keeps, drops, raises, looks, replaces_itself, has_cell]


def hot_calls(function):
    return function(Noisy()), function(Noisy(), 0.5), list(map(function, "a"))


for i in range(100):
    rare = i == 90
    log.clear()
    for function in FUNCTIONS:
        try:
            log.append(hot_calls(function))
        except ValueError as error:
            log.append([frame.name for frame in traceback.extract_tb(error.__traceback__)])
    if i in (0, 89, 90, 99):
        print(log)
