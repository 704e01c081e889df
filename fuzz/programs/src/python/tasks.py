"""Runs a program's functions on other stacks: those of threads and of greenlets.

A task runs until it calls `pause`, and the main program waits meanwhile. So the output repeats, and
the program can break assumptions while a task is suspended in compiled code. Only `Race` lets two
threads run at once.
"""

import os
import sys
from _functools import partial
from _thread import allocate_lock, start_joinable_thread

import runtime
from runtime import TYPE_CHECKING, current, log, may_use, noting

if TYPE_CHECKING:
    from collections.abc import Callable

MAX_TASKS = 4
MAX_PAUSES = 6
# With this, a thread keeps the GIL until it blocks. A fork from C is safe only while no other
# thread waits for the GIL.
LONG_SWITCH_INTERVAL = 1000.0
SHORT_SWITCH_INTERVAL = 5e-5
# A loop is hot after so many passes, at any threshold that programs run under.
HOT_SPINS = 40


class Task:
    """Calls `work`, and is suspended at every `stride`th pause."""

    def __init__(self, work: Callable[[], object], stride: int) -> None:
        self.work, self.stride = work, stride
        self.pauses = 0
        self.is_done = False

    def run(self) -> None:
        with noting:
            log(self.work())
        self.is_done = True

    def enter(self, error: BaseException | None) -> None:
        """Runs until the task leaves or ends. Its `pause` raises the error, if there is one."""
        raise NotImplementedError

    def leave(self) -> None:
        raise NotImplementedError


class Greenlet(Task):
    """No hook outlasts a switch, since CPython may crash in frames that were hidden from it."""

    def __init__(self, work: Callable[[], object], stride: int) -> None:
        # A JIT may act otherwise once this is imported, so earlier programs run without it.
        from greenlet import getcurrent, greenlet

        super().__init__(work, stride)
        self.caller, self.greenlet = getcurrent(), greenlet(self.run)

    def enter(self, error: BaseException | None) -> None:
        runtime.unhook()
        if error:
            self.greenlet.throw(error)
        else:
            self.greenlet.switch()
        runtime.unhook()

    def leave(self) -> None:
        self.caller.switch()


class Thread(Task):
    def __init__(self, work: Callable[[], object], stride: int) -> None:
        super().__init__(work, stride)
        self.error: BaseException | None = None
        self.is_only_thread = False
        self.own_turn, self.callers_turn = allocate_lock(), allocate_lock()
        self.own_turn.acquire()
        self.callers_turn.acquire()
        self.handle = start_joinable_thread(self.run)

    def run(self) -> None:
        self.own_turn.acquire()
        super().run()
        if self.is_only_thread:
            runtime.end_program()
        else:
            self.callers_turn.release()

    def enter(self, error: BaseException | None) -> None:
        self.error = error
        self.own_turn.release()
        self.callers_turn.acquire()
        if self.is_done:
            self.handle.join()

    def leave(self) -> None:
        if self.is_only_thread:
            return
        self.callers_turn.release()
        self.own_turn.acquire()
        if self.error:
            raise self.error


running: list[Task] = []
suspended: list[Task] = []
# In a forked child, the tasks whose threads are gone.
abandoned: list[Task] = []


def may_enter() -> bool:
    # The collector keeps lists on the C stack, which a greenlet's switch would move.
    return not running and not current.is_collecting


def step(task: Task, error: BaseException | None) -> None:
    running.append(task)
    task.enter(error)
    running.clear()
    if not task.is_done:
        suspended.append(task)


def start(kind: type[Task], stride: int, function: Callable[..., object], *values: object) -> None:
    if may_enter() and may_use(f"{kind.__name__.lower()}s", MAX_TASKS):
        step(kind(partial(function, *values), stride), None)


def resume(error: BaseException | None = None) -> None:
    """Continues the task that has waited longest."""
    if suspended and may_enter():
        step(suspended.pop(0), error)


def finish() -> None:
    while suspended and may_enter():
        resume()


def pause_if_due(value: object) -> object:
    if running and not current.is_collecting:
        task = running[0]
        task.pauses += 1
        if task.pauses % task.stride == 0 and task.pauses <= MAX_PAUSES * task.stride:
            task.leave()
    return value


# No compiler sees through this, so a caller is still compiled when its task is suspended.
pause = partial(pause_if_due)


def is_on_other_thread() -> bool:
    return Thread in map(type, running)


def keep_only_this_thread() -> None:
    """Forgets the tasks that a fork has left behind."""
    for task in running:
        if isinstance(task, Thread):
            task.is_only_thread = True
    for task in suspended[:]:
        if is_on_other_thread() or isinstance(task, Thread):
            suspended.remove(task)
            abandoned.append(task)


class Race:
    """Runs a block while another thread spins in `watch`, which has to see what the block does.

    `watch` counts its passes in `spins`, and may have no other effect.
    """

    def __init__(self, watch: Callable[[Race], object]) -> None:
        self.watch = watch
        self.spins = 0
        self.results: list[object] = []

    def run(self) -> None:
        try:
            self.results.append(self.watch(self))
        except Exception as error:
            self.results.append(repr(error))

    def __enter__(self) -> None:
        # A hook would log each pass.
        runtime.unhook()
        if not may_use("races", MAX_TASKS):
            self.handle = None
            return
        sys.setswitchinterval(SHORT_SWITCH_INTERVAL)
        self.handle = start_joinable_thread(self.run)
        while self.spins < HOT_SPINS and not self.results:
            os.sched_yield()

    def __exit__(self, *error: object) -> None:
        if self.handle:
            self.handle.join()
            sys.setswitchinterval(LONG_SWITCH_INTERVAL)
            log(self.results)


sys.setswitchinterval(LONG_SWITCH_INTERVAL)
runtime.before_report.append(finish)
