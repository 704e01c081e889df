"""Starts and stops the JIT, and reports on it.

Every process that uses jitd imports this, so it imports little: neither `typing` nor
`__future__`. Annotations that other versions of Python could not evaluate are in quotes.
"""

import atexit
import posix
import sys

from jitd import _extension

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import TypeVar

    Target = TypeVar("Target")

# The first is the one for optimizers, and the others have no owner.
_TOOL_IDS = (5, 4, 3)

_has_started = False
_is_wanted = False
_has_warned = False
# What `off()` and `on()` were told before there was a JIT.
_early_switches: "list[tuple[CodeType, bool]]" = []


def _warn_once(problem: str) -> None:
    """Not through `warnings`, whose filters could make it an error."""
    global _has_warned
    # A subinterpreter gets here through the environment, which was meant for the main one.
    if not (_has_warned or sys.stderr is None or problem == _extension.IN_SUBINTERPRETER):
        print(f"jitd: running without the JIT: {problem}", file=sys.stderr)
    if _extension.is_loaded:
        _extension._native.note_problem(problem)
    _has_warned = True


def _start() -> "str | None":
    """Returns why the JIT cannot start, if it cannot."""
    native = _extension._native
    tool = next((it for it in _TOOL_IDS if sys.monitoring.get_tool(it) is None), None)
    if tool is None:
        return "the ids of sys.monitoring are all in use"

    class Sample:
        pass

    sys.monitoring.use_tool_id(tool, "jitd")
    try:
        native.start(sys.monitoring, tool, _start, Sample)
    except (RuntimeError, OSError) as error:
        return str(error)
    while _early_switches:
        native.switch_code(*_early_switches.pop(0))
    atexit.register(native.shut_down)
    posix.register_at_fork(after_in_child=_save_when_worker_ends)
    return None


def _save_when_worker_ends() -> None:
    """A forked worker of `multiprocessing` runs none of its parent's exit handlers but these."""
    threading = sys.modules.get("threading")
    if threading and "multiprocessing" in sys.modules and not threading._SHUTTING_DOWN:
        threading._register_atexit(_extension._native.save_profiles)


def enable() -> bool:
    """Turns the JIT on for all threads, and returns whether it is on.

    Where jitd cannot run, this says why on stderr, once, and the program is interpreted.
    """
    global _has_started, _is_wanted
    _is_wanted = True
    if not (_has_started or _extension.problem):
        if _extension._native.is_off():
            _extension._native.start_when_switched_on()
        else:
            _has_started = True
            _extension.problem = _start()
    if _extension.problem:
        _warn_once(_extension.problem)
        return False
    _extension._native.switch(True)
    return is_enabled()


def _enable_if_wanted() -> None:
    """The extension calls this once `jitd set` has switched the JIT on."""
    if _is_wanted:
        enable()


def disable() -> None:
    """Leaves all compiled code, and interprets until `enable()` is called again."""
    global _is_wanted
    _is_wanted = False
    if not _extension.problem:
        _extension._native.switch(False)


def is_enabled() -> bool:
    """Whether hot code gets compiled."""
    return not _extension.problem and _extension._native.is_on()


def _switch(target: "Target", is_on: bool) -> "Target":
    inner = getattr(target, "fget", target)
    if not hasattr(inner, "__code__"):
        inner = getattr(inner, "__wrapped__", inner)
    code = getattr(inner, "__code__", inner)
    if not isinstance(code, type(_switch.__code__)):
        raise TypeError(f"expected a Python function or a code object, not {type(target).__name__}")
    if _has_started and not _extension.problem:
        _extension._native.switch_code(code, is_on)
    else:
        _early_switches.append((code, is_on))
    return target


def off(target: "Target") -> "Target":
    """Keeps a function, and those defined in it, interpreted. It can be used as a decorator."""
    return _switch(target, False)


def on(target: "Target") -> "Target":
    """Undoes `off()`."""
    return _switch(target, True)


def stats() -> dict[str, int]:
    """The counters that `JITD=stats` reports. There are none where jitd cannot run."""
    return {} if _extension.problem else _extension._native.stats()


def obstacles() -> dict[str, str]:
    """What has kept hot code interpreted so far, such as a tracer: each cause, by a short name."""
    found = _extension._native.obstacles() if _extension.is_loaded else {}
    return found | ({"interpreter": _extension.problem} if _extension.problem else {})


def options() -> "dict[str, bool | int | str]":
    """The options in effect, by their names in `JITD`."""
    return {} if _extension.problem else _extension._native.options()


def metrics() -> str:
    """This process's metrics, in Prometheus's text format."""
    return "" if _extension.problem else _extension._native.metrics()
