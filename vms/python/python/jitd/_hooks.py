"""Tells a program what the JIT does."""

from jitd import _extension

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Event:
    """Something that happened to compiled code. `str()` gives its line in `JITD=log`."""

    kind: str
    """`compile`, `abort`, `deopt` or `invalidation`."""
    name: str
    """The function of a deopt, or else the unit, such as `area shapes.py:12`."""
    cause: "str | None"
    """Why it happened, for all but a compile."""
    file: "str | None" = None
    line: "int | None" = None
    """Where a deopt was."""
    text: str

    def __init__(self, **fields: "Any") -> None:
        vars(self).update(fields)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<jitd.Event {self.text!r}>"


_hooks: "list[Callable[[Event], object]]" = []


def _deliver(**fields: "Any") -> None:
    for hook in tuple(_hooks):
        hook(Event(**fields))


def add_hook(hook: "Callable[[Event], object]") -> None:
    """Has `hook` called soon after each event, between two instructions, as a signal handler is.

    An exception in it goes to `sys.unraisablehook`.
    """
    if not callable(hook):
        raise TypeError(f"a hook must be callable, not {type(hook).__name__}")
    if not _extension.problem:
        _extension._native.observe(_deliver)
    _hooks.append(hook)


def remove_hook(hook: "Callable[[Event], object]") -> None:
    """Gives `hook` the events so far, and no more. Raises `ValueError` if it was not added."""
    if hook not in _hooks:
        raise ValueError(f"{hook!r} is not a hook")
    if not _extension.problem:
        _extension._native.observe(_deliver if len(_hooks) > 1 else None)
    _hooks.remove(hook)
