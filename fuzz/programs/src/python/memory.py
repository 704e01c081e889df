"""Runs out of memory for real, under a limit that is just above what the process has."""

import os
from resource import RLIMIT_DATA, getrlimit, setrlimit

from runtime import TYPE_CHECKING, log, may_use, unhook

if TYPE_CHECKING:
    from collections.abc import Callable


class Node:
    def __init__(self, value: object, rest: object) -> None:
        self.value, self.rest = value, rest


def data_size() -> int:
    file = os.open("/proc/self/status", os.O_RDONLY)
    status = os.read(file, 1 << 14)
    os.close(file)
    return int(status.partition(b"VmData:")[2].split()[0]) << 10


def take_free_memory(ballast: list[bytes]) -> None:
    """Takes what `malloc` has to spare, which would take long to fill with small objects."""
    for size in 1 << 18, 1 << 14, 1 << 11:
        try:
            while True:
                ballast += [bytes(size)]
        except MemoryError:
            pass


def outcome_of(fill: Callable[[], object]) -> object:
    try:
        return fill()
    except MemoryError:
        return "recovered"


def exhaust(fill: Callable[[], object], times: int, spare_kib: int) -> None:
    """Calls `fill` so many times under one limit. It allocates until that fails.

    How far it gets varies, so it may have no other effect, and its result must not tell.
    """
    if not may_use("memory-limits", 1):
        return
    unhook()
    outcomes: list[object] = [None] * times
    ballast: list[bytes] = []
    limits, size = getrlimit(RLIMIT_DATA), data_size()
    with_spare = size + (spare_kib << 10), limits[1]
    setrlimit(RLIMIT_DATA, (size, limits[1]))
    try:
        take_free_memory(ballast)
        setrlimit(RLIMIT_DATA, with_spare)
        while times:
            times -= 1
            outcomes[times] = outcome_of(fill)
    finally:
        setrlimit(RLIMIT_DATA, limits)
    log(outcomes)
