"""What generated programs import, and what runs them one after another.

A program appends to a log, which is printed when it ends. Whatever it has changed outside its own
globals is then put back, so that it prints the same in any batch.
"""

import _collections_abc as abc
import builtins
import gc
import math
import sys
from _opcode_metadata import opmap  # type: ignore[import-not-found]
from _weakref import ref
from math import inf, nan
from types import CodeType, FrameType, ModuleType, TracebackType

# Importing these would take longer than running a program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine, Generator, Iterator
    from typing import Any

__all__ = [
    "Box",
    "Pause",
    "Real",
    "Whole",
    "abc",
    "attempt",
    "builtins",
    "caught",
    "collect",
    "drive",
    "inf",
    "install_plugin",
    "log",
    "math",
    "monitor",
    "nan",
    "noting",
    "peek",
    "poke",
    "poll",
    "polling",
    "profile",
    "ref",
    "rest",
    "schedule",
    "shadow",
    "state",
    "sys",
    "toggle",
    "trace",
    "unhook",
]

IS_PACED = bool(sys.stdin.readline())
RECURSION_LIMIT = 200
MAX_EVENTS = 120
# Caches fill during the first runs of a program, so only the later ones are measured.
WARM_RUNS, MEASURED_RUNS = 3, 10


class Current:
    """The running program."""

    path = ""
    rounds = finished_rounds = wrapped_calls = events = 0
    is_hooked = is_collecting = False
    is_paced = IS_PACED
    # A forked child counts this down to its end.
    rounds_left = inf
    deliver: Callable[[str], object] | None = None


current = Current()
seen: list[object] = []
log = seen.append
schedule: dict[int, Callable[[], object]] = {}
originals: dict[tuple[ModuleType, str], object] = {}
tools: set[int] = set()
namespaces: list[dict[str, object]] = []
uses: dict[str, int] = {}
# What ends the work that a program has left on other threads and in other processes.
before_report: list[Callable[[], object]] = []
# What detaches the tools that are attached now.
at_unhook: list[Callable[[], object]] = []


def may_use(feature: str, most: int) -> bool:
    """Counts a use of something that is costly, unless the program has had its share."""
    if uses.get(feature, 0) >= most:
        return False
    uses[feature] = uses.get(feature, 0) + 1
    return True


def is_generated(code: CodeType) -> bool:
    return code.co_filename == current.path


def lines_of(traceback: TracebackType | None) -> list[int]:
    lines = []
    while traceback:
        if is_generated(traceback.tb_frame.f_code):
            lines.append(traceback.tb_lineno)
        traceback = traceback.tb_next
    return lines


def describe(error: BaseException | None, depth: int) -> object:
    if error is None or depth == 0:
        return None
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    linked = [describe(it, depth - 1) for it in (error.__cause__, error.__context__, *members)]
    return repr(error), lines_of(error.__traceback__), linked


def caught(error: BaseException | None) -> None:
    """Logs an error as text, since holding it would keep its frames alive."""
    log(describe(error, 3))


class Noting:
    """Logs and swallows errors."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is not None:
            caught(error)
        return True


noting = Noting()


def attempt(function: Callable[..., object], *arguments: object) -> None:
    """Runs one round."""
    current.rounds += 1
    with noting:
        log(function(*arguments))
        current.finished_rounds += 1
    rest()


def rest() -> None:
    """Ends a round. Given any input, it waits for a line, so that compiles can finish."""
    unhook()
    current.rounds_left -= 1
    if current.rounds_left == 0:
        end_program()
    if current.is_paced:
        print("resting", flush=True)
        sys.stdin.readline()


def poll(clock: int) -> None:
    """Runs what is due. It has no branch, so its callers are still compiled meanwhile."""
    schedule.pop(clock, int)()


class Polling:
    def __getitem__(self, clock: int) -> None:
        poll(clock)


polling = Polling()


def state(*values: object) -> None:
    for value in values:
        log(value)
        if type(value).__module__ == "program":
            with noting:
                log(object.__getstate__(value))


class Whole(int):
    def __add__(self, other: int) -> int:
        return int(self) + other + 1


class Real(float):
    def __lt__(self, other: float) -> bool:
        return float(self) > other


class Box:
    """Stands in for a number, and logs what is done to it."""

    def __repr__(self) -> str:
        return "box"

    def __hash__(self) -> int:
        return 1

    def operate(self, *others: object) -> int:
        log(("box", *others))
        return 2

    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __neg__ = operate
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __abs__ = operate
    __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __invert__ = __index__ = operate
    __rand__ = __ror__ = __rxor__ = __lt__ = __le__ = __gt__ = __ge__ = operate


def counted(original: Callable[..., object]) -> Callable[..., object]:
    def wrapper(*arguments: object, **keywords: object) -> object:
        current.wrapped_calls += 1
        return original(*arguments, **keywords)

    return wrapper


def toggle(module: ModuleType, name: str) -> None:
    """Wraps a module's function so that its calls are counted, or unwraps it."""
    if (module, name) in originals:
        setattr(module, name, originals.pop((module, name)))
    else:
        originals[module, name] = original = getattr(module, name)
        setattr(module, name, counted(original))


def shadow(namespace: dict[str, object], name: str) -> None:
    """Hides a builtin behind a global whose calls are counted, or uncovers it."""
    if namespace.pop(name, None) is None:
        namespace[name] = counted(getattr(builtins, name))


def install_plugin(value: object) -> None:
    """Makes `import plugin` find a new module."""
    sys.modules["plugin"] = plugin = ModuleType("plugin")
    vars(plugin).update(value=value, apply=abs)


def generated_frames() -> Iterator[FrameType]:
    """The frames of the program's functions, innermost first."""
    return generated_frames_from(sys._getframe(1))


def generated_frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        if is_generated(frame.f_code) and frame.f_code.co_name != "<module>":
            yield frame
        frame = frame.f_back


def peek(count: int) -> None:
    """Logs frames. Of an object it logs only the class, so as not to keep it alive."""
    for _, frame in zip(range(count), generated_frames(), strict=False):
        variables = {
            name: value if type(value) in (int, float, bool, str) else type(value).__name__
            for name, value in frame.f_locals.items()
        }
        log((frame.f_code.co_name, frame.f_lineno, variables))


def poke(name: str, value: object) -> None:
    for frame in generated_frames():
        if name in frame.f_locals:
            frame.f_locals[name] = value
            return


def collect() -> None:
    """A frame in a cycle may hold objects with finalizers, which then run in no set order."""
    start, was_collecting = len(seen), current.is_collecting
    current.is_collecting = True
    gc.collect()
    current.is_collecting = was_collecting
    seen[start:] = sorted(seen[start:], key=repr)


def note_event(code: CodeType, details: object, argument: object) -> bool:
    # How the end of an iterator is reported depends on how the loop has been specialized.
    error = argument[1] if type(argument) is tuple and argument[1:] else argument
    if not is_generated(code) or isinstance(error, StopIteration):
        return False
    # So does whether a `yield from` that is thrown into reports its line again.
    is_line = type(details) is tuple and details[0] in ("line", "LINE")
    if is_line and code.co_code[sys._getframe(2).f_lasti] == opmap["CLEANUP_THROW"]:
        return False
    log((code.co_name, details, argument if type(argument) in (int, float) else None))
    current.events += 1
    if current.events >= MAX_EVENTS:
        unhook()
    return True


def hook(action: Callable[[], object]) -> Callable[[FrameType, str, object], Any]:
    def on_event(frame: FrameType, event: str, argument: object) -> object:
        if note_event(frame.f_code, (event, frame.f_lineno), argument):
            action()
        return on_event if is_generated(frame.f_code) else None

    current.is_hooked = True
    return on_event


def trace(action: Callable[[], object]) -> None:
    """Traces new frames and, as a debugger does, those that are running."""
    tracer = hook(action)
    for frame in generated_frames():
        frame.f_trace = tracer
    sys._getframe(1).f_trace = tracer
    sys.settrace(tracer)


def profile(action: Callable[[], object]) -> None:
    sys.setprofile(hook(action))


def monitor(tool: int, name: str, code: CodeType | None = None, once: bool = False) -> None:
    """Logs one kind of event, everywhere or in `code`."""

    def on_event(code: CodeType, offset: int, argument: object = None, *others: object) -> object:
        # An error that leaves a call is placed at its start or its end, by its specialization.
        note_event(code, name if name in ("RAISE", "PY_UNWIND") else (name, offset), argument)
        return sys.monitoring.DISABLE if once else None

    current.is_hooked = True
    if tool not in tools:
        sys.monitoring.use_tool_id(tool, "program")
        tools.add(tool)
    event = getattr(sys.monitoring.events, name)
    sys.monitoring.register_callback(tool, event, on_event)
    if code:
        sys.monitoring.set_local_events(tool, code, event)
    else:
        sys.monitoring.set_events(tool, event)


def unhook() -> None:
    if current.is_hooked:
        current.is_hooked, current.events = False, 0
        sys._settraceallthreads(None)  # type: ignore[attr-defined]
        sys._setprofileallthreads(None)  # type: ignore[attr-defined]
        while tools:
            sys.monitoring.free_tool_id(tools.pop())
    while at_unhook:
        at_unhook.pop()()


class Pause:
    """Suspends a coroutine once."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __await__(self) -> Generator[object, object, object]:
        return (yield self.value) or self.value


def drive(coroutine: Coroutine[object, object, object], reply: object = None) -> object:
    try:
        log(coroutine.send(None))
        while True:
            log(coroutine.send(reply))
    except StopIteration as stop:
        return stop.value


def on_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
    # What an earlier program left behind may die during this one.
    if lines_of(unraisable.exc_traceback):
        caught(unraisable.exc_value)


def report() -> str:
    rounds = f"rounds {current.finished_rounds} of {current.rounds}"
    heading = [rounds, " ".join(["used", *uses]), f"{current.path} {current.wrapped_calls}"]
    text = "\n".join([*heading, *map(repr, seen)])
    first, *after_addresses = text.split(" at 0x")
    return first + "".join(part.lstrip("0123456789abcdef") for part in after_addresses)


def restore() -> None:
    unhook()
    for module, name in list(originals):
        toggle(module, name)


def run(path: str) -> None:
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    vars(current).clear()
    current.path = path
    install_plugin(1)
    namespaces.append({"__name__": "program"})
    with noting:
        exec(code, namespaces[0])  # noqa: S102
    end_program()


def end_program() -> None:
    for finish in before_report:
        finish()
    restore()
    text = report()
    # Finalizers that run from here on find no globals, and so can change nothing but the log.
    namespaces.pop().clear()
    schedule.clear()
    uses.clear()
    seen.clear()
    del sys.modules["plugin"]
    gc.collect()
    seen.clear()
    if current.deliver:
        current.deliver(text)
    else:
        print(text, flush=True)


def measure(path: str) -> None:
    """Prints the least number of references that a run of the program leaves behind.

    A leak shows in every run. Units hold constants and are freed late, which shows in some.
    """
    growth, total = sys.maxsize, 0
    for index in range(WARM_RUNS + MEASURED_RUNS):
        run(path)
        gc.collect()
        sys._clear_internal_caches()
        before, total = total, sys.gettotalrefcount()
        if index >= WARM_RUNS:
            growth = min(growth, total - before)
    print("growth", max(growth, 0))


def set_up() -> None:
    """Comes after all imports."""
    sys.setrecursionlimit(RECURSION_LIMIT)
    sys.set_int_max_str_digits(0)
    sys.unraisablehook = on_unraisable
    gc.disable()
    # Collections then visit only what programs have made.
    gc.freeze()
