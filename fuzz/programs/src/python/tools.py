"""Attaches Python's own tools to a running program, and logs what they see of its code.

The modules in C are used, since those around them take longer to import than a program runs.
"""

import _lsprof
import _tracemalloc
import faulthandler
import gc
import os
import sys
from _signal import SIGUSR1, raise_signal
from types import CodeType, FrameType

import libc
import runtime
import tasks
from runtime import current, is_generated, log, may_use

MAX_USES = 12
MAX_DUMP = 1 << 16
FIRST_RETURN_ADDRESS = libc.outermost_return_address()


def may_attach() -> bool:
    return may_use("tools", MAX_USES)


def trace_allocations(depth: int) -> None:
    """Starts tracemalloc until the round ends."""
    if may_attach():
        _tracemalloc.start(depth)
        runtime.at_unhook.append(_tracemalloc.stop)


def origin(value: object) -> list[int]:
    """The program's lines in the traceback of an allocation. No free list may serve its type."""
    frames = _tracemalloc._get_object_traceback(value) or ()
    return [line for file, line in frames if file == current.path]


def count_calls() -> None:
    """Starts cProfile until the round ends, and then logs its counts."""
    if sys.monitoring.get_tool(sys.monitoring.PROFILER_ID) or not may_attach():
        return
    profiler = _lsprof.Profiler()

    def detach() -> None:
        profiler.disable()
        counts = [
            (entry.code.co_name, entry.code.co_firstlineno, entry.callcount)
            for entry in profiler.getstats()
            if isinstance(entry.code, CodeType) and is_generated(entry.code)
        ]
        log(sorted(counts))

    profiler.enable()
    runtime.at_unhook.append(detach)


def dump_stacks(from_signal: bool) -> None:
    """Logs what faulthandler writes about all threads."""
    if not may_attach():
        return
    file = os.memfd_create("stacks")
    if from_signal:
        faulthandler.register(SIGUSR1, file)
        raise_signal(SIGUSR1)
        faulthandler.unregister(SIGUSR1)
    else:
        faulthandler.dump_traceback(file)
    lines = os.pread(file, MAX_DUMP, 0).decode().splitlines()
    os.close(file)
    log([line for line in lines if current.path in line])


def places_in(frame: FrameType | None) -> list[tuple[str, int]]:
    frames = runtime.generated_frames_from(frame)
    return [(frame.f_code.co_name, frame.f_lineno) for frame in frames]


def sample_stacks() -> None:
    """Logs where each thread and each suspended greenlet is, as a sampling profiler would."""
    if not may_attach():
        return
    log(sorted(filter(None, map(places_in, sys._current_frames().values()))))
    for task in tasks.suspended:
        if isinstance(task, tasks.Greenlet):
            log(places_in(task.greenlet.gr_frame))


def walk_heap() -> None:
    """Visits every reference, as a memory profiler does. What it finds may differ."""
    if may_attach():
        set(map(type, gc.get_referents(*gc.get_objects())))


def unwind() -> None:
    """Logs whether glibc's `backtrace` gets to the bottom of the main stack."""
    if not tasks.running and may_attach():
        log(libc.outermost_return_address() == FIRST_RETURN_ADDRESS)
